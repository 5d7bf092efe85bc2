//! Empty folders that stand where a protected one is missing, since only what exists can be
//! mounted read-only. The sticky bit marks them, and the last session to hold one removes it.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use clinch_base::files::{RealPath, real_path};
use rustix::fs::{Mode, OFlags, open};

use super::policy::is_within;
use crate::protected::project_folders;

const STICKY: u32 = 0o1000;

pub struct Placeholders(Vec<(PathBuf, File)>);

impl Placeholders {
    /// Returns git's ignore rules for the placeholders, or `git clean` would try to remove them.
    pub fn patterns(workspace: &Path) -> String {
        let is_needed = |folder: &PathBuf| {
            let found = workspace.join(folder).metadata().ok();
            !folder.starts_with(".git") && found.is_none_or(|found| found.mode() & STICKY != 0)
        };
        let folders = project_folders().filter(|_| workspace.join(".git").exists());
        folders
            .filter(is_needed)
            .map(|folder| format!("/{}/\n", folder.display()))
            .collect()
    }

    pub fn hold(workspace: &Path) -> Self {
        // Each folder sorts after those that hold it, which may be missing too. `.git` is never made.
        let folders: Vec<_> = project_folders().collect();
        let names = folders.iter().flat_map(|folder| folder.ancestors());
        let names = names.filter(|name| !matches!(name.to_str(), Some("" | ".git")));
        let paths: BTreeSet<_> = names.map(|name| workspace.join(name)).collect();
        let is_inside = |path: &PathBuf| path.parent().is_some_and(|folder| !folder.is_symlink());
        Self(
            paths
                .into_iter()
                .filter(is_inside)
                .filter_map(|path| Some((path.clone(), hold(&path)?)))
                .collect(),
        )
    }
}

/// A missing file of MCP servers that a plugin's child could write is made, with no servers in it,
/// so that there is something to mount. It stays, as Cline or the user may have come to use it.
pub fn fill_mcp_settings(file: &Path, writable: &[&Path], protected: &[RealPath]) {
    let file = real_path(file);
    if is_within(&file, writable)
        && !is_within(&file, protected.iter().filter(|path| path.exists()))
    {
        let _ = fs::create_dir_all(file.parent().unwrap_or(&file))
            .and_then(|()| {
                File::options()
                    .write(true)
                    .create_new(true)
                    .mode(0o600)
                    .open(&file)
            })
            .and_then(|mut file| file.write_all(b"{\n  \"mcpServers\": {}\n}\n"));
    }
}

fn hold(path: &Path) -> Option<File> {
    // Another session may be removing it just now.
    for _ in 0..100 {
        let made = DirBuilder::new().mode(STICKY | 0o777).create(path);
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let folder = match open(path, flags, Mode::empty()) {
            Ok(folder) => File::from(folder),
            Err(rustix::io::Errno::NOENT)
                if made.is_ok()
                    || made
                        .is_err_and(|error| error.kind() == std::io::ErrorKind::AlreadyExists) =>
            {
                continue;
            }
            Err(_) => return None,
        };
        let is_locked = folder.try_lock_shared().is_ok();
        let metadata = folder
            .metadata()
            .ok()
            .filter(|metadata| metadata.mode() & STICKY != 0)?;
        if is_locked && metadata.nlink() > 0 {
            return Some(folder);
        }
        std::thread::yield_now();
    }
    None
}

impl Drop for Placeholders {
    fn drop(&mut self) {
        for (path, folder) in self.0.iter().rev() {
            if folder.try_lock().is_ok() {
                // Fails, as it should, if something has been put in it.
                let _ = fs::remove_dir(path);
            }
        }
    }
}
