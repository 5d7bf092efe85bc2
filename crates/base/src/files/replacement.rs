//! Replaces a file atomically: the new contents are written in full under another name, and then
//! renamed, so that a reader sees the old file or the new one and never a part.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use tempfile::{Builder, PathPersistError, TempPath};

use super::{At, access, children, name_of, remove, sync_folder};
use crate::Error;

/// The end of the names that [`Staging::InLockedFolder`] gives.
const LEFTOVER_SUFFIX: &str = ".staged";

/// A file's next contents, already on the disk, so that a full disk can no longer stop
/// [`commit`](Self::commit). Dropping it leaves the file as it was.
#[must_use]
pub struct Replacement {
    staged: TempPath,
    path: PathBuf,
    is_durable: bool,
}

#[derive(Default)]
pub struct WriteOptions<'a> {
    /// The file whose owner, mode and attributes the new one takes. If there is none at this path,
    /// the mode is 0600.
    pub like: Option<&'a Path>,
    /// Without `like`, the mode is 0600 if this is set, and otherwise follows the umask.
    pub is_private: bool,
    /// Whether to wait for the disk, so that the contents survive a power cut.
    pub is_durable: bool,
    pub staging: Staging<'a>,
}

/// Where the new contents wait until they are committed.
#[derive(Clone, Copy, Default)]
pub enum Staging<'a> {
    /// They wait beside the file under a random name, so writers need no lock.
    #[default]
    Beside,
    /// They wait under a random name in this folder, which is on the same file system.
    In(&'a Path),
    /// They wait at [`Replacement::leftover`], where the next writer clears what a killed one has
    /// left. The caller must hold a lock.
    Locked,
    /// They wait beside the file, under a name that [`Replacement::clear_leftovers_in`] knows. The
    /// caller must hold a lock on the folder.
    InLockedFolder,
}

impl Replacement {
    /// The start of every random name.
    pub const PREFIX: &str = ".clinch-";

    /// Stages `contents` for `path`. If `path` is a link, it is the link that will be replaced.
    pub fn new(path: &Path, contents: &[u8], options: WriteOptions) -> Result<Self, Error> {
        Ok(Self {
            is_durable: options.is_durable,
            staged: stage(path, contents, options).at(path)?,
            path: path.to_owned(),
        })
    }

    /// Stages `value` as indented JSON, as [`locked`](Self::locked) does for text.
    pub fn json(path: &Path, value: &impl Serialize) -> Result<Self, Error> {
        let text = serde_json::to_string_pretty(value).map_err(|error| Error::file(path, error))?;
        Self::locked(path, &(text + "\n"))
    }

    /// Stages a durable file that the caller has locked. It keeps its mode, and a link stays a link,
    /// as settings that are kept among dotfiles need.
    pub fn locked(path: &Path, text: &str) -> Result<Self, Error> {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let options = WriteOptions {
            like: path.exists().then_some(&path),
            is_durable: true,
            staging: Staging::Locked,
            ..WriteOptions::default()
        };
        Self::new(&path, text.as_bytes(), options)
    }

    /// Moves a file in a locked folder out of the way. Committing puts it back, and dropping deletes
    /// it.
    pub fn set_aside(path: &Path) -> Result<Self, Error> {
        let options = WriteOptions {
            staging: Staging::InLockedFolder,
            ..WriteOptions::default()
        };
        let aside = Self::new(path, &[], options)?;
        fs::rename(path, &aside.staged).at(path)?;
        Ok(aside)
    }

    /// Returns where a [`Staging::Locked`] replacement of `path` lies if its process was killed.
    pub fn leftover(path: &Path) -> PathBuf {
        path.with_file_name(format!(".{}.new", name_of(path)))
    }

    /// Removes what a killed process has staged with [`Staging::InLockedFolder`].
    pub fn clear_leftovers_in(locked_folder: &Path) {
        for path in children(locked_folder) {
            let name = name_of(&path);
            if name.starts_with(Self::PREFIX) && name.ends_with(LEFTOVER_SUFFIX) {
                let _ = fs::remove_file(&path);
            }
        }
    }

    pub fn commit(self) -> Result<(), Error> {
        self.rename(|staged, path| staged.persist(path))
    }

    /// Commits only if nothing has the file's name.
    pub fn commit_new(self) -> Result<(), Error> {
        self.rename(|staged, path| staged.persist_noclobber(path))
    }

    fn rename(self, how: fn(TempPath, &Path) -> Result<(), PathPersistError>) -> Result<(), Error> {
        (how(self.staged, &self.path).map_err(io::Error::from)).at(&self.path)?;
        if let Some(folder) = self.path.parent().filter(|_| self.is_durable) {
            sync_folder(folder);
        }
        Ok(())
    }

    /// Commits the only copy of a file's earlier contents. If that fails, the copy is kept and the
    /// error names it.
    pub fn restore(self) -> Result<(), Error> {
        self.staged.persist(&self.path).map_err(|mut failure| {
            failure.path.disable_cleanup(true);
            // It must not be taken for a leftover.
            let kept = failure.path.with_extension("kept");
            let copy = fs::rename(&failure.path, &kept).map_or(&*failure.path, |()| &kept);
            let (cause, copy) = (failure.error, copy.display());
            Error::file(&self.path, format!("{cause}; what it held is in {copy}"))
        })
    }
}

/// Replaces a file with one that only its owner can read.
pub fn replace_private(path: &Path, text: &str) -> Result<(), Error> {
    let options = WriteOptions {
        is_private: true,
        is_durable: true,
        ..WriteOptions::default()
    };
    Replacement::new(path, text.as_bytes(), options)?.commit()
}

fn stage(path: &Path, contents: &[u8], options: WriteOptions) -> io::Result<TempPath> {
    // The file that it will be like may be private, so nobody else may open this one meanwhile.
    let is_private = options.is_private || options.like.is_some();
    let mut builder = Builder::new();
    builder.permissions(Permissions::from_mode(if is_private {
        0o600
    } else {
        0o666
    }));
    builder.prefix(Replacement::PREFIX);
    let beside = path.parent().unwrap_or(path);
    let mut file = match options.staging {
        Staging::Beside => builder.tempfile_in(beside)?,
        Staging::InLockedFolder => builder.suffix(LEFTOVER_SUFFIX).tempfile_in(beside)?,
        Staging::In(folder) => builder.tempfile_in(folder)?,
        Staging::Locked => {
            let leftover = Replacement::leftover(path);
            remove(&leftover)?;
            let name = name_of(&leftover);
            builder.prefix(&name).rand_bytes(0).tempfile_in(beside)?
        }
    };
    file.as_file_mut().write_all(contents)?;
    if let Some(like) = options.like {
        access::copy(like, file.as_file())?;
    }
    if options.is_durable {
        file.as_file().sync_all()?;
    }
    Ok(file.into_temp_path())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn nothing_changes_before_the_commit_and_nothing_is_left_over() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        fs::write(&path, "old").unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o640)).unwrap();
        fs::write(Replacement::leftover(&path), "from a killed process").unwrap();

        drop(Replacement::locked(&path, "dropped").unwrap());
        assert_eq!(children(folder.path()), [path.as_path()]);
        let replacement = Replacement::locked(&path, "new").unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        replacement.commit().unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "new");
        assert_eq!(path.metadata().unwrap().mode() & 0o777, 0o640);
        assert_eq!(children(folder.path()), [path]);
    }
}
