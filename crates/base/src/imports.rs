//! What a source file seems to import, going by its quoted strings. That finds somewhat more than
//! the imports, and costs far less than a parse.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::files::absolute;

const CODE: [&str; 10] = [
    "ts", "js", "mjs", "cjs", "mts", "cts", "tsx", "jsx", "wasm", "node",
];
const QUOTES: [char; 3] = ['"', '\'', '`'];

/// Past these, no more imports are followed.
const MAX_FILES: usize = 5000;
const MAX_BYTES: u64 = 256 << 20;

/// What an entry is made of.
pub struct Scan {
    /// Itself, and the code and JSON that it reaches.
    pub files: Vec<PathBuf>,
    /// Of the code.
    pub digest: String,
}

impl Scan {
    pub fn of(entry: &Path) -> Self {
        let (mut files, mut hasher) = (Vec::new(), Sha256::new());
        for (file, bytes) in reachable(entry) {
            hasher.update(bytes.len().to_le_bytes());
            hasher.update(bytes);
            files.push(file);
        }
        Self {
            files,
            digest: format!("{:x}", hasher.finalize()),
        }
    }
}

/// As [`Scan::files`], for a caller with no use for the digest.
pub fn files(entry: &Path) -> Vec<PathBuf> {
    reachable(entry).map(|(file, _)| file).collect()
}

/// `entry` and each file that it reaches by relative paths, with the contents of those that are code.
pub fn reachable(entry: &Path) -> impl Iterator<Item = (PathBuf, Vec<u8>)> {
    let mut queue = vec![entry.to_owned()];
    let mut seen = BTreeSet::from([entry.to_owned()]);
    let mut budget = MAX_BYTES;
    std::iter::from_fn(move || {
        let file = queue.pop()?;
        let size = file
            .metadata()
            .ok()
            .filter(|metadata| metadata.is_file() && !is_json(&file))
            .map(|metadata| metadata.len());
        let Some(rest) = size.and_then(|size| budget.checked_sub(size)) else {
            return Some((file, Vec::new()));
        };
        budget = rest;
        let bytes = fs::read(&file).unwrap_or_default();
        let imports = relative(&file, &String::from_utf8_lossy(&bytes)).into_iter();
        queue
            .extend(imports.filter(|import| seen.len() < MAX_FILES && seen.insert(import.clone())));
        Some((file, bytes))
    })
}

/// The code and JSON that `file` names by a relative path.
pub fn relative(file: &Path, text: &str) -> Vec<PathBuf> {
    let is_path = |piece: &&str| {
        (piece.starts_with("./") || piece.starts_with("../")) && !piece.contains('\n')
    };
    let specifiers: BTreeSet<_> = text.split(QUOTES).filter(is_path).collect();
    specifiers
        .iter()
        .filter_map(|specifier| find(&file.with_file_name(specifier)))
        .collect()
}

/// Whether the text imports or requires the package, or a path inside it.
pub fn has_package(text: &str, name: &str) -> bool {
    let pieces = || text.split(QUOTES);
    pieces().zip(pieces().skip(1)).any(|(before, specifier)| {
        let before = before.trim_end().trim_end_matches('(').trim_end();
        specifier.split('/').next() == Some(name)
            && ["from", "import", "require"]
                .iter()
                .any(|word| before.ends_with(word))
    })
}

/// Whether a `node_modules` at or above `from` has the package.
pub fn is_installed(name: &str, from: &Path) -> bool {
    from.ancestors()
        .any(|above| above.join("node_modules").join(name).exists())
}

pub fn is_json(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "json")
}

pub fn is_code(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| CODE.iter().any(|code| extension == *code))
}

/// The file that an import of `path` would lead to.
pub fn find(path: &Path) -> Option<PathBuf> {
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
        .chain(indexes)
        .chain([path.with_added_extension("json")]);
    candidates.find(|candidate| (is_code(candidate) || is_json(candidate)) && candidate.is_file())
}
