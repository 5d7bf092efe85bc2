//! Checks an input against a schema, and says what is wrong with it.

use clinch_base::json::Text;
use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, ValidationError};
use serde_json::{Value, json};

use super::instance::{InPlace, OutOfSteps, has_too_many_errors, within_budget};

const MAX_ISSUES: usize = 10;

pub type Validator = jsonschema::Validator<InPlace>;

/// `createTool` drops `$schema`, so the draft has to be guessed: the latest, or else draft 7.
pub fn validator(schema: &Value) -> Result<Validator, String> {
    let mut schema = schema.clone();
    adapt(&mut schema);
    let options = || jsonschema::options_for::<InPlace>().should_validate_formats(false);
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
pub fn issues(validator: &Validator, input: &Text) -> Option<String> {
    let issues = within_budget(input, |input| {
        if validator.is_valid(input) {
            return None;
        }
        let errors = validator.iter_errors(input);
        let count = if has_too_many_errors() { 1 } else { MAX_ISSUES };
        let issues: Vec<_> = errors.take(count).map(|it| describe(&it)).collect();
        Some(issues.join("; "))
    });
    issues.unwrap_or_else(|OutOfSteps| {
        Some("checking it against the schema takes too many steps; simplify either".to_owned())
    })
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
