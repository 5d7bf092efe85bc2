//! `clinch secrets`

use std::collections::BTreeSet;
use std::process::ExitCode;

use clinch_base::Error;
use clinch_base::dirs::Dirs;
use clinch_sandbox::SecretPattern;
use clinch_store::permissions::PermissionStore;

use crate::output::{report, terminal};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the patterns that you have added
    List(Output),
    /// Keep the files that match from plugins, in the sessions that start from now on
    #[command(after_help = "Examples:
  clinch secrets add '*.token' config/production.yml
  clinch secrets add ~/work/app/private")]
    Add(ChangeArgs),
    /// Take patterns off the list
    Remove(ChangeArgs),
}

#[derive(clap::Args)]
pub struct Output {
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct ChangeArgs {
    /// A name or a path, with a shell's wildcards. It matches at any depth, unless it starts with / or ~/
    #[arg(required = true, value_name = "PATTERN")]
    patterns: Vec<SecretPattern>,
    #[command(flatten)]
    output: Output,
}

pub fn run(command: Command) -> ExitCode {
    let (Command::List(output)
    | Command::Add(ChangeArgs { output, .. })
    | Command::Remove(ChangeArgs { output, .. })) = &command;
    let print = |patterns: BTreeSet<SecretPattern>| match output.json {
        true => terminal::print_json_line(&patterns),
        false if patterns.is_empty() => {
            terminal::print("Only the built-in list of secrets applies.")
        }
        false => terminal::print_lines(patterns.iter().map(ToString::to_string)),
    };
    report::conclude(apply(&command).map(print), output.json)
}

fn apply(command: &Command) -> Result<BTreeSet<SecretPattern>, Error> {
    let cline = Dirs::from_environment()?.cline;
    let (Command::Add(args) | Command::Remove(args)) = command else {
        return Ok(PermissionStore::read(&cline)?.secret_files);
    };
    PermissionStore::update(&cline, |permissions| {
        for pattern in &args.patterns {
            if let Command::Add(_) = command {
                permissions.secret_files.insert(pattern.clone());
            } else if !permissions.secret_files.remove(pattern) {
                report::note(&format!("{pattern} was not on the list"));
            }
        }
        permissions.secret_files.clone()
    })
}
