//! `clinch plugin`

mod deps;
mod inspect;
mod install;
mod list;
mod manage;
mod new;
mod pack;
pub(super) mod permissions;
mod supply;
mod sync;
mod test;
mod trust;
mod update;
mod validate;

use std::process::ExitCode;

use clap::Subcommand;

use crate::args::store::StoreArgs;

#[derive(Subcommand)]
pub enum Command {
    /// Install a plugin: globally, or into a project with --cwd
    #[command(visible_alias = "i")]
    Install(install::Args),
    /// List the project's and the global plugins, without running them
    List(StoreArgs),
    /// Load plugins, and list what each of them adds
    Inspect(inspect::Args),
    /// List the plugins whose sources have something newer
    Outdated(update::OutdatedArgs),
    /// Update plugins from their sources, and show what changed
    Update(update::Args),
    /// Go back to the version that a plugin replaced
    Rollback(manage::Args),
    /// Remove an installed plugin
    #[command(visible_alias = "remove")]
    Uninstall(manage::Args),
    /// Keep a plugin from loading, here and in Cline
    Disable(manage::Args),
    /// Let a disabled plugin load again
    Enable(manage::Args),
    /// Make a project's plugins what .cline/plugins.lock says
    Sync(sync::Args),
    /// Fetch zod, yaml and nanoid for plugins that count on Cline to supply them
    Supply(supply::Args),
    /// Let a project's own plugins and MCP servers run, and give what its policy asks for
    Trust(trust::Args),
    /// Show a plugin's grants and limits, or with no name every grant
    Permissions(permissions::ShowArgs),
    /// Grant a plugin more than the defaults, or take one away
    Allow(permissions::AllowArgs),
    /// Take back a plugin's grants: those named, or else all
    Revoke(permissions::ChangeArgs),
    /// Set a plugin's memory and time limits, and how its guard fails
    Limit(permissions::LimitArgs),
    /// Write a plugin package to start from
    New(new::Args),
    /// Install the dependencies of a package that you are working on, in its node_modules
    Deps(deps::Args),
    /// Run a plugin's *.test.ts files
    Test(test::Args),
    /// Check that plugins, as they would be shipped, work in Cline
    Validate(validate::Args),
    /// List the files that a package would ship, and those that it would leave out
    Pack(pack::Args),
}

pub fn run(command: Command) -> ExitCode {
    match command {
        Command::Inspect(args) => inspect::run(args),
        Command::Install(args) => install::run(args),
        Command::Uninstall(args) => manage::uninstall(args),
        Command::List(args) => list::run(args),
        Command::Enable(args) => manage::set_enabled(args, true),
        Command::Disable(args) => manage::set_enabled(args, false),
        Command::Update(args) => update::run(args),
        Command::Rollback(args) => manage::rollback(args),
        Command::Outdated(args) => update::outdated(args),
        Command::Sync(args) => sync::run(args),
        Command::Supply(args) => supply::run(args),
        Command::Permissions(args) => permissions::show(args),
        Command::Allow(args) => permissions::allow(args),
        Command::Revoke(args) => permissions::revoke(args),
        Command::Limit(args) => permissions::limit(args),
        Command::Trust(args) => trust::run(args),
        Command::New(args) => new::run(args),
        Command::Validate(args) => validate::run(args),
        Command::Deps(args) => deps::run(args),
        Command::Pack(args) => pack::run(args),
        Command::Test(args) => test::run(args),
    }
}
