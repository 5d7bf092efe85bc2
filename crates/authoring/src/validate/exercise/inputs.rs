//! Makes inputs for a tool from its schema. All of them are harmless, and the same in each run.

use std::path::Path;

use clinch_sandbox::Permission;
use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::patterns;

/// What the workspace holds for tools to work on.
pub const FILES: [(&str, &str); 3] = [
    ("README.md", "Hello.\n"),
    ("example.ts", "export const example = 1;\n"),
    (
        "package.json",
        "{ \"name\": \"example\", \"version\": \"1.0.0\" }\n",
    ),
];

const WORD: &str = "example";
const HOST: &str = "example.com";
const TEXTS: [&str; 5] = [
    "example",
    "example two",
    "Example é",
    "example\nexample",
    "example-3",
];
/// No process has this id.
const NO_PROCESS: f64 = 99_999_999.0;

const VARIATIONS: usize = 10;
const MAX_VARIATIONS: usize = 40;
/// These bound an input, whatever its schema asks for.
const MAX_DEPTH: usize = 8;
const MAX_VALUES: usize = 2000;
const MAX_LENGTH: u64 = 10_000;

#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// Every property, with its example or its default if it has one.
    Typical,
    Least,
    /// The number says which of a list's choices to take, so that each gets its turn.
    Varied(usize),
}

pub struct Inputs<'a> {
    schema: &'a Value,
    /// There is none for a schema that does not compile.
    validator: Option<jsonschema::Validator>,
}

impl<'a> Inputs<'a> {
    pub fn new(schema: &'a Value) -> Self {
        let validator = jsonschema::validator_for(schema).ok();
        Self { schema, validator }
    }

    pub fn accepts(&self, input: &Value) -> bool {
        input.is_object() && self.validator.as_ref().is_none_or(|it| it.is_valid(input))
    }

    pub fn typical(&self) -> Value {
        self.make(Style::Typical).0
    }

    /// The schema's examples and defaults, the least that is valid, and then variations.
    pub fn all(&self) -> Vec<Value> {
        let examples = self.schema["examples"].as_array().into_iter().flatten();
        let mut all = Vec::from_iter(examples.take(VARIATIONS).cloned());
        let (typical, choices) = self.make(Style::Typical);
        all.extend([typical, self.make(Style::Least).0]);
        let count = choices.clamp(VARIATIONS, MAX_VARIATIONS);
        all.extend((0..count).map(|turn| self.make(Style::Varied(turn)).0));
        let mut distinct = Vec::new();
        for input in all {
            if self.accepts(&input) && !distinct.contains(&input) {
                distinct.push(input);
            }
        }
        distinct
    }

    /// Also gives the length of the longest list of choices.
    fn make(&self, style: Style) -> (Value, usize) {
        let mut maker = Maker {
            root: self.schema,
            style,
            random: Rng::with_seed(if let Style::Varied(turn) = style {
                turn as u64
            } else {
                0
            }),
            values: 0,
            choices: 0,
        };
        match maker.value(self.schema, "", 0) {
            made @ Value::Object(_) => (made, maker.choices),
            _ => (json!({}), 0),
        }
    }
}

struct Maker<'a> {
    root: &'a Value,
    style: Style,
    random: Rng,
    values: usize,
    choices: usize,
}

impl Maker<'_> {
    /// `name` is that of the property, which hints at what it holds.
    fn value(&mut self, schema: &Value, name: &str, depth: usize) -> Value {
        self.values += 1;
        if depth > MAX_DEPTH || self.values > MAX_VALUES {
            return Value::Null;
        }
        let target = schema["$ref"].as_str().and_then(|it| it.strip_prefix('#'));
        if let Some(target) = target.and_then(|pointer| self.root.pointer(pointer)) {
            return self.value(target, name, depth + 1);
        }
        let given = schema["examples"].get(0).or(schema.get("default"));
        let takes_given =
            self.style == Style::Typical || self.style != Style::Least && self.random.bool();
        if let Some(value) = (schema
            .get("const")
            .or_else(|| self.choose(&schema["enum"], given)))
        .or(given.filter(|_| takes_given && depth > 0))
        {
            return value.clone();
        }
        let mut made = self.of_type(schema, name, depth);
        let branch =
            (self.choose(&schema["anyOf"], None)).or_else(|| self.choose(&schema["oneOf"], None));
        for part in schema["allOf"]
            .as_array()
            .into_iter()
            .flatten()
            .chain(branch)
        {
            match (&mut made, self.value(part, name, depth + 1)) {
                (Value::Object(members), Value::Object(more)) => members.extend(more),
                (Value::Object(_), _) if schema.get("type").is_some() => {}
                (_, other) => made = other,
            }
        }
        made
    }

    fn choose<'v>(&mut self, list: &'v Value, given: Option<&'v Value>) -> Option<&'v Value> {
        let list = list.as_array().filter(|list| !list.is_empty())?;
        self.choices = self.choices.max(list.len());
        match self.style {
            Style::Varied(turn) => list.get(turn % list.len()),
            _ => given.or(list.first()),
        }
    }

    fn of_type(&mut self, schema: &Value, name: &str, depth: usize) -> Value {
        let kind = self
            .choose(&schema["type"], None)
            .unwrap_or(&schema["type"]);
        match kind.as_str() {
            Some("null") => Value::Null,
            Some("boolean") => match self.style {
                Style::Varied(_) => self.random.bool().into(),
                style => (style == Style::Typical).into(),
            },
            Some(kind @ ("integer" | "number")) => self.number(schema, name, kind == "integer"),
            Some("array") => self.list(schema, name, depth),
            Some("object") => self.object(schema, depth),
            _ if schema.get("properties").is_some() => self.object(schema, depth),
            _ => self.text(schema, name).into(),
        }
    }

    fn object(&mut self, schema: &Value, depth: usize) -> Value {
        let required = schema["required"].as_array().into_iter().flatten();
        let required = Vec::from_iter(required.filter_map(Value::as_str));
        let mut members = Map::new();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let is_wanted = match self.style {
                _ if depth > 3 => false,
                Style::Varied(_) => self.random.u8(..3) > 0,
                style => style == Style::Typical,
            };
            if is_wanted || required.contains(&name.as_str()) {
                members.insert(name.clone(), self.value(property, name, depth + 1));
            }
        }
        members.into()
    }

    fn list(&mut self, schema: &Value, name: &str, depth: usize) -> Value {
        let wanted = match self.style {
            Style::Varied(_) if depth <= 3 => self.random.u64(1..=3),
            style => (style == Style::Typical && depth <= 3).into(),
        };
        let count = bounded(wanted, schema, "minItems", "maxItems").min(MAX_VALUES as u64);
        let fixed = schema["prefixItems"]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        let rest = std::iter::repeat_n(
            &schema["items"],
            if fixed.is_empty() { count as usize } else { 0 },
        );
        (fixed.iter().chain(rest))
            .map(|item| self.value(item, name, depth + 1))
            .collect()
    }

    /// Numbers stay small, since one may be a count or a time to wait.
    fn number(&mut self, schema: &Value, name: &str, is_whole: bool) -> Value {
        let step = schema["multipleOf"].as_f64().filter(|it| *it > 0.0);
        let mut number = match self.style {
            _ if name.to_lowercase().ends_with("pid") => NO_PROCESS,
            Style::Least => 0.0,
            Style::Typical => 1.0,
            Style::Varied(_) => self.random.choice([0.0, 1.0, 2.0]).unwrap_or_default(),
        };
        let bound = |key: &str, nudge: f64| Some(schema[key].as_f64()? + nudge);
        let gap = if is_whole { 1.0 } else { 0.5 };
        let highest = bound("maximum", 0.0).or(bound("exclusiveMaximum", -gap));
        let lowest = bound("minimum", 0.0).or(bound("exclusiveMinimum", gap));
        number = number.min(highest.unwrap_or(number));
        number = number.max(lowest.unwrap_or(number));
        if let Some(step) = step.or(is_whole.then_some(1.0)) {
            number = (number / step).ceil() * step;
        }
        if number.fract() == 0.0 {
            (number as i64).into()
        } else {
            number.into()
        }
    }

    fn text(&mut self, schema: &Value, name: &str) -> String {
        let hint = schema["format"].as_str().unwrap_or(name).to_lowercase();
        let mentions = |words: &str| words.split(' ').any(|word| hint.contains(word));
        let by_pattern =
            (schema["pattern"].as_str()).and_then(|it| patterns::sample(it, &mut self.random));
        let mut text = match () {
            _ if mentions("uuid") => "00000000-0000-4000-8000-000000000000".to_owned(),
            _ if mentions("email") => format!("someone@{HOST}"),
            _ if mentions("date-time timestamp") => "2026-01-01T00:00:00Z".to_owned(),
            _ if hint == "date" || hint.ends_with("_date") => "2026-01-01".to_owned(),
            _ if let Some(text) = by_pattern => text,
            _ if mentions("url uri endpoint") => format!("https://{HOST}/"),
            _ if self.style == Style::Least && schema.get("format").is_none() => String::new(),
            _ if mentions("host domain") => HOST.to_owned(),
            _ if mentions("dir folder cwd") => ".".to_owned(),
            _ if mentions("file path") => FILES[1].0.to_owned(),
            _ if mentions("json") => "{}".to_owned(),
            _ if self.style == Style::Typical => WORD.to_owned(),
            _ => self.random.choice(TEXTS).unwrap_or(WORD).to_owned(),
        };
        let length = text.chars().count() as u64;
        let wanted = bounded(length, schema, "minLength", "maxLength").min(MAX_LENGTH);
        text.extend(
            WORD.chars()
                .cycle()
                .take(wanted.saturating_sub(length) as usize),
        );
        text.chars().take(wanted as usize).collect()
    }
}

fn bounded(wanted: u64, schema: &Value, least: &str, most: &str) -> u64 {
    let wanted = wanted.min(schema[most].as_u64().unwrap_or(wanted));
    wanted.max(schema[least].as_u64().unwrap_or(0))
}

/// A value for an environment variable.
pub fn variable(name: &str, workspace: &Path) -> String {
    let mentions = |words: &str| words.split(' ').any(|word| name.contains(word));
    match () {
        _ if mentions("URL URI ENDPOINT WEBHOOK") => format!("https://{HOST}/"),
        _ if mentions("DATA DIR HOME PATH ROOT") => workspace.join(WORD).display().to_string(),
        _ => WORD.to_owned(),
    }
}

/// Whether the host or the file is one that we made up, and so says nothing of the plugin's needs.
pub fn is_made_up(permission: &Permission) -> bool {
    match permission {
        Permission::Net(host) => host.name().split('.').any(|label| label.starts_with(WORD)),
        Permission::Read(path) | Permission::Write(path) => {
            path.is_relative() && path.to_string_lossy().to_lowercase().starts_with(WORD)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema(random: &mut Rng, depth: u8) -> Value {
        let (low, high) = (random.u8(..5), random.u8(5..9));
        match random.u8(..if depth == 0 { 6 } else { 9 }) {
            0 => json!({ "type": "string", "minLength": low, "maxLength": high }),
            1 => json!({ "type": "string", "pattern": "^[A-Z]{2}-\\d+$" }),
            2 => json!({ "type": "integer", "exclusiveMinimum": low, "maximum": high }),
            3 => json!({ "type": ["number", "null"], "minimum": low, "multipleOf": 2 }),
            4 => json!({ "enum": ["a", 2, null] }),
            5 => json!({ "$ref": "#/$defs/flag" }),
            6 => {
                json!({ "type": "array", "items": schema(random, depth - 1), "minItems": low % 3 })
            }
            7 => json!({ "anyOf": [schema(random, depth - 1), schema(random, depth - 1)] }),
            _ => object(random, depth - 1),
        }
    }

    fn object(random: &mut Rng, depth: u8) -> Value {
        let properties = json!({ "a": schema(random, depth), "b": schema(random, depth) });
        json!({ "type": "object", "properties": properties, "required": ["a"], "additionalProperties": false })
    }

    #[test]
    fn each_input_is_valid() {
        let mut random = Rng::with_seed(18);
        for _ in 0..100 {
            let mut schema = object(&mut random, 2);
            schema["$defs"] = json!({ "flag": { "type": "boolean" } });
            let inputs = Inputs::new(&schema);
            for style in [
                Style::Typical,
                Style::Least,
                Style::Varied(1),
                Style::Varied(2),
            ] {
                let input = inputs.make(style).0;
                assert!(inputs.accepts(&input), "{schema}: {input}");
            }
        }
    }

    #[test]
    fn a_schema_cannot_ask_for_an_endless_input() {
        let list = json!({ "type": "array", "minItems": u64::MAX, "items": { "$ref": "#" } });
        let text = json!({ "type": "string", "minLength": u64::MAX });
        let schema = json!({ "properties": { "a": list, "b": text }, "required": ["a", "b"] });
        assert!(Inputs::new(&schema).typical().to_string().len() < 200_000);
    }
}
