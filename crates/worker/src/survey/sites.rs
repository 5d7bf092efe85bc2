//! The places in a module that the survey judges, and what happens at each.

use clinch_base::protocol::facts::Finding;
use deno_ast::swc::common::Span;

/// The specifier in a reference to `import.meta`.
pub const IMPORT_META: &str = "import.meta";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timing {
    /// The code runs whenever the module is imported.
    Import,
    /// The code runs whenever the plugin is set up.
    Setup,
    Perhaps,
}

pub struct Site {
    pub span: Span,
    pub when: Timing,
    /// Whether the code lies in a `try`, or is followed by `.catch`.
    pub is_caught: bool,
    pub kind: SiteKind,
}

impl Site {
    /// A fault that holds whenever its code runs, and so keeps its severity.
    pub fn certain(span: Span, kind: SiteKind) -> Self {
        Self {
            span,
            when: Timing::Import,
            is_caught: false,
            kind,
        }
    }
}

pub enum SiteKind {
    Import {
        specifier: String,
        how: ImportKind,
    },
    Use(Reference, Usage),
    /// The code uses `require`, `__dirname` or `__filename`.
    CommonJsGlobal(&'static str),
    /// The code uses another global that Node lacks.
    Global(&'static str),
    Precaution(Precaution),
    Fault(Finding),
    /// It is a fault if that export is an `async` function.
    FaultIfAsync(Reference, Finding),
}

/// What code does about a global that may be missing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Precaution {
    Tests(&'static str),
    Defines(&'static str),
}

pub enum ImportKind {
    /// `kind` is the `type` in its attributes.
    Static {
        kind: Option<String>,
    },
    Dynamic,
    Require,
    /// The module is loaded through a function that `createRequire` made.
    CreatedRequire,
}

/// An export of another module, and the properties that are read from it.
#[derive(Clone)]
pub struct Reference {
    pub specifier: String,
    /// The path is empty for the module itself.
    pub path: Vec<String>,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// An `import` statement.
    Statement,
    /// `import()`.
    Expression,
    /// `require` or a global, whose value Cline's loader does not wrap.
    Direct,
}

impl Reference {
    pub fn whole(specifier: &str, origin: Origin) -> Self {
        Self {
            specifier: specifier.to_owned(),
            path: Vec::new(),
            origin,
        }
    }

    pub fn member(mut self, name: &str) -> Self {
        self.path.push(name.to_owned());
        self
    }

    /// The specifier, without `node:`.
    pub fn module(&self) -> &str {
        self.specifier.trim_start_matches("node:")
    }

    /// The path, without the `default` through which a built-in module may be reached.
    pub fn members(&self) -> &[String] {
        let wrappers = self.path.iter().take_while(|name| *name == "default");
        &self.path[wrappers.count()..]
    }

    pub fn name(&self) -> Option<&str> {
        self.path.last().map(String::as_str)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    Read,
    /// The value is put in a variable, whose uses are followed.
    Stored,
    /// The code asks whether the value is there.
    Tested,
    /// The value is given to a function of `node:path`.
    Joined,
    /// A file is opened by a path that starts with the value.
    Opened,
    /// The value is called, constructed or extended.
    Called(Arguments),
    /// The value becomes the module's own default export.
    Exported,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Arguments {
    pub starts_with_relative_path: bool,
    /// Whether they are a command that is known to work on the current folder.
    pub is_command_for_folder: bool,
    /// This is false only if the source shows that no argument has a `cwd`.
    pub may_have_cwd: bool,
}

/// Converts a span to byte offsets, since swc counts from 1.
pub fn offsets(span: Span) -> std::ops::Range<usize> {
    (span.lo.0 as usize).saturating_sub(1)..(span.hi.0 as usize).saturating_sub(1)
}
