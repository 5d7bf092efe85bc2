//! Plans changes to files, and then makes all of them or none.

use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use clinch_base::Error;
use clinch_base::files::{At, Replacement, WriteOptions, real_path};
use rustix::fs::{Access, access};
use serde_json::Value;
use similar::TextDiff;

use super::batch::outcome;
use super::confinement::Operation;
use super::paths::error_in;
use super::{confinement, paths};

/// A prepared call of `editor` or `apply_patch`.
pub struct Edit {
    query: String,
    /// The words that every error of this call starts with.
    error_prefix: &'static str,
    /// The changes, and the result to give once they are made.
    plan: Result<(Vec<Change>, String), String>,
    diff: Option<String>,
}

pub struct Change {
    /// The file's path, whose folder has no links in it.
    pub path: PathBuf,
    before: State,
    /// The new contents, or `None` to remove the file.
    after: Option<Vec<u8>>,
    /// The metadata of the file whose mode and owner the new contents get.
    metadata: Option<Metadata>,
}

#[derive(PartialEq)]
enum State {
    Absent,
    File(Vec<u8>),
    Link(PathBuf),
}

impl Edit {
    pub fn new(
        query: String,
        error_prefix: &'static str,
        plan: Result<(Vec<Change>, String), String>,
        workspace: &Path,
    ) -> Self {
        let changes = plan.as_ref().ok().map(|(changes, _)| changes.iter());
        let diff = changes.map(|changes| changes.map(|change| change.diff(workspace)).collect());
        Self {
            query,
            error_prefix,
            plan,
            diff,
        }
    }

    pub fn diff(&self) -> Option<String> {
        self.diff.clone()
    }

    pub fn commit(self) -> Value {
        let result = self
            .plan
            .and_then(|(changes, report)| commit(&changes).map(|()| report));
        let result = result.map_err(|cause| format!("{}: {cause}", self.error_prefix));
        outcome(&self.query, result)
    }
}

impl State {
    fn read(path: &Path) -> io::Result<Self> {
        match path.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::Absent),
            Ok(metadata) if metadata.is_symlink() => fs::read_link(path).map(Self::Link),
            _ => {
                let (file, mut bytes) = (paths::open(path, paths::MAX_BYTES)?, Vec::new());
                file.take(paths::MAX_BYTES).read_to_end(&mut bytes)?;
                Ok(Self::File(bytes))
            }
        }
    }
}

impl Change {
    /// PreparedReads the file. The change removes it, unless it is given something to write.
    pub fn of(path: PathBuf) -> Result<Self, String> {
        check_permission(&path).map_err(error_in(&path))?;
        let before = State::read(&path).map_err(error_in(&path))?;
        let metadata = path.symlink_metadata().ok();
        Ok(Self {
            path,
            before,
            after: None,
            metadata,
        })
    }

    pub fn exists(&self) -> bool {
        self.before != State::Absent
    }

    pub fn contents(&self) -> Result<&[u8], String> {
        let path = self.path.display();
        match &self.before {
            State::File(bytes) => Ok(bytes),
            State::Absent => Err(format!("File not found: {path}")),
            State::Link(_) => Err(format!("{path} is a link, and not a file")),
        }
    }

    pub fn write(self, contents: Vec<u8>) -> Self {
        Self {
            after: Some(contents),
            ..self
        }
    }

    pub fn moved_from(self, source: &Self) -> Self {
        Self {
            metadata: source.metadata.clone(),
            ..self
        }
    }

    fn diff(&self, workspace: &Path) -> String {
        let before = match &self.before {
            State::Absent => None,
            State::File(bytes) => Some(bytes.as_slice()),
            State::Link(target) => Some(target.as_os_str().as_encoded_bytes()),
        };
        let name = self.path.strip_prefix(workspace).unwrap_or(&self.path);
        // A line break in the name must not pass for a line of the diff.
        let name = name.to_string_lossy().replace('\n', "\\n");
        let [(from, before), (to, after)] = [before, self.after.as_deref()].map(|bytes| {
            let name = bytes.map_or("/dev/null", |_| &name);
            (name, String::from_utf8_lossy(bytes.unwrap_or_default()))
        });
        let hunks = TextDiff::from_lines(&*before, &*after)
            .unified_diff()
            .to_string();
        format!("--- {from}\n+++ {to}\n{hunks}")
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn verify(&self) -> io::Result<()> {
        if *real_path(self.folder()) != *self.folder() || State::read(&self.path)? != self.before {
            let cause = "it changed while the edit was waiting; read it and try again";
            return Err(io::Error::other(cause));
        }
        // Renaming over a file would get around its being read-only.
        match (&self.before, &self.after) {
            (State::File(_), Some(_)) => Ok(access(&self.path, Access::WRITE_OK)?),
            _ => Ok(()),
        }
    }

    fn stage(&self, contents: &[u8]) -> Result<Replacement, Error> {
        fs::create_dir_all(self.folder()).at(&self.path)?;
        let options = WriteOptions {
            like: self.metadata.as_ref(),
            is_durable: true,
            ..WriteOptions::default()
        };
        Replacement::new(&self.path, contents, options)
    }

    /// Makes the change, and returns the file that would undo it, if there was a file before.
    fn make(
        &self,
        staged: Option<Replacement>,
        may_be_undone: bool,
    ) -> Result<Option<Replacement>, Error> {
        match (staged, &self.before) {
            (None, _) => Replacement::set_aside(&self.path).map(Some),
            (Some(staged), State::File(before)) => {
                let copy = may_be_undone.then(|| self.stage(before)).transpose()?;
                staged.commit().map(|()| copy)
            }
            (Some(staged), _) => staged.commit_new().map(|()| None),
        }
    }

    fn undo(&self, earlier: Option<Replacement>) -> Result<(), Error> {
        match earlier {
            Some(earlier) => earlier.restore(),
            None => fs::remove_file(&self.path).at(&self.path),
        }
    }
}

fn check_permission(path: &Path) -> io::Result<()> {
    confinement::check(Operation::Replace(path))?;
    // New contents are staged beside the file.
    confinement::check(Operation::Replace(
        &path.with_file_name(Replacement::PREFIX),
    ))?;
    let mut new_folders = path.ancestors().skip(1).filter(|folder| !folder.exists());
    new_folders.try_for_each(|folder| confinement::check(Operation::MakeFolder(folder)))
}

fn commit(changes: &[Change]) -> Result<(), String> {
    // Without this lock, two edits of one file could both find it unchanged.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    for change in changes {
        change.verify().map_err(error_in(&change.path))?;
    }
    let folders = changes
        .iter()
        .flat_map(|change| change.folder().ancestors());
    let mut new_folders: Vec<_> = folders.filter(|folder| !folder.exists()).collect();
    new_folders.sort();
    make_all(changes).inspect_err(|_| {
        for folder in new_folders.iter().rev() {
            let _ = fs::remove_dir(folder);
        }
    })
}

fn make_all(changes: &[Change]) -> Result<(), String> {
    let mut staged = Vec::new();
    for change in changes {
        let file = change.after.as_deref().map(|after| change.stage(after));
        staged.push(file.transpose().map_err(|error| error.to_string())?);
    }
    let mut made = Vec::new();
    for (change, staged) in changes.iter().zip(staged) {
        match change.make(staged, made.len() + 1 < changes.len()) {
            Ok(earlier) => made.push((change, earlier)),
            Err(error) => {
                let undone = made
                    .into_iter()
                    .rev()
                    .map(|(made, earlier)| made.undo(earlier));
                let left = undone.filter_map(Result::err);
                let left: String = left.map(|cause| format!("\nNot undone: {cause}")).collect();
                return Err(format!("{error}{left}"));
            }
        }
    }
    Ok(())
}
