//! Waits for a change to the files of the packages under test.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};
use rustix::fs::{Stat, fstat, stat};
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::store::files::{children, name_of, real_path};
use crate::testing::project;
use crate::{Error, ErrorKind};

/// An editor saves in several steps.
const QUIET: Duration = Duration::from_millis(100);

pub struct Watcher {
    watcher: RecommendedWatcher,
    changes: mpsc::Receiver<()>,
}

impl Watcher {
    /// `report` is a file that each run writes.
    pub fn new(report: Option<&Path>) -> Result<Self, Error> {
        let (report, (sender, changes)) = (report.map(real_path), mpsc::channel(1));
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            let matters = |path: &PathBuf| {
                !is_passed_over(path) && Some(path) != report.as_ref() && !is_own_output(path)
            };
            if event.is_ok_and(|event| {
                !matches!(event.kind, EventKind::Access(_)) && event.paths.iter().any(matters)
            }) {
                let _ = sender.try_send(());
            }
        });
        Ok(Self {
            watcher: watcher.map_err(failure)?,
            changes,
        })
    }

    /// Adds the folders that are there now. One by one, or `node_modules` would use up the system's watches.
    pub fn watch(&mut self, paths: &[PathBuf]) -> Result<(), Error> {
        let mut folders: Vec<_> = project::find(paths)?
            .into_keys()
            .chain(paths.iter().map(|path| real_path(path)))
            .collect();
        while let Some(folder) = folders.pop() {
            match self.watcher.watch(&folder, RecursiveMode::NonRecursive) {
                Err(error) if folder.exists() => return Err(failure(error)),
                _ => {
                    folders.extend(children(&folder).into_iter().filter(|path| {
                        path.is_dir() && !path.is_symlink() && !is_passed_over(path)
                    }))
                }
            }
        }
        Ok(())
    }

    pub async fn changed(&mut self) {
        self.changes.recv().await;
        while let Ok(Some(())) = timeout(QUIET, self.changes.recv()).await {}
    }
}

/// As under `--watch > log.txt`.
fn is_own_output(path: &Path) -> bool {
    let identity =
        |found: rustix::io::Result<Stat>| found.ok().map(|found| (found.st_dev, found.st_ino));
    identity(stat(path)).is_some_and(|file| {
        [fstat(io::stdout()), fstat(io::stderr())]
            .map(identity)
            .contains(&Some(file))
    })
}

fn is_passed_over(path: &Path) -> bool {
    let name = name_of(path);
    name.starts_with('.') || name.ends_with('~') || name == "node_modules"
}

fn failure(error: notify::Error) -> Error {
    Error::new(
        ErrorKind::Configuration,
        format!("cannot watch for changes: {error}"),
    )
}
