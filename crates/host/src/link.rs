//! Speaks to any one of a worker's processes, under a deadline.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clinch_base::error::Phase;
use clinch_base::protocol::{Contributions, Manifest, Request};
use clinch_base::{Error, ErrorKind};
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::calls::{Calls, Fault, OnUpdate};
use super::process::Process;
use super::{Identity, Supervisor};

/// How long a call that is out of time gets to heed its `AbortSignal`, and so keep its process.
const GRACE: Duration = Duration::from_millis(500);

/// What a tool's call has, and other calls do not.
#[derive(Clone, Default)]
pub struct CallOptions {
    pub timeout: Option<Duration>,
    pub on_update: Option<OnUpdate>,
}

pub struct Link<'a> {
    pub supervisor: &'a Arc<Supervisor>,
    pub identity: &'a Arc<Identity>,
}

impl Link<'_> {
    /// Returns the entry's real path too.
    pub fn spawn(&self) -> Result<(Process, PathBuf), Error> {
        let failed = |error: Error| error.with_origin(self.identity.origin(Phase::Load));
        let entry = &self.identity.entry;
        let entry = entry
            .canonicalize()
            .map_err(|error| failed(Error::file(entry, error)))?;
        let process = Process::spawn(self.supervisor, self.identity, &entry).map_err(|error| {
            let cause = format!("cannot start a worker for {}: {error}", entry.display());
            failed(Error::file(&self.supervisor.binary, cause))
        })?;
        Ok((process, entry))
    }

    pub async fn load(&self) -> Result<(Process, Manifest), Error> {
        let (process, entry) = self.spawn()?;
        let trial = self.supervisor.trial.as_ref();
        let request = Request::Load {
            entry: &entry,
            environment: &self.supervisor.environment,
            variables: &trial
                .map(|trial| trial.variables.clone())
                .unwrap_or_default(),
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

    pub async fn set_up(&self, process: &Process) -> Result<Contributions, Error> {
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

    pub async fn dispose(&self, process: &Process) {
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

    pub async fn call<T: DeserializeOwned>(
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
            clinch_base::protocol::parse_result(&answer.map_err(lost)??).map_err(Fault::Failed)
        };
        let origin = || self.identity.origin(phase.clone());
        outcome.await.map_err(|fault| match fault {
            Fault::Failed(error) => Fault::Failed(error.with_origin(origin())),
            Fault::NotStarted(error) => Fault::NotStarted(error.with_origin(origin())),
        })
    }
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
