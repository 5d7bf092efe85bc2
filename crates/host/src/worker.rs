//! A loaded plugin's worker, whose process is started when it is first needed, and again when it has
//! died or gone out of date.

use std::path::Path;
use std::pin::pin;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use clinch_base::backoff::Backoff;
use clinch_base::blocking::blocking;
use clinch_base::error::{Origin, Phase};
use clinch_base::footprint::Footprint;
use clinch_base::protocol::{Contributions, Manifest, Request};
use clinch_base::{Error, ErrorKind};
use clinch_sandbox::Permission;
use clinch_store::trust::Trust;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use tracing::{Instrument, debug_span, info_span};

use crate::events::Backlog;
use crate::host::Host;
use crate::identity::Identity;
use crate::leases::{Hold, Leases};
use crate::load::{dispose, load};
use crate::log::{Entry, Pending};
use crate::plugin::Registered;
use crate::process::{CallError, CallOptions, WorkerProcess};
use crate::recall::Claim;

pub struct Worker {
    pub(crate) host: Arc<Host>,
    identity: Arc<Identity>,
    slot: Mutex<Slot>,
    /// Whether no start of it has ended yet, well or badly.
    is_dormant: AtomicBool,
    leases: Leases,
    backoff: std::sync::Mutex<Backoff>,
    last_used: std::sync::Mutex<Instant>,
    pub(crate) backlog: Backlog,
}

#[derive(Default)]
struct Slot {
    process: Option<Arc<WorkerProcess>>,
    /// A restart outlives the call that began it, so that the next call takes it up.
    restart: Option<BoxFuture<'static, Result<Started, Error>>>,
    /// The record that stands for the plugin, until a load has been held against it.
    unchecked: Option<(Claim, Arc<Registered>)>,
    /// Why it could not be woken, which the next call is told.
    failure: Option<Error>,
}

type Started = (Manifest, Option<(WorkerProcess, Contributions)>);

impl Worker {
    /// Starts a process, imports the plugin and, if its manifest `is_wanted`, calls its `setup`.
    pub(crate) async fn start(
        host: &Arc<Host>,
        identity: Identity,
        is_wanted: impl FnOnce(&Manifest) -> bool,
    ) -> Result<(Manifest, Option<(Self, Contributions)>), Error> {
        let (mut identity, leases) = (Arc::new(identity), Leases::default());
        let _lease = leases.take(host, &identity, &Phase::Load).await;
        if !Arc::ptr_eq(&identity.permissions, &host.latest_permissions()) {
            identity = renewed(host.clone(), identity).await?;
        }
        let (manifest, loaded) = load(host, &identity, is_wanted).await?;
        let worker = |process| {
            let slot = Slot {
                process: Some(Arc::new(process)),
                ..Slot::default()
            };
            Self::new(host, identity, leases, slot)
        };
        Ok((
            manifest,
            loaded.map(|(process, contributions)| (worker(process), contributions)),
        ))
    }

    pub(crate) fn dormant(
        host: &Arc<Host>,
        identity: Identity,
        claim: Claim,
        registered: Arc<Registered>,
    ) -> Self {
        let slot = Slot {
            unchecked: Some((claim, registered)),
            ..Slot::default()
        };
        Self::new(host, Arc::new(identity), Leases::default(), slot)
    }

    fn new(host: &Arc<Host>, identity: Arc<Identity>, leases: Leases, slot: Slot) -> Self {
        Self {
            host: host.clone(),
            identity,
            is_dormant: slot.process.is_none().into(),
            slot: Mutex::new(slot),
            leases,
            backoff: Default::default(),
            last_used: Instant::now().into(),
            backlog: Backlog::default(),
        }
    }

    pub fn is_dormant(&self) -> bool {
        self.is_dormant.load(Ordering::Relaxed)
    }

    /// Starts a dormant plugin ahead of a call, so that several can start at once. If it fails, so
    /// does the next call.
    pub async fn wake(&self) {
        if self.is_dormant()
            && let Err(error) = self.running(&Phase::Load).await
            && !self.is_dormant()
        {
            self.slot.lock().await.failure = Some(error);
        }
    }

    /// What the load depended on and did, if it was watched.
    pub(crate) async fn testimony(&self) -> Option<Footprint> {
        let process = self.slot.lock().await.process.clone();
        process
            .filter(|it| it.identity.watch.is_some())?
            .testimony()
            .await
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

    /// Adds to the plugin's part of the log.
    pub fn record(&self, entry: &Entry) {
        self.host.record(Some(&self.identity), entry);
    }

    /// What the plugin was refused, if this is the warning that told of it.
    pub fn refusal_behind(&self, warning: &Error) -> Option<Permission> {
        let mut denials = self.host.access_log.denials(self.entry()).into_iter();
        let found = denials.find(|(_, it)| it.details().cause == warning.details().cause);
        found.map(|(permission, _)| permission)
    }

    /// Whether the user has disabled the plugin since it was loaded.
    pub fn is_disabled(&self) -> bool {
        self.host.disables(self.entry())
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
        let record = self.host.log.begin(&self.identity, &phase, &request);
        let sending = pin!(self.send(phase, |_| request, options, &record));
        let outcome = record.during(sending).await;
        outcome.inspect_err(|error| record.fail(error))
    }

    /// Sends the request that `request_for` makes for the process that is to get it.
    pub(crate) async fn send<'a, T: DeserializeOwned>(
        &self,
        phase: Phase,
        request_for: impl Fn(&WorkerProcess) -> Request<'a>,
        options: CallOptions,
        record: &Pending,
    ) -> Result<T, Error> {
        let calling = async {
            loop {
                let (process, _lease) = self.running(&phase).await?;
                let request = request_for(&process);
                let earlier = self.host.access_log.denial_count(self.entry());
                record.move_to(&self.host.log, &process.identity);
                let call = process.try_recorded_call(&phase, &request, options.clone(), record);
                let outcome = call.await;
                *self.last_used.lock().unwrap() = Instant::now();
                if !process.is_dead() {
                    *self.backoff.lock().unwrap() = Backoff::default();
                }
                match outcome {
                    // Something else killed the process. The backoff ends this loop.
                    Err(CallError::NotStarted(_)) => {}
                    Err(CallError::Failed(error)) => {
                        let denials =
                            (self.host.access_log).denials_behind(self.entry(), &error, earlier);
                        let error = self.host.explain_unsupplied(&process.entry, error);
                        return Err(error.with_denials(denials));
                    }
                    Ok(value) => return Ok(value),
                }
            }
        };
        let span = match &phase {
            Phase::Hook(name) => info_span!("hook", name, plugin = self.identity.label()),
            _ => debug_span!("request", %phase, plugin = self.identity.label()),
        };
        calling.instrument(span).await
    }

    /// Lets the plugin finish with its events, runs its cleanups, and ends its process.
    pub async fn dispose(&self) {
        self.finish_events().await;
        let mut slot = self.slot.lock().await;
        slot.restart = None;
        if let Some(process) = &slot.process {
            dispose(&self.host, &self.identity, process).await;
        }
    }

    /// Disposes of a process that has had no call for that long. The next call starts another.
    pub async fn stop_if_idle(&self, limit: Duration) {
        // A call that is starting the process has the lock.
        let Ok(mut slot) = self.slot.try_lock() else {
            return;
        };
        if self.last_used.lock().unwrap().elapsed() >= limit {
            slot.restart = None;
            if let Some(process) = slot.unused_process() {
                dispose(&self.host, &self.identity, &process).await;
            }
        }
    }

    /// Returns a process that is set up, starting one if need be. What the first one registered
    /// stays in force.
    async fn running(&self, phase: &Phase) -> Result<(Arc<WorkerProcess>, Option<Hold>), Error> {
        let _turn = self.leases.queue(phase).lock().await;
        let lease = self.leases.take(&self.host, &self.identity, phase).await;
        let mut slot = self.slot.lock().await;
        if self.is_disabled() {
            return Err(
                Error::new(ErrorKind::Refused, "the plugin has been disabled")
                    .with_origin(self.origin(phase.clone())),
            );
        }
        slot.failure.take().map_or(Ok(()), Err)?;
        // A restart that was left half done may have been overtaken, so its result is checked too.
        self.finish_restart(&mut slot).await?;
        let is_fit = |old: &&Arc<WorkerProcess>| {
            !old.is_dead()
                && old.footing.is_intact(!self.host.access_log.has_gap())
                && !old.has_too_much(&self.host)
        };
        if slot.process.as_ref().filter(is_fit).is_none() {
            let has_failed = match &slot.process {
                Some(old) => old.is_dead() && !old.take_excuse(),
                None => !self.is_dormant(),
            };
            if has_failed {
                self.count_restart(phase)?;
            }
            let (host, identity) = (self.host.clone(), self.identity.clone());
            slot.restart = Some(restart(host, identity, slot.unused_process()).boxed());
            self.finish_restart(&mut slot).await?;
        }
        let process = slot.process.clone();
        Ok((process.expect("a start has succeeded"), lease))
    }

    async fn finish_restart(&self, slot: &mut Slot) -> Result<(), Error> {
        let Some(restart) = &mut slot.restart else {
            return Ok(());
        };
        let outcome = restart.await;
        slot.restart = None;
        *self.last_used.lock().unwrap() = Instant::now();
        let outcome = slot.install(outcome);
        self.is_dormant.store(false, Ordering::Relaxed);
        outcome
    }

    fn count_restart(&self, phase: &Phase) -> Result<(), Error> {
        let restart = self.backoff.lock().unwrap().restart(Instant::now());
        restart.map_err(|wait| {
            let cause = format!(
                "its process keeps dying, and is not started again for another {:.1} s",
                wait.as_secs_f64()
            );
            Error::new(ErrorKind::Crashed, cause).with_origin(self.origin(phase.clone()))
        })
    }
}

impl Slot {
    /// Takes a new process. The first is held against the record that stood for it.
    fn install(&mut self, outcome: Result<Started, Error>) -> Result<(), Error> {
        let withdraw = |_: &Error| {
            self.unchecked
                .iter()
                .for_each(|(claim, _)| claim.withdraw())
        };
        if let (manifest, Some((process, contributions))) = outcome.inspect_err(withdraw)? {
            self.process = Some(Arc::new(process));
            if let Some((claim, registered)) = self.unchecked.take()
                && !claim.agrees_with(&manifest, &contributions)
            {
                claim.withdraw();
                registered.revised.get_or_init(|| contributions);
            }
        }
        Ok(())
    }

    /// The process, if it is alive and has no call. Each running call holds it, and no other can
    /// begin while the slot is locked.
    fn unused_process(&self) -> Option<Arc<WorkerProcess>> {
        let process = self.process.as_ref()?;
        (Arc::strong_count(process) == 1 && !process.is_dead()).then(|| process.clone())
    }
}

async fn restart(
    host: Arc<Host>,
    identity: Arc<Identity>,
    outdated: Option<Arc<WorkerProcess>>,
) -> Result<Started, Error> {
    if let Some(process) = outdated {
        dispose(&host, &identity, &process).await;
    }
    let identity = renewed(host.clone(), identity).await?;
    load(&host, &identity, |_| true).await
}

/// The terms on which the plugin runs now.
async fn renewed(host: Arc<Host>, before: Arc<Identity>) -> Result<Arc<Identity>, Error> {
    blocking(move || renew(&host, &before).map(Arc::new)).await
}

fn renew(host: &Host, before: &Identity) -> Result<Identity, Error> {
    let mut now = Identity {
        name: before.name.clone(),
        ..host.identify_by(&host.permissions_now()?, &before.entry)
    };
    let is_same_plugin = now.owner.id == before.owner.id;
    // A link or a `package.json` must not win it the grants of another.
    (now.grants).retain(|permission| is_same_plugin || before.grants.includes(permission));
    (now.without).extend(before.without.iter().filter(|_| !is_same_plugin));
    // A new process reads the files again, and a `git pull` may have changed them.
    let is_trusted =
        || is_same_plugin && host.trust_in(slice::from_ref(&now.entry)) == [Trust::Trusted];
    if host.requires_trust() && !is_trusted() {
        let cause = "it has changed since you trusted it; read it, and run `clinch plugin trust` in the project";
        return Err(Error::new(ErrorKind::Untrusted, cause).with_origin(now.origin(Phase::Load)));
    }
    Ok(now)
}
