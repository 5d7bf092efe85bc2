//! Makes, lists and removes files and folders.

use std::fs::{self, DirBuilder, Metadata};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use tempfile::TempDir;

use super::At;
use crate::Error;

/// Writes a report in place and not atomically, since the path may be a pipe or a device.
pub fn write_report(path: &Path, text: &str) -> Result<(), Error> {
    let folders = path.parent().map_or(Ok(()), fs::create_dir_all);
    folders
        .and_then(|()| fs::write(path, format!("{text}\n")))
        .at(path)
}

/// Reads the metadata of a path that the user gave, or that a manifest names.
pub fn metadata(path: &Path) -> Result<Metadata, Error> {
    path.metadata().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Error::file(path, "there is no such file or folder"),
        _ => Error::file(path, error),
    })
}

/// Makes a temporary folder, which is removed when it is dropped.
pub fn temporary_folder() -> Result<TempDir, Error> {
    TempDir::with_prefix("clinch-").at(&env::temp_dir())
}

/// Makes a folder with a unique name, which lasts until `parent` is removed.
pub fn new_folder_in(parent: &Path) -> Result<PathBuf, Error> {
    Ok(TempDir::new_in(parent).at(parent)?.keep())
}

pub fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Removes a file, a link or a whole folder, if it is there.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Lists a folder's contents in byte order. A folder that cannot be read has none.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
