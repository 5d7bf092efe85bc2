//! The part of Cline's `global-settings.json` that concerns plugins.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;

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

fn list<T: DeserializeOwned>(path: &Path, settings: &Value, key: &str) -> Result<Vec<T>, Error> {
    let list: Result<Option<_>, _> = serde_json::from_value(settings[key].clone());
    list.map(Option::unwrap_or_default).map_err(|_| {
        Error::file(
            path,
            format!("`{key}` must be an array of strings; correct or remove it"),
        )
    })
}
