//! Makes a supervisor of a session's options.

use std::sync::Arc;

use clinch_base::dirs::Dirs;
use clinch_base::files::absolute;
use clinch_base::{Error, ErrorKind};
use clinch_host::Supervisor;
use clinch_sandbox::Sandbox;
use clinch_store::inventory::Root;
use clinch_store::permissions::PermissionStore;
use clinch_store::state::State;
use serde_json::json;

use super::{SessionOptions, workspace};

impl SessionOptions {
    pub(super) fn dirs(&self) -> Result<Dirs, Error> {
        self.cline_dir
            .as_deref()
            .map_or_else(Dirs::from_environment, |folder| Ok(Dirs::under(folder)))
    }

    pub fn supervisor(&self, session_id: &str) -> Result<Arc<Supervisor>, Error> {
        let (dirs, workspace) = (self.dirs()?, workspace::check(&self.workspace)?);
        let mut permissions = PermissionStore::read(&dirs.cline)?;
        self.own_grants
            .iter()
            .for_each(|(key, grants)| permissions.lend(key, grants));
        let grants: Result<_, String> = self.grants.iter().cloned().collect();
        let binary = absolute(&self.worker_binary);
        Ok(Arc::new(Supervisor {
            state: State::open(&dirs.cline, &binary)?,
            environment: json!({
                "session": { "sessionId": session_id },
                "client": { "name": "clinch", "version": env!("CARGO_PKG_VERSION") },
                "workspaceInfo": workspace::info(&workspace),
                "cwd": workspace.to_string_lossy(),
            }),
            sandbox: Sandbox::new(&dirs, &binary, self.trial.is_none().then_some(&workspace)),
            grants: grants.map_err(|cause| Error::new(ErrorKind::Configuration, cause))?,
            limits: self.limits,
            trial: self.trial.clone(),
            requires_trust: self.plugins.is_empty(),
            observer: self.observer.clone(),
            is_audited: self.is_audited,
            access_log: Default::default(),
            debugging: self.debugging.clone(),
            roots: Root::all(&dirs, &workspace),
            listener: self.listener.clone(),
            permissions,
            binary,
            workspace,
        }))
    }
}
