//! The paths by which `disabledPlugins` knows a plugin.

use std::path::PathBuf;

use clinch_store::discovery;
use clinch_store::inventory::Installed;
use clinch_store::settings::Settings;

/// Those that disable it as it is now. A damaged plugin has no entry, but must be possible to disable.
pub fn current(plugin: &Installed) -> Vec<PathBuf> {
    let failures = discovery::within(&plugin.path).failures;
    let failed = failures
        .iter()
        .filter_map(|it| it.plugin_path().map(PathBuf::from));
    plugin.entries.iter().cloned().chain(failed).collect()
}

/// Those that are in the list, with any from before it was damaged or mended.
pub fn stored(plugin: &Installed, settings: &Settings) -> Vec<PathBuf> {
    let current = current(plugin);
    let is_own = |path: &&PathBuf| path.starts_with(&plugin.path) || current.contains(path);
    let own = settings.disabled_plugins.iter().filter(is_own);
    own.cloned().collect()
}
