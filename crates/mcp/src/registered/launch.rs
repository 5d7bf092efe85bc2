//! Works out how a plugin's stdio server is to be run: its confinement and its variables.

use std::ffi::OsString;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;
use std::{env, io};

use clinch_base::dirs::Dirs;
use clinch_base::error::{Origin, Phase};
use clinch_base::files::real_path;
use clinch_base::{Error, ErrorKind};
use clinch_host::{Host, ServerSpec};
use clinch_sandbox::advice::quoted;
use clinch_sandbox::plan::{NOT_FOUND, OUT_OF_MEMORY, ServerCommand};
use clinch_sandbox::{Gap, Grants, Permission};
use clinch_store::owner::Owner;
use clinch_store::permissions::Needs;
use serde::{Deserialize, Serialize};

use super::declaration::Program;
use super::errors::{error, refusal};
use super::{npm, signals};

/// Carries a [`Launch`] to `mcp exec`, from a session that has run the plugin's `setup` already.
pub const LAUNCH_VARIABLE: &str = "CLINCH_MCP_LAUNCH";

/// A server to run, and the options of the session that wants it. Both ends are the same binary,
/// so the format has no version.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub name: String,
    pub program: Program,
    pub entry: PathBuf,
    pub plugin: Option<String>,
    pub dirs: Dirs,
    pub workspace: PathBuf,
    pub grants: Grants,
    pub max_memory: Option<u32>,
}

impl Launch {
    /// Runs the server on this process's standard streams, until it ends.
    pub async fn run(&self, host: &Arc<Host>) -> Result<ExitStatus, Error> {
        let plugin = host.identify(&self.entry);
        let (owner, memory_mib) = (plugin.owner.clone(), plugin.limits.memory_mib());
        let grant = host.permissions.get(&owner.id).server(&self.name);
        let needs = self.program.needs();
        let declared = self.variables(host, &owner, &grant.missing(&needs, &self.grants))?;
        let grants: Grants = grant
            .grants
            .iter()
            .chain(self.grants.iter())
            .cloned()
            .collect();
        let data = host.server_folder(&plugin, &self.name);

        // It gets the user's variables under the names that it declared, and not under their own.
        let sources = needs.variables.into_iter().filter(|_| !grants.is_all());
        let withheld = sources.chain([LAUNCH_VARIABLE.to_owned()]).collect();
        let cannot_start = |cause: io::Error| self.error(&format!("cannot be started: {cause}"));
        // The keeper's own standard input is the control socket, so it inherits a copy of ours.
        let input = rustix::io::dup(io::stdin()).map_err(|error| cannot_start(error.into()))?;
        let command = ServerCommand {
            program: self.program.command.clone(),
            args: self.program.args.clone(),
            cwd: match &self.program.cwd {
                Some(folder) => host.workspace().join(folder),
                None => real_path(&self.entry)
                    .parent()
                    .unwrap_or("/".as_ref())
                    .to_owned(),
            },
            variables: npm::variables(data.as_deref(), &grants)
                .into_iter()
                .chain(declared)
                .collect(),
            input: input.as_raw_fd(),
        };
        let spec = ServerSpec {
            plugin,
            command,
            grants: grants.clone(),
            data,
            withheld,
        };

        let allow = format!(
            "clinch plugin allow {} --server {}",
            owner.argument(),
            quoted(&self.name)
        );
        let mut is_refused = false;
        let on_gap = |gap: Gap| match gap {
            Gap::Confinement if !grants.covers(&Permission::Run) => is_refused = true,
            gap => host.warn(Error::new(ErrorKind::Unenforced, gap.to_string())),
        };
        let signals = signals::until_abandoned().map_err(cannot_start)?;
        let server = host.spawn_server(spec).await.map_err(cannot_start)?;
        let status = server.wait(signals, on_gap).await.map_err(cannot_start)?;
        match status.code() {
            _ if is_refused => Err(self
                .error("is not started, because this system cannot confine programs")
                .with_help(format!("to run it unconfined: {allow} --run"))),
            Some(OUT_OF_MEMORY) => Err(self
                .error(&format!(
                    "was stopped for using more than {memory_mib} MiB of memory"
                ))
                .with_help(format!(
                    "raise that with: clinch plugin limit {} --max-memory MIB",
                    owner.argument()
                ))),
            Some(code @ 1..) if !grants.is_all() && code != i32::from(NOT_FOUND) => {
                let help = self.advice(&allow, &grants);
                host.warn(self.error("failed, and it runs confined").with_help(help));
                Ok(status)
            }
            _ => Ok(status),
        }
    }

    /// The variables that the server declares, without those of the user's that it is not granted.
    fn variables(
        &self,
        host: &Host,
        owner: &Owner,
        missing: &Needs,
    ) -> Result<Vec<(String, OsString)>, Error> {
        let (mut found, mut lacking) = (Vec::new(), None);
        for (key, variable) in &self.program.env {
            let source = variable.from.as_ref();
            let own = source.filter(|name| !missing.variables.contains(*name));
            let own = own.and_then(env::var_os).filter(|value| !value.is_empty());
            match own.or_else(|| variable.value.as_ref().map(OsString::from)) {
                Some(value) => found.push((key.clone(), value)),
                None if variable.is_required => lacking = source,
                None => {}
            }
        }
        let refused = |missing| refusal(&self.origin(), owner, &self.name, missing);
        match lacking {
            Some(name) if missing.variables.contains(name) => Err(refused(missing)),
            Some(name) => Err(self.error(&format!("needs the variable {name}; set it"))),
            None => {
                if is_withheld(missing) {
                    host.warn(refused(missing));
                }
                Ok(found)
            }
        }
    }

    /// The kernel does not say what it refused, so this can only guess.
    fn advice(&self, allow: &str, grants: &Grants) -> String {
        match npm::registry_for(&self.program.command).map(Permission::Net) {
            Some(host) if !grants.covers(&host) => {
                let target = host.parts().1.unwrap_or_default();
                format!(
                    "npm may not {host}; grant it with: {allow} --net {}",
                    quoted(&target)
                )
            }
            _ => format!("if it needs more, add --net, --read, --write or --env to: {allow}"),
        }
    }

    fn origin(&self) -> Origin {
        Origin {
            path: self.entry.clone(),
            name: self.plugin.clone(),
            phase: Phase::Setup,
        }
    }

    fn error(&self, predicate: &str) -> Error {
        error(&self.origin(), &self.name, predicate)
    }
}

/// Returns whether any variable that the server lacks a grant for is set and not empty.
pub(super) fn is_withheld(missing: &Needs) -> bool {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    missing.variables.iter().any(is_set)
}
