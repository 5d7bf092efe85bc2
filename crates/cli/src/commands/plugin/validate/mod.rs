//! `clinch plugin validate`

mod formats;
mod sarif;

use std::collections::HashSet;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, thread};

use clap::ValueEnum;
use clinch_authoring::validate::shard::Shard;
use clinch_authoring::validate::targets::Target;
use clinch_authoring::validate::{Code, Outcome, Validator, collection, targets};
use clinch_base::Error;
use clinch_base::files::write_report;
use clinch_store::discovery::is_bare_name;
use tokio_util::sync::CancellationToken;

use self::formats::{Format, Results};
use crate::args::check;
use crate::args::check::CheckArgs;
use crate::output::report::status;
use crate::output::{report, terminal};
use crate::process;
use crate::signals::Signals;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clinch plugin validate --strict
  clinch plugin validate plugins/ --report sarif=out.sarif
  clinch plugin validate --baseline npm:@acme/weather")]
pub struct Args {
    /// Files, packages, folders of plugins, installed names or install sources
    #[arg(value_name = "PLUGIN", default_value = ".")]
    plugins: Vec<String>,
    /// The format of the report on standard output
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Also write a report to a file, as in sarif=out.sarif (repeatable)
    #[arg(long = "report", value_name = "FORMAT=FILE", value_parser = report_file)]
    reports: Vec<(Format, PathBuf)>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Only load the plugins, and call none of their tools and hooks
    #[arg(long)]
    no_exercise: bool,
    /// Do not report these codes
    #[arg(long, value_name = "CODES", value_delimiter = ',')]
    ignore: Vec<Code>,
    /// Report even the codes that a package has switched off for itself
    #[arg(long)]
    no_package_ignores: bool,
    /// Fail on what is gone or stricter, and on wider permissions, since this earlier version
    #[arg(long, value_name = "SOURCE")]
    baseline: Option<String>,
    /// Check only the i-th of n equal shares of the plugins
    #[arg(long, value_name = "i/n")]
    shard: Option<Shard>,
    /// How many plugins to check at a time [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    #[command(flatten)]
    check: CheckArgs,
}

fn report_file(text: &str) -> Result<(Format, PathBuf), &'static str> {
    let parts = text.split_once('=').filter(|(_, file)| !file.is_empty());
    let (format, file) = parts.ok_or("write it as sarif=out.sarif")?;
    let format = Format::from_str(format, false)
        .or(Err("the format is text, json, sarif, junit or github"))?;
    Ok((format, file.into()))
}

pub fn run(args: Args) -> ExitCode {
    report::conclude(validate(&args), false)
}

fn validate(args: &Args) -> Result<ExitCode, Error> {
    let installer = args.check.installer()?;
    let expand = |argument: &String| {
        let note = |path: &Path| {
            report::note(&format!(
                "passed over {}, which does not look like a plugin, or is a link",
                path.display()
            ))
        };
        targets::expand(argument, || installer.list(), note)
    };
    let mut all: Vec<_> = args.plugins.iter().flat_map(expand).collect();
    // A folder of the same name as an install is likely to be its next version.
    let earlier = |name: &String| {
        let installs = is_bare_name(name).then(|| targets::installs(name, &installer.list()));
        installs.flatten().unwrap_or_else(|| expand(name))
    };
    let baselines: Vec<_> = args.baseline.iter().flat_map(earlier).collect();
    let places: HashSet<_> = all.iter().filter_map(Target::place).collect();
    if baselines
        .iter()
        .filter_map(Target::place)
        .any(|place| places.contains(&place))
    {
        let cause = "the baseline is the plugin that is being checked; name an installed plugin or an earlier version";
        return Ok(report::misuse(cause));
    }
    if all.len() > 1 && baselines.iter().any(|old| old.member.is_none()) {
        let cause = "the baseline is one plugin, and there are several to check; give a folder of their earlier versions";
        return Ok(report::misuse(cause));
    }
    if let Some(shard) = args.shard {
        all = shard.select(all);
    }
    let mut outcomes = match check_all(args, &all, &baselines)? {
        Ok(outcomes) => outcomes,
        Err(interrupted) => return Ok(interrupted),
    };

    collection::check(&all, &mut outcomes);

    let results = Results {
        outcomes: &outcomes,
        is_strict: args.strict,
    };
    let printed = terminal::print(&results.render(args.format, report::in_colour(&io::stdout())));
    for (format, file) in &args.reports {
        write_report(file, &results.render(*format, false))?;
    }
    let is_ok = outcomes.iter().all(|outcome| outcome.is_ok(args.strict));
    Ok(status(is_ok, printed))
}

/// Checks every target. The inner error is the exit status after a signal. Each thread has a
/// runtime of its own, since copying one plugin's files must not hold up the clock of another.
fn check_all(
    args: &Args,
    all: &[Target],
    baselines: &[Target],
) -> Result<Result<Vec<Outcome>, ExitCode>, Error> {
    let isolation = args.check.isolation()?;
    let (next, done, stop) = (
        AtomicUsize::new(0),
        Mutex::new(Vec::new()),
        CancellationToken::new(),
    );
    let work = async || {
        let validator = Validator {
            installer: &args.check.installer()?,
            isolation: &isolation,
            baselines,
            ignored: &args.ignore,
            heeds_packages: !args.no_package_ignores,
            exercises: !args.no_exercise,
        };
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(target) = all.get(index) else {
                return Ok(());
            };
            terminal::show_status(&format!(
                "Checking {} ({} of {})",
                target.label,
                index + 1,
                all.len()
            ));
            let outcome = validator.validate(target).await?;
            done.lock().unwrap().push((index, outcome));
        }
    };

    let runtime = process::runtime()?;
    let mut signals = runtime.block_on(async { Signals::listen() })?;
    let (interrupted, ends) = thread::scope(|scope| {
        let (running, mut all_ended) = tokio::sync::mpsc::channel::<()>(1);
        let spawn = |running| {
            let (work, stop) = (&work, &stop);
            scope.spawn(move || -> Result<(), Error> {
                let _running = running;
                process::runtime()?
                    .block_on(stop.run_until_cancelled(work()))
                    .unwrap_or(Ok(()))
            })
        };
        let threads: Vec<_> = std::iter::repeat_n(running, check::jobs(args.jobs).min(all.len()))
            .map(spawn)
            .collect();
        let interrupted = runtime.block_on(signals.unless(all_ended.recv())).err();
        stop.cancel();
        let ends = threads.into_iter().map(|thread| {
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        (interrupted, ends.collect::<Result<(), _>>())
    });
    ends?;
    let mut done = done.into_inner().unwrap();
    done.sort_by_key(|(index, _)| *index);
    Ok(interrupted.map_or_else(
        || Ok(done.into_iter().map(|(_, outcome)| outcome).collect()),
        Err,
    ))
}
