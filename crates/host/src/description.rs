//! What a plugin adds, as the JSON that `plugin inspect` prints.

use clinch_base::Error;
use serde_json::{Value, json};

use crate::plugin::Plugin;

/// For each list in a description: its key, what to call an item, and the field that names one.
const KINDS: [(&str, &str, &str); 9] = [
    ("tools", "tool", "name"),
    ("commands", "command", "name"),
    ("hooks", "hook", ""),
    ("rules", "rule", "id"),
    ("skills", "skill", "name"),
    ("messageBuilders", "message builder", "name"),
    ("providers", "provider", "name"),
    ("automationEventTypes", "automation event", "eventType"),
    ("mcpServers", "MCP server", "name"),
];

impl Plugin {
    /// A rule that fails is given as empty, and `warn` hears why.
    pub async fn describe(&self, warn: impl Fn(Error)) -> Value {
        let contributions = &self.contributions;
        let mut rules = contributions.rules.clone();
        for (index, rule) in rules.iter_mut().enumerate() {
            rule.content = Some(
                self.rule_content(index)
                    .await
                    .map_err(&warn)
                    .unwrap_or_default(),
            );
        }
        json!({
            "name": self.manifest.name,
            "pluginPath": self.worker.entry().to_string_lossy(),
            "capabilities": sorted(&self.manifest.capabilities),
            "tools": contributions.tools.iter().map(|tool| &tool.definition).collect::<Vec<_>>(),
            "commands": contributions.commands,
            "rules": rules,
            "hooks": sorted(&contributions.hooks),
            "messageBuilders": contributions.message_builders,
            "providers": contributions.providers,
            "automationEventTypes": contributions.automation_event_types,
            "mcpServers": contributions.mcp_servers,
            "skills": self.skills,
        })
    }
}

/// Each thing in a description: its kind, its name and itself.
pub fn contributions(description: &Value) -> impl Iterator<Item = (&'static str, &str, &Value)> {
    KINDS.into_iter().flat_map(move |(list, kind, key)| {
        let items = description[list].as_array().into_iter().flatten();
        items.map(move |item| {
            (
                kind,
                item.get(key).unwrap_or(item).as_str().unwrap_or_default(),
                item,
            )
        })
    })
}

fn sorted(names: &[String]) -> Vec<&String> {
    let mut names: Vec<_> = names.iter().collect();
    names.sort();
    names
}
