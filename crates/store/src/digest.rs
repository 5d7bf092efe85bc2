//! Hashes a whole tree of files.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use clinch_base::Error;
use clinch_base::files::{At, children};
use sha2::{Digest, Sha256};

use super::record::RECORD_FILE;

/// Lists everything but folders, in a fixed order, except what clinch and Cline write into an
/// install. Links are not followed.
pub fn walk(root: &Path) -> impl Iterator<Item = (PathBuf, io::Result<Metadata>)> {
    let mut pending = if root.is_dir() {
        children(root)
    } else {
        vec![root.to_owned()]
    };
    let record = root.join(RECORD_FILE);
    std::iter::from_fn(move || {
        loop {
            let path = pending.pop()?;
            match path.symlink_metadata() {
                _ if path == record || path.ends_with("node_modules/.cache") => {}
                Ok(metadata) if metadata.is_dir() => pending.extend(children(&path)),
                metadata => return Some((path, metadata)),
            }
        }
    })
}

/// Hashes one file, or the names, contents, execute bits and links under a folder.
pub fn of_tree(root: &Path) -> Result<String, Error> {
    let mut hasher = Sha256::new();
    for (path, metadata) in walk(root) {
        let (metadata, mut content) = (metadata.at(&path)?, Sha256::new());
        let kind = if metadata.is_symlink() {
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
        let name = path.strip_prefix(root).unwrap_or(&path);
        hasher.update([name.as_os_str().as_bytes(), &[0, kind], &content.finalize()].concat());
    }
    Ok(format!(
        "sha256-{}",
        BASE64_STANDARD.encode(hasher.finalize())
    ))
}
