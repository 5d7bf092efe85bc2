//! The codes of diagnostics. Their names are stable, and each has an entry in `docs/reference/diagnostics.md`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::likeliest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    /// The plugin would not load, a part of it is sure to fail, or the check itself has failed.
    Error,
    /// It loads, and something in it may not work.
    Warning,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Error {
            "error"
        } else {
            "warning"
        })
    }
}

macro_rules! codes {
    ($($code:ident $name:literal $severity:ident $summary:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
        pub enum Code {
            $(#[serde(rename = $name)] $code,)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$code,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$code => $name,)* }
            }

            /// The worst that it can be.
            pub fn severity(self) -> Severity {
                match self { $(Self::$code => Severity::$severity,)* }
            }

            pub fn summary(self) -> &'static str {
                match self { $(Self::$code => $summary,)* }
            }
        }
    };
}

codes! {
    InstallFailed "install-failed" Error "The plugin or a dependency cannot be fetched"
    InvalidPackage "invalid-package" Error "package.json, or a plugin package's manifest or hooks, cannot be used"
    NonstandardJson "nonstandard-json" Warning "package.json is not plain JSON"
    InvalidSettings "invalid-settings" Error "The clinch key of package.json is wrong"
    MissingEntry "missing-entry" Error "An entry file is missing"
    UndeclaredEntry "undeclared-entry" Warning "Cline is not told which files are entries"
    UnshippedFile "unshipped-file" Error "A file that the plugin needs would not be shipped"
    HostDependency "host-dependency" Warning "An @cline package is not declared as an optional peer"
    InstallScript "install-script" Warning "Installing the plugin runs a script"
    ShippedSecret "shipped-secret" Warning "A file with secrets would be shipped"
    InvalidSkill "invalid-skill" Warning "A skill would not be found or used"
    UnusedPart "unused-part" Warning "clinch does not use a part of a plugin package"

    SyntaxError "syntax-error" Error "The source cannot be parsed"
    UnsupportedSyntax "unsupported-syntax" Error "Cline's loader cannot compile the source"
    UnresolvedImport "unresolved-import" Error "An import leads nowhere"
    DevDependency "dev-dependency" Error "An imported package is not a production dependency"
    UndeclaredDependency "undeclared-dependency" Warning "An imported package is there only by luck"
    PhantomImport "phantom-import" Error "Cline takes a piece of text for an import"
    ImportInterop "import-interop" Error "Cline gives an import another value than Node does"
    CommonjsGlobal "commonjs-global" Error "An ES module uses one of CommonJS's variables"
    HostRequire "host-require" Error "An @cline package is loaded through createRequire"
    UnknownHostExport "unknown-host-export" Error "An @cline package has no such export"
    UnprovidedHostExport "unprovided-host-export" Warning "clinch does not provide an export of Cline's"
    UndefinedName "undefined-name" Error "The source uses a name that nothing defines"
    BunApi "bun-api" Error "The plugin uses something that only Bun has, and so only Cline's CLI"
    NodeApi "node-api" Error "The plugin uses something that only Node has, and so only Cline's SDK"

    LoadFailed "load-failed" Error "Importing the plugin fails"
    SlowImport "slow-import" Error "Importing the plugin takes longer than Cline allows"
    ExportShape "export-shape" Error "The entry does not export a plugin"
    InvalidManifest "invalid-manifest" Error "The plugin's name or manifest is malformed"
    EmptyCapabilities "empty-capabilities" Error "The manifest lists no capability"
    UnknownCapability "unknown-capability" Error "The manifest lists a capability that does not exist"
    UndeclaredCapability "undeclared-capability" Error "A capability is used and not declared"
    CapabilityMismatch "capability-mismatch" Warning "package.json and the manifest list different capabilities"
    DuplicatePlugin "duplicate-plugin" Error "Two plugins of a package or a collection have one name"
    UnknownHook "unknown-hook" Error "A hook would never be called"
    IgnoredField "ignored-field" Warning "A field has no effect in Cline"
    SetupFailed "setup-failed" Error "setup throws"
    SlowSetup "slow-setup" Error "setup takes longer than Cline allows"
    NotChecked "not-checked" Warning "The plugin could not be loaded here, and may load in Cline"

    InvalidToolName "invalid-tool-name" Warning "Model providers refuse a tool's name"
    DuplicateTool "duplicate-tool" Warning "A tool is hidden by another of its name"
    InvalidCommandName "invalid-command-name" Warning "A command's name cannot be typed"
    DuplicateCommand "duplicate-command" Warning "A command is hidden by another of its name"
    MissingHandler "missing-handler" Warning "A tool, command or builder has no function to call"
    LateRegistration "late-registration" Error "Something is registered after setup has ended"
    InvalidMcpServer "invalid-mcp-server" Warning "Cline would skip an MCP server"
    InvalidSchema "invalid-schema" Warning "A tool's schema is not valid JSON Schema"
    RefusedSchema "refused-schema" Warning "A model provider refuses a tool's schema"
    UnconvertedSchema "unconverted-schema" Error "Cline cannot make JSON Schema of a tool's schema"

    UndefinedResult "undefined-result" Error "A tool can return undefined"
    UnboundThis "unbound-this" Error "A handler uses this, which Cline does not pass"
    RetriedError "retried-error" Warning "An error's wording makes Cline run its handler twice"
    AbsentInCline "absent-in-cline" Error "The plugin reads something that Cline does not give it"
    WorkingDirectory "working-directory" Error "The plugin relies on its working directory"
    DeadGuard "dead-guard" Error "A guard cannot refuse what it means to"
    GuardBypass "guard-bypass" Warning "What a guard refuses gets through in another form"
    HandlerFailed "handler-failed" Error "A tool, hook, command, rule or builder fails when it is called"
    SlowHandler "slow-handler" Error "A handler does not answer in time"
    IgnoredResult "ignored-result" Error "A handler's result, or a part of it, has no effect"
    UnserialisableResult "unserialisable-result" Error "A tool's result cannot be written as JSON"
    AbsentField "absent-field" Warning "A handler reads a field that it is never given"
    UnknownName "unknown-name" Warning "A handler waits for a tool, an event or a status that does not exist"
    MissingAwait "missing-await" Warning "A promise is taken for its answer"
    UnappliedDefault "unapplied-default" Warning "A tool relies on a default that Cline does not fill in"
    UndeclaredAccess "undeclared-access" Warning "The plugin needs a permission that it does not ask for"

    LoadNetwork "load-network" Warning "The plugin uses the network while it loads"
    LoadFile "load-file" Warning "The plugin touches a file of the user's while it loads"
    LoadProgram "load-program" Warning "The plugin runs a program while it loads"

    BreakingChange "breaking-change" Error "A call that worked with the baseline no longer does"
    WiderPermissions "wider-permissions" Error "The plugin asks for more than its baseline did"
    InvalidBaseline "invalid-baseline" Error "The baseline cannot be loaded"
}

impl Code {
    /// Returns whether an error with this code counts against the plugin loading in Cline.
    pub fn concerns_loading(self) -> bool {
        !matches!(
            self,
            Self::InvalidSettings
                | Self::BreakingChange
                | Self::WiderPermissions
                | Self::InvalidBaseline
                | Self::DuplicatePlugin
                | Self::UnknownHook
                | Self::DeadGuard
                | Self::IgnoredResult
        )
    }
}

impl FromStr for Code {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL
            .iter()
            .copied()
            .find(|code| code.name() == name)
            .ok_or_else(|| {
                let other = likeliest(name, Self::ALL.iter().map(|code| code.name()));
                let hint = other
                    .map(|other| format!("; did you mean {other:?}?"))
                    .unwrap_or_default();
                format!("there is no code {name:?}{hint}")
            })
    }
}
