//! Checks a tool's input against a plain JSON Schema.

use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, ValidationError, Validator};
use serde_json::{Value, json};

const MAX_ISSUES: usize = 10;

/// Fills in required properties that have a default. That is how zod writes `.default()`, so a
/// schema that it converted would otherwise refuse what zod accepts.
pub fn fill_required_defaults(input: &mut Value, schema: &Value) {
    if let (Value::Object(fields), Some(required)) = (&mut *input, schema["required"].as_array()) {
        for name in required.iter().filter_map(Value::as_str) {
            if let Some(default) = schema["properties"][name].get("default") {
                fields.entry(name).or_insert_with(|| default.clone());
            }
        }
    }
    match input {
        Value::Object(fields) => {
            for (name, value) in fields {
                if let Some(schema) = schema["properties"].get(name) {
                    fill_required_defaults(value, schema);
                }
            }
        }
        Value::Array(items) if schema["items"].is_object() => {
            items
                .iter_mut()
                .for_each(|item| fill_required_defaults(item, &schema["items"]));
        }
        _ => {}
    }
}

/// `createTool` drops `$schema`, so the draft has to be guessed: the latest, or else draft 7.
pub fn validator(schema: &Value) -> Result<Validator, String> {
    let mut schema = schema.clone();
    adapt(&mut schema);
    let options = || jsonschema::options().should_validate_formats(false);
    options().build(&schema).or_else(|error| {
        let older = options().with_draft(Draft::Draft7).build(&schema);
        older.map_err(|_| format!("at \"{}\", {}", error.instance_path(), error.masked()))
    })
}

/// The first validator of a process takes 3 ms, most of it for the schema that checks schemas.
pub fn warm_up() {
    let _ = validator(&json!({ "type": "object", "properties": { "a": { "type": "string" } } }));
}

/// Honours OpenAPI's `nullable`, and drops any pattern that only JavaScript can read.
fn adapt(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(adapt),
        Value::Object(fields) => {
            let is_unreadable = |pattern: &Value| {
                pattern.is_string()
                    && jsonschema::validator_for(&json!({ "pattern": pattern })).is_err()
            };
            fields.retain(|key, value| key != "pattern" || !is_unreadable(value));
            let schemas = fields
                .iter_mut()
                .filter(|(key, _)| !matches!(key.as_str(), "const" | "enum"));
            schemas.for_each(|(_, value)| adapt(value));
            if fields.get("nullable") == Some(&Value::Bool(true)) {
                *schema = json!({ "if": { "type": "null" }, "else": schema });
            }
        }
        _ => {}
    }
}

/// What is wrong with the input, by field, or `None` if nothing is.
pub fn issues(validator: &Validator, input: &Value) -> Option<String> {
    let issues: Vec<_> = validator
        .iter_errors(input)
        .take(MAX_ISSUES)
        .map(|error| describe(&error))
        .collect();
    (!issues.is_empty()).then(|| issues.join("; "))
}

fn describe(error: &ValidationError) -> String {
    let mut path: Vec<_> = error
        .instance_path()
        .iter()
        .map(|segment| segment.to_string())
        .collect();
    let problem = match error.kind() {
        ValidationErrorKind::Required {
            property: Value::String(name),
        } => {
            path.push(name.clone());
            "it is required".to_owned()
        }
        // Masked, since the value may be a secret or a megabyte.
        _ => error.masked_with("it").to_string(),
    };
    if path.is_empty() {
        problem
    } else {
        format!("{}: {problem}", path.join("."))
    }
}
