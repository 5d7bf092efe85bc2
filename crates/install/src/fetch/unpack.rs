//! Writes a package's files from an archive or a folder, within limits and never outside the
//! destination.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use clinch_base::files::{At, contained, relative};
use clinch_base::redact::failure;
use flate2::read::MultiGzDecoder;
use tar::{Archive, EntryType};

use crate::result::Result;

const MAX_GIB: u64 = 2;
const MAX_FILES: u64 = 200_000;
const MAX_DEPTH: usize = 100;

/// These hold version control, dependencies that are about to be installed, and a project's own
/// plugins.
const NOT_COPIED: [&str; 3] = [".git", "node_modules", ".cline"];

/// Counts the files and bytes that one install writes, and refuses those past the limits.
#[derive(Clone, Default)]
pub struct SizeBudget(Arc<(AtomicU64, AtomicU64)>);

impl SizeBudget {
    /// Accounts for one file, before it is written.
    pub fn spend(&self, size: u64) -> Result<()> {
        let (files, bytes) = &*self.0;
        if files.fetch_add(1, Ordering::Relaxed) >= MAX_FILES {
            return Err(failure(format!(
                "it has more than the limit of {MAX_FILES} files"
            )));
        }
        if size > MAX_GIB << 30 || bytes.fetch_add(size, Ordering::Relaxed) + size > MAX_GIB << 30 {
            return Err(failure(format!(
                "it unpacks to more than the limit of {MAX_GIB} GiB"
            )));
        }
        Ok(())
    }
}

pub fn is_copied(name: &[u8]) -> bool {
    !NOT_COPIED.iter().any(|skipped| skipped.as_bytes() == name)
}

/// Unpacks a tar archive, gzipped or not, without its top folder. Returns the links left out.
pub fn archive(archive: &[u8], into: &Path, budget: &SizeBudget) -> Result<Vec<PathBuf>> {
    let damaged = |error| failure(format!("it is not a whole tar archive: {error}"));
    let reader: Box<dyn Read> = match archive {
        [0x1f, 0x8b, ..] => Box::new(io::BufReader::with_capacity(
            64 << 10,
            MultiGzDecoder::new(archive),
        )),
        _ => Box::new(archive),
    };
    // Headers count against the limit too, or one with an endless name would fill the memory.
    let mut archive = Archive::new(reader.take((MAX_GIB << 30) + MAX_FILES * 1024));
    let mut writer = Writer::new(into, budget)?;
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let path = inside_top_folder(&entry.path().map_err(damaged)?)?;
        let target = entry
            .link_name()
            .map_err(damaged)?
            .unwrap_or_default()
            .into_owned();
        let (size, mode) = (entry.size(), entry.header().mode().unwrap_or(0));
        match entry.header().entry_type() {
            _ if path.as_os_str().is_empty() => budget.spend(size)?,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                writer.file(&path, mode, size, &mut entry)?;
            }
            EntryType::Symlink => writer.link(path, target)?,
            EntryType::Link => writer.copy(&into.join(inside_top_folder(&target)?), &path)?,
            _ => budget.spend(size)?,
        }
    }
    writer.finish()
}

/// Copies a working folder, less what is not part of the package. Returns the links left out.
pub fn folder(from: &Path, into: &Path, budget: &SizeBudget) -> Result<Vec<PathBuf>> {
    let real = from.canonicalize().at(from)?;
    let mut writer = Writer::new(into, budget)?;
    let destination = into.canonicalize().at(into)?;
    let mut pending = vec![PathBuf::new()];
    while let Some(folder) = pending.pop() {
        let source = real.join(&folder);
        for child in fs::read_dir(&source).at(&source)? {
            let child = child.at(&source)?;
            let (path, source) = (folder.join(child.file_name()), child.path());
            // The store itself may lie in the folder, under any name.
            let is_store = matches!(child.file_name().to_str(), Some("_installed" | ".clinch"))
                && destination.starts_with(source.with_file_name(".clinch"));
            if !is_copied(child.file_name().as_encoded_bytes()) || is_store {
                continue;
            }
            let kind = child.file_type().at(&source)?;
            if kind.is_dir() {
                pending.push(path);
            } else if kind.is_file() {
                writer.copy(&source, &path)?;
            } else if kind.is_symlink() {
                let target = fs::read_link(&source).at(&source)?;
                let own = target.strip_prefix(&real).or(target.strip_prefix(from));
                let own = own
                    .ok()
                    .and_then(contained)
                    .map(|own| relative(&folder, &own));
                writer.link(path, own.unwrap_or(target))?;
            }
        }
    }
    writer.finish()
}

fn inside_top_folder(path: &Path) -> Result<PathBuf> {
    let names = path
        .components()
        .filter(|component| *component != Component::CurDir);
    if !names
        .clone()
        .all(|component| matches!(component, Component::Normal(_)))
    {
        return Err(failure(format!(
            "it has the path {path:?}, which leaves the package"
        )));
    }
    Ok(names.skip(1).collect())
}

/// Writes the files of one package. It makes links last, so that nothing is written through one.
struct Writer<'a> {
    root: &'a Path,
    budget: &'a SizeBudget,
    folders: HashSet<PathBuf>,
    links: Vec<(PathBuf, PathBuf)>,
}

impl<'a> Writer<'a> {
    fn new(root: &'a Path, budget: &'a SizeBudget) -> Result<Self> {
        fs::create_dir_all(root).at(root)?;
        Ok(Self {
            root,
            budget,
            folders: HashSet::new(),
            links: Vec::new(),
        })
    }

    /// Makes the folders for a new file, and returns its full path.
    fn admit(&mut self, path: &Path, size: u64) -> Result<PathBuf> {
        self.budget.spend(size)?;
        if path.iter().count() > MAX_DEPTH {
            return Err(failure(format!(
                "its folders nest deeper than the limit of {MAX_DEPTH}"
            )));
        }
        let path = self.root.join(path);
        let folder = path.parent().unwrap_or(self.root);
        if !self.folders.contains(folder) {
            fs::create_dir_all(folder).at(folder)?;
            self.folders.insert(folder.to_owned());
        }
        Ok(path)
    }

    fn file(&mut self, path: &Path, mode: u32, size: u64, content: &mut impl Read) -> Result<()> {
        let full = self.admit(path, size)?;
        let mode = if mode & 0o100 == 0 { 0o666 } else { 0o777 };
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(mode)
            .open(&full);
        let mut file =
            io::BufWriter::with_capacity(size.clamp(8 << 10, 256 << 10) as usize, file.at(&full)?);
        let copied = io::copy(&mut content.take(size), &mut file);
        match copied.and_then(|copied| io::Write::flush(&mut file).map(|()| copied)) {
            Ok(copied) if copied == size => Ok(()),
            Ok(_) => Err(failure(format!("{} is cut short", path.display()))),
            Err(error) => Err(failure(format!(
                "cannot unpack {}: {error}",
                path.display()
            ))),
        }
    }

    fn copy(&mut self, source: &Path, path: &Path) -> Result<()> {
        let mut file = File::open(source).at(source)?;
        let metadata = file.metadata().at(source)?;
        self.file(
            path,
            metadata.permissions().mode(),
            metadata.len(),
            &mut file,
        )
    }

    fn link(&mut self, path: PathBuf, target: PathBuf) -> Result<()> {
        self.admit(&path, 0)?;
        self.links.push((path, target));
        Ok(())
    }

    /// Each link is rewritten to climb through real folders and then descend, so that no chain of
    /// them can lead out. None goes in `node_modules`, where more is about to be written.
    fn finish(self) -> Result<Vec<PathBuf>> {
        let mut left_out = Vec::new();
        for (path, target) in self.links {
            let folder = path.parent().unwrap_or(Path::new(""));
            let full = self.root.join(&path);
            match contained(&folder.join(target)) {
                _ if path.iter().any(|name| name == "node_modules") => {}
                Some(target) if full.symlink_metadata().is_err() => {
                    symlink(relative(folder, &target), &full).at(&full)?;
                }
                _ => left_out.push(path),
            }
        }
        Ok(left_out)
    }
}
