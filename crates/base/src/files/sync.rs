//! Waits for the disk, so that what was written survives a power cut.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::thread;

use super::At;
use crate::Error;

/// A file system serves the flushes that wait together in one go.
const THREADS: usize = 32;

/// Makes the names in a folder last. Some file systems cannot, and then there is no more to do.
pub fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

/// Makes a folder and all that it holds last.
pub fn sync_tree(root: &Path) -> Result<(), Error> {
    let paths = listed(root)?;
    sync_together(root, &paths).unwrap_or_else(|| sync_each(&paths))
}

/// Does most of a later [`sync_tree`]'s work, unless that would only do it twice.
pub fn sync_tree_ahead(root: &Path) -> Result<(), Error> {
    sync_together(root, &listed(root)?).unwrap_or(Ok(()))
}

#[cfg(target_os = "linux")]
fn sync_together(root: &Path, paths: &[PathBuf]) -> Option<Result<(), Error>> {
    let folder = File::open(root).ok()?;
    let outcome = super::file_system::sync_if_quicker(&folder, paths.len())?;
    // The error may be about another program's file, and each of ours knows its own.
    Some(outcome.or_else(|_| sync_each(paths)))
}

#[cfg(not(target_os = "linux"))]
fn sync_together(_: &Path, _: &[PathBuf]) -> Option<Result<(), Error>> {
    None
}

fn sync_each(paths: &[PathBuf]) -> Result<(), Error> {
    let sync = |paths: &[PathBuf]| {
        paths.iter().try_for_each(|path| {
            match File::open(path).and_then(|file| file.sync_all()) {
                // A script may have left a file that nobody can read.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
                Err(_) if path.is_dir() => Ok(()),
                outcome => outcome.at(path),
            }
        })
    };
    thread::scope(|scope| {
        let shares = paths.chunks(paths.len().div_ceil(THREADS).max(2));
        let threads: Vec<_> = shares.map(|it| scope.spawn(move || sync(it))).collect();
        let mut outcomes = threads.into_iter().map(|thread| thread.join());
        outcomes.try_for_each(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn listed(root: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut paths = Vec::new();
    list(root, &mut paths).at(root)?;
    Ok(paths)
}

fn list(folder: &Path, paths: &mut Vec<PathBuf>) -> io::Result<()> {
    paths.push(folder.to_owned());
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let entry = entry?;
        match entry.file_type()? {
            kind if kind.is_dir() => list(&entry.path(), paths)?,
            kind if kind.is_file() => paths.push(entry.path()),
            _ => {}
        }
    }
    Ok(())
}
