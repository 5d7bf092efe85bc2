//! A plugin that has been loaded and set up.

use std::path::Path;
use std::sync::Arc;

use clinch_base::Error;
use clinch_base::error::Phase;
use clinch_base::protocol::{Contributions, Manifest, Request};
use clinch_base::skill::Skill;

use crate::host::Host;
use crate::worker::Worker;

pub struct Plugin {
    pub worker: Arc<Worker>,
    pub manifest: Manifest,
    pub contributions: Contributions,
    /// The skills in its package. They are read only for a [`PluginSet`](crate::PluginSet).
    pub skills: Vec<Skill>,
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
        let (provider, model) = (self.config.provider.as_ref(), self.config.model.as_ref());
        let is_wanted =
            |manifest: &Manifest| manifest.targets(provider, model) && is_wanted(manifest);
        Ok(match Worker::start(self, entry, is_wanted).await? {
            (manifest, None) => Loaded::Skipped(manifest),
            (manifest, Some((worker, contributions))) => Loaded::Ready(Box::new(Plugin {
                worker: Arc::new(worker),
                manifest,
                contributions,
                skills: Vec::new(),
            })),
        })
    }
}

impl Plugin {
    pub fn has_hook(&self, name: &str) -> bool {
        self.contributions.hooks.iter().any(|hook| hook == name)
    }

    /// The rule's text as the plugin gives it now.
    pub async fn rule_content(&self, index: usize) -> Result<String, Error> {
        let rule = &self.contributions.rules[index];
        if let Some(content) = &rule.content {
            return Ok(content.clone());
        }
        let phase = Phase::Rule(rule.id.clone().unwrap_or_default());
        let content: serde_json::Value = self.worker.call(phase, Request::Rule { index }).await?;
        Ok(content.as_str().unwrap_or_default().to_owned())
    }
}
