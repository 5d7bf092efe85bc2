//! Which of the user's variables a plugin gets.

use std::env;
use std::ffi::OsString;

use super::host_pattern::HostPattern;
use super::{Grants, Permission, Verdict};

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
const REPLACED: [&str; 6] = [
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_NOSYSTEM",
    "TEMP",
    "TMP",
    "TMPDIR",
    "XDG_CACHE_HOME",
];

pub const PROXIES: [&str; 4] = ["HTTPS_PROXY", "HTTP_PROXY", "http_proxy", "https_proxy"];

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

pub fn inherited(grants: &Grants) -> Vec<(OsString, OsString)> {
    let is_passed = |name: &str| {
        !REPLACED.contains(&name)
            && matches!(verdict(name, grants), Verdict::Allowed | Verdict::Granted)
    };
    let variables = env::vars_os();
    variables
        .filter(|(name, _)| grants.is_all() || name.to_str().is_some_and(is_passed))
        .collect()
}

/// The proxies through which a granted host is reached.
pub fn proxies(grants: &Grants) -> Vec<HostPattern> {
    let is_used =
        |name: &&str| grants.hosts().next().is_some() && !verdict(name, grants).is_refusal();
    let values = PROXIES
        .into_iter()
        .filter(is_used)
        .filter_map(|name| env::var(name).ok());
    values
        .filter_map(|value| HostPattern::of_url(&value).or_else(|| value.parse().ok()))
        .collect()
}
