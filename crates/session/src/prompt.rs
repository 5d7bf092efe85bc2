//! What plugins add to a model request: rules, skills and changes to the messages.

use clinch_base::error::Phase;
use clinch_base::files::real_path;
use clinch_base::protocol::Request;
use clinch_base::skill::Skill;
use clinch_host::Plugin;
use clinch_store::skills;
use serde_json::Value;

use super::Session;

impl Session {
    /// The text of each rule as it is now, trimmed, in load order. One that is empty, that fails,
    /// or whose `whenToolAvailable` names no available tool, is left out.
    pub async fn rules(&self) -> Vec<String> {
        if !self.config.has_rules {
            return Vec::new();
        }
        let computes_rule =
            |it: &Plugin| it.contributions.rules.iter().any(|it| it.content.is_none());
        self.plugins.wake(computes_rule).await;
        let tools = self.tools();
        let is_available = |name: &String| tools.iter().any(|tool| tool.name() == name);
        let mut texts = Vec::new();
        for plugin in Vec::from_iter(self.enabled_plugins()) {
            for (index, rule) in plugin.contributions.rules.iter().enumerate() {
                if !rule.when_tool_available.as_ref().is_none_or(is_available) {
                    continue;
                }
                match plugin.rule_content(index).await {
                    Ok(text) if text.trim().is_empty() => {}
                    Ok(text) => texts.push(text.trim().to_owned()),
                    Err(error) => self.warn(error),
                }
            }
        }
        texts
    }

    /// The skills in the plugins' packages, in load order. Of two with one name, the first counts:
    /// each of a package's plugins has them all.
    pub fn skills(&self) -> impl Iterator<Item = &Skill> {
        self.plugins().iter().flat_map(|plugin| &plugin.skills)
    }

    /// What the `skills` tool offers: the workspace's, the user's, and the plugins'.
    pub fn all_skills(&self) -> &[Skill] {
        self.skills.get_or_init(|| {
            let own = skills::of_user(&real_path(self.workspace()), &self.host.dirs).into_iter();
            let own = own.filter_map(|skill| skill.map_err(|error| self.warn(error)).ok());
            own.chain(self.skills().cloned()).collect()
        })
    }

    /// Passes messages, in Cline's provider format, through each message builder in turn. One that
    /// fails, or that returns something other than messages, changes nothing.
    pub async fn build_messages(&self, mut messages: Vec<Value>) -> Vec<Value> {
        let is_message =
            |value: &Value| value.get("role").is_some() && value.get("content").is_some();
        for plugin in Vec::from_iter(self.enabled_plugins()) {
            for (index, builder) in plugin.contributions.message_builders.iter().enumerate() {
                let phase = Phase::MessageBuilder(builder.name.clone().unwrap_or_default());
                let request = Request::BuildMessages {
                    index,
                    messages: &messages,
                };
                match plugin.worker.call(phase, request).await {
                    Ok(Value::Array(built)) if built.iter().all(is_message) => messages = built,
                    Ok(_) => {}
                    Err(error) => self.warn(error),
                }
            }
        }
        messages
    }
}
