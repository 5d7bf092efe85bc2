//! What is wrong with a `package.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use clinch_base::files::relative;
use clinch_install::Source;
use serde_json::Value;

use super::package_json::PackageJson;
use super::packed_plugin::PackedPlugin;
use super::{Code, Diagnostic};

const INSTALL_EVENTS: [&str; 4] = ["preinstall", "install", "postinstall", "prepare"];

impl PackageJson {
    pub fn check(&self, packed: &PackedPlugin) -> Vec<Diagnostic> {
        let mut found = self.outside_dependencies();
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

    /// Those that are paths, and lead out of the package.
    pub fn outside_dependencies(&self) -> Vec<Diagnostic> {
        let is_outside = |specifier: &str| match Source::of_dependency(specifier, &self.folder) {
            Some(Ok(Source::Local(path) | Source::TarballPath(path))) => {
                !path.starts_with(&self.folder)
            }
            _ => false,
        };
        let all = self.json["dependencies"].as_object().into_iter().flatten();
        let outside = all.filter(|(_, it)| it.as_str().is_some_and(is_outside));
        let report = |(name, _): (&String, _)| {
            let message =
                format!("the dependency {name} would not be shipped: it lies outside the package");
            let help = "publish it and give its version, or move it into the package";
            let place = self.at(&["dependencies", name]);
            Diagnostic::new(Code::UnshippedFile, place, message, help).warning_if(true)
        };
        outside.map(report).collect()
    }

    /// `imported` lists the `@cline` packages that the plugin's code loads.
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
