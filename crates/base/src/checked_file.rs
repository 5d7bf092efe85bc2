//! Cache files: the data, and then a checksum, so that a damaged file reads as a missing one.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use twox_hash::XxHash3_128;

/// `None` unless the file is whole, and was written with the same `seed`.
pub fn read(path: &Path, seed: u64) -> Option<Vec<u8>> {
    let mut data = fs::read(path).ok()?;
    let (body, stored) = data.split_last_chunk()?;
    if *stored != checksum(seed, body) {
        return None;
    }
    data.truncate(body.len());
    Some(data)
}

/// The file is made in `scratch` and renamed, so readers never see part of it.
pub fn write(path: &Path, scratch: &Path, seed: u64, data: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(scratch)?;
    file.write_all(data)?;
    file.write_all(&checksum(seed, data))?;
    file.persist(path)?;
    Ok(())
}

fn checksum(seed: u64, data: &[u8]) -> [u8; 16] {
    XxHash3_128::oneshot_with_seed(seed, data).to_le_bytes()
}
