//! Installs plugins into Cline's store, and manages them there.

mod assemble;
mod build;
pub mod changes;
mod check;
mod cline_made;
mod consent;
mod downloads;
pub mod entries;
mod fetch;
mod git;
mod http;
mod integrity;
mod manage;
mod npm;
mod outdated;
mod registry;
mod replace;
mod servers;
mod skipped;
mod source;
mod stage;
pub mod supplied;
mod switches;
mod sync;
mod tree;
pub mod update;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clinch_base::dirs::Dirs;
use clinch_base::redact::{failure, redact};
use clinch_base::{Error, ErrorKind};
use clinch_sandbox::Grants;
use clinch_sandbox::advice::quoted;
use clinch_store::inventory;
use clinch_store::inventory::{Installed, Root};
use clinch_store::record::LockFile;
use clinch_store::transaction::Transaction;
use serde_json::Value;

pub use self::assemble::Assembly;
pub use self::cline_made::provenance;
pub use self::consent::Request;
pub use self::servers::{Server, Servers};
pub use self::skipped::SkippedScript;
pub use self::source::{Kind, Source};
use self::stage::Staged;

type Result<T, E = Error> = std::result::Result<T, E>;

pub enum Progress {
    /// A line that says what the installer is doing now.
    Status(String),
    Warning(Error),
}

/// Decides whether to grant what the named plugin asks for. An error stops the install.
pub type OnRequest = Box<dyn Fn(&str, &Request) -> Result<bool>>;

pub struct Installer {
    pub dirs: Dirs,
    /// The project's folder, which is `--cwd` or else the current folder.
    pub workspace: PathBuf,
    /// Whether the user named the project, and so means its plugins rather than the global ones.
    pub prefers_project: bool,
    pub worker_binary: PathBuf,
    pub allow_scripts: bool,
    pub check: bool,
    pub offline: bool,
    /// These apply to lifecycle scripts and the load check, and are not stored.
    pub grants: Grants,
    pub on_progress: Arc<dyn Fn(Progress) + Send + Sync>,
    pub on_request: OnRequest,
}

/// What a finished install did.
pub struct Outcome {
    pub installed: Installed,
    pub guessed_entries: bool,
    pub skipped_scripts: Vec<SkippedScript>,
    /// The load check's description of each plugin. It is empty if the check was skipped.
    pub plugins: Vec<Value>,
    pub requested: Grants,
    /// The requested permissions that the user granted during this install.
    pub granted: Grants,
    pub servers: Servers,
}

impl Installer {
    pub async fn install(&self, source: &Source, force: bool) -> Result<Outcome> {
        let is_target = |root: &Root| self.prefers_project || root.project.is_none();
        let root = self
            .roots()
            .into_iter()
            .find(is_target)
            .expect("there is a global folder");
        let transaction = self.begin(&root)?;
        let present = root.plugins();
        let refuse_if_present = |same: &[&Installed]| match same.first() {
            Some(plugin) if !force => Err(failure(format!(
                "{:?} is already installed, at {}; replace it with --force",
                plugin.name,
                plugin.path.display(),
            ))),
            _ => Ok(()),
        };
        refuse_if_present(&replace::same_source(&present, source, None))?;

        let prepared = self.prepare(&transaction, source, None).await?;
        let fetched = Some(&prepared.locked);
        refuse_if_present(&replace::same_source(&present, source, fetched))?;
        let mut staged = self.finish(&transaction, prepared).await?;
        let replaced = replace::same_plugin(&present, &staged);
        refuse_if_present(&replaced)?;
        self.ask(&root, &mut staged, &Request::default())?;
        self.put_in_place(&transaction, staged, &replaced).await
    }

    pub fn list(&self) -> Vec<Installed> {
        inventory::list(&self.roots())
    }

    pub fn roots(&self) -> Vec<Root> {
        Root::all(&self.dirs, &self.workspace)
    }

    /// As in Cline, a project's plugins are not looked for in the folders above the current one.
    pub fn enclosing_project_advice(&self) -> Option<String> {
        let mut folders = self.workspace.ancestors();
        let project = folders.find(|folder| LockFile::path(folder).exists())?;
        (project != self.workspace).then(|| {
            let project = quoted(&project.to_string_lossy());
            format!("for the plugins of the project above this folder, add --cwd {project}")
        })
    }

    /// There is no project root in the home folder, where the project's plugins are the global
    /// ones.
    fn project_root(&self) -> Option<Root> {
        self.roots().into_iter().find(|root| root.project.is_some())
    }

    fn begin(&self, root: &Root) -> Result<Transaction> {
        let waiting = || {
            self.warn(format!(
                "waiting for another clinch to finish with {}",
                root.path.display()
            ))
        };
        Transaction::begin(root, waiting)
    }

    fn status(&self, text: String) {
        (self.on_progress)(Progress::Status(text));
    }

    fn warn(&self, text: String) {
        self.caution(Error::new(ErrorKind::Configuration, text));
    }

    fn caution(&self, warning: Error) {
        (self.on_progress)(Progress::Warning(warning));
    }
}

/// What the paths in a root's records are relative to.
fn base_of(root: &Root) -> &Path {
    root.project.as_deref().unwrap_or(Path::new("/"))
}
