//! `clinch plugin list`

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::{Value, json};

use super::store::{FetchArgs, StoreArgs};
use super::{report, terminal};
use crate::Error;
use crate::install::{Installer, provenance};
use crate::permissions::Ledger;
use crate::permissions::trust::{self, Trust};
use crate::store::inventory::Installed;
use crate::store::settings::Settings;

pub fn run(args: StoreArgs) -> ExitCode {
    args.run(&FetchArgs::default(), async |installer| {
        let standing = Standing::read(installer)?;
        let plugins = sorted(installer);
        let items: Vec<_> = plugins
            .iter()
            .map(|plugin| item(plugin, &standing))
            .collect();
        if args.json {
            return Ok(terminal::print_json_line(&items));
        }
        if plugins.is_empty() {
            report::note("no plugin is installed; add one with `clinch plugin install <source>`");
            return Ok(ExitCode::SUCCESS);
        }
        let rows = plugins.iter().zip(&items).map(|(plugin, item)| {
            let text = |key: &str| item[key].as_str().map(str::to_owned);
            let source = text("source").or_else(|| text("installPath"));
            [
                text("name"),
                version(plugin),
                text("scope"),
                text("state"),
                source,
            ]
            .map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
        });
        let status = terminal::print_table(["NAME", "VERSION", "SCOPE", "STATE", "SOURCE"], rows);
        let damage = plugins.iter().filter_map(|plugin| {
            Some(format!(
                "{:?} is damaged: {}",
                plugin.name,
                plugin.damage.as_ref()?
            ))
        });
        damage.for_each(|text| report::note(&text));
        Ok(status)
    })
}

/// Prints one plugin's item, or else `text`.
pub fn print_one(
    installer: &Installer,
    args: &StoreArgs,
    plugin: &Installed,
    text: &str,
) -> Result<ExitCode, Error> {
    Ok(match args.json {
        true => terminal::print_json_line(&item(plugin, &Standing::read(installer)?)),
        false => terminal::print(&terminal::line(text)),
    })
}

pub fn version(plugin: &Installed) -> Option<String> {
    let pin = provenance(plugin).pin;
    let commit = pin.commit.map(|commit| format!("{commit:.8}"));
    match (pin.version, commit) {
        (Some(version), Some(commit)) => Some(format!("{version} ({commit})")),
        (version, commit) => version.or(commit),
    }
}

pub fn entry_paths(plugin: &Installed) -> Vec<String> {
    plugin
        .entries
        .iter()
        .map(|entry| entry.to_string_lossy().into_owned())
        .collect()
}

pub fn without_nulls(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

fn sorted(installer: &Installer) -> Vec<Installed> {
    let mut plugins = installer.list();
    plugins.sort_by_cached_key(|plugin| plugin.name.to_lowercase());
    plugins
}

/// The entries that would not be loaded.
struct Standing {
    disabled: Vec<PathBuf>,
    untrusted: Vec<PathBuf>,
}

impl Standing {
    fn read(installer: &Installer) -> Result<Self, Error> {
        let ledger = Ledger::read(&installer.dirs.cline)?;
        let untrusted = trust::in_project(&installer.roots())
            .into_iter()
            .filter(|plugin| plugin.trust(&ledger) != Trust::Trusted);
        Ok(Self {
            disabled: Settings::read(&installer.dirs.global_settings)?.disabled_plugins,
            untrusted: untrusted.flat_map(|plugin| plugin.entries).collect(),
        })
    }
}

fn item(plugin: &Installed, standing: &Standing) -> Value {
    let is_untrusted = plugin
        .entries
        .iter()
        .any(|entry| standing.untrusted.contains(entry));
    let origin = provenance(plugin);
    let is_disabled = plugin
        .entries
        .iter()
        .all(|entry| standing.disabled.contains(entry));
    without_nulls(json!({
        "name": plugin.name,
        "source": origin.source,
        "version": origin.pin.version,
        "commit": origin.pin.commit,
        "scope": if plugin.root.project.is_some() { "project" } else { "global" },
        "state": match (&plugin.damage, is_disabled) {
            (Some(_), _) => "damaged",
            (None, true) => "disabled",
            (None, false) if is_untrusted => "untrusted",
            (None, false) => "enabled",
        },
        "installedBy": match (plugin.is_hand_placed, &plugin.record) {
            (true, _) => "hand",
            (false, Some(_)) => "clinch",
            (false, None) => "cline",
        },
        "installPath": plugin.path.to_string_lossy(),
        "entryPaths": entry_paths(plugin),
        "problem": plugin.damage.as_ref().map(Error::to_string),
    }))
}
