//! One entry in a confined worker of its own, with a record of what it touches.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clinch_base::Error;
use clinch_base::error::Phase;
use clinch_base::protocol::Request;
use clinch_base::protocol::facts::{Imported, SetupReport};
use clinch_host::{Host, HostConfig, WorkerProcess};
use clinch_sandbox::{Access, Grants};
use tempfile::TempDir;

use super::accesses::DATA_VARIABLE;
use super::load_failure::SETUP_LIMIT;
use super::packed_plugin::PackedPlugin;
use crate::isolation::Isolation;

pub const SESSION_ID: &str = "validate";

pub struct Rig {
    pub worker: WorkerProcess,
    pub workspace: PathBuf,
    /// These are added to the plugin's `process.env`.
    pub variables: BTreeMap<String, String>,
    host: Arc<Host>,
    accesses: Arc<Mutex<Vec<Access>>>,
    _scratch: TempDir,
}

impl Rig {
    /// Fails only if this machine is at fault.
    pub async fn new(
        entry: &Path,
        packed: &PackedPlugin,
        isolation: &Isolation,
        grants: Grants,
    ) -> Result<Self, Error> {
        let (mut check, scratch) = isolation.check(packed.owner.clone(), "workspace-")?;
        check.withheld.push(DATA_VARIABLE.to_owned());
        let workspace = check.scratch.to_path_buf();
        let accesses = Arc::new(Mutex::new(Vec::new()));
        let seen = accesses.clone();
        let config = HostConfig {
            grants,
            observer: Some(Arc::new(move |observed| {
                seen.lock().unwrap().push(observed.access)
            })),
            is_audited: true,
            ..isolation.config(&workspace, Some(SESSION_ID))
        };
        let host = Host::new(config, check).await?;
        Ok(Self {
            worker: host.spawn_worker(entry).await?,
            workspace,
            variables: BTreeMap::new(),
            host,
            accesses,
            _scratch: scratch,
        })
    }

    pub async fn import(&self) -> Result<Imported, Error> {
        let request = Request::ExamineImport {
            entry: &self.worker.entry,
            environment: &self.host.context,
            variables: &self.variables,
        };
        (self.worker.call(Phase::Load, request, 2 * SETUP_LIMIT)).await
    }

    /// `limit` is for a `setup` that blocks its thread.
    pub async fn set_up(&self, limit: Duration) -> Result<SetupReport, Error> {
        let limit_ms = SETUP_LIMIT.as_millis() as u64;
        let request = Request::ExamineSetup { limit_ms };
        self.worker.call(Phase::Setup, request, limit).await
    }

    pub async fn load(&self) -> Result<SetupReport, Error> {
        self.import().await?;
        self.set_up(2 * SETUP_LIMIT).await
    }

    /// Loads the plugin in a new process.
    pub async fn restart(&mut self) -> Result<SetupReport, Error> {
        self.stop().await;
        self.worker = self.host.spawn_worker(&self.worker.entry).await?;
        self.load().await
    }

    pub async fn stop(&self) {
        self.worker.kill("its work was done").await;
    }

    pub fn accesses(&self) -> Vec<Access> {
        self.accesses.lock().unwrap().clone()
    }

    /// Hides the name of the scratch folder, which differs from run to run.
    pub fn neutral(&self, text: &str) -> String {
        text.replace(&*self.workspace.to_string_lossy(), "<workspace>")
    }
}
