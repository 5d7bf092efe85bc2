//! `plugin deps`: gives a working folder the dependencies that an install of it would have.

use std::fs;
use std::path::{Path, PathBuf};

use clinch_base::files::{At, children, metadata, name_of, new_folder_in, real_path, relative};
use clinch_store::inventory::Root;
use tempfile::TempDir;

use crate::installer::Installer;
use crate::npm::layout;
use crate::npm::resolve::{Role, resolve};
use crate::result::Result;
use crate::source::Source;
use crate::stage::SkippedScript;

pub struct Dependencies {
    /// Each is a `name@version`, or a specifier.
    pub packages: Vec<String>,
    pub skipped_scripts: Vec<SkippedScript>,
}

impl Installer {
    /// Whatever else is in `node_modules` stays, since npm may have put Cline's types there.
    #[tracing::instrument(name = "install", skip_all, fields(command = "deps"))]
    pub async fn install_dependencies(&self, folder: &Path, dev: bool) -> Result<Dependencies> {
        metadata(&folder.join("package.json"))?;
        let (folder, modules) = (real_path(folder), folder.join("node_modules"));
        fs::create_dir_all(&modules).at(&modules)?;
        let outcome = self.stage_and_move(&folder, dev).await;
        // This removes only an empty folder.
        let _ = fs::remove_dir(&modules);
        outcome
    }

    async fn stage_and_move(&self, folder: &Path, dev: bool) -> Result<Dependencies> {
        // This is on the right file system, and is left out of the copy that is made of the package.
        let modules = folder.join("node_modules");
        let staging = TempDir::with_prefix_in(".clinch-", &modules).at(&modules)?;
        let root = Root {
            path: real_path(staging.path()).into(),
            project: None,
        };
        let transaction = self.begin(&root).await?;
        let source = Source::Local(folder.to_owned());
        let resolved = self.fetch_and_resolve(&transaction, &source, None).await?;
        let (mut build, mut graph) = (resolved.build, resolved.locked.graph);
        if dev {
            graph = resolve(&build.fetcher, &build.plugin, Role::Build).await?;
        }
        // Building the package itself is its author's business.
        build.is_working_folder = false;
        build.plugin.manifest["scripts"].take();
        let scripts = build.run(&graph).await?;

        let copy = &build.plugin.path;
        let mut owners = Vec::from_iter(layout::own_folders(&graph, copy)?.into_values());
        owners.push(copy.clone());
        let new = owners.iter().map(|owner| owner.join("node_modules"));
        for package in new.flat_map(|modules| packages_in(&modules)) {
            let destination = folder.join(relative(copy, &package));
            replace(&destination, &package, staging.path())?;
        }
        Ok(Dependencies {
            packages: graph.packages.into_keys().collect(),
            skipped_scripts: scripts.skipped,
        })
    }
}

/// Lists the packages, and the links to their programs.
fn packages_in(modules: &Path) -> Vec<PathBuf> {
    let expand = |child: PathBuf| match name_of(&child) {
        name if name.starts_with('@') || name == ".bin" => children(&child),
        _ => vec![child],
    };
    children(modules).into_iter().flat_map(expand).collect()
}

/// The old one is moved aside, so that no package is ever half there.
fn replace(path: &Path, new: &Path, bin: &Path) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        fs::rename(path, new_folder_in(bin)?.join("old")).at(path)?;
    }
    let folders = fs::create_dir_all(path.parent().unwrap_or(path));
    folders.and_then(|()| fs::rename(new, path)).at(path)
}
