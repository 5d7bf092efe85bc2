//! An agent's run over a session. The loop is `AgentRuntime` in `runtime-js`, in a worker of its
//! own; this side answers its questions with the session's hooks, tools and approval.

mod calls;
mod inbox;
mod messages;
mod model;
mod playback;
mod prompt;
mod recording;
mod run;

use std::path::Path;

use clinch_base::files::temporary_folder;
use clinch_base::{Error, ErrorKind};
use clinch_host::{OnUpdate, Probe, Trial};
use clinch_sandbox::PROXIES;
use clinch_session::{Session, SessionOptions};
use clinch_store::owner::Owner;
use serde_json::json;
use tokio_util::sync::CancellationToken;

pub use self::inbox::Inbox;
pub use self::messages::{Ending, Status};
pub use self::model::{Choice, Model};
pub use self::playback::{Playback, ScriptedReply};
pub use self::recording::{Recorder, Recording};
use self::run::Run;

pub const DEFAULT_MAX_ITERATIONS: u32 = 100;

pub struct Agent<'a> {
    pub session: &'a Session,
    pub model: &'a Model<'a>,
    /// The one that hears the session's events.
    pub inbox: &'a Inbox,
    pub recorder: Option<&'a Recorder>,
    pub max_iterations: u32,
    /// Aborts the run. The `afterTool` and `afterRun` hooks still see its end.
    pub interruption: CancellationToken,
    /// Gets the events that `run --json` prints.
    pub on_event: OnUpdate,
}

impl Agent<'_> {
    /// Runs the prompt, and then each that a plugin has queued. It is an error only if the loop
    /// could not run; otherwise the last run's ending says how it went.
    pub async fn run(&self, prompt: &str) -> Result<Ending, Error> {
        let expansion = self.unless_interrupted(prompt::expand(self.session, prompt));
        let expansion = expansion.await?;
        if let Some(text) = &expansion.reply {
            (self.on_event)(json!({ "type": "command-reply", "text": text }));
        }
        let Some(prompt) = expansion.submit_prompt.or_else(|| self.inbox.next_prompt()) else {
            return Ok(Ending::of_command(expansion.reply));
        };

        let scratch = temporary_folder()?;
        let worker = self.start_worker(scratch.path())?;
        let ending = self.converse(&worker, prompt).await;
        worker.end().await;
        ending
    }

    async fn converse(&self, worker: &Probe, mut prompt: String) -> Result<Ending, Error> {
        let servers = async {
            self.session.connect_servers().await;
            Ok(())
        };
        self.unless_interrupted(servers).await?;
        loop {
            let run = self.unless_interrupted(Run::prepare(self, worker)).await?;
            let ending = run.complete(&prompt).await?;
            if ending.status != Status::Completed {
                return Ok(ending);
            }
            match self.inbox.next_prompt() {
                Some(next) => prompt = next,
                None => return Ok(ending),
            }
        }
    }

    /// It has no workspace, none of the plugins' grants, and the way to one host at most.
    fn start_worker(&self, scratch: &Path) -> Result<Probe, Error> {
        let entry = Path::new("/dev/null");
        let mut options = (self.session.bare_options())
            .workspace(scratch)
            .trial(Trial::new(Owner::plain(entry), scratch));
        if let Some(host) = self.model.host() {
            let with_host = options.allow_net(&host.to_string());
            options = PROXIES
                .into_iter()
                .fold(with_host, SessionOptions::allow_env);
        }
        Probe::start(options.supervisor("agent")?, entry)
    }

    async fn unless_interrupted<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        tokio::select! {
            biased;
            () = self.interruption.cancelled() => Err(Error::new(ErrorKind::Refused, INTERRUPTED)),
            outcome = work => outcome,
        }
    }
}

const INTERRUPTED: &str = "the run was interrupted";
