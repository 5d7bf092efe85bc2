//! For a session that lasts: following changes on disk, and stopping the plugins that are idle.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clinch_base::files::read_text;
use clinch_base::imports::Scan;
use clinch_base::{Error, ErrorKind, imports};
use clinch_mcp::settings::project;
use clinch_sandbox::Grants;
use clinch_store::permissions::{Limits, PermissionStore};
use clinch_store::record::RECORD_FILE;
use clinch_store::skills;
use clinch_store::tool_policies::ToolPolicies;
use futures::future::join_all;

use super::plugin::Started;
use super::{Plugin, Session};

/// What became of each entry file.
#[derive(Default)]
pub(super) struct Starts(HashMap<PathBuf, Start>);

#[derive(Clone)]
pub(super) struct Start {
    fingerprint: Option<Fingerprint>,
    outcome: Result<Started, Error>,
}

/// While these stay the same, starting the plugin again would change nothing.
#[derive(Clone, PartialEq)]
struct Fingerprint {
    files: Vec<PathBuf>,
    digest: String,
    /// Of the files that are not code.
    texts: Vec<Option<String>>,
    grants: Grants,
    limits: Limits,
}

impl Starts {
    pub fn note(&mut self, entry: &Path, start: Start) -> Result<Started, Error> {
        if start.fingerprint.is_some() {
            self.0.insert(entry.to_owned(), start.clone());
        }
        start.outcome
    }
}

impl Start {
    /// It failed, and perhaps only because the machine was busy.
    fn may_pass(&self) -> bool {
        let kind = self.outcome.as_ref().err().map(Error::kind);
        matches!(kind, Some(ErrorKind::TimedOut | ErrorKind::Crashed))
    }
}

impl Session {
    /// The session as it would start now, sharing with this one the plugins and the servers that
    /// have not changed. Calls that are running finish in this one, which is then to be closed.
    pub async fn renewed(&self) -> Result<Self, Error> {
        let session = Self::open(self.options.clone(), Some(self)).await?;
        session.inherit_connections(&self.upstream);
        Ok(session)
    }

    /// The files and folders in which a change may call for a renewal.
    pub fn sources(&self) -> Vec<PathBuf> {
        let (dirs, supervisor) = (&self.dirs, &self.supervisor);
        let fingerprint = self.starts.0.values().flat_map(|start| &start.fingerprint);
        let mut paths: Vec<_> = fingerprint
            .flat_map(|it| it.files.iter().cloned())
            .collect();
        paths.extend(self.options.plugins.iter().cloned());
        paths.extend(supervisor.roots.iter().map(|root| root.path.clone()));
        paths.extend([
            dirs.global_settings.clone(),
            dirs.mcp_settings.clone(),
            dirs.user_mcp(),
            project::path(&supervisor.workspace),
            ToolPolicies::path(&dirs.cline),
            PermissionStore::path(&dirs.cline),
        ]);
        paths
    }

    pub async fn stop_idle_plugins(&self, limit: Duration) {
        let plugins = self.plugins.iter();
        join_all(plugins.map(|plugin| plugin.worker.stop_if_idle(limit))).await;
    }

    pub(super) async fn start_plugin(&self, entry: &Path, earlier: Option<&Self>) -> Start {
        let fingerprint = self.options.is_renewable.then(|| self.fingerprint(entry));
        match earlier.and_then(|earlier| earlier.starts.0.get(entry)) {
            Some(start) if start.fingerprint == fingerprint && !start.may_pass() => start.clone(),
            _ => Start {
                fingerprint,
                outcome: Plugin::start(&self.supervisor, &self.options, entry).await,
            },
        }
    }

    fn fingerprint(&self, entry: &Path) -> Fingerprint {
        let (identity, Scan { mut files, digest }) =
            (self.supervisor.identify(entry), Scan::of(entry));
        let manifests = ["package.json", "package-lock.json", RECORD_FILE];
        if identity.owner.path.is_dir() {
            files.extend(manifests.map(|name| identity.owner.path.join(name)));
        }
        files.extend(skills::files_of_plugin(entry));
        let data = files.iter().filter(|file| !imports::is_code(file));
        Fingerprint {
            texts: data.map(|file| read_text(file).ok().flatten()).collect(),
            files,
            digest,
            grants: identity.grants,
            limits: identity.limits,
        }
    }
}
