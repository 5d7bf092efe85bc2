//! All the plugins that a host selects, started together.

use std::collections::HashMap;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use clinch_base::blocking::blocking;
use clinch_base::error::Phase;
use clinch_base::footprint::Watch;
use clinch_base::protocol::{Hook, Manifest};
use clinch_base::{Error, ErrorKind};
use clinch_store::plugin_package::is_package;
use futures::future::join_all;
use futures::{StreamExt, stream};
use tokio::sync::Semaphore;

use crate::config::Tracking;
use crate::fingerprint::Fingerprint;
use crate::guards;
use crate::host::Host;
use crate::identity::Identity;
use crate::own_data::OwnData;
use crate::plugin::{Loaded, Plugin};
use crate::recall::{Recall, Recollection};

/// This many plugins start at once. That overlaps their waits, without making any time out while it
/// waits for a processor.
const CONCURRENT_STARTS: usize = 16;

/// End it with [`close`](Self::close): dropping it kills the processes without their cleanups.
#[derive(Default)]
pub struct PluginSet {
    /// In load order. Some may be dormant, and have no process yet.
    pub running: Vec<Arc<Plugin>>,
    /// The plugins that are for other providers or models.
    pub not_targeted: Vec<(PathBuf, Manifest)>,
    /// Why each of the others could not be loaded or set up.
    pub failures: Vec<Error>,
    /// The answer to every tool call, if a plugin that failed may be a guard.
    pub missing_guard: Option<Error>,
    /// The folders and `package.json` files that the plugins were looked for in.
    pub searched: Vec<PathBuf>,
    /// The entries that had a `beforeTool` hook when they last loaded. The text of a file that is
    /// caught half saved would not show that.
    guards: Vec<PathBuf>,
    /// The warnings about its projects, which a later set does not repeat, and about names.
    warnings: Vec<Error>,
    /// What became of each entry file, if the host tracks changes.
    starts: HashMap<PathBuf, (Source, Start)>,
}

/// What a plugin was started from.
struct Source {
    fingerprint: Fingerprint,
    /// Whether a file was written during the start, which may then have read it half saved.
    is_torn: bool,
}

#[derive(Clone)]
enum Start {
    Running(Arc<Plugin>),
    NotTargeted(Manifest),
    Failed(Error),
}

impl Host {
    /// Selects the plugins, and loads them all at once. One that fails does not fail the rest.
    /// Those that have not changed since an `earlier` set was started are shared with it.
    pub async fn start(self: &Arc<Self>, earlier: Option<&PluginSet>) -> Result<PluginSet, Error> {
        let host = self.clone();
        let selection = blocking(move || host.select()).await?;
        let slots = Semaphore::new(CONCURRENT_STARTS);
        let recall = Recall::of(self, selection.entries.len());
        let starts = selection.entries.iter().map(|entry| async {
            let _slot = slots.acquire().await;
            self.start_or_keep(entry, earlier, recall.as_ref()).await
        });
        let starts = join_all(starts).await;

        let mut set = PluginSet {
            failures: selection.failures,
            searched: selection.searched,
            missing_guard: selection.missing_guard,
            ..Default::default()
        };
        for (entry, (source, start)) in selection.entries.into_iter().zip(starts) {
            set.starts
                .extend(source.map(|it| (entry.clone(), (it, start.clone()))));
            match start {
                Start::Running(plugin) => set.add(self, plugin).await,
                Start::NotTargeted(manifest) => set.not_targeted.push((entry, manifest)),
                Start::Failed(error) => set.failures.push(error),
            }
        }
        set.find_guards(self, earlier).await;
        set.failures.splice(..0, selection.unmet);
        set.failures.extend(selection.never_trusted);
        for warning in selection.warnings {
            let is_same = |other: &Error| other.to_string() == warning.to_string();
            if !earlier.is_some_and(|earlier| earlier.warnings.iter().any(is_same)) {
                self.warn(warning.clone());
            }
            set.warnings.push(warning);
        }
        Ok(set)
    }

    async fn start_or_keep(
        self: &Arc<Self>,
        entry: &Path,
        earlier: Option<&PluginSet>,
        recall: Option<&Arc<Recall>>,
    ) -> (Option<Source>, Start) {
        if self.config.tracking == Tracking::Off {
            return (None, self.start_one(entry, recall).await);
        }
        let take_fingerprint = || {
            let (host, entry) = (self.clone(), entry.to_owned());
            blocking(move || Fingerprint::of(&host, &entry))
        };
        let fingerprint = take_fingerprint().await;
        let ignores_edits = |start: &Start| {
            self.config.tracking == Tracking::Commands && matches!(start, Start::Running(_))
        };
        let is_current = |(old, start): &&(Source, Start)| match ignores_edits(start) {
            true => fingerprint.has_terms_of(&old.fingerprint),
            false => {
                fingerprint.has_contents_of(&old.fingerprint)
                    && !old.is_torn
                    && start.own_data().is_none_or(OwnData::is_unchanged)
                    && !start.is_worth_retrying(self.config.tracking)
            }
        };
        let kept = earlier.and_then(|earlier| earlier.starts.get(entry));
        let (start, is_torn) = match kept.filter(is_current) {
            Some((_, start)) => (start.clone(), false),
            None => {
                let start = self.start_one(entry, recall).await;
                let is_torn = !ignores_edits(&start) && take_fingerprint().await != fingerprint;
                (start, is_torn)
            }
        };
        let source = Source {
            fingerprint,
            is_torn,
        };
        (Some(source), start)
    }

    async fn start_one(self: &Arc<Self>, entry: &Path, recall: Option<&Arc<Recall>>) -> Start {
        let (host, path, records) = (self.clone(), entry.to_owned(), recall.cloned());
        let (recollection, skills, editable) = blocking(move || {
            let recollection = records.map(|it| it.look_up(&path));
            let follows_edits = host.config.tracking >= Tracking::Sources;
            let editable = follows_edits.then(|| OwnData::folder(&host.identify(&path)));
            (recollection, host.skills_of(&path), editable.flatten())
        })
        .await;
        let began = SystemTime::now();
        let is_learning = matches!(recollection, Some(Recollection::Unknown));
        let mut used = Vec::new();
        let loaded = match recollection {
            Some(Recollection::Known(mut known)) => {
                used = take(&mut known.files);
                Ok(self.load_from_record(*known))
            }
            _ => {
                let watch = match is_learning {
                    true => Some(Watch::Everything),
                    false => editable.as_ref().map(|_| Watch::Files),
                };
                let identity = Identity {
                    watch,
                    ..self.identify(entry)
                };
                self.load_as(identity, |_| true).await
            }
        };
        let mut plugin = match loaded {
            Ok(Loaded::Ready(plugin)) => plugin,
            Ok(Loaded::Skipped(manifest)) => return Start::NotTargeted(manifest),
            Err(error) => return Start::Failed(error),
        };
        for skill in skills {
            match skill.inspect_err(|error| self.warn(error.clone())) {
                Ok(skill) => plugin.skills.push(skill),
                Err(error) => plugin.warnings.push(error),
            }
        }
        let denials = self.access_log.denials(entry).into_iter();
        plugin.warnings.extend(denials.map(|(_, denial)| denial));
        let footprint = plugin.worker.testimony().await;
        if let Some(folder) = &editable {
            used.extend(footprint.iter().flat_map(|it| it.files.clone()));
            plugin.own_data = OwnData::of(folder, used);
        }
        let plugin = Arc::<Plugin>::from(plugin);
        if let Some((recall, footprint)) = recall.cloned().zip(footprint).filter(|_| is_learning) {
            let plugin = plugin.clone();
            blocking(move || recall.note(&plugin, footprint, began)).await;
        }
        Start::Running(plugin)
    }
}

impl Start {
    fn own_data(&self) -> Option<&OwnData> {
        match self {
            Self::Running(plugin) => Some(&plugin.own_data),
            _ => None,
        }
    }

    /// It usually is only if it may have failed because the machine was busy.
    fn is_worth_retrying(&self, tracking: Tracking) -> bool {
        let is_passing = |it: &Error| matches!(it.kind(), ErrorKind::TimedOut | ErrorKind::Crashed);
        matches!(self, Self::Failed(error) if tracking == Tracking::Failures || is_passing(error))
    }
}

impl PluginSet {
    /// The files that the plugins were made of, if the host tracks changes.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.starts.values().flat_map(|(source, start)| {
            let data = start.own_data().into_iter().flat_map(OwnData::paths);
            source.fingerprint.files.iter().chain(data)
        })
    }

    /// Starts, all at once, those of the dormant plugins that are about to be needed.
    pub async fn wake(&self, is_needed: impl Fn(&Plugin) -> bool) {
        let dormant = self.running.iter().filter(|it| it.worker.is_dormant());
        let needed = dormant.filter(|it| is_needed(it) && !it.worker.is_disabled());
        let starts = Vec::from_iter(needed.map(|it| it.worker.wake()));
        let starts = stream::iter(starts).buffer_unordered(CONCURRENT_STARTS);
        starts.count().await;
    }

    /// What a start of this set from nothing would have warned of.
    pub fn warnings(&self) -> impl Iterator<Item = &Error> {
        let own = self.running.iter().flat_map(|plugin| &plugin.warnings);
        own.chain(&self.warnings)
    }

    /// Whether a plugin was started in vain, if the host tracks changes.
    pub fn has_failed_start(&self) -> bool {
        (self.starts.values()).any(|(_, start)| matches!(start, Start::Failed(_)))
    }

    /// Runs the cleanups and ends the processes of the plugins that no later set shares.
    pub async fn close(self) {
        drop(self.starts);
        let own = self.running.into_iter().filter_map(Arc::into_inner);
        join_all(own.map(|plugin| async move { plugin.worker.dispose().await })).await;
    }

    /// Of two plugins with one name, the later stays. A locked guard stays beside it, and so does a
    /// module beside a package.
    async fn add(&mut self, host: &Host, plugin: Arc<Plugin>) {
        let same_name = |other: &Arc<Plugin>| {
            other.manifest.name == plugin.manifest.name
                && is_package(other.worker.entry()) == is_package(plugin.worker.entry())
                && !host.is_locked_guard(other)
        };
        if let Some(index) = self.running.iter().position(same_name) {
            let replaced = self.running.remove(index).worker.clone();
            let cause = format!(
                "{} replaces {}, which has the same name",
                plugin.worker.entry().display(),
                replaced.entry().display(),
            );
            let error = Error::new(ErrorKind::Duplicate, cause);
            let error = error.with_origin(plugin.worker.origin(Phase::Load));
            host.warn(error.clone());
            self.warnings.push(error);
            replaced.dispose().await;
        }
        self.running.push(plugin);
    }

    async fn find_guards(&mut self, host: &Arc<Host>, earlier: Option<&Self>) {
        let guards = self
            .running
            .iter()
            .filter(|plugin| plugin.has_hook(Hook::BeforeTool.name()));
        self.guards = guards
            .map(|plugin| plugin.worker.entry().to_owned())
            .collect();
        for failure in &self.failures {
            let mut former = earlier.iter().flat_map(|earlier| &earlier.guards);
            let former = former.find(|entry| failure.plugin_path() == Some(entry));
            self.guards.extend(former.cloned());
            if self.missing_guard.is_none() {
                self.missing_guard =
                    guards::refusal_if_missing(host, failure, former.is_some()).await;
            }
        }
    }
}
