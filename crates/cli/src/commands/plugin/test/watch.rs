//! Decides which changes call for another run of the tests.

use std::io;
use std::path::{Path, PathBuf};

use clinch_authoring::testing::project;
use clinch_base::Error;
use clinch_base::files::real_path;
use clinch_store::watch::{Watcher, is_passed_over};
use rustix::fs::{Stat, fstat, stat};

/// `reports` are the files that each run writes.
pub fn watcher<'a>(reports: impl Iterator<Item = &'a PathBuf>) -> Result<Watcher, Error> {
    let reports: Vec<PathBuf> = reports.map(|file| real_path(file).into()).collect();
    Watcher::new(move |path| {
        !is_passed_over(path) && !reports.iter().any(|file| file == path) && !is_own_output(path)
    })
}

/// Adds the folders that are there now.
pub fn add(watcher: &mut Watcher, paths: &[PathBuf]) -> Result<(), Error> {
    let named = paths.iter().map(|path| real_path(path).into());
    let mut folders = project::find(paths)?.into_keys().chain(named);
    folders.try_for_each(|folder| watcher.watch(&folder, usize::MAX))
}

/// Whether the file is this process's own output, as under `--watch > log.txt`.
fn is_own_output(path: &Path) -> bool {
    let identity =
        |found: rustix::io::Result<Stat>| found.ok().map(|found| (found.st_dev, found.st_ino));
    identity(stat(path)).is_some_and(|file| {
        [fstat(io::stdout()), fstat(io::stderr())]
            .map(identity)
            .contains(&Some(file))
    })
}
