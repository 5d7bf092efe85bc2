//! The files that a search goes through. The queries of one call share a walk, which goes only as
//! far as one of them needs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ignore::{Walk, WalkBuilder};

use super::Context;

/// Folders that never hold a project's own source.
const DEPENDENCY_FOLDERS: &str = ".git node_modules .next __pycache__ .venv .cache .turbo .output";
/// Folders that often hold build output. They are searched in a repository, whose ignore files know
/// better.
const BUILD_FOLDERS: &str = "vendor dist build coverage venv out target bin obj";

pub struct Files {
    pub context: Context,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    walk: Option<Walk>,
    found: Vec<Arc<Entry>>,
}

pub struct Entry {
    pub path: PathBuf,
    pub is_secret: bool,
}

impl Files {
    pub fn new(context: &Context) -> Self {
        Self {
            context: context.clone(),
            progress: Mutex::default(),
        }
    }

    /// It blocks.
    pub fn get(&self, index: usize) -> Option<Arc<Entry>> {
        let Progress { walk: rest, found } = &mut *self.progress.lock().unwrap();
        while found.len() <= index {
            let rest = rest.get_or_insert_with(|| walk(&self.context.workspace));
            let entry = rest.by_ref().flatten().next()?;
            let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
            found.push(Arc::new(Entry {
                is_secret: is_file && (self.context.is_secret)(entry.path()),
                path: entry.into_path(),
            }));
        }
        Some(found[index].clone())
    }
}

fn walk(workspace: &Path) -> Walk {
    let is_repository = workspace.ancestors().any(|at| at.join(".git").exists());
    let generated = BUILD_FOLDERS.split(' ').filter(|_| !is_repository);
    let skipped: Vec<_> = DEPENDENCY_FOLDERS.split(' ').chain(generated).collect();
    WalkBuilder::new(workspace)
        .hidden(false)
        .require_git(is_repository)
        .parents(is_repository)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(move |entry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            !(is_folder && skipped.iter().any(|name| entry.file_name() == *name))
        })
        .build()
}
