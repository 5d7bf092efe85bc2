//! Fills in required properties that have a default. That is how zod writes `.default()`, so a
//! schema that it converted would otherwise refuse what zod accepts.

use std::cell::Cell;

use clinch_base::json::{Kind, Text, View};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::Value;

pub fn with_required_defaults(input: &Text, schema: &Value) -> Text {
    let has_changed = &Cell::new(false);
    let filled = Filled {
        value: input.view(),
        schema,
        has_changed,
    };
    super::rewritten(&filled, has_changed).unwrap_or_else(|| input.clone())
}

#[derive(Clone, Copy)]
struct Filled<'a> {
    value: View<'a>,
    schema: &'a Value,
    has_changed: &'a Cell<bool>,
}

impl Serialize for Filled<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (properties, items) = (&self.schema["properties"], &self.schema["items"]);
        let part = |value, schema| Self {
            value,
            schema,
            ..*self
        };
        match self.value.kind() {
            Kind::Object if properties.is_object() => {
                let required = self.schema["required"].as_array().into_iter().flatten();
                let mut missing: Vec<_> = required
                    .filter_map(Value::as_str)
                    .filter_map(|name| Some((name, properties[name].get("default")?)))
                    .collect();
                let mut object = serializer.serialize_map(None)?;
                for (name, value) in self.value.members() {
                    missing.retain(|(other, _)| *other != name);
                    object.serialize_entry(&name, &part(value, &properties[&*name]))?;
                }
                for (name, default) in missing {
                    self.has_changed.set(true);
                    object.serialize_entry(name, default)?;
                }
                object.end()
            }
            Kind::Array if items["properties"].is_object() || items["items"].is_object() => {
                serializer.collect_seq(self.value.items().map(|item| part(item, items)))
            }
            _ => self.value.serialize(serializer),
        }
    }
}
