//! The credentials to offer a git server. Each is offered once, and nothing prompts.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, mem, vec};

use git2::{Cred, CredentialHelper, CredentialType, ErrorClass, ErrorCode};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::fetch::http::Fault;

/// A user name and a password for a server that is reached over HTTP.
pub struct Login {
    pub user: String,
    pub password: String,
}

impl Login {
    pub fn in_url(url: &Url) -> Option<Self> {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        (!url.username().is_empty()).then(|| Self {
            user: decode(url.username()),
            password: decode(url.password().unwrap_or_default()),
        })
    }
}

/// Offers the login in the repository's URL, and then one from git's credential helpers.
pub struct Logins {
    given_url: Option<Url>,
    has_asked_helpers: bool,
}

impl Logins {
    pub fn new(url: &str) -> Self {
        Self {
            given_url: Url::parse(url).ok(),
            has_asked_helpers: false,
        }
    }

    /// The next login for the server at `url`, which has answered 401.
    pub fn next(&mut self, url: &Url) -> Result<Login, Fault> {
        // A redirect may lead to another host, which must not be given the URL's password.
        let given = self.given_url.take_if(|given| given.host() == url.host());
        let mut from_helpers = || match mem::replace(&mut self.has_asked_helpers, true) {
            true => None,
            false => ask_helpers(url),
        };
        let login = given
            .as_ref()
            .and_then(Login::in_url)
            .or_else(&mut from_helpers);
        login.ok_or_else(|| {
            Fault::lasting(
                "it does not exist, or needs other credentials; set up a git credential helper for it",
            )
        })
    }
}

/// Asks through git if it is installed. git2's imitation asks only the last helper of a list, misses
/// those that are set for a port or a path, and tells them no host if that is an IP address.
fn ask_helpers(url: &Url) -> Option<Login> {
    let git = Command::new("git")
        .args(["-c", "credential.interactive=false", "credential", "fill"])
        .envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_ASKPASS", "")])
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn();
    let Ok(mut git) = git else {
        let config = git2::Config::open_default().ok()?;
        let (user, password) = CredentialHelper::new(url.as_str())
            .config(&config)
            .execute()?;
        return Some(Login { user, password });
    };
    // A parsed URL has no line breaks, which would start another attribute.
    if let Some(mut input) = git.stdin.take() {
        let _ = writeln!(input, "url={url}");
    }
    let answer = String::from_utf8(git.wait_with_output().ok()?.stdout).ok()?;
    let field = |key| answer.lines().find_map(|line| line.strip_prefix(key));
    Some(Login {
        user: field("username=")?.to_owned(),
        password: field("password=")?.to_owned(),
    })
}

/// Offers the keys of the SSH agent, and then the usual key files.
pub struct SshKeys {
    has_asked_agent: bool,
    files: vec::IntoIter<PathBuf>,
}

impl SshKeys {
    pub fn new() -> Self {
        let folder = env::home_dir().unwrap_or_default().join(".ssh");
        let files = ["id_ed25519", "id_ecdsa", "id_rsa"].map(|name| folder.join(name));
        Self {
            has_asked_agent: env::var_os("SSH_AUTH_SOCK").is_none(),
            files: Vec::from(files).into_iter(),
        }
    }

    pub fn next(&mut self, user: &str, allowed: CredentialType) -> Result<Cred, git2::Error> {
        if allowed.contains(CredentialType::USERNAME) {
            return Cred::username(user);
        }
        if allowed.contains(CredentialType::SSH_KEY) {
            if !mem::replace(&mut self.has_asked_agent, true) {
                return Cred::ssh_key_from_agent(user);
            }
            if let Some(file) = self.files.find(|file| is_unlocked_key(file)) {
                return Cred::ssh_key(user, None, &file, None);
            }
        }
        let cause = "the server took none of the keys in your SSH agent and ~/.ssh/id_*; add yours with ssh-add, as a key with a passphrase needs";
        Err(git2::Error::new(
            ErrorCode::Auth,
            ErrorClass::Callback,
            cause,
        ))
    }
}

/// A key with a passphrase would end the connection, and keep the keys after it from being tried.
fn is_unlocked_key(file: &Path) -> bool {
    // This is how a key in OpenSSH's format begins, in base64, when its cipher is "none".
    const NO_CIPHER: &str = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmU";
    let is_unlocked = |text: String| match text.contains("BEGIN OPENSSH PRIVATE KEY") {
        true => text.contains(NO_CIPHER),
        false => !text.contains("ENCRYPTED"),
    };
    file.is_file() && fs::read_to_string(file).is_ok_and(is_unlocked)
}
