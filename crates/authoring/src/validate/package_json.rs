//! A plugin's `package.json`, and where each of its values is written.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clinch_base::files::{absolute, read_text_with_bom};
use clinch_base::protocol::Location;
use clinch_base::{bom, json};
use clinch_sandbox::Grants;
use clinch_store::package::declared_paths;
use serde::Deserialize;
use serde_json::Value;

use super::{Code, Diagnostic};

pub struct PackageJson {
    pub json: Value,
    pub folder: PathBuf,
    /// The file's text, without a byte order mark.
    text: String,
    /// Whether Cline can parse it: it has no byte order mark, comment or trailing comma.
    pub is_plain: bool,
}

/// The settings under the `clinch` key of a `package.json`.
#[derive(Default)]
pub struct Settings {
    pub requested: Grants,
    pub ignored: BTreeSet<Code>,
    pub faults: Vec<Diagnostic>,
}

impl PackageJson {
    pub fn read(folder: &Path) -> Result<Option<Self>, Box<Diagnostic>> {
        let file = folder.join("package.json");
        let invalid = |text: &str, line, cause: String| {
            let place = Location::new(file.clone(), text, line, 1);
            Box::new(Diagnostic::new(
                Code::InvalidPackage,
                place,
                cause,
                "make it one JSON object, saved as UTF-8",
            ))
        };
        let Some(saved) =
            read_text_with_bom(&file).map_err(|error| invalid("", 1, error.to_string()))?
        else {
            return Ok(None);
        };
        let text = bom::strip(&saved);
        let json = json::parse(text).map_err(|cause| {
            let message = format!("package.json is not JSON: {cause}");
            invalid(text, cause.line_display(), message)
        })?;
        if !json.is_object() {
            return Err(invalid(
                text,
                1,
                "package.json does not hold an object".to_owned(),
            ));
        }
        let is_plain = serde_json::from_str::<serde::de::IgnoredAny>(&saved).is_ok();
        Ok(Some(Self {
            json,
            folder: folder.to_owned(),
            text: text.to_owned(),
            is_plain,
        }))
    }

    /// Locates the value at these keys, or else its nearest parent that exists.
    pub fn at(&self, keys: &[&str]) -> Location {
        Location::at(
            self.folder.join("package.json"),
            &self.text,
            json::offset_of(&self.text, keys),
        )
    }

    pub fn declared(&self) -> Vec<PathBuf> {
        declared_paths(&self.json)
            .unwrap_or_default()
            .iter()
            .map(|path| absolute(&self.folder.join(path)))
            .collect()
    }

    pub fn at_entry(&self, entry: &Path) -> Location {
        for (index, item) in self.items() {
            let is_entry = |path: &Value| self.entry(path).is_some_and(|path| path == entry);
            let inner = item["paths"]
                .as_array()
                .and_then(|paths| paths.iter().position(is_entry));
            if inner.is_some() || is_entry(item) {
                return self.at(&[
                    "cline",
                    "plugins",
                    &index,
                    "paths",
                    &inner.unwrap_or(0).to_string(),
                ]);
            }
        }
        self.at(&["cline", "plugins"])
    }

    pub fn lists(&self, list: &str, package: &str) -> bool {
        self.json[list].get(package).is_some()
    }

    pub fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        let invalid = |keys: &[&str], message: String, help: &str| {
            Diagnostic::new(Code::InvalidSettings, self.at(keys), message, help)
        };
        match Grants::requested(&self.json) {
            Ok(grants) => settings.requested = grants,
            Err(cause) => {
                let help = r#"write it as { "net": ["example.com"], "env": ["API_KEY"] }"#;
                settings
                    .faults
                    .push(invalid(&["clinch", "permissions"], cause, help));
            }
        }
        let Some(names) = self.ignored_names() else {
            let message = "`clinch.validate` is not valid".to_owned();
            let help = r#"write it as { "ignore": ["install-script"] }"#;
            settings
                .faults
                .push(invalid(&["clinch", "validate"], message, help));
            return settings;
        };
        for (index, name) in names.iter().enumerate() {
            match name.parse() {
                Ok(code) => drop(settings.ignored.insert(code)),
                // An unknown code is only a warning, since a later release may have it.
                Err(cause) => {
                    let keys = ["clinch", "validate", "ignore", &index.to_string()];
                    let fault = invalid(&keys, cause, "correct it, or take it out");
                    settings.faults.push(fault.warning_if(true));
                }
            }
        }
        settings
    }

    /// Gives `None` if `clinch.validate` is malformed.
    fn ignored_names(&self) -> Option<Vec<String>> {
        let given = &self.json["clinch"]["validate"];
        if !given.is_null() && given.as_object()?.keys().any(|key| key != "ignore") {
            return None;
        }
        let names = Option::<Vec<String>>::deserialize(&given["ignore"]).ok()?;
        Some(names.unwrap_or_default())
    }

    /// Each item of `cline.plugins`, with its index.
    pub fn items(&self) -> impl Iterator<Item = (String, &Value)> {
        let items = self.json["cline"]["plugins"]
            .as_array()
            .into_iter()
            .flatten();
        items
            .enumerate()
            .map(|(index, item)| (index.to_string(), item))
    }

    pub fn entry(&self, path: &Value) -> Option<PathBuf> {
        Some(absolute(&self.folder.join(path.as_str()?)))
    }
}
