//! What differs between two versions of a plugin, in what they add.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::permissions::{Grants, Permission};
use crate::session::description::contributions;
use crate::store::record::{Dependency, Graph};

#[derive(Serialize)]
pub struct Change {
    pub kind: &'static str,
    pub name: String,
    pub change: &'static str,
    /// For a changed one, each field that differs.
    pub details: Vec<String>,
}

pub fn between(old: &[Value], new: &[Value]) -> Vec<Change> {
    let index = |plugins| -> BTreeMap<_, _> {
        let all = <[Value]>::iter(plugins).flat_map(contributions);
        all.map(|(kind, name, item)| ((kind, name), item)).collect()
    };
    let (old, new) = (index(old), index(new));
    let change = |(kind, name): &(&'static str, &str), change, details| Change {
        kind,
        name: (*name).to_owned(),
        change,
        details,
    };
    let mut changes: Vec<_> = old
        .keys()
        .filter(|key| !new.contains_key(key))
        .map(|key| change(key, "removed", Vec::new()))
        .collect();
    for (key, item) in &new {
        let mut details = Vec::new();
        match old.get(key) {
            Some(before) => compare("", before, item, &mut details),
            None => changes.push(change(key, "added", Vec::new())),
        }
        // Each version has a folder of its own.
        details.retain(|detail| !detail.starts_with("path "));
        changes.extend((!details.is_empty()).then(|| change(key, "changed", details)));
    }
    changes
}

fn compare(path: &str, old: &Value, new: &Value, details: &mut Vec<String>) {
    const QUOTED: usize = 40;
    let (Value::Object(before), Value::Object(after)) = (old, new) else {
        let (old_text, new_text) = (old.to_string(), new.to_string());
        if old == new {
        } else if old_text.len().max(new_text.len()) <= QUOTED {
            details.push(format!("{path} changed from {old_text} to {new_text}"));
        } else {
            details.push(format!("{path} changed"));
        }
        return;
    };
    let child = |key: &str| {
        if path.is_empty() {
            key.to_owned()
        } else {
            format!("{path}.{key}")
        }
    };
    details.extend(
        before
            .keys()
            .filter(|key| !after.contains_key(*key))
            .map(|key| format!("{} removed", child(key))),
    );
    for (key, value) in after {
        match before.get(key) {
            Some(earlier) => compare(&child(key), earlier, value, details),
            None => details.push(format!("{} added", child(key))),
        }
    }
}

/// Each package that was added or removed, at whatever depth.
pub fn in_dependencies(old: &Graph, new: &Graph) -> Vec<Change> {
    let only_in = |graph: &Graph, other: &Graph, change| -> Vec<_> {
        let differs = |(id, package): &(&String, &Dependency)| {
            other
                .packages
                .get(*id)
                .is_none_or(|same| same.pin != package.pin)
        };
        let ids = graph.packages.iter().filter(differs);
        ids.map(|(id, _)| Change {
            kind: "dependency",
            name: id.clone(),
            change,
            details: Vec::new(),
        })
        .collect()
    };
    let mut changes = only_in(old, new, "removed");
    changes.extend(only_in(new, old, "added"));
    changes.sort_by(|a, b| a.name.cmp(&b.name));
    changes
}

/// What a package has begun, or ceased, to ask for.
pub fn in_requests(old: &Grants, new: &Grants) -> Vec<Change> {
    let only_in = |one: &Grants, other, change| -> Vec<_> {
        let item = |permission: &Permission| Change {
            kind: "permission",
            name: permission.to_string(),
            change,
            details: Vec::from_iter((change == "removed").then(|| {
                "no longer asked for; a grant stays until `clinch plugin revoke`".to_owned()
            })),
        };
        one.beyond(other).iter().map(item).collect()
    };
    let mut changes = only_in(old, new, "removed");
    changes.extend(only_in(new, old, "added"));
    changes
}
