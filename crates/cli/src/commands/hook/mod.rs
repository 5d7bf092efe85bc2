//! `clinch hook`
//!
//! It runs before each of an agent's tool calls, so it does as little as it can: it starts no
//! runtime, reads no settings, and parses no options unless it has some.

mod failsafe;

use std::env;
use std::ffi::OsString;
use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::builder::PossibleValuesParser;
use clinch_base::dirs::Dirs;
use clinch_base::files::absolute;
use clinch_base::{Error, ErrorKind};
use clinch_frontends::hook::{ANSWER_TIME, Agent, Event, Reply, TIMEOUT_VARIABLE};
use clinch_frontends::resident::{Address, Client, MAX_INPUT_BYTES, Record, Task};

use self::failsafe::Failsafe;
use super::resident::{self, Options};
use crate::output::format::mib;
use crate::output::report;
use crate::process;

pub const NAME: &str = "hook";

/// What is kept of the time limit for giving up, first by the resident and then by this process.
const MAX_GRACE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(override_usage = "clinch hook <AGENT> [OPTIONS]")]
#[command(
    after_help = "An agent runs this, with an event on standard input. `clinch connect` sets that up.

Examples:
  clinch hook claude
  clinch hook codex --plugin env-blocker"
)]
pub struct Args {
    /// The agent whose event it is
    #[arg(value_parser = PossibleValuesParser::new(Agent::ALL.map(|agent| agent.name())))]
    agent: String,
    #[command(flatten)]
    options: Options,
}

/// Answers the event, if the words after `hook` are those of an agent. It returns only if they are
/// for clap to deal with: a request for help, or a mistake about the agent.
pub fn answer_if_asked(words: &[OsString]) {
    let Some((agent, options)) = words.split_first() else {
        return;
    };
    let wants_help = options.iter().any(|word| word == "--help" || word == "-h");
    if let Some(agent) = agent.to_str().and_then(|name| name.parse().ok())
        && !wants_help
    {
        answer(agent, options)
    }
}

/// Only options that come before the agent's name lead here.
pub fn run(args: Args) -> ExitCode {
    let agent = args.agent;
    report::misuse(format!(
        "put the options after the agent: clinch hook {agent} [OPTIONS]"
    ))
}

fn answer(agent: Agent, options: &[OsString]) -> ! {
    let (start, limit) = (Instant::now(), time_limit());
    Failsafe::run(agent, *limit.as_ref().unwrap_or(&ANSWER_TIME), |failsafe| {
        let input = read_input()?;
        let event = failsafe.hold(Event::parse(agent, &input)?);
        let limit = limit?;
        let grace = (limit / 8).min(MAX_GRACE);
        let client = Client {
            binary: &process::own_binary()?,
            task: Task::Hook {
                agent: agent.name().to_owned(),
                sender: (env::args_os().next().unwrap_or_default().display()).to_string(),
            },
            input: &input,
            deadline: start + limit - 2 * grace,
            grace,
        };
        Ok(ask(&client, agent, event, options)?.for_parent(event))
    })
}

fn ask(client: &Client, agent: Agent, event: &Event, words: &[OsString]) -> Result<Reply, Error> {
    let mut session = format!("{} {:?}", agent.name(), event.session_id());
    let mut chosen_workspace: Option<PathBuf> = None;
    if !words.is_empty() {
        let options = Options::parse(words)?;
        session += &options.identity(words);
        chosen_workspace = options.workspace();
    }
    let (cline, session) = (Dirs::from_environment()?.cline, session.as_bytes());
    if event.ends_session() {
        let mut reply = Ok(Reply::silence(event));
        for address in Address::of_session(&cline, session) {
            reply = client.ask_if_running(&address).transpose().unwrap_or(reply);
        }
        return reply;
    }
    let workspace = absolute(chosen_workspace.as_deref().unwrap_or(event.workspace()));
    let address = Address::new(&cline, session, &workspace);
    client.ask(&address, || {
        let id = Some(event.session_id()).filter(|id| !id.is_empty());
        let record = Record::new(Some(agent.name()), id, workspace.clone());
        (record, resident::command(client.binary, &address, words))
    })
}

fn time_limit() -> Result<Duration, Error> {
    let Some(text) = env::var_os(TIMEOUT_VARIABLE).filter(|text| !text.is_empty()) else {
        return Ok(ANSWER_TIME);
    };
    let most = ANSWER_TIME.as_secs();
    let seconds = text.to_str().and_then(|text| text.parse().ok());
    let seconds = seconds.filter(|seconds| (1..=most).contains(seconds));
    seconds.map(Duration::from_secs).ok_or_else(|| {
        let cause = format!("{TIMEOUT_VARIABLE} must be a whole number of seconds, 1 to {most}");
        Error::new(ErrorKind::Configuration, cause)
    })
}

fn read_input() -> Result<Vec<u8>, Error> {
    let invalid = |cause| Err(Error::new(ErrorKind::InvalidInput, cause));
    let (mut stdin, mut input) = (io::stdin().lock(), Vec::with_capacity(8 << 10));
    if stdin.is_terminal() {
        return invalid("this is for an agent to run, with an event on standard input".into());
    }
    let read = (&mut stdin)
        .take(MAX_INPUT_BYTES + 1)
        .read_to_end(&mut input);
    read.map_err(|error| process::system_error("cannot read the event", error))?;
    if input.len() as u64 > MAX_INPUT_BYTES {
        // An agent that cannot write all of it would take the hook for broken, and go on.
        let _ = io::copy(&mut stdin, &mut io::sink());
        return invalid(format!("the event is over {}", mib(MAX_INPUT_BYTES)));
    }
    Ok(input)
}
