//! Works on paths without looking at the disk.

use std::env;
use std::path::{Component, Path, PathBuf};

/// Folds `.` and `..` in a relative path. Returns `None` if it leaves the folder that it starts in.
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

/// Makes a path absolute as Node's `path.resolve` does, since Cline compares such paths as strings:
/// `..` is folded and links are kept.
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

/// Expands a leading `~` as a shell does, for paths that no shell has seen.
pub fn expand_home(path: &Path) -> Result<PathBuf, &'static str> {
    let Ok(rest) = path.strip_prefix("~") else {
        return Ok(path.to_owned());
    };
    let home = env::home_dir().ok_or("there is no home folder; set HOME")?;
    Ok(home.join(rest))
}

/// Returns the way from the folder `from` to `to`. Both must be folded and have the same start.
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
