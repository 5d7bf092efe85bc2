//! `clinch generate`: what a shell and `man` need, from the definition of the command line.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use clap_complete::Shell;
use clinch_base::files::At;

use crate::output::{report, terminal};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a shell's completion script
    Completions {
        /// The shell that will read the script
        shell: Shell,
    },
    /// Write a manual page for each command into a folder
    Man {
        /// The folder, such as ~/.local/share/man/man1; it is made if it is missing
        folder: PathBuf,
    },
}

pub fn run(command: Command, mut cli: clap::Command) -> ExitCode {
    match command {
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut cli, "clinch", &mut script);
            terminal::print(String::from_utf8_lossy(&script).trim_end())
        }
        Command::Man { folder } => {
            let written =
                fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(cli, &folder));
            report::conclude(written.at(&folder).map(|()| ExitCode::SUCCESS), false)
        }
    }
}
