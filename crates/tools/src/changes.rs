//! Changes to files: worked out first, and then made all together or not at all.

use std::fs::{self, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use clinch_base::files::real_path;
use rustix::fs::{Access, access};
use serde_json::Value;
use similar::TextDiff;
use tempfile::{Builder, TempPath};

use super::gate::Step;
use super::paths::blame;
use super::{gate, outcome, paths};

/// What the names of temporary files start with.
const TEMPORARY: &str = ".clinch-";

/// A prepared call of `editor` or `apply_patch`.
pub struct Edit {
    query: String,
    /// What an error starts with.
    prefix: &'static str,
    /// The changes, and the result to give once they are made.
    plan: Result<(Vec<Change>, String), String>,
    diff: Option<String>,
}

pub struct Change {
    /// In a real folder.
    pub path: PathBuf,
    before: State,
    /// `None` removes the file.
    after: Option<Vec<u8>>,
    /// Whose mode and owner the new contents get.
    like: Option<Metadata>,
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
        prefix: &'static str,
        plan: Result<(Vec<Change>, String), String>,
        workspace: &Path,
    ) -> Self {
        let changes = plan.as_ref().ok().map(|(changes, _)| changes.iter());
        let diff = changes.map(|changes| changes.map(|change| change.diff(workspace)).collect());
        Self {
            query,
            prefix,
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
        let result = result.map_err(|cause| format!("{}: {cause}", self.prefix));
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
    /// Reads the file. The change removes it, unless it is given something to write.
    pub fn of(path: PathBuf) -> Result<Self, String> {
        may_change(&path).map_err(blame(&path))?;
        let before = State::read(&path).map_err(blame(&path))?;
        let like = path.symlink_metadata().ok();
        Ok(Self {
            path,
            before,
            after: None,
            like,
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
            like: source.like.clone(),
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
        if real_path(self.folder()) != self.folder() || State::read(&self.path)? != self.before {
            let cause = "it changed while the edit was waiting; read it and try again";
            return Err(io::Error::other(cause));
        }
        // Renaming over a file would get around its being read-only.
        match (&self.before, &self.after) {
            (State::File(_), Some(_)) => Ok(access(&self.path, Access::WRITE_OK)?),
            _ => Ok(()),
        }
    }

    /// A temporary file beside this one.
    fn stage(&self, contents: &[u8]) -> io::Result<TempPath> {
        let mode = Permissions::from_mode(if self.like.is_some() { 0o600 } else { 0o666 });
        let mut file = Builder::new()
            .prefix(TEMPORARY)
            .permissions(mode)
            .tempfile_in(self.folder())?;
        file.write_all(contents)?;
        if let Some(like) = &self.like {
            // Only root may give a file away, and only a member may give it to a group.
            let _ = fchown(&file, Some(like.uid()), Some(like.gid()))
                .or_else(|_| fchown(&file, None, Some(like.gid())));
            file.as_file().set_permissions(like.permissions())?;
        }
        file.as_file().sync_data()?;
        Ok(file.into_temp_path())
    }

    /// Returns what undoes it: the file to put back, if there was one.
    fn make(&self, staged: Option<TempPath>, may_be_undone: bool) -> io::Result<Option<TempPath>> {
        match (staged, &self.before) {
            (None, _) => {
                let aside = Builder::new()
                    .prefix(TEMPORARY)
                    .tempfile_in(self.folder())?;
                fs::rename(&self.path, &aside)?;
                Ok(Some(aside.into_temp_path()))
            }
            (Some(staged), State::File(before)) => {
                let copy = may_be_undone.then(|| self.stage(before)).transpose()?;
                staged.persist(&self.path)?;
                Ok(copy)
            }
            (Some(staged), _) => Ok(staged.persist_noclobber(&self.path).map(|()| None)?),
        }
    }

    fn undo(&self, earlier: Option<TempPath>) -> Result<(), String> {
        let Some(earlier) = earlier else {
            return fs::remove_file(&self.path).map_err(blame(&self.path));
        };
        earlier.persist(&self.path).map_err(|mut failure| {
            failure.path.disable_cleanup(true);
            let cause = blame(&self.path)(failure.error);
            format!("{cause}; what it held is in {}", failure.path.display())
        })
    }
}

fn may_change(path: &Path) -> io::Result<()> {
    gate::pass(Step::Replace(path))?;
    // New contents are staged beside the file.
    gate::pass(Step::Replace(&path.with_file_name(TEMPORARY)))?;
    let mut new_folders = path.ancestors().skip(1).filter(|folder| !folder.exists());
    new_folders.try_for_each(|folder| gate::pass(Step::MakeFolder(folder)))
}

fn commit(changes: &[Change]) -> Result<(), String> {
    // Otherwise two edits of one file could both find it unchanged.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    for change in changes {
        change.verify().map_err(blame(&change.path))?;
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
        let stage = |after| fs::create_dir_all(change.folder()).and_then(|()| change.stage(after));
        let file = change.after.as_deref().map(stage).transpose();
        staged.push(file.map_err(blame(&change.path))?);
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
                return Err(blame(&change.path)(error) + left.as_str());
            }
        }
    }
    Ok(())
}
