//! The error for a test that uses the harness wrongly.

use clinch_base::{Error, ErrorKind};

pub fn misuse(cause: impl Into<String>) -> Error {
    Error::new(ErrorKind::Configuration, cause)
}
