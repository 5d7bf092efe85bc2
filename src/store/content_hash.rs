//! Hashes a plugin's own code: its entry, what that imports by relative path, and its manifest.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::imports;

/// Past these, more files are not followed. Each cache entry is still checked against its source.
const MAX_FILES: usize = 5000;
const MAX_BYTES: u64 = 256 << 20;

pub fn update(hasher: &mut Sha256, entry: &Path) {
    let package = entry
        .ancestors()
        .skip(1)
        .find(|folder| folder.join("package.json").is_file());
    let manifests = package
        .iter()
        .flat_map(|folder| ["package.json", "package-lock.json"].map(|name| folder.join(name)));
    let mut queue: Vec<_> = manifests.chain([entry.to_owned()]).collect();
    let mut seen: BTreeSet<_> = queue.iter().cloned().collect();
    let mut budget = MAX_BYTES;
    while let Some(file) = queue.pop() {
        let size = file.metadata().map_or(u64::MAX, |metadata| metadata.len());
        let Some(rest) = budget.checked_sub(size) else {
            continue;
        };
        let Ok(bytes) = fs::read(&file) else { continue };
        budget = rest;
        hasher.update(size.to_le_bytes());
        hasher.update(&bytes);
        if !imports::is_code(&file) {
            continue;
        }
        for import in imports::relative(&file, &String::from_utf8_lossy(&bytes)) {
            if seen.len() < MAX_FILES && seen.insert(import.clone()) {
                queue.push(import);
            }
        }
    }
}
