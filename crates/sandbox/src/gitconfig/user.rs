//! A copy of the user's own git settings, which a plugin's git reads in their place.

use std::path::{Path, PathBuf};
use std::{env, fs};

use clinch_base::files::read_text;

use super::entries::{self, Entry, MAX_INCLUDES};

/// The settings that decide git's answers and the authorship of its commits. Anything else may hold a secret.
const KEPT: [(&str, &[&str]); 5] = [
    (
        "core",
        &[
            "attributesfile",
            "autocrlf",
            "eol",
            "excludesfile",
            "filemode",
            "ignorecase",
            "quotepath",
        ],
    ),
    (
        "filter \"lfs\"",
        &["clean", "process", "required", "smudge"],
    ),
    ("init", &["defaultbranch"]),
    ("safe", &["directory"]),
    ("user", &["email", "name"]),
];

pub struct GitConfig {
    pub file: PathBuf,
    /// The files that git needs to read: the copies, and its lists of patterns.
    pub readable: Vec<PathBuf>,
    /// The user's own files, and the hooks that they name.
    pub sources: Vec<PathBuf>,
    folder: PathBuf,
    home: PathBuf,
    includes: usize,
}

impl GitConfig {
    /// Writes the copy, and those of the files that it includes, into `folder`.
    pub fn write(home: &Path, folder: &Path) -> Self {
        let xdg = env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
        let xdg = xdg.map_or(home.join(".config"), PathBuf::from).join("git");
        let mut this = Self {
            file: "/dev/null".into(),
            readable: vec![xdg.join("ignore"), xdg.join("attributes")],
            sources: Vec::new(),
            home: home.to_owned(),
            folder: folder.to_owned(),
            includes: 0,
        };
        let mut sources = vec![PathBuf::from("/etc/gitconfig")];
        match env::var_os("GIT_CONFIG_GLOBAL") {
            Some(file) => sources.push(file.into()),
            None => sources.extend([xdg.join("config"), home.join(".gitconfig")]),
        }
        let text: String = sources.iter().map(|source| this.filtered(source)).collect();
        if let Some(file) = this.save("gitconfig", &text) {
            this.file = file;
        }
        this
    }

    fn save(&mut self, name: &str, text: &str) -> Option<PathBuf> {
        let file = self.folder.join(name);
        (!text.is_empty() && fs::write(&file, text).is_ok()).then(|| {
            self.readable.push(file.clone());
            file
        })
    }

    fn filtered(&mut self, source: &Path) -> String {
        self.sources.push(source.to_owned());
        let text = read_text(source).ok().flatten().unwrap_or_default();
        let mut kept = String::new();
        for entry in entries::parse(&text) {
            let path = entry.path(&source.with_file_name(""), &self.home);
            let is_kept = |(header, keys): &(&str, &[&str])| {
                entry.header.eq_ignore_ascii_case(header) && keys.contains(&&*entry.key)
            };
            if entry.is_include() && self.includes < MAX_INCLUDES {
                self.includes += 1;
                let value = format!("gitconfig-{}", self.includes);
                let text = self.filtered(&path);
                if self.save(&value, &text).is_some() {
                    kept += Entry { value, ..entry }.to_string().as_str();
                }
            } else if KEPT.iter().any(is_kept) {
                kept += entry.to_string().as_str();
                self.readable
                    .extend(entry.key.ends_with("sfile").then_some(path));
            } else if entry.key == "hookspath" {
                // A relative one starts in each repository.
                self.sources.push(entry.path("".as_ref(), &self.home));
            }
        }
        kept
    }
}
