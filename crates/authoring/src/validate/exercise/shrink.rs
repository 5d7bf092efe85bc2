//! Simpler forms of an input.

use serde_json::Value;

/// Each differs from `value` by one step, and the larger steps come first.
pub fn simpler(value: &Value) -> Vec<Value> {
    match value {
        Value::Object(members) => {
            let without = members.keys().map(|key| {
                let mut members = members.clone();
                members.shift_remove(key);
                members.into()
            });
            let inside = members.iter().flat_map(|(key, inner)| {
                simpler(inner)
                    .into_iter()
                    .map(move |inner| with(value, key.as_str(), inner))
            });
            without.chain(inside).collect()
        }
        Value::Array(items) => {
            let without = (0..items.len()).map(|index| {
                let mut items = items.clone();
                items.remove(index);
                items.into()
            });
            let inside = items.iter().enumerate().flat_map(|(index, inner)| {
                simpler(inner)
                    .into_iter()
                    .map(move |inner| with(value, index, inner))
            });
            without.chain(inside).collect()
        }
        Value::String(text) if text.chars().count() > 1 => vec!["a".into()],
        _ => Vec::new(),
    }
}

fn with(whole: &Value, at: impl serde_json::value::Index, inner: Value) -> Value {
    let mut whole = whole.clone();
    whole[at] = inner;
    whole
}
