//! Paths whose links have been followed, which are the only ones that a permission can be judged by.

use std::borrow::Borrow;
use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Linux follows this many links in one path.
const MAX_LINKS: u8 = 40;

/// An absolute path that led through no link when it was made. Only [`real_path`] and
/// [`real_name`] make one, so a function that takes it need not check.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RealPath(PathBuf);

/// Follows every link in a path, even if its end does not exist yet.
pub fn real_path(path: &Path) -> RealPath {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    // The kernel refuses a longer path, which would recurse deeply here.
    match path.as_os_str().len() < libc::PATH_MAX as usize {
        true => RealPath(follow(&path, &mut { MAX_LINKS })),
        false => RealPath(path),
    }
}

/// Follows the links on the way to a name, but not the name itself. This is what a rename or a
/// removal acts on.
pub fn real_name(path: &Path) -> RealPath {
    match path.parent().zip(path.file_name()) {
        Some((folder, name)) => RealPath(real_path(&Path::new(".").join(folder)).join(name)),
        None => real_path(path),
    }
}

fn follow(path: &Path, links_left: &mut u8) -> PathBuf {
    // Finding that a path is missing takes one system call this way, and not one for each folder.
    let real = path.metadata().and_then(|_| path.canonicalize());
    let folder = match (real, path.parent()) {
        (Ok(real), _) => return real,
        (Err(_), Some(folder)) => folder,
        (Err(_), None) => return path.to_owned(),
    };
    let mut real = follow(folder, links_left);
    let Some(name) = path.file_name() else {
        real.pop();
        return real;
    };
    match fs::read_link(real.join(name)) {
        Ok(target) if *links_left > 0 => {
            *links_left -= 1;
            follow(&real.join(target), links_left)
        }
        _ => real.join(name),
    }
}

impl Deref for RealPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl AsRef<Path> for RealPath {
    fn as_ref(&self) -> &Path {
        self
    }
}

impl Borrow<Path> for RealPath {
    fn borrow(&self) -> &Path {
        self
    }
}

impl From<RealPath> for PathBuf {
    fn from(path: RealPath) -> Self {
        path.0
    }
}
