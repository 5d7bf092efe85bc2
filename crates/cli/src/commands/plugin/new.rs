//! `clinch plugin new`

use std::path::PathBuf;
use std::process::ExitCode;

use clinch_authoring::scaffold;
use clinch_base::files::{absolute, name_of};
use clinch_sandbox::advice::quoted;

use crate::output::{report, terminal};

#[derive(clap::Args)]
#[command(after_help = "Example:
  clinch plugin new weather")]
pub struct Args {
    /// The package's name, such as weather or @acme/weather; or the path of a folder to make
    name: String,
}

pub fn run(Args { name }: Args) -> ExitCode {
    let (folder, name) = match name
        .strip_prefix('@')
        .and_then(|scoped| scoped.split_once('/'))
    {
        Some((_, last)) => (PathBuf::from(last), name.clone()),
        None => (PathBuf::from(&name), name_of(&absolute(name.as_ref()))),
    };
    if !scaffold::is_name(&name) {
        return report::misuse(format!(
            "{name:?} cannot be a package's name; use lower-case letters, digits and dashes"
        ));
    }
    match scaffold::write(&absolute(&folder), &name) {
        Ok(files) => {
            let folder = terminal::line(&quoted(&folder.to_string_lossy()));
            terminal::print(&format!(
                "Made {name} in {folder}:\n  {}\n\nNext:\n  cd {folder}\n  clinch plugin test\n  clinch plugin validate --strict",
                files.join("\n  ")
            ))
        }
        Err(error) => report::failure(&error, false),
    }
}
