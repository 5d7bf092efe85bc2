//! Cache files that end with a checksum, so that a damaged file reads as a missing one.

use std::fs;
use std::path::Path;

use twox_hash::XxHash3_128;

use crate::Error;
use crate::files::{Replacement, Staging, WriteOptions};

/// Returns `None` unless the file is whole and was written with the same `seed`.
pub fn read(path: &Path, seed: u64) -> Option<Vec<u8>> {
    let mut data = fs::read(path).ok()?;
    let (body, stored) = data.split_last_chunk()?;
    if *stored != checksum(seed, body) {
        return None;
    }
    data.truncate(body.len());
    Some(data)
}

/// Writes the file through the folder `scratch`, so that readers never see part of it.
pub fn write(path: &Path, scratch: &Path, seed: u64, data: &[u8]) -> Result<(), Error> {
    let options = WriteOptions {
        is_private: true,
        staging: Staging::In(scratch),
        ..WriteOptions::default()
    };
    Replacement::new(path, &[data, &checksum(seed, data)].concat(), options)?.commit()
}

fn checksum(seed: u64, data: &[u8]) -> [u8; 16] {
    XxHash3_128::oneshot_with_seed(seed, data).to_le_bytes()
}
