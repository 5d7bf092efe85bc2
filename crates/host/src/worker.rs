//! One plugin's worker: calls under a deadline, and a new process when the last has died.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clinch_base::backoff::Backoff;
use clinch_base::error::{Origin, Phase};
use clinch_base::protocol::{Contributions, Manifest, Request};
use clinch_base::{Error, ErrorKind};
use clinch_store::trust;
use clinch_store::trust::Trust;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

use super::calls::Fault;
use super::link::{CallOptions, Link};
use super::process::Process;
use super::{Identity, Supervisor};

pub struct Worker {
    supervisor: Arc<Supervisor>,
    identity: Arc<Identity>,
    process: Mutex<Arc<Process>>,
    backoff: std::sync::Mutex<Backoff>,
    last_used: std::sync::Mutex<Instant>,
}

impl Worker {
    /// Starts a process and imports the plugin.
    pub async fn load(
        supervisor: &Arc<Supervisor>,
        entry: &Path,
    ) -> Result<(Self, Manifest), Error> {
        let identity = Arc::new(supervisor.identify(entry));
        let (process, manifest) = Link {
            supervisor,
            identity: &identity,
        }
        .load()
        .await?;
        let _ = identity.name.set(manifest.name.clone());
        let process = Mutex::new(Arc::new(process));
        Ok((
            Self {
                supervisor: supervisor.clone(),
                identity,
                process,
                backoff: Default::default(),
                last_used: Instant::now().into(),
            },
            manifest,
        ))
    }

    pub async fn set_up(&self) -> Result<Contributions, Error> {
        self.link().set_up(&*self.process.lock().await).await
    }

    pub fn entry(&self) -> &Path {
        &self.identity.entry
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    pub fn origin(&self, phase: Phase) -> Origin {
        self.identity.origin(phase)
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        phase: Phase,
        request: Request<'_>,
    ) -> Result<T, Error> {
        self.call_with(phase, request, CallOptions::default()).await
    }

    pub async fn call_with<T: DeserializeOwned>(
        &self,
        phase: Phase,
        request: Request<'_>,
        options: CallOptions,
    ) -> Result<T, Error> {
        let attempt = async || {
            let process = self.running(&phase).await.map_err(Fault::Failed)?;
            let outcome = self
                .link()
                .call(&process, &phase, &request, options.clone())
                .await;
            *self.last_used.lock().unwrap() = Instant::now();
            if !process.calls.is_dead() {
                *self.backoff.lock().unwrap() = Backoff::default();
            }
            outcome
        };
        match attempt().await {
            // An earlier call's leftovers killed the process. That is not this call's fault.
            Err(Fault::NotStarted(_)) => attempt().await,
            outcome => outcome,
        }
        .map_err(Fault::into_error)
    }

    /// Runs the plugin's cleanups, if its process is alive, and ends that.
    pub async fn dispose(&self) {
        self.link().dispose(&*self.process.lock().await).await;
    }

    /// Disposes of a process that has had no call for that long. The next call starts another.
    pub async fn stop_if_idle(&self, limit: Duration) {
        let process = self.process.lock().await;
        // Each running call holds the process, and no other can begin while it is locked.
        let is_idle =
            Arc::strong_count(&process) == 1 && self.last_used.lock().unwrap().elapsed() >= limit;
        if is_idle && !process.calls.is_dead() {
            self.link().dispose(&process).await;
        }
    }

    /// A process that is set up. The registrations of the first one stay in force.
    async fn running(&self, phase: &Phase) -> Result<Arc<Process>, Error> {
        let mut current = self.process.lock().await;
        if current.calls.is_dead() {
            self.check_trust()?;
            self.backoff
                .lock()
                .unwrap()
                .restart(Instant::now())
                .map_err(|wait| {
                    let cause = format!(
                        "its process keeps dying, and is not started again for another {:.1} s",
                        wait.as_secs_f64()
                    );
                    Error::new(ErrorKind::Crashed, cause).with_origin(self.origin(phase.clone()))
                })?;
            // Boxed, or every call's future would have room for them.
            let (process, _) = Box::pin(self.link().load()).await?;
            Box::pin(self.link().set_up(&process)).await?;
            *current = Arc::new(process);
        }
        Ok(current.clone())
    }

    /// A new process reads the files again, and a `git pull` may have changed them.
    fn check_trust(&self) -> Result<(), Error> {
        let Supervisor {
            roots, permissions, ..
        } = &*self.supervisor;
        if !self.supervisor.requires_trust {
            return Ok(());
        }
        let entry = &self.identity.entry;
        let mut own = trust::in_project(roots).into_iter();
        let is_trusted = match own.find(|plugin| plugin.entries.contains(entry)) {
            Some(plugin) => plugin.trust(permissions) == Trust::Trusted,
            // A project's file that its manifest no longer lists has changed too.
            None => !(roots.iter()).any(|it| it.project.is_some() && entry.starts_with(&it.path)),
        };
        if is_trusted {
            return Ok(());
        }
        let cause = "it has changed since you trusted it; read it, run `clinch plugin trust` in the project, and start clinch again";
        Err(Error::new(ErrorKind::Untrusted, cause).with_origin(self.origin(Phase::Load)))
    }

    fn link(&self) -> Link<'_> {
        Link {
            supervisor: &self.supervisor,
            identity: &self.identity,
        }
    }
}
