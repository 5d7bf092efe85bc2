//! Works out how a plugin's stdio server is to be run: its confinement and its variables.

use std::env;
use std::ffi::OsString;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::process::ExitStatus;

use clinch_base::error::{Origin, Phase};
use clinch_base::files::real_path;
use clinch_base::{Error, ErrorKind, imports};
use clinch_host::Supervisor;
use clinch_sandbox::advice::quoted;
use clinch_sandbox::kernel::Gap;
use clinch_sandbox::plan::{NOT_FOUND, OUT_OF_MEMORY, Plan, ServerCommand};
use clinch_sandbox::{Enclosure, Grants, Permission};
use clinch_store::owner::Owner;
use clinch_store::permissions::Needs;
use serde::{Deserialize, Serialize};

use super::declaration::Program;
use super::{error, npm, refusal, relay};

/// Holds an [`Order`] for `mcp exec`, from a session that has run the plugin's `setup` already.
pub const ORDER_VARIABLE: &str = "CLINCH_MCP_ORDER";

/// A server to run. Both ends are the same binary, so the format has no version.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub name: String,
    pub program: Program,
    pub entry: PathBuf,
    pub plugin: Option<String>,
    pub terms: Terms,
}

/// What a run's options say about servers.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    pub cline_dir: Option<PathBuf>,
    pub workspace: PathBuf,
    pub grants: Grants,
    pub max_memory: Option<u32>,
}

impl Order {
    /// Runs the server on this process's standard streams, until it ends. `supervisor` has the terms.
    pub async fn run(&self, supervisor: &Supervisor) -> Result<ExitStatus, Error> {
        let identity = supervisor.identify(&self.entry);
        let (owner, entry) = (&*identity.owner, real_path(&self.entry));
        let grant = supervisor.permissions.get(&owner.key).server(&self.name);
        let needs = self.program.needs();
        let missing = grant.missing(&needs, &supervisor.grants);
        let declared = self.variables(supervisor, owner, &missing)?;
        let grants = grant.grants.iter().chain(supervisor.grants.iter());
        let grants: Grants = grants.cloned().collect();

        let files = imports::files(&entry);
        let code = owner.code(&entry, &files, &supervisor.sandbox.home);
        let data = supervisor.state.server_folder(&owner.key, &self.name);
        let for_npm = npm::variables(data.as_deref(), &grants);
        let Enclosure {
            policy,
            mut variables,
            warnings,
        } = supervisor.sandbox.enclose(code, Vec::new(), data, &grants);
        warnings.into_iter().for_each(|it| supervisor.warn(it));
        variables.retain(|(name, _)| {
            // It has these under the names that it declared.
            let is_source = needs.variables.contains(&*name.to_string_lossy());
            name != ORDER_VARIABLE && (grants.is_all() || !is_source)
        });
        let cwd = match &self.program.cwd {
            Some(folder) => supervisor.workspace.join(folder),
            None => entry.parent().unwrap_or(&entry).to_owned(),
        };
        variables.push(("PATH".into(), supervisor.state.search_path()));
        variables.push(("PWD".into(), cwd.clone().into()));

        let input = relay::lend_input().map_err(|cause| self.cannot_start(&cause))?;
        let memory_mib = identity.limits.memory_mib();
        let plan = Plan {
            program: clinch_sandbox::plan::Program::Server(ServerCommand {
                program: self.program.command.clone(),
                args: self.program.args.clone(),
                cwd,
                variables: for_npm.into_iter().chain(declared).collect(),
                input: input.as_raw_fd(),
            }),
            policy,
            memory_mib: Some(memory_mib),
            is_audited: false,
            inspector: None,
        };
        let allow = format!(
            "clinch plugin allow {} --server {}",
            owner.argument(),
            quoted(&self.name)
        );
        let mut is_refused = false;
        let on_gap = |gap: Gap| match gap {
            Gap::Confinement if !grants.covers(&Permission::Run) => is_refused = true,
            gap => supervisor.warn(Error::new(ErrorKind::Unenforced, gap.to_string())),
        };
        let status = relay::run(&supervisor.binary, variables, &plan, on_gap).await;
        let status = status.map_err(|cause| self.cannot_start(&cause))?;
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
            Some(code @ 1..) if plan.is_confined() && code != i32::from(NOT_FOUND) => {
                let help = self.advice(&allow, &grants);
                supervisor.warn(self.error("failed, and it runs confined").with_help(help));
                Ok(status)
            }
            _ => Ok(status),
        }
    }

    /// Those that it declares, less the user's that are `missing` from its grant.
    fn variables(
        &self,
        supervisor: &Supervisor,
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
                    supervisor.warn(refused(missing));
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

    fn cannot_start(&self, cause: &std::io::Error) -> Error {
        self.error(&format!("cannot be started: {cause}"))
    }
}

/// Whether a grant would make a difference now.
pub(super) fn is_withheld(missing: &Needs) -> bool {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    missing.variables.iter().any(is_set)
}
