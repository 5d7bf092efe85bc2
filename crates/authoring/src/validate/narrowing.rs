//! The ways in which one JSON Schema refuses, or no longer heeds, input that another accepted.
//!
//! Keywords are compared one by one, so a schema that was rewritten to mean the same may be reported.

use std::collections::HashSet;

use serde_json::Value;

use super::schema::{escaped, resolve};

const TYPES: [&str; 7] = [
    "array", "boolean", "integer", "null", "number", "object", "string",
];
const LOWER_BOUNDS: [&str; 5] = [
    "minimum",
    "exclusiveMinimum",
    "minLength",
    "minItems",
    "minProperties",
];
const UPPER_BOUNDS: [&str; 5] = [
    "maximum",
    "exclusiveMaximum",
    "maxLength",
    "maxItems",
    "maxProperties",
];
/// These keywords cannot be compared, so any new value counts as narrower.
const OPAQUE: [&str; 9] = [
    "pattern",
    "format",
    "multipleOf",
    "uniqueItems",
    "prefixItems",
    "allOf",
    "not",
    "if",
    "propertyNames",
];

/// This bounds the work, which unions multiply, since the schemas are untrusted.
const MAX_STEPS: usize = 200_000;

/// Lists the changes, each with its JSON pointer into the new schema.
pub fn between(old: &Value, new: &Value) -> Vec<(String, String)> {
    let mut comparison = Comparison {
        roots: [old, new],
        open: HashSet::new(),
        steps: 0,
    };
    comparison.compare(old, new, "")
}

struct Comparison<'a> {
    roots: [&'a Value; 2],
    /// The pairs that are being compared; a recursive schema comes back to them.
    open: HashSet<[*const Value; 2]>,
    steps: usize,
}

impl<'a> Comparison<'a> {
    fn compare(&mut self, old: &'a Value, new: &'a Value, pointer: &str) -> Vec<(String, String)> {
        let follow = |side: usize, node: &'a Value| {
            node["$ref"]
                .as_str()
                .and_then(|reference| resolve(self.roots[side], reference))
                .unwrap_or(node)
        };
        let (old, new) = (follow(0, old), follow(1, new));
        let pair = [old, new].map(std::ptr::from_ref);
        self.steps += 1;
        if *old == false
            || self.steps > MAX_STEPS
            || self.open.len() > 200
            || !self.open.insert(pair)
        {
            return Vec::new();
        }
        let changes = match (branches(old), branches(new)) {
            _ if *new == false => vec![(
                pointer.to_owned(),
                "nothing is accepted any more".to_owned(),
            )],
            (Some(before), _) => before
                .iter()
                .flat_map(|branch| self.compare(branch, new, pointer))
                .collect(),
            // It is enough that one new branch accepts all that the old schema did.
            (None, Some(after)) => {
                let keyword = if new.get("anyOf").is_some() {
                    "anyOf"
                } else {
                    "oneOf"
                };
                let attempts = after.iter().enumerate().map(|(index, branch)| {
                    self.compare(old, branch, &format!("{pointer}/{keyword}/{index}"))
                });
                attempts.min_by_key(Vec::len).unwrap_or_default()
            }
            (None, None) => self.compare_keywords(old, new, pointer),
        };
        self.open.remove(&pair);
        changes
    }

    fn compare_keywords(
        &mut self,
        old: &'a Value,
        new: &'a Value,
        pointer: &str,
    ) -> Vec<(String, String)> {
        let mut changes = Vec::new();
        let mut note =
            |keyword: &str, change: String| changes.push((format!("{pointer}/{keyword}"), change));
        let lost: Vec<_> = TYPES
            .into_iter()
            .filter(|name| admits(old, name) && !admits(new, name))
            .collect();
        if !lost.is_empty() {
            note("type", format!("it no longer takes: {}", lost.join(", ")));
        }
        match (values(old), values(new)) {
            (None, Some(_)) => note("enum", "it now takes only the values listed".to_owned()),
            (Some(before), Some(after)) => before
                .iter()
                .filter(|value| !after.contains(value))
                .for_each(|value| note("enum", format!("it no longer takes {value}"))),
            _ => {}
        }
        for (keywords, sign) in [(LOWER_BOUNDS, 1.0), (UPPER_BOUNDS, -1.0)] {
            for keyword in keywords {
                let implied = if keyword.starts_with("min") && keyword != "minimum" {
                    0.0
                } else {
                    f64::NEG_INFINITY
                };
                let bound = |schema: &Value| {
                    schema[keyword]
                        .as_f64()
                        .map_or(implied, |bound| bound * sign)
                };
                if bound(new) > bound(old) {
                    note(keyword, format!("`{keyword}` is now {}", new[keyword]));
                }
            }
        }
        for keyword in OPAQUE.into_iter().filter(|keyword| {
            new.get(keyword)
                .is_some_and(|value| *value != false && *value != old[keyword])
        }) {
            note(keyword, format!("`{keyword}` is new or different"));
        }
        // zod lists a field with a default as required, although a call may leave it out.
        let is_needed = |schema: &Value, name: &Value| {
            list(&schema["required"]).contains(name)
                && schema["properties"][name.as_str().unwrap_or_default()]
                    .get("default")
                    .is_none()
        };
        for name in list(&new["required"])
            .iter()
            .filter(|name| is_needed(new, name) && !is_needed(old, name))
        {
            note("required", format!("{name} is now required"));
        }

        for (name, before) in old["properties"].as_object().into_iter().flatten() {
            let inner = format!("{pointer}/properties/{}", escaped(name));
            match new["properties"].get(name) {
                Some(after) => changes.extend(self.compare(before, after, &inner)),
                None if admits(new, "object") => {
                    changes.push((inner, format!("the property {name:?} is gone")))
                }
                None => {}
            }
        }
        for keyword in ["items", "additionalProperties"]
            .into_iter()
            .filter(|keyword| new.get(keyword).is_some())
        {
            changes.extend(self.compare(
                &old[keyword],
                &new[keyword],
                &format!("{pointer}/{keyword}"),
            ));
        }
        changes
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Gives the branches of a union that has no properties of its own.
fn branches(schema: &Value) -> Option<&Vec<Value>> {
    schema["anyOf"]
        .as_array()
        .or(schema["oneOf"].as_array())
        .filter(|_| schema.get("properties").is_none())
}

fn values(schema: &Value) -> Option<&[Value]> {
    schema
        .get("const")
        .map(std::slice::from_ref)
        .or(schema["enum"].as_array().map(Vec::as_slice))
}

fn admits(schema: &Value, name: &str) -> bool {
    let is = |given: &Value| given == name || name == "integer" && given == "number";
    let is_of_type = |value: &Value| match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == if number.is_f64() { "number" } else { "integer" },
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    };
    match &schema["type"] {
        Value::Null => values(schema).is_none_or(|values| values.iter().any(is_of_type)),
        Value::Array(types) => types.iter().any(is),
        single => is(single),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_refuses_more_is_a_change() {
        let tree = |leaf: &str| json!({ "properties": { "leaf": { "type": leaf }, "next": { "$ref": "#" } } });
        let optional = json!({ "properties": { "a": {} } });
        // Each pair is a schema, then a narrower one, and where the two differ.
        for (wide, narrow, pointer) in [
            (
                json!({ "type": "number" }),
                json!({ "type": "integer" }),
                "/type",
            ),
            (
                json!({ "type": ["string", "null"] }),
                json!({ "type": "string" }),
                "/type",
            ),
            (
                json!({ "anyOf": [{ "type": "string" }, { "type": "null" }] }),
                json!({ "type": "string" }),
                "/type",
            ),
            (
                json!({ "enum": ["a", "b"] }),
                json!({ "const": "a" }),
                "/enum",
            ),
            (
                json!({ "type": "string" }),
                json!({ "enum": ["a"] }),
                "/enum",
            ),
            (json!({ "maximum": 9 }), json!({ "maximum": 5 }), "/maximum"),
            (
                json!({ "minLength": 0 }),
                json!({ "minLength": 1 }),
                "/minLength",
            ),
            (json!({}), json!({ "pattern": "^a" }), "/pattern"),
            (
                json!({}),
                json!({ "additionalProperties": false }),
                "/additionalProperties",
            ),
            (
                json!({ "items": {} }),
                json!({ "items": { "type": "null" } }),
                "/items/type",
            ),
            (
                optional.clone(),
                json!({ "properties": { "a": {} }, "required": ["a"] }),
                "/required",
            ),
            (optional, json!({ "properties": {} }), "/properties/a"),
            (tree("number"), tree("integer"), "/properties/leaf/type"),
        ] {
            let pointers: Vec<_> = between(&wide, &narrow)
                .into_iter()
                .map(|(at, _)| at)
                .collect();
            assert_eq!(pointers, [pointer], "{wide} to {narrow}");
            assert_eq!(between(&narrow, &wide), [], "{narrow} to {wide}");
            assert_eq!(between(&wide, &wide), []);
        }
    }
}
