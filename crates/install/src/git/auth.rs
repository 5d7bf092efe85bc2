//! The credentials to offer a git server, each once. Nothing prompts.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, vec};

use git2::{Cred, CredentialType, ErrorClass, ErrorCode};
use percent_encoding::percent_decode_str;
use url::Url;

pub struct Credentials {
    in_url: Option<Url>,
    has_asked_helper: bool,
    has_asked_agent: bool,
    keys: vec::IntoIter<PathBuf>,
}

impl Credentials {
    pub fn new(url: &str) -> Self {
        let folder = env::home_dir().unwrap_or_default().join(".ssh");
        let mut keys = ["id_ed25519", "id_ecdsa", "id_rsa"]
            .map(|name| folder.join(name))
            .to_vec();
        keys.retain(|key| key.is_file());
        Self {
            in_url: Url::parse(url)
                .ok()
                .filter(|url| !url.username().is_empty()),
            has_asked_helper: false,
            has_asked_agent: env::var_os("SSH_AUTH_SOCK").is_none(),
            keys: keys.into_iter(),
        }
    }

    pub fn next(
        &mut self,
        url: &str,
        user: Option<&str>,
        allowed: CredentialType,
    ) -> Result<Cred, git2::Error> {
        let refused = |cause| git2::Error::new(ErrorCode::Auth, ErrorClass::Callback, cause);
        if allowed.contains(CredentialType::USERNAME) {
            return Cred::username(user.unwrap_or("git"));
        }
        if allowed.contains(CredentialType::SSH_KEY) {
            let user = user.unwrap_or("git");
            if !std::mem::replace(&mut self.has_asked_agent, true) {
                return Cred::ssh_key_from_agent(user);
            }
            let key = self
                .keys
                .next()
                .ok_or_else(|| refused("the server took none of the keys in your SSH agent and ~/.ssh/id_*; add yours with ssh-add"))?;
            return Cred::ssh_key(user, None, &key, None);
        }
        // A redirect may lead to another host, which must not be given these.
        let host = Url::parse(url)
            .ok()
            .and_then(|url| url.host_str().map(str::to_owned));
        if let Some(own) = self.in_url.take_if(|own| own.host_str() == host.as_deref()) {
            let decode = |text| percent_decode_str(text).decode_utf8_lossy();
            return Cred::userpass_plaintext(
                &decode(own.username()),
                &decode(own.password().unwrap_or_default()),
            );
        }
        if !std::mem::replace(&mut self.has_asked_helper, true)
            && let Some(credential) = ask_helpers(url, user)
        {
            return Ok(credential);
        }
        Err(refused(
            "it does not exist, or needs other credentials; set up a git credential helper for it",
        ))
    }
}

/// Through git if it is there: git2's imitation asks only the last helper of a list, misses those
/// that are set for a port or a path, and tells them no host if that is an IP address.
fn ask_helpers(url: &str, user: Option<&str>) -> Option<Cred> {
    let git = Command::new("git")
        .args(["-c", "credential.interactive=false", "credential", "fill"])
        .envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_ASKPASS", "")])
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn();
    let Ok(mut git) = git else {
        return Cred::credential_helper(&git2::Config::open_default().ok()?, url, user).ok();
    };
    // Parsing takes out line breaks, which would start another attribute.
    if let (Some(mut input), Ok(url)) = (git.stdin.take(), Url::parse(url)) {
        let _ = writeln!(input, "url={url}");
    }
    let answer = String::from_utf8(git.wait_with_output().ok()?.stdout).ok()?;
    let field = |key| answer.lines().find_map(|line| line.strip_prefix(key));
    Cred::userpass_plaintext(field("username=")?, field("password=")?).ok()
}
