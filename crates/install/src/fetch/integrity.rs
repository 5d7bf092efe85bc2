//! Hashes in the Subresource Integrity form that npm uses.

use base64::prelude::{BASE64_STANDARD, Engine};
use clinch_base::redact::{failure, redact};
use clinch_base::{Error, ErrorKind};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha384, Sha512};

use crate::result::Result;

type Hash = fn(&[u8]) -> Vec<u8>;

/// The strongest algorithm comes first.
const ALGORITHMS: [(&str, Hash); 4] = [
    ("sha512-", |bytes| Sha512::digest(bytes).to_vec()),
    ("sha384-", |bytes| Sha384::digest(bytes).to_vec()),
    ("sha256-", |bytes| Sha256::digest(bytes).to_vec()),
    ("sha1-", |bytes| Sha1::digest(bytes).to_vec()),
];

pub fn of_bytes(bytes: &[u8]) -> String {
    format!("sha512-{}", BASE64_STANDARD.encode(Sha512::digest(bytes)))
}

/// Converts the hexadecimal `shasum` that old packages have.
pub fn from_shasum(hex: &str) -> Option<String> {
    let byte = |index| u8::from_str_radix(hex.get(index..index + 2)?, 16).ok();
    let digest: Option<Vec<_>> = (0..hex.len()).step_by(2).map(byte).collect();
    Some(format!("sha1-{}", BASE64_STANDARD.encode(digest?)))
}

/// `expected` may list several hashes; one of the strongest kind has to match.
pub fn verify(bytes: &[u8], expected: &str, what: &str) -> Result<()> {
    let listed = || {
        expected
            .split_whitespace()
            .filter_map(|hash| hash.split('?').next())
    };
    let known = ALGORITHMS
        .iter()
        .find(|(prefix, _)| listed().any(|hash| hash.starts_with(prefix)));
    let (prefix, hash) = known.ok_or_else(|| {
        failure(format!(
            "{what} has an integrity hash of an unknown kind: {expected}"
        ))
    })?;
    let actual = format!("{prefix}{}", BASE64_STANDARD.encode(hash(bytes)));
    if listed().any(|hash| hash == actual) {
        return Ok(());
    }
    Err(mismatch(what, expected, &actual))
}

pub fn mismatch(what: &str, expected: &str, actual: &str) -> Error {
    let cause = format!(
        "{what} failed its integrity check: expected {expected}, and got {actual}; it has changed since it was published or locked"
    );
    Error::new(ErrorKind::Integrity, redact(&cause))
}

pub fn is_mismatch(error: &Error) -> bool {
    error.kind() == ErrorKind::Integrity
}
