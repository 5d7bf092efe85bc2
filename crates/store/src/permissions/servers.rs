//! The grant of an MCP server that a plugin registers. It shares nothing with the plugin's.

use std::collections::BTreeSet;

use clinch_sandbox::advice::{command, quoted};
use clinch_sandbox::{Grants, HostPattern, Permission};
use serde::{Deserialize, Serialize};

/// The parts of a declaration that take the user's consent.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Needs {
    /// The URLs that it connects to, without their credentials.
    pub urls: BTreeSet<String>,
    /// The variables that `fromEnv` names. Unlike a granted one, each is passed only while it is declared.
    pub variables: BTreeSet<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerGrant {
    pub approved: Needs,
    /// What its process may do beyond the defaults.
    pub grants: Grants,
}

impl Needs {
    pub fn is_empty(&self) -> bool {
        self.urls.is_empty() && self.variables.is_empty()
    }

    pub fn extend(&mut self, more: &Self) {
        self.urls.extend(more.urls.iter().cloned());
        self.variables.extend(more.variables.iter().cloned());
    }

    /// Describes each need in words that complete "may ...".
    pub fn phrases(&self) -> impl Iterator<Item = String> {
        let urls = self.urls.iter().map(|url| format!("connect to {url}"));
        urls.chain(self.permissions().map(|variable| variable.to_string()))
    }

    /// The command that grants exactly this, whatever the plugin registers by then.
    pub fn command(&self, plugin: &str, server: &str) -> String {
        let urls = self
            .urls
            .iter()
            .map(|url| format!(" --url {}", quoted(url)));
        let words = format!(
            "{plugin} --server {}{}",
            quoted(server),
            String::from_iter(urls)
        );
        command(&words, &self.permissions().collect())
    }

    pub fn permissions(&self) -> impl Iterator<Item = Permission> {
        self.variables.iter().cloned().map(Permission::Env)
    }
}

impl ServerGrant {
    /// The needs that neither this grant nor the grants `for_run` cover. A host that was granted to a program is no
    /// consent to a URL there, which a later version might declare in the program's place.
    pub fn missing(&self, needs: &Needs, for_run: &Grants) -> Needs {
        let has_url = |url: &&String| {
            self.approved.urls.contains(*url)
                || self.grants.is_all()
                || HostPattern::of_url(url)
                    .is_some_and(|host| for_run.covers(&Permission::Net(host)))
        };
        // A tied secret does not count: these variables are passed on as they are.
        let has_variable = |name: &&String| {
            let variable = Permission::Env((*name).clone());
            self.approved.variables.contains(*name)
                || self.grants.includes(&variable)
                || for_run.includes(&variable)
        };
        let (urls, variables) = (needs.urls.iter(), needs.variables.iter());
        Needs {
            urls: urls.filter(|url| !has_url(url)).cloned().collect(),
            variables: variables.filter(|it| !has_variable(it)).cloned().collect(),
        }
    }
}
