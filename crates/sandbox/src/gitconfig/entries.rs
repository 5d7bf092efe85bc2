//! Splits a git configuration file into its settings.

use std::fmt;
use std::path::{Path, PathBuf};

/// git's own limit on nesting is also 10.
pub const MAX_INCLUDES: usize = 10;

pub struct Entry {
    /// What stands between the brackets, as it was written.
    pub header: String,
    /// In lower case.
    pub key: String,
    /// As it was written, with its quotes and any comment.
    pub value: String,
}

pub fn parse(text: &str) -> Vec<Entry> {
    let text = text.trim_start_matches('\u{feff}');
    let text = text.replace("\r\n", "\n").replace("\\\n", "");
    let (mut entries, mut header) = (Vec::new(), "");
    for mut line in text.lines().map(str::trim) {
        if let Some(rest) = line.strip_prefix('[') {
            (header, line) = rest.split_once(']').unwrap_or_default();
        }
        let (key, value) = line.split_once('=').unwrap_or((line, "true"));
        let key = key.trim().to_lowercase();
        if !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            entries.push(Entry {
                header: header.trim().to_owned(),
                value: value.trim().to_owned(),
                key,
            });
        }
    }
    entries
}

impl Entry {
    /// The header's first word, in lower case.
    pub fn section(&self) -> String {
        let mut words = self.header.split([' ', '\t', '.', '"']);
        words.next().unwrap_or_default().to_lowercase()
    }

    /// A condition on a remote's URL could hold its password, so such an include does not count.
    pub fn is_include(&self) -> bool {
        matches!(&*self.section(), "include" | "includeif")
            && self.key == "path"
            && !self.header.contains("hasconfig:")
    }

    /// The value without its quotes and comment.
    pub fn text(&self) -> &str {
        let text = match self.value.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => self.value.split(['#', ';']).next().map(str::trim),
        };
        text.unwrap_or_default()
    }

    /// The value as a path. A relative one starts in `folder`.
    pub fn path(&self, folder: &Path, home: &Path) -> PathBuf {
        match self.text().strip_prefix("~/") {
            Some(rest) => home.join(rest),
            None => folder.join(self.text()),
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "[{}]\n\t{} = {}", self.header, self.key, self.value)
    }
}
