//! What only one of Bun and Node has, as of Bun 1.4 and Node 24.

use clinch_base::protocol::code::Code;
use clinch_base::protocol::facts::{ClineRuntime, Finding};

use super::runtimes::only_in;
use crate::modules::BUN_MODULES;
use crate::survey::file::SurveyedFile;
use crate::survey::sites::{IMPORT_META, Reference, Timing, Usage};
use crate::survey::surveyor::Surveyor;

const NODE_MODULES: [&str; 2] = ["node:sea", "node:test/reporters"];

/// The exports that Bun lacks, or that throw there.
fn node_exports(module: &str) -> &'static [&'static str] {
    match module {
        "crypto" => &["decapsulate", "encapsulate"],
        "dns" | "dns/promises" => &["resolveTlsa"],
        "domain" => &["Domain"],
        "inspector" | "inspector/promises" => &["DOMStorage", "Network", "NetworkResources"],
        "module" => &[
            "findPackageJSON",
            "getSourceMapsSupport",
            "registerHooks",
            "setSourceMapsSupport",
            "stripTypeScriptTypes",
        ],
        "util" => &[
            "diff",
            "transferableAbortController",
            "transferableAbortSignal",
        ],
        "v8" => &[
            "DefaultDeserializer",
            "DefaultSerializer",
            "Deserializer",
            "Serializer",
            "promiseHooks",
            "queryObjects",
            "setHeapSnapshotNearHeapLimit",
            "startCpuProfile",
            "stopCoverage",
            "takeCoverage",
        ],
        "worker_threads" => &["locks", "moveMessagePortToContext"],
        _ => &[],
    }
}

pub fn global(name: &str) -> Finding {
    let help = match name {
        "Deno" => {
            let message = "there is no global `Deno` under Cline";
            return Finding::new(Code::AbsentInCline, message, "use Node's own modules");
        }
        "self" => "write `globalThis`",
        "Worker" => "import it from `node:worker_threads`",
        _ => "use Node's API, which both have, or test `typeof Bun` first",
    };
    let message = format!("the global `{name}` is Bun's");
    only_in(ClineRuntime::Sdk, Finding::new(Code::BunApi, message, help))
}

pub fn module(specifier: &str) -> Option<Finding> {
    if NODE_MODULES.contains(&specifier) {
        return Some(node_only(&format!("the module {specifier:?}")));
    }
    let help = match specifier {
        "bun:sqlite" => "use `node:sqlite`, which both have",
        _ if BUN_MODULES.contains(&specifier) => {
            "use Node's API, which both have, or test `typeof Bun` and then `import()` it"
        }
        _ => return None,
    };
    let message = format!("the module {specifier:?} is Bun's");
    Some(only_in(
        ClineRuntime::Sdk,
        Finding::new(Code::BunApi, message, help),
    ))
}

pub fn export(surveyed: &SurveyedFile, reference: &Reference, usage: Usage) -> Option<Finding> {
    let (module, name) = (reference.module(), reference.members().first()?);
    if !matches!(usage, Usage::Called(_)) || !node_exports(module).contains(&name.as_str()) {
        return None;
    }
    // Code that looks at the export before it calls it is taken to cope without.
    let is_tested = surveyed.uses().any(|(other, usage)| {
        usage == Usage::Tested && other.module() == module && other.members().first() == Some(name)
    });
    (!is_tested).then(|| node_only(&format!("`{name}` from node:{module}")))
}

fn node_only(what: &str) -> Finding {
    let help = "do without it, or test `typeof Bun` first";
    only_in(
        ClineRuntime::Cli,
        Finding::new(Code::NodeApi, format!("Bun lacks {what}"), help),
    )
}

impl Surveyor<'_> {
    /// Judges the members that Bun adds to `import.meta`.
    pub(super) fn check_meta(
        &self,
        surveyed: &SurveyedFile,
        reference: &Reference,
        usage: Usage,
        when: Timing,
    ) -> Option<Finding> {
        let (name, further) = reference
            .path
            .split_first()
            .filter(|_| reference.specifier == IMPORT_META)?;
        let instead = match name.as_str() {
            "dir" => "import.meta.dirname",
            "path" => "import.meta.filename",
            "file" => "basename(import.meta.filename)",
            "require" => "createRequire(import.meta.url)",
            // Cline's compiler supplies it, and takes over if the import throws.
            "env" if surveyed.is_native && when != Timing::Import && !further.is_empty() => {
                "process.env"
            }
            _ => return None,
        };
        let throws_in_node = !further.is_empty()
            || matches!(usage, Usage::Called(_) | Usage::Joined | Usage::Opened);
        let finding = Finding {
            is_mild: !throws_in_node,
            ..Finding::new(
                Code::BunApi,
                format!("`import.meta.{name}` is Bun's"),
                format!("write `{instead}`"),
            )
        };
        let has_fallback = usage == Usage::Tested && further.is_empty();
        if matches!(name.as_str(), "env" | "require") || self.is_native(surveyed, ClineRuntime::Cli)
        {
            return (!has_fallback).then(|| only_in(ClineRuntime::Sdk, finding));
        }
        // Bun is handed the compiled file as a `data:` URL, and describes that.
        let (verdict, only_in) = match usage {
            _ if has_fallback => (
                "in Cline's CLI it names no real path, so only its SDK gets the fallback",
                Some(ClineRuntime::Cli),
            ),
            _ => (
                "it is undefined in Cline's SDK, and names no real path in its CLI",
                (throws_in_node && usage != Usage::Opened).then_some(ClineRuntime::Sdk),
            ),
        };
        Some(Finding {
            message: format!("{}: {verdict}", finding.message),
            only_in,
            ..finding
        })
    }
}
