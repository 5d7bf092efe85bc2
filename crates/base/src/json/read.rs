//! Parses JSON into values.

use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::ast::Value as Node;
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseError;
use serde_json::Value;

use crate::files::read_text;
use crate::{Error, bom};

/// Parses a text. One that has no value in it gives null.
pub fn parse(text: &str) -> Result<Value, ParseError> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        // These would guess at what a typing mistake meant.
        allow_hexadecimal_numbers: false,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_unary_plus_numbers: false,
    };
    let text = bom::strip(text);
    // The strict parser is several times faster, and is what nearly every file needs.
    serde_json::from_str(text).or_else(|_| jsonc_parser::parse_to_serde_value(text, &options))
}

/// Returns the offset of the value that these keys and indexes lead to, or else of the last one on
/// the way that exists. For a member of an object, it is the offset of the key.
pub fn offset_of(text: &str, path: &[&str]) -> usize {
    let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
    let root = parsed.ok().and_then(|parsed| parsed.value);
    let (mut node, mut offset) = (root.as_ref(), 0);
    for step in path {
        let child = match node {
            Some(Node::Object(object)) => {
                object.get(step).map(|field| (field.start(), &field.value))
            }
            Some(Node::Array(array)) => {
                let item = step
                    .parse()
                    .ok()
                    .and_then(|index: usize| array.elements.get(index));
                item.map(|item| (item.start(), item))
            }
            _ => None,
        };
        let Some((start, child)) = child else { break };
        (offset, node) = (start, Some(child));
    }
    offset
}

/// Reads and parses a file. Returns `None` if there is no such file.
pub fn read_file(path: &Path) -> Result<Option<Value>, Error> {
    let text = read_text(path)?;
    text.map(|text| parse_file(path, &text)).transpose()
}

/// Parses the text of the file at `path`, which an error names.
pub fn parse_file(path: &Path, text: &str) -> Result<Value, Error> {
    parse(text).map_err(|cause| Error::file(path, format!("{cause}; correct the JSON there")))
}

#[cfg(test)]
pub(super) mod tests {
    use serde_json::json;

    use super::*;

    pub fn random_value(rng: &mut fastrand::Rng, depth: u32) -> Value {
        let text = |rng: &mut fastrand::Rng| -> String {
            let pieces = [
                "a",
                "//",
                "/*",
                "*/",
                "\"",
                "\\",
                ",]",
                "\r\n",
                "\u{feff}",
                "\u{1F600}",
            ];
            (0..rng.usize(..4))
                .map(|_| rng.choice(pieces).unwrap())
                .collect()
        };
        match rng.u8(..if depth == 0 { 4 } else { 6 }) {
            0 => Value::Null,
            1 => json!(rng.bool()),
            2 => json!(rng.i64(..)),
            3 => json!(text(rng)),
            4 => (0..rng.usize(..4))
                .map(|_| random_value(rng, depth - 1))
                .collect(),
            _ => Value::Object(
                (0..rng.usize(..4))
                    .map(|_| (text(rng), random_value(rng, depth - 1)))
                    .collect(),
            ),
        }
    }

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let value = json!({ "value": random_value(&mut rng, 3) });
            let clean = serde_json::to_string_pretty(&value).unwrap();
            let body = clean
                .strip_suffix("\n}")
                .unwrap()
                .replace('\n', " // note\r\n");
            assert_eq!(
                parse(&format!("\u{feff}/* head */{body},\r\n}}")).unwrap(),
                value
            );
        }
    }

    #[test]
    fn mistakes_are_errors_with_a_position() {
        assert_eq!(
            parse("{\n\"a\": 1 \"b\": 2}").unwrap_err().line_display(),
            2
        );
        let too_deep = parse(&"[".repeat(100_000)).unwrap_err();
        assert!(too_deep.to_string().contains("nesting"));
        assert_eq!(parse(" \n").unwrap(), Value::Null);
    }
}
