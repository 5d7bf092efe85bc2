//! Parses the body of a worker's reply.

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::{Error, ErrorKind};

/// `serde_json` refuses arrays and objects that are nested deeper than this.
const MAX_DEPTH: usize = 127;

/// Parses the result of a call, or fails with [`ErrorKind::Unsendable`].
pub fn parse_result<T: DeserializeOwned>(body: &RawValue) -> Result<T, Error> {
    serde_json::from_str(body.get()).map_err(|error| {
        // `serde_json` has no code of its own for too much nesting.
        let cause = if depth(body.get()) > MAX_DEPTH {
            format!("it is nested deeper than the limit of {MAX_DEPTH} levels")
        } else {
            error.to_string()
        };
        let cause = format!("the result cannot be sent: {cause}");
        Error::new(ErrorKind::Unsendable, cause)
    })
}

/// Measures how deeply well-formed JSON is nested.
fn depth(json: &str) -> usize {
    let (mut depth, mut deepest, mut is_in_string) = (0, 0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match (byte, is_in_string) {
            (b'"', _) => is_in_string = !is_in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth -= 1,
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn parse(depth: usize, innermost: &str) -> Result<Value, Error> {
        let json = "[".repeat(depth) + innermost + &"]".repeat(depth);
        parse_result(&RawValue::from_string(json).unwrap())
    }

    #[test]
    fn only_deep_nesting_is_reported_as_deep_nesting() {
        let is_too_deep = |error: Error| error.to_string().ends_with("limit of 127 levels");
        assert!(parse(127, "1").is_ok());
        assert!(is_too_deep(parse(128, "1").unwrap_err()));
        assert!(!is_too_deep(parse(127, r#""\"[{", "\ud800""#).unwrap_err()));
    }
}
