//! A repository's own settings: which files hold them, and what a plugin may see of them.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

use clinch_base::files::{RealPath, read_text, real_path};

use super::entries::{self, Entry, MAX_INCLUDES};
use crate::Content;
use crate::protected::is_in_git;

/// The sections that git needs in order to give the right answers. Any other may hold a secret.
const KEPT: [&str; 22] = [
    "branch",
    "checkout",
    "commit",
    "core",
    "diff",
    "extensions",
    "feature",
    "fetch",
    "filter",
    "gc",
    "grep",
    "index",
    "init",
    "log",
    "merge",
    "pull",
    "push",
    "rebase",
    "remote",
    "status",
    "submodule",
    "user",
];

/// Commands that log in, which may have a password among their arguments.
const DROPPED: [&str; 4] = ["askpass", "gitproxy", "proxy", "sshcommand"];

const MAX_BYTES: u64 = 16 << 20;

/// Whether a file may hold the settings of a repository, a bare one or a submodule.
pub fn is_config(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_ascii_lowercase();
    let name = name.as_encoded_bytes();
    matches!(
        name.strip_suffix(b".lock").unwrap_or(name),
        b"config" | b"config.worktree"
    ) && (is_in_git(path) || path.with_file_name("HEAD").symlink_metadata().is_ok())
}

/// The settings in the file, less whatever may be a credential. `None` if it is a branch that is
/// called `config`, or that branch's log.
pub fn redacted(file: &File) -> Option<String> {
    let kept = read(file)?.into_iter().filter_map(redact);
    Some(kept.map(|entry| entry.to_string()).collect())
}

/// Whether the file is a repository's settings, with something in it that [`redacted`] leaves out.
pub fn has_credentials(path: &Path, content: Content) -> bool {
    let is_changed = |entry: Entry| {
        let before = entry.text().to_owned();
        redact(entry).is_none_or(|after| after.text() != before)
    };
    matches!(content, Content::File(file) if is_config(path) && read(file).into_iter().flatten().any(is_changed))
}

fn read(mut file: &File) -> Option<Vec<Entry>> {
    let mut bytes = Vec::new();
    let _ = file
        .take(MAX_BYTES)
        .read_to_end(&mut bytes)
        .and_then(|_| file.rewind());
    let is_ref = bytes.starts_with(b"ref: ")
        || bytes
            .get(..40)
            .is_some_and(|id| id.iter().all(u8::is_ascii_hexdigit));
    (!is_ref).then(|| entries::parse(&String::from_utf8_lossy(&bytes)))
}

fn redact(entry: Entry) -> Option<Entry> {
    let is_kept =
        KEPT.contains(&&*entry.section()) && !DROPPED.contains(&&*entry.key) || entry.is_include();
    // A comment may hold the URL that was there before.
    let value = match entry.value.contains('"') {
        true if entry.value.ends_with('"') => entry.value.clone(),
        true => format!("\"{}\"", entry.text().trim_end_matches('\\')),
        false => entry.text().to_owned(),
    };
    is_kept.then(|| Entry {
        header: without_logins(&entry.header),
        value: without_logins(&value),
        key: entry.key,
    })
}

/// Takes the user, the password and the query out of a URL in the text. A token can be any of them.
fn without_logins(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else {
        return text.to_owned();
    };
    // A path may have an `@` in it, and a password that was not escaped a `/`.
    let is_login = |(login, _): &(&str, &str)| !login.contains('/') || login.contains(':');
    let mut splits = rest
        .rmatch_indices('@')
        .map(|(at, _)| (&rest[..at], &rest[at + 1..]));
    let (login, rest) = splits.find(is_login).unwrap_or(("", rest));
    let user = match scheme.ends_with("ssh") && !login.is_empty() && !login.contains(':') {
        true => format!("{login}@"),
        false => String::new(),
    };
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let quote = if query.ends_with('"') { "\"" } else { "" };
    format!("{scheme}://{user}{place}{quote}")
}

/// The other files that a repository's settings lead git to.
#[derive(Default)]
pub struct References {
    pub includes: Vec<RealPath>,
    /// From `core.hooksPath`.
    pub hooks: Vec<PathBuf>,
}

impl References {
    /// `top` is the folder that holds `.git`.
    pub fn of(config: &Path, top: &Path, home: &Path) -> Self {
        let mut found = Self::default();
        found.follow(config, top, home);
        found
    }

    fn follow(&mut self, config: &Path, top: &Path, home: &Path) {
        let text = config.is_file().then(|| read_text(config).ok()?).flatten();
        for entry in entries::parse(&text.unwrap_or_default()) {
            if entry.is_include() && self.includes.len() < MAX_INCLUDES {
                let file = real_path(&entry.path(&config.with_file_name(""), home));
                self.includes.push(file.clone());
                self.follow(&file, top, home);
            } else if entry.key == "hookspath" {
                self.hooks.push(entry.path(top, home));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_credential_survives_wherever_it_is_written() {
        let lines = [
            "[core]",
            "[remote \"origin\"]",
            "[remote \"https://u:TOKEN@h/r\"]",
            "[http]\nextraHeader = Authorization: TOKEN",
            "[url \"https://TOKEN@h/\"]\ninsteadOf = https://h/",
            "[github] token = TOKEN",
            "url = https://TOKEN@h/r",
            "url = \"https://u:TOKEN@h/r\" # was TOKEN",
            "pushurl = https://u:\\\nTOKEN@h/r",
            "url = https://h/r?private_token=TOKEN",
            "url = ssh://git@h/r ; TOKEN",
            "# url = https://TOKEN@h/r",
            "sshCommand = sshpass -p TOKEN ssh",
            "bare = false\r",
        ];
        let (mut random, mut kept) = (fastrand::Rng::with_seed(14), 0);
        for _ in 0..2000 {
            let text: Vec<_> = (0..6).map(|_| *random.choice(&lines).unwrap()).collect();
            let entries = entries::parse(&text.join("\n")).into_iter();
            for entry in entries.filter_map(redact) {
                assert!(!entry.to_string().contains("TOKEN"), "{entry}");
                kept += 1;
            }
        }
        assert!(kept > 1000, "{kept}");
    }
}
