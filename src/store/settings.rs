//! The part of Cline's `global-settings.json` that concerns plugins.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::files::{At, Replacement};
use crate::{Error, json};

#[derive(Default)]
pub struct Settings {
    /// Entry files.
    pub disabled_plugins: Vec<PathBuf>,
    pub disabled_tools: Vec<String>,
}

impl Settings {
    /// Cline takes a damaged file for an empty one, which would run what the user has turned off.
    pub fn read(path: &Path) -> Result<Self, Error> {
        match json::read_file(path)? {
            None | Some(Value::Null) => Ok(Self::default()),
            Some(settings @ Value::Object(_)) => Ok(Self {
                disabled_plugins: list(path, &settings, "disabledPlugins")?,
                disabled_tools: list(path, &settings, "disabledTools")?,
            }),
            Some(_) => Err(Error::file(
                path,
                "it must hold a JSON object; correct or delete it",
            )),
        }
    }
}

/// Takes `enabled` out of `disabledPlugins` and puts `disabled` in, as Cline keeps it: sorted, and
/// absent when empty. Every other key stays.
pub fn set_disabled(path: &Path, disabled: &[PathBuf], enabled: &[PathBuf]) -> Result<(), Error> {
    let changed = |before: Vec<PathBuf>| {
        let kept = before
            .iter()
            .filter(|entry| !enabled.contains(entry))
            .chain(disabled);
        let after: BTreeSet<_> = kept
            .map(|entry| entry.to_string_lossy().into_owned())
            .collect();
        (after
            != before
                .iter()
                .map(|entry| entry.to_string_lossy().into_owned())
                .collect())
        .then_some(after)
    };
    if changed(Settings::read(path)?.disabled_plugins).is_none() {
        return Ok(());
    }
    // The folder is locked, since the file is about to be replaced.
    let folder = path.parent().unwrap_or(path);
    let lock = fs::create_dir_all(folder)
        .and_then(|()| File::open(folder))
        .at(folder)?;
    lock.lock().at(folder)?;
    let Some(after) = changed(Settings::read(path)?.disabled_plugins) else {
        return Ok(());
    };
    let mut settings = json::read_file(path)?
        .unwrap_or_default()
        .as_object()
        .cloned()
        .unwrap_or_default();
    if after.is_empty() {
        settings.shift_remove("disabledPlugins");
    } else {
        settings.insert("disabledPlugins".to_owned(), after.into_iter().collect());
    }
    Replacement::json(path, &settings)?.commit()
}

fn list<T: DeserializeOwned>(path: &Path, settings: &Value, key: &str) -> Result<Vec<T>, Error> {
    let list: Result<Option<_>, _> = serde_json::from_value(settings[key].clone());
    list.map(Option::unwrap_or_default).map_err(|_| {
        Error::file(
            path,
            format!("`{key}` must be an array of strings; correct or remove it"),
        )
    })
}
