//! Waits for a change to files.

use std::path::Path;
use std::time::Duration;

use clinch_base::files::{children, name_of};
use clinch_base::{Error, ErrorKind};
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::mpsc;
use tokio::time::timeout;

/// A change is reported after this long without another, since an editor saves in several steps.
const DEBOUNCE: Duration = Duration::from_millis(100);

pub struct Watcher {
    watcher: RecommendedWatcher,
    changes: mpsc::Receiver<()>,
}

impl Watcher {
    pub fn new(matters: impl Fn(&Path) -> bool + Send + 'static) -> Result<Self, Error> {
        let (sender, changes) = mpsc::channel(1);
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if event.is_ok_and(|event| {
                !matches!(event.kind, EventKind::Access(_))
                    && event.paths.iter().any(|path| matters(path))
            }) {
                let _ = sender.try_send(());
            }
        });
        Ok(Self {
            watcher: watcher.map_err(failure)?,
            changes,
        })
    }

    /// Watches a folder and those now in it, down to `depth`. They are added one by one, or
    /// `node_modules` would use up the system's watches.
    pub fn watch(&mut self, folder: &Path, depth: usize) -> Result<(), Error> {
        match self.watcher.watch(folder, RecursiveMode::NonRecursive) {
            Err(error) if folder.exists() => return Err(failure(error)),
            _ if depth == 0 => return Ok(()),
            _ => {}
        }
        let inner = children(folder).into_iter();
        let mut inner = inner.filter(|it| it.is_dir() && !it.is_symlink() && !is_passed_over(it));
        inner.try_for_each(|folder| self.watch(&folder, depth - 1))
    }

    pub async fn changed(&mut self) {
        self.changes.recv().await;
        while let Ok(Some(())) = timeout(DEBOUNCE, self.changes.recv()).await {}
    }
}

pub fn is_passed_over(path: &Path) -> bool {
    let name = name_of(path);
    name.starts_with('.') || name.ends_with('~') || name == "node_modules"
}

fn failure(error: notify::Error) -> Error {
    Error::new(
        ErrorKind::Configuration,
        format!("cannot watch for changes: {error}"),
    )
}
