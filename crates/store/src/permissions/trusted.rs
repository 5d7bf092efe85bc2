//! The record of what a plugin, or a file of MCP servers, held when the user trusted it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Trusted {
    /// A hash of the content.
    pub(crate) content: String,
    /// A hash of the files' sizes and times. While it matches, their content need not be read.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) stamp: String,
    /// Where the search starts for each package that a plugin imports from outside itself. Trust
    /// from version 1 of the format has `None`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) packages: Option<BTreeSet<PathBuf>>,
    /// For a file of MCP servers: the user's own servers that it was allowed to replace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<String>,
}

impl Trusted {
    /// Trusts a text. It is read whole before each use, so it needs no stamp.
    pub fn text(text: &str, replaces: Vec<String>) -> Self {
        Self {
            content: format!("{:x}", Sha256::digest(text)),
            stamp: String::new(),
            packages: None,
            replaces,
        }
    }

    pub fn is_of(&self, text: &str) -> bool {
        self.content == format!("{:x}", Sha256::digest(text))
    }
}
