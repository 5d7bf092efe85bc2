//! Mends the slips in a model's input that have only one reading: a value sent as a string of JSON,
//! and `null` for a field that may only be left out.

use std::cell::Cell;
use std::iter::repeat;
use std::slice;

use clinch_base::json::{Kind, Text, View};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::Value;

/// A larger integer would lose digits as a JavaScript number.
const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;
/// How many references and choices are followed for one value. References can form a circle.
const MAX_STEPS: usize = 256;

pub fn repaired(input: Text, schema: &Value) -> Text {
    let has_changed = &Cell::new(false);
    let repaired = Repaired {
        value: input.view(),
        choices: &Choices::of(schema, schema),
        has_changed,
    };
    super::rewritten(&repaired, has_changed).unwrap_or(input)
}

struct Repaired<'a> {
    value: View<'a>,
    choices: &'a Choices<'a>,
    has_changed: &'a Cell<bool>,
}

impl Serialize for Repaired<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (value, choices) = (self.value, self.choices);
        match value.kind() {
            // Only a string or a member can be mended, and each has a quotation mark.
            _ if !value.source().contains('"') => {}
            Kind::String => {
                if let Some(parsed) = choices.reading_of(value) {
                    self.has_changed.set(true);
                    return self.part(parsed.view(), choices).serialize(serializer);
                }
            }
            Kind::Object => {
                if let Some(schema) = choices.only_for(value, "object") {
                    return self.serialize_object(schema, serializer);
                }
            }
            Kind::Array => {
                if let Some(schema) = choices.only_for(value, "array") {
                    return self.serialize_array(schema, serializer);
                }
            }
            Kind::Null | Kind::Boolean | Kind::Number => {}
        }
        value.serialize(serializer)
    }
}

impl<'a> Repaired<'a> {
    fn part<'b>(&'b self, value: View<'b>, choices: &'b Choices<'b>) -> Repaired<'b> {
        Repaired {
            value,
            choices,
            has_changed: self.has_changed,
        }
    }

    fn serialize_array<S: Serializer>(&self, schema: &Value, to: S) -> Result<S::Ok, S::Error> {
        let (first, rest) = match &schema["items"] {
            Value::Array(_) => ("items", "additionalItems"),
            _ => ("prefixItems", "items"),
        };
        let choices = |schema| Choices::of(schema, self.choices.root);
        let first = Vec::from_iter(list(&schema[first]).iter().map(choices));
        let rest = choices(&schema[rest]);
        let each = first.iter().chain(repeat(&rest));
        to.collect_seq((self.value.items().zip(each)).map(|(it, choices)| self.part(it, choices)))
    }

    fn serialize_object<S: Serializer>(&self, schema: &Value, to: S) -> Result<S::Ok, S::Error> {
        let root = self.choices.root;
        let required = list(&schema["required"]);
        let others = match schema.get("patternProperties") {
            Some(_) => Choices::of(&Value::Null, root),
            None => Choices::of(&schema["additionalProperties"], root),
        };
        let mut object = to.serialize_map(None)?;
        for (name, value) in self.value.members() {
            let own = schema["properties"].get(&*name);
            let own = own.map(|field| Choices::of(field, root));
            let is_left_out = value.kind() == Kind::Null
                && own.as_ref().is_some_and(|it| !it.allow("null"))
                && required.iter().all(|it| *it != *name);
            match is_left_out {
                true => self.has_changed.set(true),
                false => object
                    .serialize_entry(&name, &self.part(value, own.as_ref().unwrap_or(&others)))?,
            }
        }
        object.end()
    }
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
            let single = schema["allOf"].as_array().filter(|all| all.len() == 1);
            let choices = ["anyOf", "oneOf"]
                .iter()
                .find_map(|it| schema[it].as_array());
            let choices = choices.or(single);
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

    /// What a string spells, if that is allowed and a string is not.
    fn reading_of(&self, string: View) -> Option<Text> {
        let string = (!self.allow("string")).then(|| string.as_string())??;
        let parsed = serde_json::from_str::<Text>(&string).ok();
        parsed.filter(|it| self.allow_type_of(it.view()))
    }

    fn allow(&self, kind: &str) -> bool {
        self.plain.iter().any(|schema| allows(schema, kind))
    }

    /// The one choice that a container of this `kind` can be meant for.
    fn only_for(&self, value: View, kind: &str) -> Option<&'a Value> {
        let allowing = self.plain.iter().filter(|schema| allows(schema, kind));
        let has_rivals = allowing.clone().nth(1).is_some();
        let mut meant = allowing.filter(|schema| !has_rivals || !is_ruled_out(schema, value));
        let first = meant.next().filter(|schema| schema.is_object());
        first.copied().filter(|_| meant.next().is_none())
    }

    fn allow_type_of(&self, value: View) -> bool {
        match value.kind() {
            Kind::Number => value.source().parse().is_ok_and(|number: f64| {
                let is_integer = number.fract() == 0.0 && self.allow("integer");
                number.abs() <= MAX_SAFE_INTEGER && (is_integer || self.allow("number"))
            }),
            Kind::Null | Kind::String => false,
            Kind::Boolean => self.allow("boolean"),
            Kind::Array => self.allow("array"),
            Kind::Object => self.allow("object"),
        }
    }
}

/// Whether an object lacks a key that the schema requires, or has another's tag. No repair would
/// make it fit.
fn is_ruled_out(schema: &Value, object: View) -> bool {
    let lacks = |name: &Value| name.as_str().is_some_and(|it| object.get(it).is_none());
    let has_other_tag = |(name, field): (&String, &Value)| {
        let tags = values_of(field).filter(|tags| tags.iter().all(Value::is_string));
        tags.is_some_and(|tags| {
            let given = object.get(name).and_then(View::as_string);
            given.is_some_and(|given| tags.iter().all(|tag| *tag != *given))
        })
    };
    let mut fields = schema["properties"].as_object().into_iter().flatten();
    object.kind() == Kind::Object
        && (list(&schema["required"]).iter().any(lacks) || fields.any(has_other_tag))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The only values that the schema admits, if it names them.
fn values_of(schema: &Value) -> Option<&[Value]> {
    let listed = schema["enum"].as_array().map(Vec::as_slice);
    schema.get("const").map(slice::from_ref).or(listed)
}

/// Whether the schema may admit this type. One that says nothing of types admits them all.
fn allows(schema: &Value, kind: &str) -> bool {
    match (&schema["type"], values_of(schema)) {
        _ if kind == "null" && schema["nullable"] == true => true,
        (Value::String(single), _) => single == kind,
        (Value::Array(types), _) => types.iter().any(|each| each == kind),
        (_, Some(values)) => values.iter().any(|value| type_of(value) == kind),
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
