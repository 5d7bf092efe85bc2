//! Resolves and opens paths safely. A plugin can make links in the workspace at any moment, so a
//! tool checks the real path, and then opens it without following any link.

use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};

use clinch_base::files::real_path;
use rustix::fs::{CWD, Mode, OFlags, openat};

use super::confinement;
use super::confinement::Operation;

/// The size limit for a text file.
pub const MAX_BYTES: u64 = 100_000_000;

#[cfg(target_os = "linux")]
const TRAVERSAL_FLAG: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const TRAVERSAL_FLAG: OFlags = OFlags::RDONLY;

/// Returns the real path of a file to write.
pub fn target(workspace: &Path, path: &str) -> Result<PathBuf, String> {
    if path.ends_with('/') {
        return Err(format!("{path} names a folder; give a file in it"));
    }
    contained(workspace, path, real_path(&workspace.join(path)).into())
}

/// Returns the real path of a file to remove. For a link, that is the link itself.
pub fn entry(workspace: &Path, path: &str) -> Result<PathBuf, String> {
    let whole = workspace.join(path);
    match whole.parent().zip(whole.file_name()) {
        Some((folder, name)) => contained(workspace, path, real_path(folder).join(name)),
        None => Err(format!("{path} is not a file")),
    }
}

fn contained(workspace: &Path, path: &str, real: PathBuf) -> Result<PathBuf, String> {
    // Expanding it would go past guards, to which it looks like a path in the workspace.
    if Path::new(path).starts_with("~") {
        return Err(format!(
            "`~` is not expanded in {path}; give an absolute path, or ./{path} for that very name"
        ));
    }
    if Path::new(path).is_absolute() || real.starts_with(workspace) {
        return Ok(real);
    }
    let real = real.display();
    Err(format!(
        "{path} leads out of the workspace, to {real}; give that absolute path if it is meant"
    ))
}

/// Opens a regular file of at most `limit` bytes.
pub fn open(real: &Path, limit: u64) -> io::Result<File> {
    let check = |metadata: std::fs::Metadata| match metadata.len() {
        _ if !metadata.is_file() => Err(io::Error::other("it is not a regular file")),
        size if size > limit => Err(io::Error::other(format!(
            "it has {size} bytes, and the limit is {limit}; use a command on a part of it"
        ))),
        _ => Ok(()),
    };
    // Merely opening a device can have effects.
    check(real.symlink_metadata()?)?;
    confinement::check(Operation::Read(real))?;
    let mut components = real.components().peekable();
    let mut opened = None::<File>;
    while let Some(component) = components.next() {
        if component == Component::ParentDir {
            return Err(io::Error::other("its path cannot be resolved"));
        }
        let flags = match components.peek() {
            Some(_) => TRAVERSAL_FLAG | OFlags::DIRECTORY,
            None => OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY,
        };
        let folder = opened.as_ref().map_or(CWD, std::os::fd::AsFd::as_fd);
        let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        opened = Some(openat(folder, component.as_os_str(), flags, Mode::empty())?.into());
    }
    let file = opened.ok_or(io::ErrorKind::NotFound)?;
    check(file.metadata()?).map(|()| file)
}

/// Names the file in an I/O error.
pub fn error_in(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| format!("{}: {error}", path.display())
}
