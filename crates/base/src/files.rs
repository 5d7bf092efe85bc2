//! Small file operations, whose errors name the file.

mod read;
mod replacement;

use std::fs::{self, DirBuilder, Metadata};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Component, Path, PathBuf};
use std::{env, io};

use tempfile::TempDir;

pub use self::read::{read_text, read_text_with_bom};
pub use self::replacement::{Replacement, Staging, WriteOptions, replace_private};
use crate::Error;
pub use crate::real_path::{RealPath, real_name, real_path};

/// Names the file in an I/O error.
pub trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|error| Error::file(path, error))
    }
}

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

/// A relative path with `.` and `..` folded, or `None` if it leaves the folder that it starts in.
pub fn contained(path: &Path) -> Option<PathBuf> {
    let mut folded = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => folded.push(name),
            Component::CurDir => {}
            Component::ParentDir if folded.pop() => {}
            _ => return None,
        }
    }
    Some(folded)
}

/// As Node's `path.resolve`, since Cline compares such paths as strings: `..` is folded and links
/// are kept.
pub fn absolute(path: &Path) -> PathBuf {
    let mut folded = PathBuf::new();
    for component in std::path::absolute(path)
        .as_deref()
        .unwrap_or(path)
        .components()
    {
        if component == Component::ParentDir {
            folded.pop();
        } else {
            folded.push(component);
        }
    }
    folded
}

/// A leading `~` as a shell takes it, for paths that no shell has seen.
pub fn expand_home(path: &Path) -> Result<PathBuf, &'static str> {
    let Ok(rest) = path.strip_prefix("~") else {
        return Ok(path.to_owned());
    };
    let home = env::home_dir().ok_or("there is no home folder; set HOME")?;
    Ok(home.join(rest))
}

/// The way from the folder `from` to `to`. Both are folded, and start from the same place.
pub fn relative(from: &Path, to: &Path) -> PathBuf {
    let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
    let up = from
        .iter()
        .skip(shared)
        .map(|_| Component::ParentDir.as_os_str());
    let path: PathBuf = up.chain(to.iter().skip(shared)).collect();
    if path.as_os_str().is_empty() {
        ".".into()
    } else {
        path
    }
}

pub fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
