//! Which of the user's variables a plugin gets.

use std::env;
use std::ffi::OsString;

use super::{Grants, HostPattern, Permission, Verdict};

/// Variables that every plugin gets. They describe the machine, the terminal or where things are, and hold no secret.
const HARMLESS: [&str; 41] = [
    "CARGO_HOME",
    "CI",
    "CLINE_DATA_DIR",
    "CLINE_DIR",
    "COLORTERM",
    "COLUMNS",
    "DEBUG",
    "EDITOR",
    "FORCE_COLOR",
    "GITHUB_ACTIONS",
    "GOROOT",
    "HOME",
    "HOSTNAME",
    "JAVA_HOME",
    "LANG",
    "LANGUAGE",
    "LD_LIBRARY_PATH",
    "LINES",
    "LOGNAME",
    "NODE_DEBUG",
    "NODE_ENV",
    "NODE_EXTRA_CA_CERTS",
    "NO_COLOR",
    "NO_PROXY",
    "PATH",
    "PWD",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "SHELL",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "TERM",
    "TERM_PROGRAM",
    "TERM_PROGRAM_VERSION",
    "TZ",
    "USER",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "no_proxy",
];

/// The sandbox withholds these, or gives them values of its own.
const REPLACED: [&str; 7] = [
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_OPTIONAL_LOCKS",
    "TEMP",
    "TMP",
    "TMPDIR",
    "XDG_CACHE_HOME",
];

pub const PROXIES: [&str; 4] = ["HTTPS_PROXY", "HTTP_PROXY", "http_proxy", "https_proxy"];

const CREDENTIAL_WORDS: [&str; 16] = [
    "accesskey",
    "accesstoken",
    "apikey",
    "apitoken",
    "appid",
    "auth",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "key",
    "pass",
    "password",
    "pat",
    "secret",
    "token",
];

/// Whether a variable, a header or a field is named as one that holds a credential.
pub fn is_credential(name: &str) -> bool {
    let mut spaced = String::new();
    for (before, letter) in " ".chars().chain(name.chars()).zip(name.chars()) {
        spaced.extend((before.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.push(letter.to_ascii_lowercase());
    }
    let words = Vec::from_iter(spaced.split(|c: char| !c.is_ascii_alphabetic()));
    // A host keeps an `Idempotency-Key`, and hashes a `Sec-WebSocket-Key` into its answer.
    let is_other_key = words.contains(&"idempotency") || words.contains(&"sec");
    words.iter().any(|word| CREDENTIAL_WORDS.contains(word)) && !is_other_key
}

/// Whether a variable needs no grant, whatever its value.
pub fn is_harmless(name: &str) -> bool {
    let is_locale = name.strip_prefix("LC_").is_some_and(|category| {
        [
            "ALL", "COLLATE", "CTYPE", "MESSAGES", "MONETARY", "NUMERIC", "TIME",
        ]
        .contains(&category)
    });
    HARMLESS.contains(&name) || REPLACED.contains(&name) || is_locale
}

pub fn verdict(name: &str, grants: &Grants) -> Verdict {
    // `var_os` may panic on what is not a name.
    let value = Permission::variable(name)
        .ok()
        .and_then(|_| env::var_os(name));
    let Some(value) = value else {
        return Verdict::Unset;
    };
    let is_open_proxy = PROXIES.contains(&name) && !value.as_encoded_bytes().contains(&b'@');
    if is_harmless(name) || is_open_proxy {
        Verdict::Allowed
    } else if grants.covers(&Permission::Env(name.to_owned())) {
        Verdict::Granted
    } else {
        Verdict::Denied
    }
}

/// The proxies that this process's variables name.
pub fn proxies() -> impl Iterator<Item = HostPattern> {
    let values = PROXIES.into_iter().filter_map(|name| env::var(name).ok());
    values.filter_map(|value| HostPattern::of_url(&value).or_else(|| value.parse().ok()))
}

/// The user's variables that a process starts with. A tied secret's has its stand-in, whatever
/// else is granted.
pub fn inherited(grants: &Grants) -> Vec<(OsString, OsString)> {
    if grants.is_all() {
        return env::vars_os().collect();
    }
    let passed = |(name, value): (OsString, OsString)| {
        let text = name.to_str().filter(|name| !REPLACED.contains(name))?;
        match grants.secrets().find(|secret| secret.variable == text) {
            Some(secret) if !value.is_empty() => Some((name, secret.stand_in().into())),
            _ => matches!(verdict(text, grants), Verdict::Allowed | Verdict::Granted)
                .then_some((name, value)),
        }
    };
    env::vars_os().filter_map(passed).collect()
}
