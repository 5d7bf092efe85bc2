//! The permissions that a plugin was seen to need, and that its package does not ask for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clinch_base::protocol::Location;
use clinch_base::protocol::facts::Survey;
use clinch_sandbox::{Access, Grants, Permission, Verdict, WORKSPACE, has_secret_name};
use serde_json::{Value, json};

use super::exercise::is_made_up;
use super::packed_plugin::PackedPlugin;
use super::{Code, Diagnostic, accesses};

const MAX_REPORTED: usize = 10;

/// Each permission, with the first line that needed it. A path in the home starts with `~`.
#[derive(Default)]
pub struct Needs(BTreeMap<Permission, Location>);

impl Needs {
    pub fn add(&mut self, all: &[Access], survey: &Survey, packed: &PackedPlugin) {
        let variables = accesses::own_variables(all, survey);
        for access in all.iter().filter(|it| !accesses::is_incidental(it, all)) {
            let need = match &access.permission {
                _ if is_made_up(&access.permission) => None,
                Permission::Env(name) => {
                    (variables.contains(&&**name)).then(|| access.permission.clone())
                }
                Permission::Net(_) if access.verdict != Verdict::Allowed => {
                    Some(access.permission.clone())
                }
                Permission::Read(path) | Permission::Write(path) => {
                    place_to_ask_for(access, path, packed).map(|place| access.permission.at(place))
                }
                _ => None,
            };
            if let Some(need) = need {
                (self.0.entry(need)).or_insert_with(|| accesses::place(access, survey));
            }
        }
    }

    /// Keeps what `requested` does not cover.
    pub fn beyond(mut self, requested: &Grants) -> Self {
        let smallest = Grants::from_iter(self.0.keys().cloned()).smallest();
        self.0.retain(|need, _| {
            let real = need
                .path()
                .and_then(|path| Permission::parse_path(path).ok());
            let real = real.map_or_else(|| need.clone(), |path| need.at(path));
            smallest.contains(need) && !requested.covers(&real)
        });
        self
    }

    /// The `clinch.permissions` that would do, given the one that is `written`.
    pub fn block(&self, written: &Value) -> Option<Value> {
        let mut block = written.as_object().cloned().unwrap_or_default();
        for (word, target) in self.0.keys().map(Permission::parts) {
            match block.entry(word).or_insert(json!([])) {
                Value::Array(list) => list.push(target.into()),
                other => *other = json!([target]),
            }
        }
        (!self.0.is_empty()).then_some(block.into())
    }

    pub fn diagnostics(&self, block: &Value) -> Vec<Diagnostic> {
        let help = format!(r#"ask for it in package.json: "clinch": {{ "permissions": {block} }}"#);
        let report = |(need, place): (&Permission, &Location)| {
            let message = format!("it tries to {need}, which its package does not ask for");
            Diagnostic::new(Code::UndeclaredAccess, place.clone(), message, &help)
        };
        self.0.iter().take(MAX_REPORTED).map(report).collect()
    }
}

/// The folder or file to name for an access, if it takes a grant that a package can ask for.
fn place_to_ask_for(access: &Access, path: &Path, packed: &PackedPlugin) -> Option<PathBuf> {
    // Work on one file of a folder goes on to the others.
    let first = |count| Some(path.iter().take(count).collect());
    let names = Vec::from_iter(path.iter().filter_map(|name| name.to_str()));
    match names[..] {
        [WORKSPACE, name, ..] if is_made_up(&Permission::Read(name.into())) => first(1),
        // Most names that hold a digit are another in the next run.
        [WORKSPACE, name, ..] if name.contains(|c: char| c.is_ascii_digit()) => first(1),
        [WORKSPACE, ..] => first(2),
        ["~"] => None,
        ["~", ..] if has_secret_name(path) => Some(path.to_owned()),
        // Cline's own settings are never granted.
        ["~", ".cline", "data", "plugins", _, ..] => first(5),
        ["~", ".cline", "data" | "clinch" | "plugins", ..] | ["~", ".cline"] => None,
        ["~", ".local", ..] => first(4),
        [
            "~",
            ".cache" | ".cline" | ".config" | "Documents" | "Library",
            ..,
        ] => first(3),
        ["~", ..] => first(2),
        _ if path.starts_with(&packed.folder) => None,
        _ => matches!(access.verdict, Verdict::Denied | Verdict::Granted).then(|| path.to_owned()),
    }
}
