//! `clinch cline --host`, which the relay starts from inside Cline.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::thread;

use clinch_base::dirs::Dirs;
use clinch_base::{Error, Event};
use clinch_frontends::relay::{Bridge, Settings, write_message};
use tokio::sync::mpsc;

use crate::output::{report, terminal};
use crate::process::{runtime, system_error};

/// How many warnings one bridge prints. A plugin may fail in a hook for every event of a long session.
const MAX_WARNINGS: usize = 100;

/// Standard input and output carry Cline's messages, one a line.
pub fn run(settings: &Path) -> Result<ExitCode, Error> {
    let settings = Settings::read(settings)?;
    let (sender, lines) = mpsc::unbounded_channel();
    let read = move || {
        io::stdin()
            .lines()
            .map_while(Result::ok)
            .all(|line| sender.send(line).is_ok())
    };
    let reader = thread::Builder::new().spawn(read);
    reader.map_err(|error| system_error("cannot start", error))?;

    let to_cline = |message| drop(write_message(io::stdout().lock(), &message));
    let (verbose, seen) = (settings.verbose, Mutex::new(HashSet::new()));
    let to_user = move |event: Event| {
        let is_warning = matches!(event, Event::Warning(_));
        if verbose || is_warning {
            let (text, mut seen) = (
                report::event_text(&event, verbose, false),
                seen.lock().unwrap(),
            );
            if !is_warning || seen.len() < MAX_WARNINGS && seen.insert(text.clone()) {
                terminal::eprint(&(text + "\n"));
            }
        }
    };
    let bridge = Bridge::new(
        &settings,
        Dirs::from_environment()?,
        Arc::new(to_cline),
        Arc::new(to_user),
    );
    runtime()?.block_on(async move { bridge.serve(lines).await });
    Ok(ExitCode::SUCCESS)
}
