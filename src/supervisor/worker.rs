//! One plugin's worker: calls under a deadline, and a new process when the last has died.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::backoff::Backoff;
use super::calls::{Calls, Fault, OnUpdate};
use super::process::Process;
use super::{Identity, Supervisor};
use crate::error::{Origin, Phase};
use crate::protocol::{Contributions, Manifest, Request};
use crate::{Error, ErrorKind};

/// How long a call that is out of time gets to heed its `AbortSignal`, and so keep its process.
const GRACE: Duration = Duration::from_millis(500);

pub struct Worker {
    supervisor: Arc<Supervisor>,
    identity: Arc<Identity>,
    process: Mutex<Arc<Process>>,
    backoff: std::sync::Mutex<Backoff>,
}

/// What a tool's call has, and other calls do not.
#[derive(Clone, Default)]
pub struct CallOptions {
    pub timeout: Option<Duration>,
    pub on_update: Option<OnUpdate>,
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

    /// A process that is set up. The registrations of the first one stay in force.
    async fn running(&self, phase: &Phase) -> Result<Arc<Process>, Error> {
        let mut current = self.process.lock().await;
        if current.calls.is_dead() {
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
            let (process, _) = self.link().load().await?;
            self.link().set_up(&process).await?;
            *current = Arc::new(process);
        }
        Ok(current.clone())
    }

    fn link(&self) -> Link<'_> {
        Link {
            supervisor: &self.supervisor,
            identity: &self.identity,
        }
    }
}

/// Speaks to any one of a worker's processes.
struct Link<'a> {
    supervisor: &'a Arc<Supervisor>,
    identity: &'a Arc<Identity>,
}

impl Link<'_> {
    async fn load(&self) -> Result<(Process, Manifest), Error> {
        let failed = |error: Error| error.with_origin(self.identity.origin(Phase::Load));
        let entry = &self.identity.entry;
        let entry = &entry
            .canonicalize()
            .map_err(|error| failed(Error::file(entry, error)))?;
        let process = Process::spawn(self.supervisor, self.identity, entry).map_err(|error| {
            let cause = format!("cannot start a worker for {}: {error}", entry.display());
            failed(Error::file(&self.supervisor.binary, cause))
        })?;
        let request = Request::Load {
            entry,
            environment: &self.supervisor.environment,
        };
        match self
            .call(&process, &Phase::Load, &request, CallOptions::default())
            .await
        {
            Ok(manifest) => Ok((process, manifest)),
            Err(fault) => {
                process.kill("it failed to load".to_owned()).await;
                Err(fault.into_error())
            }
        }
    }

    async fn set_up(&self, process: &Process) -> Result<Contributions, Error> {
        let outcome = self
            .call(
                process,
                &Phase::Setup,
                &Request::Setup,
                CallOptions::default(),
            )
            .await;
        if outcome.is_err() {
            self.dispose(process).await;
        }
        outcome.map_err(Fault::into_error)
    }

    async fn dispose(&self, process: &Process) {
        let threw = |message| {
            Error::new(ErrorKind::Threw, message).with_origin(self.identity.origin(Phase::Dispose))
        };
        let errors = match self
            .call::<Vec<String>>(
                process,
                &Phase::Dispose,
                &Request::Dispose,
                CallOptions::default(),
            )
            .await
        {
            Ok(messages) => messages.into_iter().map(threw).collect(),
            Err(Fault::Failed(error)) => vec![error],
            Err(Fault::NotStarted(_)) => Vec::new(),
        };
        errors
            .into_iter()
            .for_each(|error| self.supervisor.warn(error));
        process.dismiss().await;
    }

    async fn call<T: DeserializeOwned>(
        &self,
        process: &Process,
        phase: &Phase,
        request: &Request<'_>,
        options: CallOptions,
    ) -> Result<T, Fault> {
        let limit = self.identity.limits.time(phase, options.timeout);
        let outcome = async {
            let (id, mut answer) = process.calls.begin(request, options.on_update)?;
            let _running = Running {
                calls: &process.calls,
                id,
            };
            let Ok(answer) = timeout(limit, &mut answer).await else {
                let cause = format!("timed out after {} s", limit.as_secs_f64());
                process.calls.abort(id, &cause);
                if timeout(GRACE, answer).await.is_err() {
                    process.kill(format!("its {phase} {cause}")).await;
                }
                return Err(Fault::Failed(Error::new(ErrorKind::TimedOut, cause)));
            };
            let lost = |_| Fault::Failed(Error::new(ErrorKind::Crashed, "its process was lost"));
            serde_json::from_str(answer.map_err(lost)??.get()).map_err(unreadable)
        };
        let origin = || self.identity.origin(phase.clone());
        outcome.await.map_err(|fault| match fault {
            Fault::Failed(error) => Fault::Failed(error.with_origin(origin())),
            Fault::NotStarted(error) => Fault::NotStarted(error.with_origin(origin())),
        })
    }
}

fn unreadable(error: serde_json::Error) -> Fault {
    let cause = match error.to_string() {
        text if text.starts_with("recursion limit") => {
            "it is nested deeper than the limit of 127 levels".to_owned()
        }
        text => text,
    };
    Fault::Failed(Error::new(
        ErrorKind::Unsendable,
        format!("the result cannot be sent: {cause}"),
    ))
}

/// Aborts a call whose caller has stopped waiting.
struct Running<'a> {
    calls: &'a Calls,
    id: u64,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.calls.abort(self.id, "the call was cancelled");
        self.calls.forget(self.id);
    }
}
