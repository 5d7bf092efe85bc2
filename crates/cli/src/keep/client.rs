//! The command's own process, while a resident does its work. It reads no settings and starts no
//! plugin: it shows messages, asks questions, and passes on a signal by hanging up.

use std::env;
use std::future::pending;
use std::pin::pin;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clinch_base::Error;
use clinch_base::blocking::blocking;
use clinch_frontends::resident::{
    Address, Client, Conversation, Cue, Order, Record, Task, Terminal,
};
use clinch_host::workspace;
use clinch_session::SessionConfig;
use clinch_store::permissions::Seconds;
use futures::FutureExt;
use futures::future::Fuse;
use tokio::sync::mpsc;

use super::{Details, Ending, Terms, Work, garbled, parse};
use crate::commands::resident;
use crate::output::{report, stderr, terminal};
use crate::process;
use crate::signals::Signals;

/// How long it may take to find a resident that suits.
const SEARCH_TIME: Duration = Duration::from_secs(120);
/// A resident gives a sign of life each second. One that gives none for this long is replaced.
const MAX_SILENCE: Duration = Duration::from_secs(30);

/// Gives the exit status in place of an ending, if a signal has cut the work short.
pub(super) fn ask(
    SessionConfig { host, .. }: &SessionConfig,
    idle_limit: Seconds,
    details: &Details,
    input: &str,
) -> Result<Result<Ending, ExitCode>, Error> {
    let (workspace, terms) = (workspace::check(&host.workspace)?, Terms::of(host));
    let options = serde_json::to_string(&terms).map_err(garbled)?;
    let session = options.clone() + &terms.surroundings(&workspace);
    let address = Address::new(&host.dirs.cline, session.as_bytes(), &workspace);
    let (binary, order, input) = (host.binary.clone(), order(details)?, input.to_owned());

    let (sender, questions) = mpsc::unbounded_channel();
    let conversation = Arc::new(Conversation::new(move |cue| match cue {
        Cue::Show(text) => stderr::write(&text),
        other => drop(sender.send(other)),
    }));
    let line = conversation.clone();
    let exchange = move || {
        let client = Client {
            binary: &binary,
            task: Task::Command(order),
            input: input.as_bytes(),
            deadline: Instant::now() + SEARCH_TIME,
            grace: MAX_SILENCE,
        };
        client.converse(&address, &line, || {
            let record = Record::new(Some("call"), None, workspace.clone());
            let command = resident::for_commands(&binary, &address, &options, idle_limit);
            (record, command)
        })
    };

    let runtime = process::runtime()?;
    let outcome = runtime.block_on(async {
        let (mut signals, mut exchange) = (Signals::listen()?, pin!(blocking(exchange)));
        let attending = async {
            tokio::select! {
                ending = &mut exchange => ending,
                never = answer(questions, &conversation) => never,
            }
        };
        match signals.unless(attending).await {
            Ok(ending) => parse(ending?.get()).map(Ok),
            Err(status) => {
                conversation.hang_up();
                Ok(Err(signals.unless(exchange).await.err().unwrap_or(status)))
            }
        }
    });
    runtime.shutdown_background();
    outcome
}

fn order(details: &Details) -> Result<Order, Error> {
    Ok(Order {
        command: details.work.name().to_owned(),
        tool: match &details.work {
            Work::Call { tool, .. } => Some(tool.clone()),
            Work::Command { .. } => None,
        },
        terminal: Terminal {
            folder: env::current_dir().unwrap_or_default(),
            is_in_colour: report::are_messages_in_colour(),
            can_ask: terminal::can_ask(),
        },
        details: serde_json::to_value(details).map_err(garbled)?,
    })
}

/// Puts the resident's questions to the user. It never returns.
async fn answer<T>(mut cues: mpsc::UnboundedReceiver<Cue>, conversation: &Conversation) -> T {
    let ask = async |number, question| {
        conversation.answer(number, terminal::ask_in_background(question).await);
    };
    let mut asking = pin!(Fuse::terminated());
    loop {
        tokio::select! {
            () = &mut asking => {}
            cue = cues.recv() => match cue {
                Some(Cue::Ask { number, question }) => asking.set(ask(number, question).fuse()),
                Some(_) => asking.set(Fuse::terminated()),
                None => pending().await,
            }
        }
    }
}
