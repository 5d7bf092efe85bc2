//! `clinch config`, in the forms that Cline prints.

mod servers;
mod text;
mod tools;

use std::process::ExitCode;

use clinch_install::Installer;
use serde_json::{Value, json};

use self::servers::Servers;
use self::text::section;
use self::tools::Tools;
use crate::args::store::StoreArgs;
use crate::output::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// What to show [default: all of them]. Cline's rules, workflows, hooks and agents are not read
    target: Option<Target>,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Target {
    /// The MCP servers, without starting them
    Mcp,
    /// The entry files that discovery finds, without running them
    Plugins,
    /// The built-in tools, and those that plugins register
    Tools,
}

pub fn run(args: Args) -> ExitCode {
    let show = |items: Value, text: String| match args.store.json {
        true => terminal::print_json_line(&items),
        false => terminal::print(&text),
    };
    args.store.run(async |installer| {
        Ok(match args.target {
            Some(Target::Mcp) => {
                let servers = Servers::read(installer)?;
                servers.fail_if_unreadable(show(servers.items(), servers.text()))
            }
            Some(Target::Plugins) => {
                let plugins = plugins(installer);
                let items = plugins
                    .iter()
                    .map(|(name, path)| json!({ "name": name, "path": path }));
                show(items.collect(), plugins_text(&plugins))
            }
            Some(Target::Tools) => {
                let tools = Tools::load(installer).await?;
                show(tools.items(), tools.text())
            }
            None => {
                let (servers, plugins) = (Servers::read(installer)?, plugins(installer));
                let tools = Tools::load(installer).await?;
                let text = [servers.text(), plugins_text(&plugins), tools.text()].join("\n\n");
                servers.fail_if_unreadable(show(overview(&servers, &plugins, &tools), text))
            }
        })
    })
}

/// Builds the object that `cline config --json` prints. The parts that clinch does not load are
/// empty.
fn overview(servers: &Servers, plugins: &[(String, String)], tools: &Tools) -> Value {
    json!({
        "workflows": [],
        "rules": [],
        "skills": tools.skill_settings(),
        "hooks": [],
        "agents": [],
        "plugins": Value::from_iter(plugins.iter().map(|(name, path)| tools.plugin_setting(name, path))),
        "mcp": servers.settings(),
        "tools": tools.settings(),
        "workflowSlashCommands": [],
        "pluginDiagnosticsLoaded": true,
    })
}

/// Returns the name and the path of each entry file.
fn plugins(installer: &Installer) -> Vec<(String, String)> {
    let mut entries = Vec::new();
    for plugin in installer.list() {
        let own = plugin.entries.iter();
        entries.extend(own.map(|entry| (plugin.display_name(entry), entry.display().to_string())));
    }
    entries.sort_by_cached_key(|(name, _)| name.to_lowercase());
    entries
}

fn plugins_text(plugins: &[(String, String)]) -> String {
    let lines = plugins
        .iter()
        .map(|(name, path)| format!("{name} ({path})"));
    section("Discovered plugins", lines).unwrap_or_else(|| "No plugins found.".to_owned())
}
