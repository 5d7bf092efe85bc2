//! `clinch mcp exec`

use std::env;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};
use std::sync::Arc;

use clinch_base::dirs::Dirs;
use clinch_base::files::absolute;
use clinch_base::{Error, ErrorKind};
use clinch_host::Supervisor;
use clinch_mcp::registered::declaration::Kind;
use clinch_mcp::registered::launch::{ORDER_VARIABLE, Order, Terms};
use clinch_mcp::registered::{Registrations, project_of};
use clinch_sandbox::keeper;
use clinch_session::SessionOptions;
use clinch_store::discovery::Found;
use clinch_store::inventory::Root;
use clinch_store::permissions::PermissionStore;
use clinch_store::settings::Settings;
use clinch_store::trust::Trust;
use clinch_store::{discovery, inventory, trust};

use crate::grants::AllowArgs;
use crate::{process, report};

#[derive(clap::Args)]
pub struct Args {
    /// An installed plugin's name, or the path of a file or package folder
    plugin: String,
    /// A stdio server that it registers
    server: String,
    /// The folder that the server works in, and the project whose plugin is meant [default: the
    /// plugin's project, or else the current folder]
    #[arg(long, alias = "cwd", value_name = "DIR")]
    workspace: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Grants for this run")]
    allow: AllowArgs,
}

/// Standard output is the server's alone, even after a failure.
pub fn run(args: Args) -> ExitCode {
    match process::runtime().and_then(|runtime| runtime.block_on(serve(args))) {
        Ok(status) => ExitCode::from(keeper::imitate(status) as u8),
        Err(error) => report::failure(&error, false),
    }
}

async fn serve(args: Args) -> Result<ExitStatus, Error> {
    if let Ok(order) = env::var(ORDER_VARIABLE) {
        let order: Order = serde_json::from_str(&order).map_err(|error| {
            let cause = format!("{ORDER_VARIABLE} is clinch's own; unset it ({error})");
            Error::new(ErrorKind::Configuration, cause)
        })?;
        return order.run(&*supervisor(&order.terms)?).await;
    }
    let dirs = Dirs::from_environment()?;
    let entries = args.entries(&dirs)?;
    // Cline starts a project's servers in every other project too.
    let project = entries.first().and_then(|entry| project_of(entry, &dirs));
    if let Some(project) = &project {
        check_trust(&entries, project, &dirs)?;
    }
    let terms = Terms {
        cline_dir: None,
        workspace: project.or(args.workspace).unwrap_or_else(|| ".".into()),
        grants: args.allow.grants(),
        max_memory: None,
    };
    let supervisor = supervisor(&terms)?;
    let server = Registrations::find(&supervisor, &entries, &args.server).await?;
    match &server.declaration.kind {
        Kind::Program(program) => server.order(program, &terms).run(&supervisor).await,
        Kind::Remote(_) => Err(server.error("is a remote one, so there is nothing to run")),
    }
}

fn supervisor(terms: &Terms) -> Result<Arc<Supervisor>, Error> {
    let mut options = SessionOptions::new(process::own_binary()?)
        .workspace(&terms.workspace)
        .grant(&terms.grants);
    if let Some(folder) = &terms.cline_dir {
        options = options.cline_dir(folder);
    }
    if let Some(mib) = terms.max_memory {
        options = options.max_memory_mib(mib);
    }
    options
        .on_event(|event| report::event(&event, false))
        .supervisor("mcp-exec")
}

impl Args {
    /// A client starts this in any folder, so a name is never taken for something that lies there
    /// while a plugin of the user's has it.
    fn entries(&self, dirs: &Dirs) -> Result<Vec<PathBuf>, Error> {
        let (name, path) = (&self.plugin, absolute(Path::new(&self.plugin)));
        let mut roots = Root::all(
            dirs,
            &absolute(self.workspace.as_deref().unwrap_or(".".as_ref())),
        );
        let is_meant = |root: &mut Root| root.project.is_some() == self.workspace.is_some();
        let first: Vec<_> = roots.extract_if(.., is_meant).collect();
        let installed = |name: &str| {
            inventory::entries_of(&first, name)
                .or_else(|error| inventory::entries_of(&roots, name).or(Err(error)))
        };
        let Found { entries, failures } =
            match discovery::is_bare_name(name).then(|| installed(name)) {
                Some(Ok(found)) => found,
                Some(Err(error)) if !path.is_file() => return Err(error),
                _ => discovery::named(&[path], installed),
            };
        if let Some(failure) = failures.into_iter().next().filter(|_| entries.is_empty()) {
            return Err(failure);
        }
        let settings = Settings::read(&dirs.global_settings)?;
        let (off, on): (Vec<_>, Vec<_>) = entries.into_iter().partition(|it| settings.disables(it));
        match (off.first(), on.is_empty()) {
            (Some(entry), true) => {
                let cause = "it is disabled; `clinch plugin enable` undoes that";
                Err(Error::new(ErrorKind::Refused, cause).while_loading(entry))
            }
            _ => Ok(on),
        }
    }
}

/// The command line may be one from the settings, so naming the plugin is no consent to run it.
fn check_trust(entries: &[PathBuf], project: &Path, dirs: &Dirs) -> Result<(), Error> {
    let permissions = PermissionStore::read(&dirs.cline)?;
    let known = trust::in_project(&Root::all(dirs, project));
    let is_trusted = |entry: &&PathBuf| {
        let mut holders = known.iter().filter(|it| it.entries.contains(entry));
        holders.any(|plugin| plugin.trust(&permissions) == Trust::Trusted)
    };
    let Some(entry) = entries.iter().find(|entry| !is_trusted(entry)) else {
        return Ok(());
    };
    let cause = format!("it is not trusted as it is now; {}", trust::REMEDY);
    Err(Error::new(ErrorKind::Untrusted, cause).while_loading(entry))
}
