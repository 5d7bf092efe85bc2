//! Hashes in the Subresource Integrity form that npm uses.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha384, Sha512};

use super::{Result, failure};
use crate::Error;
use crate::store::files::{At, children};
use crate::store::record::RECORD_FILE;

type Hash = fn(&[u8]) -> Vec<u8>;

/// The strongest first.
const ALGORITHMS: [(&str, Hash); 4] = [
    ("sha512-", |bytes| Sha512::digest(bytes).to_vec()),
    ("sha384-", |bytes| Sha384::digest(bytes).to_vec()),
    ("sha256-", |bytes| Sha256::digest(bytes).to_vec()),
    ("sha1-", |bytes| Sha1::digest(bytes).to_vec()),
];

pub fn of_bytes(bytes: &[u8]) -> String {
    format!("sha512-{}", BASE64_STANDARD.encode(Sha512::digest(bytes)))
}

/// From the hexadecimal `shasum` of old packages.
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

const MISMATCH: &str = "failed its integrity check";

pub fn mismatch(what: &str, expected: &str, actual: &str) -> Error {
    failure(format!(
        "{what} {MISMATCH}: expected {expected}, and got {actual}; it has changed since it was published or locked"
    ))
}

pub fn is_mismatch(error: &Error) -> bool {
    error.details().cause.contains(MISMATCH)
}

/// Of the names, contents, run bits and link targets in a folder. It leaves out what is written
/// into an install afterwards: our record, and loaders' caches.
pub fn of_tree(root: &Path) -> Result<String> {
    let mut hasher = Sha256::new();
    let mut pending = children(root);
    while let Some(path) = pending.pop() {
        let name = path.strip_prefix(root).unwrap_or(&path);
        if name == Path::new(RECORD_FILE) || name.ends_with("node_modules/.cache") {
            continue;
        }
        let metadata = path.symlink_metadata().at(&path)?;
        let mut content = Sha256::new();
        let kind = if metadata.is_dir() {
            pending.extend(children(&path));
            continue;
        } else if metadata.is_symlink() {
            content.update(fs::read_link(&path).at(&path)?.as_os_str().as_bytes());
            b'l'
        } else if metadata.is_file() {
            File::open(&path)
                .and_then(|mut file| io::copy(&mut file, &mut content))
                .at(&path)?;
            if metadata.permissions().mode() & 0o100 == 0 {
                b'f'
            } else {
                b'x'
            }
        } else {
            continue;
        };
        hasher.update([name.as_os_str().as_bytes(), &[0, kind], &content.finalize()].concat());
    }
    Ok(format!(
        "sha256-{}",
        BASE64_STANDARD.encode(hasher.finalize())
    ))
}
