//! A copy of the user's git settings with no credentials in it. git gives up if it cannot read
//! its settings, and a guard that asks git would then let everything through.
//!
//! Lines are picked and copied as they are: starting libgit2 takes longer than starting a plugin.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use clinch_base::files::read_text;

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

/// git's own limit on nesting is also 10.
const MAX_INCLUDES: usize = 10;

pub struct GitConfig {
    pub file: PathBuf,
    /// The files that git needs to read: the copies, and its lists of patterns.
    pub readable: Vec<PathBuf>,
    pub folder: PathBuf,
    home: PathBuf,
    excludes: PathBuf,
    includes: usize,
}

impl GitConfig {
    /// Writes the copy, and those of the files that it includes, into a new `folder`. `ignored` are
    /// patterns to add to the user's own.
    pub fn write(home: &Path, folder: &Path, ignored: &str) -> Self {
        let _ = fs::create_dir(folder);
        let xdg = env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
        let xdg = xdg.map_or(home.join(".config"), PathBuf::from).join("git");
        let mut this = Self {
            file: "/dev/null".into(),
            readable: vec![xdg.join("ignore"), xdg.join("attributes")],
            home: home.to_owned(),
            excludes: xdg.join("ignore"),
            folder: folder.to_owned(),
            includes: 0,
        };
        let mut sources = vec![PathBuf::from("/etc/gitconfig")];
        match env::var_os("GIT_CONFIG_GLOBAL") {
            Some(file) => sources.push(file.into()),
            None => sources.extend([xdg.join("config"), home.join(".gitconfig")]),
        }
        let mut text: String = sources.iter().map(|source| this.filtered(source)).collect();
        if !ignored.is_empty() {
            let own = read_text(&this.excludes).ok().flatten().unwrap_or_default();
            if let Some(file) = this.save("ignore", &format!("{own}\n{ignored}")) {
                let _ = writeln!(
                    text,
                    "[core]\nexcludesfile = {:?}",
                    file.display().to_string()
                );
            }
        }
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
        let text = read_text(source).ok().flatten().unwrap_or_default();
        let text = text.replace("\r\n", "\n").replace("\\\n", "");
        let (mut kept, mut section) = (String::new(), "");
        for mut line in text.lines().map(str::trim) {
            if let Some(header) = line.strip_prefix('[') {
                (section, line) = header.split_once(']').unwrap_or_default();
            }
            let (key, value) = line.split_once('=').unwrap_or((line, "true"));
            let (key, name) = (key.trim().to_lowercase(), section.trim().to_lowercase());
            // A condition on a remote's URL could hold its password.
            let is_include =
                name == "include" || name.starts_with("includeif ") && !name.contains("hasconfig:");
            if is_include && key == "path" && self.includes < MAX_INCLUDES {
                self.includes += 1;
                let name = format!("gitconfig-{}", self.includes);
                let text = self.filtered(&self.path(source, value));
                if self.save(&name, &text).is_some() {
                    let _ = writeln!(kept, "[{section}]\npath = {name}");
                }
            } else if KEPT
                .iter()
                .any(|(own, keys)| *own == name && keys.contains(&&*key))
            {
                let _ = writeln!(kept, "[{section}]\n{key} ={value}");
                if key == "excludesfile" {
                    self.excludes = self.path(source, value);
                }
                if key.ends_with("sfile") {
                    self.readable.push(self.path(source, value));
                }
            }
        }
        kept
    }

    fn path(&self, source: &Path, value: &str) -> PathBuf {
        let text = match value.trim().strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => value.split(['#', ';']).next().map(str::trim),
        };
        let text = text.unwrap_or_default();
        text.strip_prefix("~/")
            .map_or(source.with_file_name(text), |rest| self.home.join(rest))
    }
}
