//! The files that hold one kind of a plugin's records: `<shelf>.<day>.<number>.jsonl`.
//!
//! A record is one `write` to a file that is open for appending, and no file is ever renamed. So
//! writers need no lock, and a kill leaves nothing to mend.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use clinch_base::files::{children, name_of};

use super::{Entry, Kind, Outcome};

const FILE_BYTES: u64 = 512 << 10;
/// What a shelf keeps, besides the file that is being written.
const KEPT_BYTES: u64 = 7 * FILE_BYTES;
/// For this many days, nothing that a plugin does can remove the record of what it did.
const KEPT_DAYS: u64 = 7;

/// Records are shelved apart, so that many of one kind take no room from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shelf {
    Calls,
    Hooks,
    /// Approvals, and whatever held a call back or changed it.
    Decisions,
    Refusals,
    /// The refusals of secrets and protected paths.
    Trespasses,
    Programs,
    Hosts,
    Files,
}

impl Shelf {
    pub fn of(entry: &Entry) -> Self {
        match (entry.kind, entry.outcome) {
            (Kind::Refusal, _) if entry.cause.is_some() => Self::Trespasses,
            (Kind::Refusal, _) => Self::Refusals,
            (Kind::Program, _) => Self::Programs,
            (Kind::Host, _) => Self::Hosts,
            (Kind::File, _) => Self::Files,
            (Kind::Hook, Outcome::Passed | Outcome::Running) => Self::Hooks,
            (Kind::Hook | Kind::Approval | Kind::Grant | Kind::Gap, _) => Self::Decisions,
            (Kind::Call | Kind::Command, Outcome::Refused) => Self::Decisions,
            (Kind::Call | Kind::Command, _) => Self::Calls,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Calls => "calls",
            Self::Hooks => "hooks",
            Self::Decisions => "decisions",
            Self::Refusals => "refusals",
            Self::Trespasses => "trespasses",
            Self::Programs => "programs",
            Self::Hosts => "hosts",
            Self::Files => "files",
        }
    }

    /// Whether a plugin can add to it unasked. Such a shelf gets one file a day, or the plugin could
    /// push out whatever it wanted forgotten.
    fn is_rationed(self) -> bool {
        !matches!(self, Self::Calls | Self::Hooks | Self::Decisions)
    }
}

/// A writer's hold on the file of a shelf that is being added to.
pub struct OpenShelf {
    shelf: Shelf,
    day: u64,
    file: Option<File>,
}

struct Part {
    day: u64,
    number: u64,
    path: PathBuf,
}

impl OpenShelf {
    pub fn new(shelf: Shelf) -> Self {
        let (day, file) = (0, None);
        Self { shelf, day, file }
    }

    /// Returns whether there was room for the line.
    pub fn append(&mut self, folder: &Path, day: u64, line: &[u8]) -> io::Result<bool> {
        let held = self.file.take().filter(|_| self.day == day);
        let held = held.and_then(|file| Some((length_if_linked(&file)?, file)));
        let (length, file) = match held {
            Some((length, file)) if self.stays_with(length) => (length, file),
            _ => self.open(folder, day)?,
        };
        self.day = day;
        let has_room = !self.shelf.is_rationed() || length < FILE_BYTES;
        let file = self.file.insert(file);
        if has_room {
            file.write_all(line)?;
        }
        Ok(has_room)
    }

    fn stays_with(&self, length: u64) -> bool {
        self.shelf.is_rationed() || length < FILE_BYTES
    }

    fn open(&self, folder: &Path, day: u64) -> io::Result<(u64, File)> {
        let path = |number: u64| folder.join(format!("{}.{day}.{number}.jsonl", self.shelf.name()));
        let is_usable = |path: &Path| path.metadata().is_ok_and(|it| self.stays_with(it.len()));
        if is_usable(&path(0)) {
            return open_to_append(&path(0));
        }
        let parts = self.parts(folder);
        let number = match parts.iter().rfind(|part| part.day == day) {
            Some(last) if is_usable(&last.path) => return open_to_append(&last.path),
            Some(last) => last.number.saturating_add(1),
            None => 0,
        };
        let opened = open_to_append(&path(number))?;
        self.prune(&parts, day);
        Ok(opened)
    }

    /// The oldest is first.
    fn parts(&self, folder: &Path) -> Vec<Part> {
        let part = |path: PathBuf| {
            let name = name_of(&path);
            let rest = name.strip_prefix(self.shelf.name())?.strip_prefix('.')?;
            let (day, number) = rest.strip_suffix(".jsonl")?.split_once('.')?;
            let (day, number) = (day.parse().ok()?, number.parse().ok()?);
            Some(Part { day, number, path })
        };
        let mut parts = Vec::from_iter(children(folder).into_iter().filter_map(part));
        parts.sort_by_key(|part| (part.day, part.number));
        parts
    }

    fn prune(&self, parts: &[Part], today: u64) {
        let mut bytes = 0;
        for part in parts.iter().rev() {
            bytes += part.path.metadata().map_or(0, |it| it.len());
            let is_promised = self.shelf.is_rationed() && today.abs_diff(part.day) <= KEPT_DAYS;
            if bytes > KEPT_BYTES && !is_promised {
                let _ = fs::remove_file(&part.path);
            }
        }
    }
}

/// It asks for no time stamp. Since Linux 6.13, that would make the next write store a new one.
#[cfg(target_os = "linux")]
fn length_if_linked(file: &File) -> Option<u64> {
    use rustix::fs::{AtFlags, StatxFlags, statx};
    let wanted = StatxFlags::SIZE | StatxFlags::NLINK;
    let status = statx(file, c"", AtFlags::EMPTY_PATH, wanted).ok()?;
    (status.stx_nlink > 0).then_some(status.stx_size)
}

#[cfg(not(target_os = "linux"))]
fn length_if_linked(file: &File) -> Option<u64> {
    let status = file.metadata().ok()?;
    (status.nlink() > 0).then_some(status.len())
}

/// Gives the file's length too.
pub fn open_to_append(path: &Path) -> io::Result<(u64, File)> {
    let mut options = File::options();
    let options = options.append(true).create(true).mode(0o600);
    // A pipe in the file's place must not hold a call up.
    let file = options.custom_flags(libc::O_NONBLOCK).open(path)?;
    let status = file.metadata()?;
    // A keeper has the `umask` of the last process that it made a file for.
    if status.is_file() && status.mode() & 0o600 != 0o600 {
        file.set_permissions(Permissions::from_mode(0o600))?;
    }
    Ok((status.len(), file))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: [u8; 8 << 10] = [b'x'; 8 << 10];

    fn flood(shelf: Shelf, folder: &Path, day: u64, files: u64) -> usize {
        let mut shelf = OpenShelf::new(shelf);
        let lines = 0..files * FILE_BYTES / LINE.len() as u64;
        lines
            .filter(|_| shelf.append(folder, day, &LINE).unwrap())
            .count()
    }

    fn names(folder: &Path) -> Vec<String> {
        children(folder).iter().map(|it| name_of(it)).collect()
    }

    #[test]
    fn new_calls_take_the_place_of_the_oldest() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(flood(Shelf::Calls, folder.path(), 100, 10), 640);
        let kept = Vec::from_iter((2..10).map(|number| format!("calls.100.{number}.jsonl")));
        assert_eq!(names(folder.path()), kept);
    }

    #[test]
    fn a_flood_of_refusals_removes_none_of_the_last_week() {
        let folder = tempfile::tempdir().unwrap();
        for day in 100..110 {
            assert_eq!(flood(Shelf::Refusals, folder.path(), day, 3), 64);
            // Nor does a new process get more room.
            assert_eq!(flood(Shelf::Refusals, folder.path(), day, 1), 0);
        }
        let kept = Vec::from_iter((102..110).map(|day| format!("refusals.{day}.0.jsonl")));
        assert_eq!(names(folder.path()), kept);
    }
}
