//! Warns when a new install has a tool of the same name as another, since only one can be called.

use clinch_base::{Error, ErrorKind};
use clinch_store::inventory::Installed;
use clinch_tools::BuiltIn;

use crate::installer::Installer;

impl Installer {
    /// It goes by the tools that the load checks have recorded, so no plugin is run.
    pub(super) fn warn_of_hidden_tools(&self, new: &Installed) {
        let tools = |plugin: &'_ Installed| {
            plugin
                .record
                .iter()
                .flat_map(|it| it.tools.clone())
                .collect::<Vec<_>>()
        };
        let own = tools(new);
        if own.is_empty() {
            return;
        }
        let mut others = self.list();
        // A plugin of the same name replaces the other whole, which a session says.
        others.retain(|other| other.path != new.path && other.name != new.name);
        for tool in own {
            let owners = others.iter().filter(|other| tools(other).contains(&tool));
            let owners = owners.map(|other| format!("one of plugin {:?}", other.name));
            let is_built_in = BuiltIn::ALL.iter().any(|it| it.name() == tool);
            for owner in owners.chain(is_built_in.then(|| "a built-in tool".to_owned())) {
                let cause = format!(
                    "tool {tool:?} of plugin {:?} has the same name as {owner}, and only one can be called",
                    new.name
                );
                let help = "`clinch tool list` says which is hidden".to_owned();
                self.warn_of(Error::new(ErrorKind::Duplicate, cause).with_help(help));
            }
        }
    }
}
