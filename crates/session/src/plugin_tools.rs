//! The plugins' tools, and the waking of the plugins that a call needs.
//!
//! A dormant plugin's tools and hooks come from a record, and give way to the real ones when it
//! starts. So a call wakes all its plugins before it relies on any of that.

use std::sync::{Arc, Mutex};

use clinch_base::protocol::Hook;
use clinch_host::Plugin;

use crate::session::Session;
use crate::tool::{Tool, ToolSource};

const HOOKS_OF_A_CALL: [Hook; 3] = [Hook::BeforeTool, Hook::AfterTool, Hook::OnEvent];

/// The tools in load order, and how many plugins had been revised when they were listed.
pub struct PluginTools(Mutex<(Arc<[Tool]>, usize)>);

impl PluginTools {
    pub fn of(plugins: &[Arc<Plugin>]) -> Self {
        let revisions = revisions(plugins);
        Self(Mutex::new((list(plugins), revisions)))
    }
}

impl Session {
    pub(crate) fn plugin_tools(&self) -> Arc<[Tool]> {
        let (mut listed, now) = (
            self.plugin_tools.0.lock().unwrap(),
            revisions(self.plugins()),
        );
        if listed.1 != now {
            *listed = (list(self.plugins()), now);
            (self.config.on_tools_changed)();
        }
        listed.0.clone()
    }

    /// Wakes the tool's own plugin, and those whose hooks see its call.
    pub(crate) async fn wake_for_call(&self, tool: &Tool) {
        let is_needed = |plugin: &Plugin| {
            matches!(tool.source(), ToolSource::Plugin(own) if Arc::ptr_eq(own, &plugin.worker))
                || HOOKS_OF_A_CALL.iter().any(|it| plugin.has_hook(it.name()))
        };
        if self.plugins().iter().any(|it| it.worker.is_dormant()) {
            Box::pin(self.plugins.wake(is_needed)).await;
        }
    }
}

fn list(plugins: &[Arc<Plugin>]) -> Arc<[Tool]> {
    plugins.iter().flat_map(|it| Tool::all_of(it)).collect()
}

fn revisions(plugins: &[Arc<Plugin>]) -> usize {
    let revised = plugins.iter().filter(|it| it.contributions.is_revised());
    revised.count()
}
