//! Tells whether a client's variables would have given it another session than the resident's.
//!
//! Agents set variables that differ from one event to the next, so only those count that clinch
//! reads or that a plugin is given by name.

use std::env;
use std::ffi::OsString;

use clinch_base::Error;
use clinch_sandbox::{PROXIES, Permission, is_harmless};
use clinch_session::Session;
use serde::{Deserialize, Serialize};

/// A shell or a terminal changes these as it goes.
const PASSING: [&str; 6] = ["COLUMNS", "LINES", "OLDPWD", "PWD", "SHLVL", "_"];

/// Those of clinch's own that a session goes by.
const SETTINGS: [&str; 2] = ["CLINCH_LAZY", "CLINCH_RECORD"];

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Variables(Vec<(String, String)>);

impl Variables {
    pub fn current() -> Self {
        let text = |text: OsString| {
            (text.into_string()).unwrap_or_else(|text| text.to_string_lossy().into_owned())
        };
        let pairs = env::vars_os().map(|(name, value)| (text(name), text(value)));
        Self(pairs.collect())
    }

    pub fn suit(&self, other: &Self, session: Option<&Session>) -> bool {
        let mut changed = self.beyond(other).chain(other.beyond(self));
        self == other || !changed.any(|name| matters(name, session))
    }

    /// For what is given every variable.
    pub fn are_like(&self, other: &Self) -> bool {
        let mut changed = self.beyond(other).chain(other.beyond(self));
        changed.all(|name| PASSING.contains(&name))
    }

    fn beyond<'a>(&'a self, other: &Self) -> impl Iterator<Item = &'a str> {
        let own = self.0.iter().filter(|pair| !other.0.contains(pair));
        own.map(|(name, _)| name.as_str())
    }
}

fn matters(name: &str, session: Option<&Session>) -> bool {
    !PASSING.contains(&name)
        && (name.starts_with("CLINE_")
            || SETTINGS.contains(&name)
            || is_harmless(name)
            || PROXIES.contains(&name)
            || session.is_some_and(|session| is_granted(name, session)))
}

fn is_granted(name: &str, session: &Session) -> bool {
    let wanted = Permission::Env(name.to_owned());
    let names_it = |granted: &Permission| *granted != Permission::All && granted.covers(&wanted);
    let mut running = session.plugins().iter().map(|it| it.worker.identity());
    // A plugin may have failed for want of it.
    let mut failed = session.failures().iter().filter_map(Error::plugin_path);
    running.any(|plugin| plugin.grants.iter().any(names_it))
        || failed.any(|entry| session.host().identify(entry).grants.iter().any(names_it))
}
