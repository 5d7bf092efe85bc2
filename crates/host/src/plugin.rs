//! A plugin that has been loaded and set up, or that an earlier load has told all about.

use std::ops::Deref;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use clinch_base::Error;
use clinch_base::error::Phase;
use clinch_base::protocol::{Contributions, Manifest, Request};
use clinch_base::skill::Skill;

use crate::host::Host;
use crate::identity::Identity;
use crate::own_data::OwnData;
use crate::recall::Known;
use crate::worker::Worker;

pub struct Plugin {
    pub worker: Arc<Worker>,
    pub manifest: Manifest,
    pub contributions: Arc<Registered>,
    /// The skills in its package. They are read only for a [`PluginSet`](crate::PluginSet).
    pub skills: Vec<Skill>,
    /// What a [`PluginSet`](crate::PluginSet) warned of as it started the plugin.
    pub(crate) warnings: Vec<Error>,
    pub(crate) own_data: OwnData,
}

/// What a plugin has registered. If a record told that, and the real load then gives something else,
/// the real load counts from then on.
pub struct Registered {
    first: Contributions,
    pub(crate) revised: OnceLock<Contributions>,
}

impl Registered {
    fn new(first: Contributions) -> Arc<Self> {
        let revised = OnceLock::new();
        Arc::new(Self { first, revised })
    }

    pub fn is_revised(&self) -> bool {
        self.revised.get().is_some()
    }
}

impl Deref for Registered {
    type Target = Contributions;

    fn deref(&self) -> &Contributions {
        self.revised.get().unwrap_or(&self.first)
    }
}

pub enum Loaded {
    Ready(Box<Plugin>),
    /// It was imported, but is not wanted, so its `setup` was not called and its process is gone.
    Skipped(Manifest),
}

impl Host {
    /// Loads one entry file. It is set up if it is meant for the configured provider and model,
    /// and then if `is_wanted` agrees.
    pub async fn load(
        self: &Arc<Self>,
        entry: &Path,
        is_wanted: impl FnOnce(&Manifest) -> bool,
    ) -> Result<Loaded, Error> {
        self.load_as(self.identify(entry), is_wanted).await
    }

    pub(crate) async fn load_as(
        self: &Arc<Self>,
        identity: Identity,
        is_wanted: impl FnOnce(&Manifest) -> bool,
    ) -> Result<Loaded, Error> {
        let is_wanted = |manifest: &Manifest| self.is_targeted_by(manifest) && is_wanted(manifest);
        Ok(match Worker::start(self, identity, is_wanted).await? {
            (manifest, None) => Loaded::Skipped(manifest),
            (manifest, Some((worker, contributions))) => Loaded::Ready(Box::new(Plugin {
                worker: Arc::new(worker),
                manifest,
                contributions: Registered::new(contributions),
                skills: Vec::new(),
                warnings: Vec::new(),
                own_data: OwnData::default(),
            })),
        })
    }

    /// As [`load`](Self::load), with no process until the first call.
    pub(crate) fn load_from_record(self: &Arc<Self>, known: Known) -> Loaded {
        if !self.is_targeted_by(&known.manifest) {
            return Loaded::Skipped(known.manifest);
        }
        let contributions = Registered::new(known.contributions);
        known
            .identity
            .name
            .get_or_init(|| known.manifest.name.clone());
        let worker = Worker::dormant(self, known.identity, known.claim, contributions.clone());
        Loaded::Ready(Box::new(Plugin {
            worker: Arc::new(worker),
            manifest: known.manifest,
            contributions,
            skills: Vec::new(),
            warnings: Vec::new(),
            own_data: OwnData::default(),
        }))
    }

    fn is_targeted_by(&self, manifest: &Manifest) -> bool {
        manifest.targets(self.config.provider.as_ref(), self.config.model.as_ref())
    }
}

impl Plugin {
    pub fn has_hook(&self, name: &str) -> bool {
        self.contributions.hooks.iter().any(|hook| hook == name)
    }

    /// The rule's text as the plugin gives it now.
    pub async fn rule_content(&self, index: usize) -> Result<String, Error> {
        let Some(rule) = self.contributions.rules.get(index) else {
            return Ok(String::new());
        };
        if let Some(content) = &rule.content {
            return Ok(content.clone());
        }
        let phase = Phase::Rule(rule.id.clone().unwrap_or_default());
        let content: serde_json::Value = self.worker.call(phase, Request::Rule { index }).await?;
        Ok(content.as_str().unwrap_or_default().to_owned())
    }
}
