//! `clinch keep`

use std::path::PathBuf;
use std::process::ExitCode;

use clinch_base::Error;
use clinch_base::dirs::Dirs;
use clinch_host::workspace;
use clinch_store::keep::Keep;
use serde_json::json;

use crate::output::{report, terminal};

#[derive(clap::Args)]
#[command(after_help = "--keep and --no-keep override it for one call.

Examples:
  clinch keep on --workspace .
  clinch keep off")]
pub struct Args {
    /// Whether plugins keep running, with their state, between calls [default: show the setting]
    setting: Option<Setting>,
    /// Set it for this workspace alone
    #[arg(long, value_name = "DIR", requires = "setting")]
    workspace: Option<PathBuf>,
    /// Print the setting as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Setting {
    On,
    Off,
}

pub fn run(args: Args) -> ExitCode {
    let word = |is_on: bool| if is_on { "on" } else { "off" };
    let print = |Keep {
                     everywhere,
                     workspaces,
                     ..
                 }| match args.json {
        true => terminal::print_json_line(&json!({ "keep": everywhere, "workspaces": workspaces })),
        false => {
            let exception = |(folder, is_on): (&PathBuf, &bool)| {
                format!("It is {} in {}", word(*is_on), folder.display())
            };
            let rule = format!("Keeping plugins between calls is {}.", word(everywhere));
            terminal::print_lines([rule].into_iter().chain(workspaces.iter().map(exception)))
        }
    };
    report::conclude(apply(&args).map(print), args.json)
}

fn apply(args: &Args) -> Result<Keep, Error> {
    let cline = Dirs::from_environment()?.cline;
    if let Some(setting) = args.setting {
        let folder = args
            .workspace
            .as_deref()
            .map(workspace::check)
            .transpose()?;
        Keep::store(&cline, folder.as_deref(), setting == Setting::On)?;
    }
    Keep::read(&cline)
}
