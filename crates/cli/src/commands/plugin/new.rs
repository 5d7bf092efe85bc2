//! `clinch plugin new`

use std::path::PathBuf;
use std::process::ExitCode;

use clinch_authoring::scaffold::{self, UNKNOWN_ACTION};
use clinch_base::files::{absolute, name_of};
use clinch_sandbox::advice::quoted;

use crate::output::{report, terminal};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clinch plugin new weather
  clinch plugin new no-force-push --template guard")]
pub struct Args {
    /// The package's name, such as weather or @acme/weather; or the path of a folder to make
    name: String,
    /// What the plugin is to start as
    #[arg(long, short, value_enum, default_value_t = Template::Tool)]
    template: Template,
    /// The GitHub repository and commit or tag of clinch that the package's workflow is to use
    #[arg(long, value_name = "OWNER/NAME@REF", value_parser = action, default_value = scaffold::OWN_ACTION)]
    action: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Template {
    /// A tool for the model to call
    Tool,
    /// A hook that refuses some commands and edits
    Guard,
}

fn action(text: &str) -> Result<String, &'static str> {
    let action = scaffold::is_action(text).then(|| text.to_owned());
    action.ok_or("write it as in a workflow's `uses`: owner/name@ref")
}

pub fn run(
    Args {
        name,
        template,
        action,
    }: Args,
) -> ExitCode {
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
    let template = match template {
        Template::Tool => scaffold::Template::Tool,
        Template::Guard => scaffold::Template::Guard,
    };
    let uses = action.as_deref().unwrap_or(UNKNOWN_ACTION);
    match scaffold::write(&absolute(&folder), &name, template, uses) {
        Ok(files) => {
            if action.is_none() {
                report::note(&format!(
                    "before you push, replace {UNKNOWN_ACTION} in .github/workflows/ci.yml with where you got clinch"
                ));
            }
            let folder = terminal::line(&quoted(&folder.to_string_lossy()));
            terminal::print(&format!(
                "Made {name} in {folder}:\n  {}\n\nNext:\n  cd {folder}\n  clinch plugin test\n  clinch plugin validate --strict",
                files.join("\n  ")
            ))
        }
        Err(error) => report::failure(&error, false),
    }
}
