//! Hashes a plugin's own code: its entry, what that imports by relative path, and its manifest.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::dirs::absolute;

const CODE: [&str; 7] = ["ts", "js", "mjs", "cjs", "mts", "cts", "tsx"];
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
        if !is_code(&file) {
            continue;
        }
        let text = String::from_utf8_lossy(&bytes);
        let specifiers: BTreeSet<_> = relative_specifiers(&text).collect();
        for import in specifiers
            .iter()
            .filter_map(|specifier| find(&file.with_file_name(specifier)))
        {
            if seen.len() < MAX_FILES && seen.insert(import.clone()) {
                queue.push(import);
            }
        }
    }
}

/// Every quoted relative path. That is more than the imports, and far cheaper than a parse.
fn relative_specifiers(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split(['"', '\'', '`']);
    pieces.filter(|piece| {
        (piece.starts_with("./") || piece.starts_with("../")) && !piece.contains('\n')
    })
}

fn find(path: &Path) -> Option<PathBuf> {
    let path = absolute(path);
    let added = CODE
        .iter()
        .map(|extension| path.with_added_extension(extension));
    let replaced = CODE
        .iter()
        .filter(|_| is_code(&path))
        .map(|extension| path.with_extension(extension));
    let indexes = CODE
        .iter()
        .map(|extension| path.join("index").with_extension(extension));
    let mut candidates = [path.clone()]
        .into_iter()
        .chain(added)
        .chain(replaced)
        .chain(indexes);
    candidates.find(|candidate| is_code(candidate) && candidate.is_file())
}

fn is_code(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| CODE.iter().any(|code| extension == *code))
}
