//! Which files are secrets. No plugin reads or changes one without a grant of that very file.

use std::ffi::{CString, OsStr};
use std::fmt;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use clinch_base::files::{children, expand_home, name_of, real_path};
use memchr::memmem;
use serde::{Deserialize, Serialize};

use crate::{gitconfig, is_for_programs_only};

/// A name that starts with one of these is a secret's, which takes in backups such as `.netrc.old`.
const PREFIXES: [&str; 6] = [
    ".env",
    ".git-credentials",
    ".netrc",
    ".npmrc",
    ".pypirc",
    "_netrc",
];

const SUFFIXES: [&str; 7] = [
    ".env",
    ".jks",
    ".keystore",
    ".p12",
    ".pfx",
    ".ppk",
    ".tfstate",
];

const SSH_KEYS: [&str; 4] = ["id_dsa", "id_ecdsa", "id_ed25519", "id_rsa"];

/// With one of these as its last part, or before `.env`, a name is that of a file to be shared.
const SHARED: [&str; 3] = ["example", "sample", "template"];

/// Files that may hold certificates and keys together, so that a key can come late.
const BUNDLES: [&str; 5] = ["asc", "cer", "crt", "key", "pem"];

/// How much is searched for a key, of any file and of a bundle.
const HEAD_BYTES: usize = 512;
const BUNDLE_BYTES: usize = 1 << 20;

/// What is known of the thing at a path.
#[derive(Clone, Copy)]
pub enum Content<'a> {
    /// It has not been opened, so it is judged by its name.
    Unread,
    /// It could not be read, so it could be a key.
    Locked,
    Folder,
    File(&'a File),
}

impl Content<'_> {
    /// Opens the file at `path`, if there is one, and has `judge` look at it.
    pub fn of<T>(path: &Path, judge: impl FnOnce(Content) -> T) -> T {
        let mut options = File::options();
        options.read(true).custom_flags(libc::O_NONBLOCK);
        match path.is_file().then(|| options.open(path)) {
            Some(Ok(file)) => judge(Content::File(&file)),
            _ => judge(Content::Unread),
        }
    }
}

/// The built-in list, and what the user has added to it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SecretFiles {
    patterns: Vec<SecretPattern>,
    /// Where the links with secrets' names at the top of the workspace lead.
    targets: Vec<PathBuf>,
}

impl SecretFiles {
    pub fn new(patterns: Vec<SecretPattern>, workspace: Option<&Path>) -> Self {
        let entries = workspace.map(children).unwrap_or_default();
        let links = entries.iter();
        let links = links.filter(|path| has_secret_name(path) && path.is_symlink());
        let targets = links.map(|link| PathBuf::from(real_path(link)));
        // The policy is sent to the keeper as JSON.
        let targets = targets.filter(|path| path.to_str().is_some()).collect();
        Self { patterns, targets }
    }

    /// Whether the file at a real path is a secret. Packages in `node_modules` are published, and
    /// many have keys for their tests.
    pub fn contains(&self, path: &Path, content: Content) -> bool {
        let is_listed = || {
            self.targets.iter().any(|target| target == path)
                || self
                    .patterns
                    .iter()
                    .any(|it| it.reach(path) == Reach::Whole)
        };
        let is_named = (is_listed() || has_secret_name(path) && !is_in_package(path))
            && !matches!(content, Content::Folder)
            && (matches!(content, Content::File(_)) || !path.is_dir());
        is_named
            || match content {
                Content::File(file) => !is_in_package(path) && is_key(path, file),
                Content::Locked => true,
                Content::Unread | Content::Folder => false,
            }
    }

    /// For a reader that is not confined, and so would get a repository's settings as they are.
    pub fn is_exposed_by_reading(&self, path: &Path) -> bool {
        Content::of(path, |content| {
            self.contains(path, content) || gitconfig::has_credentials(path, content)
        })
    }

    /// Whether a file under the folder may be a secret only because of where the folder is.
    pub(crate) fn pins(&self, folder: &Path) -> bool {
        self.targets.iter().any(|target| target.starts_with(folder))
            || self
                .patterns
                .iter()
                .any(|it| it.reach(folder) != Reach::None)
    }
}

pub(crate) fn is_in_package(path: &Path) -> bool {
    path.iter().any(|name| name == "node_modules")
}

pub fn has_secret_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let name = name.to_string_lossy().to_ascii_lowercase();
    let last_part = name.strip_suffix(".env").unwrap_or(&name);
    let last_part = last_part.rsplit(['.', '-', '_']).next();
    let is_listed = PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || SSH_KEYS.contains(&&*name)
        || name.contains(".tfstate.");
    is_listed && !last_part.is_some_and(|part| SHARED.contains(&part))
}

pub(crate) fn is_named_like_key(path: &Path) -> bool {
    let name = name_of(path).to_ascii_lowercase();
    is_bundle(path) || name.starts_with("id_") || name.ends_with("key")
}

fn is_bundle(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    BUNDLES
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}

/// Whether the file is a private key, whatever it is called. Source code that only mentions or
/// embeds one is not.
fn is_key(path: &Path, file: &File) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_bundle = is_bundle(path);
    let mut bytes = vec![0; if is_bundle { BUNDLE_BYTES } else { HEAD_BYTES }];
    let Ok(count) = file.read_at(&mut bytes, 0) else {
        // The kernel has files that cannot be read in this way.
        return !is_for_programs_only(path);
    };
    let bytes = &bytes[..count];
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let text = text.trim_ascii_start();
    let has = |needle: &str| memmem::find(text, needle.as_bytes()).is_some();
    let starts = |prefix: &str| text.starts_with(prefix.as_bytes());
    let may_be_pem = is_bundle || starts("-----BEGIN ") || starts("Bag Attributes");
    may_be_pem && (has("PRIVATE KEY-----") || has("PRIVATE KEY BLOCK-----"))
        // Such as Rails's `master.key`, which is bare hexadecimal.
        || extension == "key" && !text.is_empty() && !has("-----BEGIN ") && !has(" DNSKEY ")
        || starts("{") && has("\"private_key\"") && has("-----BEGIN ")
        || starts("PuTTY-User-Key-File")
        || starts("AGE-SECRET-KEY-")
        || starts("# created:") && has("AGE-SECRET-KEY-")
}

/// A pattern of the user's: names with a shell's wildcards, at any depth unless it starts with `/`.
/// If it matches a folder, it matches all that is in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct SecretPattern(PathBuf);

/// How much of a pattern a path matches.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Reach {
    None,
    /// The path ends part of the way through the pattern.
    Start,
    Whole,
}

impl SecretPattern {
    fn reach(&self, path: &Path) -> Reach {
        let (names, parts): (Vec<_>, Vec<_>) = (path.iter().collect(), self.0.iter().collect());
        let from = |start: usize| {
            let names = &names[start..];
            match names
                .iter()
                .zip(&parts)
                .all(|(name, part)| matches(part, name))
            {
                false => Reach::None,
                true if names.len() < parts.len() => Reach::Start,
                true => Reach::Whole,
            }
        };
        (0..names.len()).map(from).max().unwrap_or(Reach::None)
    }
}

fn matches(pattern: &OsStr, name: &OsStr) -> bool {
    let [Ok(pattern), Ok(name)] = [pattern, name].map(|text| CString::new(text.as_bytes())) else {
        return false;
    };
    // SAFETY: both are C strings. Some file systems ignore case.
    unsafe {
        libc::fnmatch(
            pattern.as_ptr(),
            name.as_ptr(),
            libc::FNM_CASEFOLD | libc::FNM_PATHNAME,
        ) == 0
    }
}

impl FromStr for SecretPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // These forms from `.gitignore` mean what a pattern means anyway.
        let plain = text.trim_start_matches("./").trim_start_matches("**/");
        let path = expand_home(Path::new(plain.trim_end_matches("/**")))?;
        let is_plain = |part: Component| match part {
            Component::Normal(name) => name != "**",
            other => other == Component::RootDir,
        };
        if path.file_name().is_none() || !path.components().all(is_plain) || text.contains('\0') {
            return Err(format!(
                "{text:?} is not a pattern; write a name or a path such as *.token or config/prod.yml, with no `..` or `**` in it"
            ));
        }
        Ok(Self(match path.is_absolute() {
            true => real_path(&path).into(),
            false => path.components().collect(),
        }))
    }
}

impl fmt::Display for SecretPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

impl TryFrom<String> for SecretPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<SecretPattern> for String {
    fn from(pattern: SecretPattern) -> Self {
        pattern.to_string()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_secret_is_known_by_its_name_or_its_content() {
        let key = "-----BEGIN EC PRIVATE KEY-----\nAA==\n";
        let certificate = format!("-----BEGIN CERTIFICATE-----\n{}\n", "A".repeat(2000));
        let folder = tempfile::tempdir().unwrap();
        for (name, text, expected) in [
            (".env", "", true),
            (".ENV.production.local", "", true),
            ("prod.env", "", true),
            (".env.example", "", false),
            (".env.local.template", "", false),
            ("sample.env", "", false),
            ("environment.ts", "", false),
            (".npmrc.old", "", true),
            ("terraform.tfstate.backup", "", true),
            ("id_ed25519.pub", "ssh-ed25519 AAAA", false),
            ("deploy", key, true),
            ("marked", &format!("\u{feff}\r\n{key}"), true),
            ("chain.pem", &certificate, false),
            ("both.pem", &format!("{certificate}{key}"), true),
            ("public.key", "-----BEGIN PUBLIC KEY-----", false),
            ("master.key", "0123abcd", true),
            (
                "account.json",
                r#"{"private_key": "-----BEGIN PRIVATE"#,
                true,
            ),
            ("parser.ts", &format!("const header = `{key}`"), false),
        ] {
            let path = folder.path().join(name);
            fs::write(&path, text).unwrap();
            let found = SecretFiles::default().is_exposed_by_reading(&path);
            assert_eq!(found, expected, "{name}");
        }
    }

    #[test]
    fn no_move_of_an_unpinned_folder_takes_a_file_out_of_a_pattern() {
        let mut random = fastrand::Rng::with_seed(14);
        let mut path = |names: &[&str], most| -> PathBuf {
            let length = random.usize(1..=most);
            (0..length)
                .map(|_| *random.choice(names).unwrap())
                .collect()
        };
        let mut tried = 0;
        for _ in 0..5000 {
            let pattern = path(&["a", "b*", "?c", "/a"], 3).display().to_string();
            let pattern: SecretPattern = pattern.parse().unwrap();
            assert_eq!(pattern.to_string().parse(), Ok(pattern.clone()));
            let secrets = SecretFiles::new(vec![pattern], None);
            let [from, to, inside] = [2, 2, 3].map(|most| path(&["a", "bb", "cc", "d"], most));
            let [from, to] = [from, to].map(|folder| Path::new("/").join(folder));
            if secrets.contains(&from.join(&inside), Content::Unread) && !secrets.pins(&from) {
                assert!(secrets.contains(&to.join(&inside), Content::Unread));
                tried += 1;
            }
        }
        assert!(tried > 100, "{tried}");
    }
}
