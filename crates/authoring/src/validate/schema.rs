//! What is wrong with a tool's JSON Schema, and what model providers refuse in one.

use std::collections::HashSet;

use serde_json::Value;

use super::Code;

/// How many faults are reported for one tool. A generated schema may repeat a fault throughout.
const MAX_FAULTS: usize = 10;

const MAPS: [&str; 5] = [
    "properties",
    "patternProperties",
    "dependentSchemas",
    "$defs",
    "definitions",
];
const CHILDREN: [&str; 14] = [
    "items",
    "prefixItems",
    "contains",
    "unevaluatedItems",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
];

pub struct Fault {
    pub code: Code,
    pub pointer: String,
    pub message: String,
    pub help: &'static str,
}

pub fn check(schema: &Value) -> Vec<Fault> {
    let (mut faults, mut places) = (Vec::new(), HashSet::new());
    for error in jsonschema::draft202012::meta::validator().iter_errors(schema) {
        let pointer = error.instance_path().to_string();
        let message = match error.instance().as_str() {
            Some(text) if pointer.ends_with("/type") => {
                format!("{text:?} is not one of JSON Schema's types")
            }
            _ if pointer.ends_with("/required") => {
                "`required` is not a list of different names".to_owned()
            }
            _ => error.masked_with("it").to_string(),
        };
        if places.insert(pointer.clone()) {
            faults.push(Fault {
                code: Code::InvalidSchema,
                pointer,
                message,
                help: "correct it; providers check it against JSON Schema 2020-12",
            });
        }
    }
    if schema.is_object() {
        check_top(schema, &mut faults);
        walk(schema, String::new(), &mut |node, pointer| {
            check_node(schema, node, pointer, &mut faults)
        });
    }
    faults.truncate(MAX_FAULTS);
    faults
}

fn refused(pointer: String, message: &str, help: &'static str) -> Fault {
    Fault {
        code: Code::RefusedSchema,
        pointer,
        message: message.to_owned(),
        help,
    }
}

fn check_top(schema: &Value, faults: &mut Vec<Fault>) {
    if schema["type"] != "object" {
        faults.push(refused(
            "/type".to_owned(),
            "OpenAI and Anthropic take only an object as a tool's input",
            r#"set `type: "object"`, and put the value in a property"#,
        ));
    }
    for keyword in ["oneOf", "anyOf", "allOf", "enum", "not"]
        .into_iter()
        .filter(|keyword| schema.get(keyword).is_some())
    {
        faults.push(refused(
            format!("/{keyword}"),
            &format!("OpenAI refuses `{keyword}` at the top level"),
            "move it into a property, or check it in `execute`",
        ));
    }
    let names = schema["properties"]
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys());
    for name in names.filter(|name| !is_name(name, "_-.")) {
        let pointer = format!("/properties/{}", escaped(name));
        faults.push(refused(
            pointer,
            "Anthropic refuses this name for a property",
            "use 1 to 64 letters, digits, `_`, `-` and `.`",
        ));
    }
}

fn check_node(root: &Value, node: &Value, pointer: &str, faults: &mut Vec<Fault>) {
    if node["pattern"].as_str().is_some_and(has_look_around) {
        faults.push(refused(
            format!("{pointer}/pattern"),
            "OpenAI refuses look-around in a pattern",
            "simplify the pattern, and check the rest in `execute`",
        ));
    }
    if node["type"] == "array" && node.get("items").is_none() {
        faults.push(refused(
            pointer.to_owned(),
            "OpenAI refuses an array without `items`",
            "say what the items are; `items: {}` admits any",
        ));
    }
    let required = node["required"]
        .as_array()
        .into_iter()
        .flatten()
        .enumerate();
    for (index, name) in required.filter(|_| node["properties"].is_object()) {
        if name
            .as_str()
            .is_some_and(|name| node["properties"].get(name).is_none())
        {
            faults.push(refused(
                format!("{pointer}/required/{index}"),
                &format!("{name} is required and not among the properties, which Gemini refuses"),
                "describe it, or correct the name",
            ));
        }
    }
    if let Some(reference) = node["$ref"].as_str()
        && resolve(root, reference).is_none()
    {
        let message = format!("{reference:?} leads to nothing in the schema");
        faults.push(Fault {
            code: Code::InvalidSchema,
            pointer: format!("{pointer}/$ref"),
            message,
            help: "define it under `$defs`, and refer to it as #/$defs/<name>",
        });
    }
}

/// Calls `visit` with each schema and its pointer, and never with data such as a default.
fn walk(node: &Value, pointer: String, visit: &mut impl FnMut(&Value, &str)) {
    let Some(fields) = node.as_object() else {
        return;
    };
    visit(node, &pointer);
    for (keyword, value) in fields {
        match value {
            Value::Object(children) if MAPS.contains(&keyword.as_str()) => {
                children.iter().for_each(|(name, child)| {
                    walk(
                        child,
                        format!("{pointer}/{keyword}/{}", escaped(name)),
                        visit,
                    )
                });
            }
            _ if !CHILDREN.contains(&keyword.as_str()) => {}
            Value::Array(children) => children.iter().enumerate().for_each(|(index, child)| {
                walk(child, format!("{pointer}/{keyword}/{index}"), visit)
            }),
            child => walk(child, format!("{pointer}/{keyword}"), visit),
        }
    }
}

pub fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = percent_encoding::percent_decode_str(reference.strip_prefix('#')?)
        .decode_utf8()
        .ok()?;
    root.pointer(&pointer)
}

/// Escapes a key for use in a JSON pointer.
pub fn escaped(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// Whether the name consists of 1 to 64 letters, digits and `marks`.
pub fn is_name(name: &str, marks: &str) -> bool {
    (1..=64).contains(&name.len())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

fn has_look_around(pattern: &str) -> bool {
    let (mut characters, mut is_in_class) = (pattern.chars(), false);
    while let Some(character) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '[' | ']' => is_in_class = character == '[',
            '(' if !is_in_class
                && ["?=", "?!", "?<=", "?<!"]
                    .iter()
                    .any(|start| characters.as_str().starts_with(start)) =>
            {
                return true;
            }
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::has_look_around;

    #[test]
    fn look_around_is_told_from_its_look_alikes() {
        let innocent = [
            r"\(?=a\)",
            "[(?=]",
            "(?:a)",
            "(?<name>a)",
            r"\\",
            r"[\](?!]",
            "a?",
            "é",
        ];
        let guilty = ["(?=a)", "(?!a)", "(?<=a)", "(?<!a)"];
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..1000 {
            let mut pieces: Vec<_> = (0..rng.usize(..6))
                .map(|_| rng.choice(innocent).unwrap())
                .collect();
            assert!(!has_look_around(&pieces.concat()), "{pieces:?}");
            pieces.insert(rng.usize(..=pieces.len()), rng.choice(guilty).unwrap());
            assert!(has_look_around(&pieces.concat()), "{pieces:?}");
        }
    }
}
