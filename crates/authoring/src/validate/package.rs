//! What is wrong with a `package.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use clinch_base::files::{absolute, read_text_with_bom, relative};
use clinch_base::protocol::Location;
use clinch_base::{bom, json};
use clinch_sandbox::Grants;
use clinch_store::package::declared_paths;
use serde::Deserialize;
use serde_json::Value;

use super::packed_plugin::PackedPlugin;
use super::{Code, Diagnostic};

const INSTALL_EVENTS: [&str; 4] = ["preinstall", "install", "postinstall", "prepare"];

pub struct PackageJson {
    pub json: Value,
    folder: PathBuf,
    /// Without a byte order mark.
    text: String,
    is_plain: bool,
}

/// What is under its `clinch` key.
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

    /// The value at these keys, or the nearest to it that there is.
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
                // It may be one of a later release's.
                Err(cause) => {
                    let keys = ["clinch", "validate", "ignore", &index.to_string()];
                    let fault = invalid(&keys, cause, "correct it, or take it out");
                    settings.faults.push(fault.mild_if(true));
                }
            }
        }
        settings
    }

    /// `None` if `clinch.validate` is malformed.
    fn ignored_names(&self) -> Option<Vec<String>> {
        let given = &self.json["clinch"]["validate"];
        if !given.is_null() && given.as_object()?.keys().any(|key| key != "ignore") {
            return None;
        }
        let names = Option::<Vec<String>>::deserialize(&given["ignore"]).ok()?;
        Some(names.unwrap_or_default())
    }

    /// Each item of `cline.plugins`, with its index.
    fn items(&self) -> impl Iterator<Item = (String, &Value)> {
        let items = self.json["cline"]["plugins"]
            .as_array()
            .into_iter()
            .flatten();
        items
            .enumerate()
            .map(|(index, item)| (index.to_string(), item))
    }

    fn entry(&self, path: &Value) -> Option<PathBuf> {
        Some(absolute(&self.folder.join(path.as_str()?)))
    }

    pub fn check(&self, packed: &PackedPlugin) -> Vec<Diagnostic> {
        let mut found = Vec::new();
        let mut report = |code, keys: &[&str], message: String, help: &str| {
            found.push(Diagnostic::new(code, self.at(keys), message, help))
        };
        if !self.is_plain {
            let message = "Cline cannot read a package.json that has a byte order mark, a comment or a trailing comma".to_owned();
            report(Code::NonstandardJson, &[], message, "save it as plain JSON");
        }
        for (index, item) in self.items().filter(|(_, item)| item.is_string()) {
            let message = "Cline passes over a plain string in `cline.plugins`".to_owned();
            report(
                Code::UndeclaredEntry,
                &["cline", "plugins", &index],
                message,
                &format!(r#"write it as {{ "paths": [{item}] }}"#),
            );
        }
        let is_index = |entry: &&PathBuf| entry.with_extension("") == self.folder.join("index");
        if let Some(entry) = packed
            .entries
            .iter()
            .find(|entry| !is_index(entry))
            .filter(|_| self.declared().is_empty())
        {
            let message = "with no `cline.plugins` and no index file, Cline takes every .ts and .js file for a plugin".to_owned();
            let help = format!(
                r#"add "cline": {{ "plugins": [{{ "paths": ["./{}"] }}] }}"#,
                relative(&self.folder, entry).display()
            );
            report(Code::UndeclaredEntry, &["cline"], message, &help);
        }

        let help = "clinch runs no script without --allow-scripts, so make sure that the plugin works without it";
        for event in INSTALL_EVENTS {
            if let Some(command) = self.json["scripts"][event].as_str() {
                report(
                    Code::InstallScript,
                    &["scripts", event],
                    format!("installing the plugin in Cline runs its {event} script, `{command}`"),
                    help,
                );
            }
        }
        for script in packed.skipped_dependency_scripts() {
            let name = script.package.rsplit_once('@').map_or("", |(name, _)| name);
            report(
                Code::InstallScript,
                &["dependencies", name],
                format!("installing the plugin in Cline runs a script of {script}"),
                help,
            );
        }
        found
    }

    /// `imported` are the `@cline` packages that its code loads.
    pub fn check_peers(&self, imported: &BTreeSet<String>) -> Vec<Diagnostic> {
        let lists = ["dependencies", "optionalDependencies", "peerDependencies"];
        let listed = lists
            .iter()
            .filter_map(|list| self.json[list].as_object())
            .flat_map(|names| names.keys());
        let names: BTreeSet<_> = listed
            .filter(|name| name.starts_with("@cline/"))
            .chain(imported)
            .collect();
        let check = |name: &String| {
            let list = lists.into_iter().find(|list| self.lists(list, name));
            let fault = match list {
                None => "is imported and not declared",
                Some("peerDependencies")
                    if self.json["peerDependenciesMeta"][name]["optional"] == true =>
                {
                    return None;
                }
                Some("peerDependencies") => {
                    "is a peer that is not optional, so npm installs a copy"
                }
                Some(_) => {
                    "is a dependency, so npm installs a copy, which would win over Cline's own"
                }
            };
            let help = format!(
                r#"list it only under `peerDependencies`, and add "peerDependenciesMeta": {{ "{name}": {{ "optional": true }} }}"#
            );
            Some(Diagnostic::new(
                Code::HostDependency,
                self.at(&[list.unwrap_or("peerDependencies"), name]),
                format!("{name} {fault}"),
                help,
            ))
        };
        names.into_iter().filter_map(check).collect()
    }

    /// `declared` has the capabilities in the manifest of each entry that could be imported.
    pub fn check_capabilities(&self, declared: &BTreeMap<PathBuf, Vec<String>>) -> Vec<Diagnostic> {
        let check = |(index, item): (String, &Value)| {
            let listed: BTreeSet<_> = item["capabilities"]
                .as_array()?
                .iter()
                .filter_map(Value::as_str)
                .collect();
            let manifests: Option<Vec<_>> = item["paths"]
                .as_array()?
                .iter()
                .map(|path| declared.get(&self.entry(path)?))
                .collect();
            let actual: BTreeSet<_> = manifests?
                .into_iter()
                .flatten()
                .map(String::as_str)
                .collect();
            (listed != actual).then(|| {
                let [listed, actual] = [listed, actual].map(|names| Vec::from_iter(names).join(", "));
                let message = format!("package.json lists the capabilities [{listed}], and the plugin's manifest [{actual}]");
                let place = self.at(&["cline", "plugins", &index, "capabilities"]);
                Diagnostic::new(Code::CapabilityMismatch, place, message, "make them agree; it is the manifest that Cline goes by")
            })
        };
        self.items().filter_map(check).collect()
    }
}
