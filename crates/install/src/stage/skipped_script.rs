//! The lifecycle scripts that an install left out for want of `--allow-scripts`.

use std::fmt;
use std::path::PathBuf;

use serde::{Serialize, Serializer};

/// A script that did not run. It is shown, and serialised, as `package (event)`.
#[derive(Clone)]
pub struct SkippedScript {
    /// The package's name, with its version if it is a dependency.
    pub package: String,
    /// Where the package was unpacked while it was being built.
    pub folder: PathBuf,
    pub event: &'static str,
}

impl SkippedScript {
    /// Lists scripts for a message.
    pub fn list(scripts: &[Self]) -> String {
        let names: Vec<_> = scripts.iter().map(Self::to_string).collect();
        names.join(", ")
    }
}

impl fmt::Display for SkippedScript {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.package, self.event)
    }
}

impl Serialize for SkippedScript {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
