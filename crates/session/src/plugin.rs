//! A plugin that has been loaded and set up.

use std::path::Path;
use std::sync::Arc;

use clinch_base::Error;
use clinch_base::error::Phase;
use clinch_base::protocol::{Contributions, Manifest, Request};
use clinch_base::skill::Skill;
use clinch_host::{Supervisor, Worker};
use clinch_store::skills;

use super::{SessionOptions, Tool};

pub struct Plugin {
    pub worker: Arc<Worker>,
    pub manifest: Manifest,
    /// Its `tools` have been moved to the field below.
    pub contributions: Contributions,
    pub tools: Vec<Tool>,
    pub skills: Vec<Skill>,
}

#[derive(Clone)]
pub(super) enum Started {
    Ready(Arc<Plugin>),
    /// It is for other providers or models, and `setup` was not called.
    NotTargeted(Manifest),
}

impl Plugin {
    pub(super) async fn start(
        supervisor: &Arc<Supervisor>,
        options: &SessionOptions,
        entry: &Path,
    ) -> Result<Started, Error> {
        let (worker, manifest) = Worker::load(supervisor, entry).await?;
        if !manifest.targets(options.provider.as_ref(), options.model.as_ref()) {
            worker.dispose().await;
            return Ok(Started::NotTargeted(manifest));
        }
        let mut contributions = worker.set_up().await?;
        let worker = Arc::new(worker);
        let tools = contributions.tools.drain(..);
        let tools = tools.map(|tool| Tool::of_plugin(tool, &worker)).collect();
        let skills = skills::of_plugin(entry).into_iter();
        let skills = skills.filter_map(|skill| skill.map_err(|error| supervisor.warn(error)).ok());
        Ok(Started::Ready(Arc::new(Self {
            worker,
            manifest,
            contributions,
            tools,
            skills: skills.collect(),
        })))
    }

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
