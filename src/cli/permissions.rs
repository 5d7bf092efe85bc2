//! `clinch plugin permissions`, `allow`, `revoke` and `limit`

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use super::grants::{self, GrantArgs};
use super::session::memory;
use super::store::{FetchArgs, StoreArgs};
use super::terminal::{self, line};
use super::{USAGE, report};
use crate::error::Phase;
use crate::install::Installer;
use crate::permissions::advice::Advisor;
use crate::permissions::trust::{self, Candidate};
use crate::permissions::{Entry, Grants, Guard, Ledger, Limits, Owner, Seconds};
use crate::store::discovery;
use crate::{Error, ErrorKind};

#[derive(clap::Args)]
pub struct Args {
    /// An installed plugin's name, a file or a package folder
    plugin: PathBuf,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Args)]
pub struct AllowArgs {
    #[command(flatten)]
    target: Args,
    #[command(flatten)]
    grants: GrantArgs,
    /// What its package.json asks for
    #[arg(long)]
    requested: bool,
}

#[derive(clap::Args)]
pub struct RevokeArgs {
    #[command(flatten)]
    target: Args,
    #[command(flatten)]
    grants: GrantArgs,
}

#[derive(clap::Args)]
pub struct LimitArgs {
    #[command(flatten)]
    target: Args,
    /// Its heap, buffers and programs together [default: 1024]
    #[arg(long, value_name = "MIB", value_parser = memory())]
    max_memory: Option<u32>,
    /// For each of import and setup [default: 30]
    #[arg(long, value_name = "SECONDS")]
    load_timeout: Option<Seconds>,
    /// For a hook [default: 10]
    #[arg(long, value_name = "SECONDS")]
    hook_timeout: Option<Seconds>,
    /// For any other call [default: a tool's timeoutMs, else 60]
    #[arg(long, value_name = "SECONDS")]
    tool_timeout: Option<Seconds>,
    /// What becomes of a tool call when its beforeTool hook fails, or it does not load [default: closed]
    #[arg(long, value_name = "MODE")]
    guard: Option<Guard>,
    /// Go back to the defaults first
    #[arg(long)]
    reset: bool,
}

pub fn show(args: Args) -> ExitCode {
    args.change(|_, _, entry| Ok(entry))
}

pub fn allow(
    AllowArgs {
        target,
        grants,
        requested,
    }: AllowArgs,
) -> ExitCode {
    let mut grants = grants.grants();
    if grants.is_empty() && !requested {
        let cause = "say what to allow: --read, --write, --net, --env, --run, --all or --requested";
        report::error(&Error::new(ErrorKind::Configuration, cause), false);
        return ExitCode::from(USAGE);
    }
    target.change(|installer, plugin, _| {
        let advisor = Advisor::new(&installer.dirs, &installer.worker_binary);
        for permission in grants
            .iter()
            .filter(|permission| advisor.is_reckless(permission))
        {
            report::note(&format!(
                "a plugin that may {permission} can reach Cline's settings or plugins"
            ));
        }
        if requested {
            let request = installer.fair(
                &plugin.owner.argument(),
                plugin.owner.request(&plugin.entries)?,
            );
            grants.extend(request.iter().cloned());
        }
        Ledger::edit(&installer.dirs.cline, &plugin.owner.key, |entry| {
            entry.grants.extend(grants.iter().cloned())
        })
    })
}

pub fn revoke(RevokeArgs { target, grants }: RevokeArgs) -> ExitCode {
    let unwanted = grants.grants();
    target.change(|installer, plugin, before| {
        let kept = before.grants.beyond(&unwanted);
        for permission in unwanted.iter() {
            if let Some(wider) = kept.iter().find(|granted| granted.covers(permission)) {
                let cause = format!("it could still {permission}, by its grant to {wider}; revoke that, and allow what it should keep");
                return Err(Error::new(ErrorKind::Configuration, cause));
            }
            if !before.grants.iter().any(|granted| permission.covers(granted)) {
                report::note(&format!("it had no grant to {permission}"));
            }
        }
        Ledger::edit(&installer.dirs.cline, &plugin.owner.key, |entry| {
            entry.grants.retain(|granted| !unwanted.is_empty() && !unwanted.covers(granted));
        })
    })
}

pub fn limit(args: LimitArgs) -> ExitCode {
    let LimitArgs {
        target,
        max_memory,
        load_timeout,
        hook_timeout,
        tool_timeout,
        guard,
        reset,
    } = args;
    let limits = Limits {
        max_memory,
        load_timeout,
        hook_timeout,
        tool_timeout,
        guard,
    };
    target.change(|installer, plugin, _| {
        Ledger::edit(&installer.dirs.cline, &plugin.owner.key, |entry| {
            entry.limits = limits.or(if reset {
                Limits::default()
            } else {
                entry.limits
            });
        })
    })
}

impl Args {
    /// Prints the plugin's entry as `change` leaves it.
    fn change(
        &self,
        change: impl FnOnce(&Installer, &Candidate, Entry) -> Result<Entry, Error>,
    ) -> ExitCode {
        self.store.run(&FetchArgs::default(), async |installer| {
            let ledger = Ledger::read(&installer.dirs.cline)?;
            let plugin = self.find(installer, &ledger)?;
            let entry = change(installer, &plugin, ledger.get(&plugin.owner.key))?;
            let request = plugin
                .owner
                .request(&plugin.entries)
                .unwrap_or_else(|error| {
                    report::warnings(&[error], false);
                    Grants::default()
                });
            Ok(print(&plugin.owner, &entry, &request, self.store.json))
        })
    }

    fn find(&self, installer: &Installer, ledger: &Ledger) -> Result<Candidate, Error> {
        let installed = |name: &str| {
            installer
                .find(name)
                .map(|plugin| discovery::within(&plugin.path))
        };
        let found = discovery::named(std::slice::from_ref(&self.plugin), installed);
        let mut plugins = trust::candidates(&found.entries, &installer.roots());
        if plugins.len() > 1 {
            return Err(Error::file(
                &self.plugin,
                "it holds several plugins; name one of their files",
            ));
        }
        plugins.pop().map_or_else(
            || {
                // What is broken or gone may still have grants.
                let owner = Owner::of(&self.plugin, &installer.roots());
                match found.failures.into_iter().next() {
                    Some(error)
                        if (!owner.path.exists() || owner.path.is_file())
                            && ledger.get(&owner.key) == Entry::default() =>
                    {
                        Err(error)
                    }
                    Some(error) if error.kind() == ErrorKind::NotFound => Err(error),
                    _ => Ok(Candidate {
                        owner,
                        entries: Vec::new(),
                    }),
                }
            },
            Ok,
        )
    }
}

fn print(
    owner: &Owner,
    Entry { grants, limits, .. }: &Entry,
    request: &Grants,
    as_json: bool,
) -> ExitCode {
    let [load, hook, tool] = [Phase::Load, Phase::Hook(""), Phase::Idle]
        .map(|phase| limits.time(&phase, None).as_secs_f64());
    let (memory, guard) = (
        limits.memory_mib(),
        if limits.fails_open() {
            "open"
        } else {
            "closed"
        },
    );
    if as_json {
        return terminal::print_json_line(&json!({
            "path": owner.path.to_string_lossy(),
            "grants": grants,
            "requested": request,
            "limits": { "maxMemory": memory, "loadTimeout": load, "hookTimeout": hook, "toolTimeout": tool, "guard": guard },
        }));
    }
    let name = owner.record.as_ref().map_or_else(
        || owner.path.display().to_string(),
        |record| record.plugin.name.clone(),
    );
    let mut text = match grants.is_empty() {
        true => line(&format!("{name} has the default permissions only.")),
        false => format!(
            "{}\n{}",
            line(&format!("Beyond the defaults, {name} may:")),
            grants::lines(grants)
        ),
    };
    let missing = request.beyond(grants);
    if !missing.is_empty() {
        text += format!(
            "\nIt asks for these too, which `plugin allow --requested` grants:\n{}",
            grants::lines(&missing)
        )
        .as_str();
    }
    terminal::print(&format!(
        "{text}\nLimits: {memory} MiB; {load} s to load, {hook} s a hook, {tool} s a tool; its guard fails {guard}."
    ))
}
