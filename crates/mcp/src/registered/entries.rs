//! Plugins' entries in Cline's MCP settings. A plugin decides an entry's `transport` and
//! `metadata`; every other field is the user's.

use std::path::{Path, PathBuf};

use clinch_base::files::real_path;
use serde_json::{Map, Value, json};

use crate::settings::URL_KEYS;

pub type Servers = Map<String, Value>;

/// This `metadata` key marks an entry that was disabled along with its plugin, so that enabling the
/// plugin enables the entry again.
const PAUSED: &str = "disabledWithPlugin";
/// A flat entry has these keys at its top level. They are removed when `transport` is set, since
/// they would contradict it.
const FLAT: [&str; 7] = [
    "args",
    "command",
    "cwd",
    "env",
    "headers",
    "transportType",
    "type",
];

/// The entry file of the plugin that it was synced for, by clinch or by Cline.
pub fn plugin_path(entry: &Value) -> Option<PathBuf> {
    let metadata = &entry["metadata"];
    let path = metadata["pluginPath"].as_str();
    path.filter(|_| metadata["source"] == "plugin")
        .map(PathBuf::from)
}

/// Returns whether the entry was written for the plugin whose folder or file is `plugin`.
pub fn belongs_to(entry: &Value, plugin: &Path) -> bool {
    plugin_path(entry)
        .is_some_and(|path| path.is_absolute() && real_path(&path).starts_with(real_path(plugin)))
}

pub fn url(entry: &Value) -> Option<&str> {
    let transport = entry.get("transport").unwrap_or(entry);
    URL_KEYS.iter().find_map(|key| transport[key].as_str())
}

/// Adds or renews the server of the plugin with that entry file and exported name.
pub fn put(
    servers: &mut Servers,
    name: &str,
    transport: Value,
    mut metadata: Map<String, Value>,
    (path, plugin): (&Path, Option<&str>),
) {
    let entry = servers.entry(name).or_insert_with(|| json!({}));
    metadata.retain(|key, _| key != PAUSED && key != "plugin");
    metadata.insert("source".into(), "plugin".into());
    metadata.insert("pluginName".into(), plugin.unwrap_or_default().into());
    metadata.insert("pluginPath".into(), path.to_string_lossy().into());
    if entry["metadata"][PAUSED] == true {
        metadata.insert(PAUSED.into(), true.into());
    }
    set_transport(entry, transport);
    entry["metadata"] = metadata.into();
}

pub fn set_transport(entry: &mut Value, transport: Value) {
    // A login is for one server, and must not be sent to another.
    let has_moved = url(entry) != transport["url"].as_str();
    if let Some(fields) = entry.as_object_mut() {
        let is_login = |key: &str| matches!(key, "oauth" | "oauthClient");
        let is_flat = |key: &str| FLAT.contains(&key) || URL_KEYS.contains(&key);
        fields.retain(|key, _| !(is_flat(key) || has_moved && is_login(key)));
        fields.insert("transport".into(), transport);
    }
}

/// Disables an entry with its plugin, or undoes that.
pub fn set_paused(entry: &mut Value, is_paused: bool) {
    let remove = |value: &mut Value, key| value.as_object_mut()?.shift_remove(key);
    if is_paused && entry["disabled"] != true {
        entry["disabled"] = true.into();
        entry["metadata"][PAUSED] = true.into();
    } else if !is_paused && remove(&mut entry["metadata"], PAUSED).is_some() {
        remove(entry, "disabled");
    }
}
