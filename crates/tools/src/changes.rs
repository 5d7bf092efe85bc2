//! Plans changes to files, and then makes all of them or none.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use clinch_base::Error;
use clinch_base::files::{At, Replacement, Staging, WriteOptions, real_path};
use rustix::fs::{Access, access};
use serde_json::Value;
use similar::TextDiff;
use tokio_util::sync::CancellationToken;

use super::batch::outcome;
use super::confinement::Operation;
use super::folder_lock::FolderLocks;
use super::merge::merge;
use super::paths::error_in;
use super::{confinement, paths};

/// A prepared call of `editor` or `apply_patch`.
pub struct Edit {
    query: String,
    /// The words that every error of this call starts with.
    error_prefix: &'static str,
    plan: Result<Plan, String>,
    planner: Box<Planner>,
    workspace: PathBuf,
    diff: Option<String>,
}

/// The changes, and the result to give once they are made.
pub type Plan = (Vec<Change>, String);
/// Plans the call for the files as they now are.
type Planner = dyn Fn() -> Result<Plan, String> + Send + Sync;

pub struct Change {
    /// The file's path, whose folder has no links in it.
    pub path: PathBuf,
    before: State,
    /// The new contents, or `None` to remove the file.
    after: Option<Vec<u8>>,
    /// The file whose owner, mode and attributes the new contents get.
    like: Option<PathBuf>,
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
        planner: impl Fn(&Path) -> Result<Plan, String> + Send + Sync + 'static,
        workspace: &Path,
    ) -> Self {
        let plan = planner(workspace);
        let changes = plan.as_ref().ok().map(|(changes, _)| changes.iter());
        let diff = changes.map(|changes| changes.map(|change| change.diff(workspace)).collect());
        let workspace = workspace.to_owned();
        Self {
            workspace: workspace.clone(),
            planner: Box::new(move || planner(&workspace)),
            query,
            error_prefix,
            plan,
            diff,
        }
    }

    pub fn diff(&self) -> Option<String> {
        self.diff.clone()
    }

    pub fn commit(self, cancelled: &CancellationToken) -> Value {
        let result = self
            .plan
            .and_then(|plan| commit(plan, &self.planner, &self.workspace, cancelled));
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
    /// Reads the file. The change removes it, unless it is given something to write.
    pub fn of(path: PathBuf) -> Result<Self, String> {
        check_permission(&path).map_err(error_in(&path))?;
        let before = State::read(&path).map_err(error_in(&path))?;
        Ok(Self {
            like: matches!(before, State::File(_)).then(|| path.clone()),
            path,
            before,
            after: None,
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

    /// Takes in what has happened to the file since the change was planned, if the two agree.
    /// Returns whether anything has.
    fn rebase(&mut self) -> io::Result<bool> {
        check_real(self.folder())?;
        // A new file is committed only if its name is still free.
        if !self.exists() {
            return Ok(false);
        }
        let now = State::read(&self.path)?;
        let has_changed = now != self.before;
        match (&self.before, &self.after, &now) {
            _ if !has_changed => {}
            (State::File(base), Some(ours), State::File(theirs)) => {
                self.after = Some(merge(base, ours, theirs).ok_or_else(conflict)?);
            }
            _ => return Err(conflict()),
        }
        self.before = now;
        // Renaming over a file would get around its being read-only.
        if let (State::File(_), Some(_)) = (&self.before, &self.after) {
            access(&self.path, Access::WRITE_OK)?;
        }
        Ok(has_changed)
    }

    fn stage(&self, contents: &[u8]) -> Result<Replacement, Error> {
        let options = WriteOptions {
            like: self.like.as_deref(),
            staging: Staging::InLockedFolder,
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

fn commit(
    plan: Plan,
    planner: &Planner,
    workspace: &Path,
    cancelled: &CancellationToken,
) -> Result<String, String> {
    let folders: BTreeSet<_> = plan.0.iter().map(|it| it.folder().to_owned()).collect();
    let ancestors = folders.iter().flat_map(|folder| folder.ancestors());
    let new_folders: BTreeSet<_> = ancestors.filter(|folder| !folder.exists()).collect();
    let make = |folder: &PathBuf| {
        (check_real(folder).and_then(|()| fs::create_dir_all(folder))).map_err(error_in(folder))
    };
    let made = folders.iter().try_for_each(make);
    let locks = made.and_then(|()| FolderLocks::acquire(&folders, workspace, cancelled));
    let outcome = locks.and_then(|_locks| {
        // This is the only lock where the file system has none.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock();
        let (changes, report) = bring_up_to_date(plan, planner)?;
        make_all(&changes).map(|()| report)
    });
    outcome.inspect_err(|_| {
        for folder in new_folders.iter().rev() {
            let _ = fs::remove_dir(folder);
        }
    })
}

/// Fails if a link has come to be on the way to the folder since the edit was planned.
fn check_real(folder: &Path) -> io::Result<()> {
    (*real_path(folder) == *folder)
        .then_some(())
        .ok_or_else(conflict)
}

fn conflict() -> io::Error {
    io::Error::other("it changed while the edit was waiting; read it and try again")
}

/// Where files have changed meanwhile, the merge of what was approved must agree with a new plan.
/// A merge alone can mistake one of two equal lines, and a new plan alone was never approved.
fn bring_up_to_date((mut changes, report): Plan, planner: &Planner) -> Result<Plan, String> {
    let mut changed = None;
    for change in &mut changes {
        if change.rebase().map_err(error_in(&change.path))? {
            changed = Some(change.path.clone());
        }
    }
    let Some(changed) = changed else {
        return Ok((changes, report));
    };
    let agrees = |(planned, _): &Plan| {
        let merged = changes.iter().map(|it| (&it.path, &it.after));
        merged.eq(planned.iter().map(|it| (&it.path, &it.after)))
    };
    let plan = planner().ok().filter(agrees);
    plan.ok_or_else(conflict).map_err(error_in(&changed))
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
