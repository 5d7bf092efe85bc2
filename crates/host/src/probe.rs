//! A worker's process that hosts no plugin for a session, and is never started again.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clinch_base::Error;
use clinch_base::error::Phase;
use clinch_base::protocol::Request;
use serde::de::DeserializeOwned;

use super::calls::Fault;
use super::link::{CallOptions, Link};
use super::process::Process;
use super::{Identity, Supervisor};

pub struct Probe {
    pub supervisor: Arc<Supervisor>,
    /// The real path.
    pub entry: PathBuf,
    identity: Arc<Identity>,
    process: Process,
}

impl Probe {
    /// It is confined as a plugin at `entry` would be, and has run nothing yet.
    pub fn start(supervisor: Arc<Supervisor>, entry: &Path) -> Result<Self, Error> {
        let identity = Arc::new(supervisor.identify(entry));
        let (process, entry) = Link {
            supervisor: &supervisor,
            identity: &identity,
        }
        .spawn()?;
        Ok(Self {
            supervisor,
            entry,
            identity,
            process,
        })
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        phase: Phase,
        request: Request<'_>,
        limit: Duration,
    ) -> Result<T, Error> {
        let link = Link {
            supervisor: &self.supervisor,
            identity: &self.identity,
        };
        let options = CallOptions {
            timeout: Some(limit),
            on_update: None,
        };
        link.call(&self.process, &phase, &request, options)
            .await
            .map_err(Fault::into_error)
    }

    /// Ends all that it has started, detached or not.
    pub async fn end(&self) {
        self.process.kill("its work was done".to_owned()).await;
    }
}
