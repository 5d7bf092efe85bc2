//! The load sequence, and a loaded plugin's worker, which goes through it again if its process dies.

use std::collections::BTreeMap;
use std::path::Path;
use std::slice;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clinch_base::backoff::Backoff;
use clinch_base::blocking::blocking;
use clinch_base::error::{Origin, Phase};
use clinch_base::protocol::{Contributions, Manifest, Request};
use clinch_base::{Error, ErrorKind};
use clinch_store::trust::Trust;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use tracing::{Instrument, debug_span, info_span};

use crate::config::Purpose;
use crate::host::Host;
use crate::identity::Identity;
use crate::process::{CallError, CallOptions, WorkerProcess};

pub struct Worker {
    host: Arc<Host>,
    identity: Arc<Identity>,
    process: Mutex<Arc<WorkerProcess>>,
    backoff: std::sync::Mutex<Backoff>,
    last_used: std::sync::Mutex<Instant>,
}

impl Worker {
    /// Starts a process, imports the plugin and, if its manifest `is_wanted`, calls its `setup`.
    pub(crate) async fn start(
        host: &Arc<Host>,
        entry: &Path,
        is_wanted: impl FnOnce(&Manifest) -> bool,
    ) -> Result<(Manifest, Option<(Self, Contributions)>), Error> {
        let identity = Arc::new(host.identify(entry));
        let (manifest, loaded) = load(host, &identity, is_wanted).await?;
        let worker = |process| Self {
            host: host.clone(),
            identity,
            process: Mutex::new(Arc::new(process)),
            backoff: Default::default(),
            last_used: Instant::now().into(),
        };
        Ok((
            manifest,
            loaded.map(|(process, contributions)| (worker(process), contributions)),
        ))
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
            let process = self.running(&phase).await.map_err(CallError::Failed)?;
            let outcome = process.try_call(&phase, &request, options.clone()).await;
            *self.last_used.lock().unwrap() = Instant::now();
            if !process.is_dead() {
                *self.backoff.lock().unwrap() = Backoff::default();
            }
            outcome
        };
        let calling = async {
            match attempt().await {
                // An earlier call's leftovers killed the process. That is not this call's fault.
                Err(CallError::NotStarted(_)) => attempt().await,
                outcome => outcome,
            }
        };
        let span = match &phase {
            Phase::Hook(name) => info_span!("hook", name, plugin = self.identity.label()),
            _ => debug_span!("request", %phase, plugin = self.identity.label()),
        };
        calling
            .instrument(span)
            .await
            .map_err(CallError::into_error)
    }

    /// Runs the plugin's cleanups, if its process is alive, and ends that.
    pub async fn dispose(&self) {
        dispose(&self.host, &self.identity, &*self.process.lock().await).await;
    }

    /// Disposes of a process that has had no call for that long. The next call starts another.
    pub async fn stop_if_idle(&self, limit: Duration) {
        let process = self.process.lock().await;
        // Each running call holds the process, and no other can begin while it is locked.
        let is_idle =
            Arc::strong_count(&process) == 1 && self.last_used.lock().unwrap().elapsed() >= limit;
        if is_idle && !process.is_dead() {
            dispose(&self.host, &self.identity, &process).await;
        }
    }

    /// Returns a process that is set up, starting one if the last has died. What the first one
    /// registered stays in force.
    async fn running(&self, phase: &Phase) -> Result<Arc<WorkerProcess>, Error> {
        let mut current = self.process.lock().await;
        if current.is_dead() {
            // Boxed, or every call's future would have room for it.
            if let Some((process, _)) = Box::pin(self.restart(phase)).await? {
                *current = Arc::new(process);
            }
        }
        Ok(current.clone())
    }

    async fn restart(
        &self,
        phase: &Phase,
    ) -> Result<Option<(WorkerProcess, Contributions)>, Error> {
        // A new process reads the files again, and a `git pull` may have changed them.
        let (host, identity) = (self.host.clone(), self.identity.clone());
        let is_trusted = move || {
            let is_same_plugin = host.identify(&identity.entry).owner.id == identity.owner.id;
            is_same_plugin && host.trust_in(slice::from_ref(&identity.entry)) == [Trust::Trusted]
        };
        if self.host.requires_trust() && !blocking(is_trusted).await {
            let cause = "it has changed since you trusted it; read it, run `clinch plugin trust` in the project, and start clinch again";
            return Err(
                Error::new(ErrorKind::Untrusted, cause).with_origin(self.origin(Phase::Load))
            );
        }
        let restart = self.backoff.lock().unwrap().restart(Instant::now());
        if let Err(wait) = restart {
            let cause = format!(
                "its process keeps dying, and is not started again for another {:.1} s",
                wait.as_secs_f64()
            );
            return Err(
                Error::new(ErrorKind::Crashed, cause).with_origin(self.origin(phase.clone()))
            );
        }
        let (host, identity) = (self.host.clone(), self.identity.clone());
        let identity = Arc::new(blocking(move || host.renew(&identity)).await?);
        Ok(load(&self.host, &identity, |_| true).await?.1)
    }
}

/// The one load sequence. It leaves a process running only if the plugin was set up.
#[tracing::instrument(skip_all, fields(entry = ?identity.entry))]
async fn load(
    host: &Arc<Host>,
    identity: &Arc<Identity>,
    is_wanted: impl FnOnce(&Manifest) -> bool,
) -> Result<(Manifest, Option<(WorkerProcess, Contributions)>), Error> {
    let process = WorkerProcess::start(host, identity)
        .instrument(debug_span!("spawn"))
        .await?;
    let request = Request::Load {
        entry: &process.entry,
        environment: &host.context,
        variables: match &host.purpose {
            Purpose::Check(check) => &check.variables,
            Purpose::Live | Purpose::Internal => &BTreeMap::new(),
        },
    };
    let importing = process.try_call(&Phase::Load, &request, CallOptions::default());
    let manifest: Manifest = match importing.instrument(debug_span!("import")).await {
        Ok(manifest) => manifest,
        Err(error) => {
            process.kill("it failed to load").await;
            return Err(error.into_error());
        }
    };
    identity.name.get_or_init(|| manifest.name.clone());

    let mut contributions = Ok(None);
    if is_wanted(&manifest) {
        let setup = process.try_call(&Phase::Setup, &Request::Setup, CallOptions::default());
        contributions = setup.instrument(debug_span!("setup")).await.map(Some);
    }
    if !matches!(contributions, Ok(Some(_))) {
        dispose(host, identity, &process).await;
    }
    let contributions = contributions.map_err(CallError::into_error)?;
    Ok((
        manifest,
        contributions.map(|contributions| (process, contributions)),
    ))
}

async fn dispose(host: &Host, identity: &Identity, process: &WorkerProcess) {
    let cleanups =
        process.try_call::<Vec<String>>(&Phase::Dispose, &Request::Dispose, CallOptions::default());
    match cleanups.await {
        Ok(messages) => {
            for message in messages {
                host.warn(
                    Error::new(ErrorKind::Threw, message)
                        .with_origin(identity.origin(Phase::Dispose)),
                );
            }
        }
        Err(CallError::Failed(error)) => host.warn(error),
        Err(CallError::NotStarted(_)) => {}
    }
    process.dismiss().await;
}
