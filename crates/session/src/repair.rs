//! Mends the slips in a model's input that have only one reading: a value sent as a string of JSON,
//! and `null` for a field that may only be left out.

use serde_json::Value;

/// A larger integer would lose digits as a JavaScript number.
const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;
/// How many references and choices are followed for one value. References can form a circle.
const MAX_STEPS: usize = 256;

pub fn repair(input: &mut Value, schema: &Value) {
    Choices::of(schema, schema).repair(input);
}

/// The plain schemas, one of which a value must fit.
struct Choices<'a> {
    plain: Vec<&'a Value>,
    root: &'a Value,
}

impl<'a> Choices<'a> {
    fn of(schema: &'a Value, root: &'a Value) -> Self {
        let (mut plain, mut pending) = (Vec::new(), vec![schema]);
        for _ in 0..MAX_STEPS {
            let Some(schema) = pending.pop() else { break };
            let reference = schema["$ref"].as_str();
            let target = reference.and_then(|uri| root.pointer(uri.strip_prefix('#')?));
            let choices = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
            match (target, choices) {
                _ if schema.get("type").is_some() || schema["nullable"] == true => {
                    plain.push(schema);
                }
                (Some(target), _) => pending.push(target),
                (None, Some(choices)) => pending.extend(choices),
                (None, None) => plain.push(schema),
            }
        }
        // What was not followed names no type, and so admits everything.
        plain.extend(pending);
        Self { plain, root }
    }

    fn repair(&self, input: &mut Value) {
        if let Value::String(text) = input
            && !self.allow("string")
            && let Ok(parsed) = serde_json::from_str(text)
            && self.allow_type_of(&parsed)
        {
            *input = parsed;
        }
        match input {
            Value::Object(fields) => {
                let Some(schema) = self.only("object") else {
                    return;
                };
                let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
                fields.retain(|name, value| {
                    let Some(field) = schema["properties"].get(name) else {
                        if schema.get("patternProperties").is_none() {
                            Self::of(&schema["additionalProperties"], self.root).repair(value);
                        }
                        return true;
                    };
                    let field = Self::of(field, self.root);
                    field.repair(value);
                    !value.is_null() || field.allow("null") || required.iter().any(|it| it == name)
                });
            }
            Value::Array(items) => {
                if let Some(schema) = self.only("array").filter(|it| it["prefixItems"].is_null()) {
                    let each = Self::of(&schema["items"], self.root);
                    items.iter_mut().for_each(|item| each.repair(item));
                }
            }
            _ => {}
        }
    }

    fn allow(&self, kind: &str) -> bool {
        self.plain.iter().any(|schema| allows(schema, kind))
    }

    fn only(&self, kind: &str) -> Option<&'a Value> {
        let mut allowing = self.plain.iter().filter(|schema| allows(schema, kind));
        let first = allowing.next().filter(|schema| schema.is_object());
        first.copied().filter(|_| allowing.next().is_none())
    }

    fn allow_type_of(&self, value: &Value) -> bool {
        match value {
            Value::Number(number) => number.as_f64().is_some_and(|number| {
                let is_integer = number.fract() == 0.0 && self.allow("integer");
                number.abs() <= MAX_SAFE_INTEGER && (is_integer || self.allow("number"))
            }),
            Value::Null => false,
            _ => self.allow(type_of(value)),
        }
    }
}

/// Whether the schema may admit this type. One that says nothing of types admits them all.
fn allows(schema: &Value, kind: &str) -> bool {
    match (&schema["type"], &schema["enum"]) {
        _ if kind == "null" && schema["nullable"] == true => true,
        (Value::String(single), _) => single == kind,
        (Value::Array(types), _) => types.iter().any(|each| each == kind),
        (_, Value::Array(values)) => values.iter().any(|value| type_of(value) == kind),
        _ => true,
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
