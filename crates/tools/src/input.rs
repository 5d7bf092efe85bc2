//! Parses and checks a tool's input.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// A tool's input. `check` applies the rules of its schema that its type cannot express.
pub trait ToolInput: DeserializeOwned {
    fn check(&self) -> Result<(), String>;
}

pub fn parse<T: ToolInput>(input: Value) -> Result<T, String> {
    // serde would take an array as the fields in order: a form that no guard knows.
    let items = input.as_object().ok_or("it must be an object")?.values();
    let mut items = items.filter_map(Value::as_array).flatten();
    ensure(!items.any(Value::is_array), "a list must not hold lists")?;
    let input: T = serde_json::from_value(input).map_err(|error| error.to_string())?;
    input.check().map(|()| input)
}

pub fn ensure(is_so: bool, otherwise: &str) -> Result<(), String> {
    is_so.then_some(()).ok_or_else(|| otherwise.to_owned())
}
