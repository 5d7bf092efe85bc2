//! `clinch plugin pack`

use std::path::PathBuf;
use std::process::ExitCode;

use clinch_authoring::shipment::{Listing, Shipment};
use clinch_base::Error;
use clinch_base::files::{absolute, metadata};
use serde_json::json;

use crate::args::check::CheckArgs;
use crate::output::format::{counted, mib};
use crate::output::{report, terminal};
use crate::signals;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clinch plugin pack
  clinch plugin pack weather --json")]
pub struct Args {
    /// The package's folder
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    check: CheckArgs,
}

pub fn run(args: Args) -> ExitCode {
    report::conclude(signals::interruptible(pack(&args)), args.json)
}

async fn pack(args: &Args) -> Result<ExitCode, Error> {
    if !metadata(&args.folder)?.is_dir() {
        return Err(Error::file(&args.folder, "give the folder of a package"));
    }
    let shipment = Shipment::of(&absolute(&args.folder), &args.check.installer()?).await?;
    let listing = shipment.listing();
    let faults = [shipment.faults.clone(), shipment.outside_dependencies()].concat();
    let printed = if args.json {
        let mut report = json!(listing);
        report["errors"] = faults.iter().map(Error::to_string).collect();
        terminal::print_json(&report)
    } else {
        terminal::print_lines(lines(&listing))
    };
    faults.iter().for_each(|fault| report::error(fault, false));
    Ok(report::status(faults.is_empty(), printed))
}

fn lines(listing: &Listing) -> Vec<String> {
    let name = match (&listing.name, &listing.version) {
        (Some(name), Some(version)) => format!("{name}@{version}"),
        (Some(name), None) => name.clone(),
        (None, _) => "The package".to_owned(),
    };
    let (files, total) = (counted(listing.files.len(), "file"), size(listing.bytes));
    let mut lines = vec![format!("{name} ships {files}, {total}:")];
    let shipped = listing.files.iter();
    lines.extend(shipped.map(|file| format!("  {:>9}  {}", size(file.bytes), file.path)));
    if !listing.omitted.is_empty() {
        lines.extend([String::new(), "Left out:".to_owned()]);
    }
    let omitted = listing.omitted.iter();
    lines.extend(omitted.map(|file| format!("  {} ({})", file.path, file.reason)));
    lines
}

fn size(bytes: u64) -> String {
    match bytes {
        ..1024 => format!("{bytes} B"),
        1024..0x10_0000 => format!("{:.1} KiB", bytes as f64 / 1024.0),
        _ => mib(bytes),
    }
}
