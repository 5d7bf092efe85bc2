//! `clinch plugin deps`

use std::path::PathBuf;
use std::process::ExitCode;

use clinch_base::Error;
use clinch_base::files::absolute;
use clinch_install::SkippedScript;
use serde_json::json;

use crate::args::check::CheckArgs;
use crate::output::format::{counted, from_here};
use crate::output::{report, terminal};
use crate::signals;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clinch plugin deps
  clinch plugin deps weather --dev")]
pub struct Args {
    /// The package's folder
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// Also install its devDependencies, apart from @cline/*
    #[arg(long)]
    dev: bool,
    /// Print the packages as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    check: CheckArgs,
}

pub fn run(args: Args) -> ExitCode {
    report::conclude(signals::interruptible(install(&args)), args.json)
}

async fn install(args: &Args) -> Result<ExitCode, Error> {
    let (folder, installer) = (absolute(&args.folder), args.check.installer()?);
    let installed = installer.install_dependencies(&folder, args.dev).await?;
    if !installed.skipped_scripts.is_empty() {
        let scripts = SkippedScript::list(&installed.skipped_scripts);
        report::note(&format!("--allow-scripts would also run: {scripts}"));
    }
    let (packages, modules) = (installed.packages, folder.join("node_modules"));
    Ok(match packages.len() {
        _ if args.json => {
            let path = modules.to_string_lossy();
            terminal::print_json_line(&json!({ "path": path, "packages": packages }))
        }
        0 => terminal::print("There is nothing to install"),
        count => terminal::print_lines([format!(
            "Installed {} in {}",
            counted(count, "package"),
            from_here(&modules)
        )]),
    })
}
