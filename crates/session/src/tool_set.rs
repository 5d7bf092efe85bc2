//! The plugins', the servers' and the built-in tools as one set. Of two with one name, a built-in
//! tool wins, then a server's, then the later plugin's.

use std::collections::HashSet;
use std::sync::Arc;

use clinch_base::Error;
use clinch_tools::BuiltIn;

use super::tool::ToolSource;
use super::{Session, Tool};

impl Session {
    /// Returns the tools that can be called, leaving out disabled ones and those that another tool
    /// of the same name hides.
    pub fn tools(&self) -> Vec<Tool> {
        let mut tools = self.all_tools();
        tools.retain(|tool| self.why_disabled(tool).is_none());
        tools
    }

    /// Includes the disabled tools. A server's tools are there once it has been connected.
    pub fn all_tools(&self) -> Vec<Tool> {
        self.visible_and_hidden().0
    }

    /// Returns the tools that cannot be called, because one in [`all_tools`](Self::all_tools) has
    /// the same name.
    pub fn hidden_tools(&self) -> Vec<Tool> {
        self.visible_and_hidden().1
    }

    fn visible_and_hidden(&self) -> (Vec<Tool>, Vec<Tool>) {
        let of_plugins = self.plugin_tools();
        let tools = of_plugins
            .iter()
            .filter(|it| is_of_enabled_plugin(it))
            .cloned();
        let tools = tools.chain(self.upstream.known_tools());
        let tools = tools.chain(self.built_in_tools().iter().cloned());
        let mut names = HashSet::new();
        let is_last = |tool: &Tool| names.insert(tool.name().to_owned());
        let (mut visible, mut hidden): (Vec<_>, Vec<_>) = tools.rev().partition(is_last);
        visible.reverse();
        hidden.reverse();
        (visible, hidden)
    }

    /// Finds a tool that is about to be called, and wakes the plugins for that. It connects no server
    /// but the one that the name may belong to.
    pub async fn find_tool(&self, name: &str) -> Result<Tool, Error> {
        let (listed, tool) = (self.plugin_tools(), self.look_up(name).await?);
        self.wake_for_call(&tool).await;
        match Arc::ptr_eq(&listed, &self.plugin_tools()) {
            true => Ok(tool),
            false => Box::pin(self.look_up(name)).await,
        }
    }

    /// A tool's own name comes before another's alias.
    async fn look_up(&self, name: &str) -> Result<Tool, Error> {
        let built_in = |name: &str| {
            let mut tools = self.built_in_tools().iter();
            tools.find(|tool| tool.name() == name).cloned()
        };
        let alias = BuiltIn::named(name).map(BuiltIn::name);
        if let Some(tool) = alias.filter(|own| *own == name).and_then(built_in) {
            return Ok(tool);
        }
        let local = || {
            let tools = self.plugin_tools();
            let plugins = tools
                .iter()
                .rfind(|tool| tool.name() == name && is_of_enabled_plugin(tool));
            plugins.cloned().or_else(|| built_in(alias?))
        };
        let tool = match self.find_remote_tool(name).await {
            Ok(remote) => remote.or_else(local),
            Err(error) => Some(local().ok_or(error)?),
        };
        tool.ok_or_else(|| {
            let known = self.tools();
            let cause = format!("there is no tool {name:?}");
            Error::not_found(cause, name, known.iter().map(Tool::name))
        })
    }

    fn built_in_tools(&self) -> &[Tool] {
        self.built_in_tools.get_or_init(|| {
            if !self.config.has_built_in_tools {
                return Vec::new();
            }
            let skills = self.all_skills();
            let tool =
                |tool: BuiltIn| Tool::new(tool.definition(skills), ToolSource::BuiltIn(tool));
            BuiltIn::ALL.map(tool).into()
        })
    }
}

fn is_of_enabled_plugin(tool: &Tool) -> bool {
    !matches!(tool.source(), ToolSource::Plugin(worker) if worker.is_disabled())
}
