//! `clinch plugin test`

mod coverage;
mod output;
mod watch;

use std::mem::take;
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clinch_authoring::testing::coverage::Coverage;
use clinch_authoring::testing::project::Project;
use clinch_authoring::testing::{Runner, project};
use clinch_authoring::{Isolation, scaffold};
use clinch_base::files::{absolute, write_report};
use clinch_base::{Error, ErrorKind, Event};
use clinch_store::permissions::Seconds;
use futures::{StreamExt, stream};

use crate::args::check;
use crate::args::check::CheckArgs;
use crate::args::debug::DebugArgs;
use crate::output::report::status;
use crate::output::{report, terminal};
use crate::{process, signals};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(90);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clinch plugin test --watch
  clinch plugin test weather --filter forecast
  clinch plugin test --min-coverage 90 --lcov lcov.info")]
pub struct Args {
    /// Test files, or folders to search for *.test.ts
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Run only the tests with this in their name or their suite's (repeatable)
    #[arg(long = "filter", short, value_name = "TEXT")]
    filters: Vec<String>,
    /// Run the tests again whenever a file changes
    #[arg(long, short)]
    watch: bool,
    /// The format of the report on standard output
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Also write JUnit XML to this file
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Show how much of the plugin's source the tests have run
    #[arg(long)]
    coverage: bool,
    /// Measure coverage, and write it to this file in lcov's format
    #[arg(long, value_name = "FILE")]
    lcov: Option<PathBuf>,
    /// Measure coverage, and fail if less than this share of the lines has run
    #[arg(long, value_name = "PERCENT", value_parser = coverage::percentage)]
    min_coverage: Option<f64>,
    /// Write snapshots, instead of comparing with them
    #[arg(long, short, alias = "test-update-snapshots")]
    update_snapshots: bool,
    /// Let `only` choose tests even in CI, where it otherwise fails
    #[arg(long)]
    allow_only: bool,
    /// The time limit for each test [default: 90]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<Seconds>,
    /// How many files to run at a time [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// Show output, logs and events as they come, and stack traces
    #[arg(long, short)]
    verbose: bool,
    /// Print the types of the harness, for clinch.d.ts, and run nothing
    #[arg(long, exclusive = true)]
    types: bool,
    #[command(flatten)]
    debug: DebugArgs,
    #[command(flatten)]
    check: CheckArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A line for each test, then each failure
    Text,
    /// JUnit XML
    Junit,
}

pub fn run(args: Args) -> ExitCode {
    if args.types {
        return terminal::print(scaffold::HARNESS_TYPES.trim_end());
    }
    let failed = |error| report::failure(&error, args.verbose);
    let work = async {
        let isolation = args.check.isolation()?;
        if !args.watch {
            return run_once(&args, &isolation).await;
        }
        let mut watcher = watch::watcher(args.junit.iter().chain(&args.lcov))?;
        loop {
            // The watches are set before the run, so that a change during it counts.
            watch::add(&mut watcher, &args.paths)?;
            run_once(&args, &isolation).await.unwrap_or_else(failed);
            terminal::eprint("Waiting for changes...");
            watcher.changed().await;
        }
    };
    signals::interruptible(work).unwrap_or_else(failed)
}

async fn run_once(args: &Args, isolation: &Isolation) -> Result<ExitCode, Error> {
    let (start, installer, mut projects) = (Instant::now(), args.check.installer()?, Vec::new());
    let (debugging, verbose) = (args.debug.debugging(), args.verbose);
    // A debugger's breakpoints are in the user's own files, and not in a copy.
    let ships = debugging.is_none();
    for (folder, files) in project::find(&args.paths)? {
        projects.push(Project::open(folder, files, &installer, isolation, ships).await?);
    }
    if projects.is_empty() {
        let places: Vec<_> = args
            .paths
            .iter()
            .map(|path| absolute(path).display().to_string())
            .collect();
        let cause = format!(
            "there is no test file in {}; name one *.test.ts, as `clinch plugin new` does",
            places.join(", ")
        );
        return Err(Error::new(ErrorKind::NotFound, cause));
    }

    let (default_timeout, jobs) = match debugging {
        Some(_) => (Seconds::MAX.0, 1),
        None => (DEFAULT_TIMEOUT, check::jobs(args.jobs)),
    };
    let runner = Runner {
        isolation,
        filters: &args.filters,
        refuses_only: process::is_in_ci() && !args.allow_only,
        updates_snapshots: args.update_snapshots,
        measures_coverage: args.coverage || args.lcov.is_some() || args.min_coverage.is_some(),
        timeout: args.timeout.map_or(default_timeout, |limit| limit.0),
        debugging,
        listener: Arc::new(move |event| match &event {
            Event::Warning(error) if error.kind() == ErrorKind::Unenforced => {
                check::report_gap(&event)
            }
            _ if verbose => report::event(&event, true),
            _ => {}
        }),
    };
    let files = projects
        .iter()
        .flat_map(|project| project.files.iter().map(move |file| (project, file)));
    let running = stream::iter(files)
        .map(|(project, file)| runner.run(project, file))
        .buffered(jobs);
    let show = |file: &_| {
        if let Some(text) = output::listing(file).filter(|_| args.format == Format::Text) {
            terminal::print(&text);
        }
    };
    let mut reports: Vec<_> = running.inspect(show).collect().await;

    let printed = terminal::print(&match args.format {
        Format::Text => output::conclusion(&reports, start.elapsed(), verbose),
        Format::Junit => output::junit(&reports),
    });
    if let Some(file) = &args.junit {
        write_report(file, &output::junit(&reports))?;
    }
    if runner.measures_coverage {
        let mut total = Coverage::default();
        for file in &mut reports {
            total.merge(take(&mut file.coverage));
        }
        report_coverage(args, &total)?;
    }
    let mut tests = reports.iter().flat_map(|file| &file.tests).peekable();
    if tests.peek().is_none() {
        let cause = "no test has that in its name";
        return Err(Error::new(ErrorKind::NotFound, cause));
    }
    Ok(status(tests.all(|test| test.failures.is_empty()), printed))
}

fn report_coverage(args: &Args, total: &Coverage) -> Result<(), Error> {
    let table = format!("\n{}", coverage::table(total));
    match args.format {
        Format::Text => _ = terminal::print(&table),
        Format::Junit => terminal::eprint(&table),
    }
    if let Some(file) = &args.lcov {
        write_report(file, &coverage::lcov(total))?;
    }
    (args.min_coverage).map_or(Ok(()), |minimum| coverage::check(total, minimum))
}
