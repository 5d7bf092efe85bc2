//! An agent's run over a session. The loop is `AgentRuntime` in `runtime-js`, in a worker of its
//! own; this side answers its questions with the session's hooks, tools and approval.

mod calls;
mod context;
mod inbox;
mod messages;
mod model;
mod playback;
mod prompt;
mod providers;
mod recording;
mod run;

use std::path::Path;

use clinch_base::Error;
use clinch_base::files::temporary_folder;
use clinch_host::{Host, HostConfig, Purpose, WorkerProcess};
use clinch_sandbox::{PROXIES, Permission};
use serde_json::json;

pub use self::context::Agent;
pub use self::inbox::Inbox;
pub use self::messages::{Ending, Status};
pub use self::model::Model;
pub use self::playback::{Playback, ScriptedReply};
pub use self::providers::Choice;
pub use self::recording::{Recorder, Recording};
use self::run::Run;

pub const DEFAULT_MAX_ITERATIONS: u32 = 100;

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
        let worker = self.start_worker(scratch.path()).await?;
        let ending = self.converse(&worker, prompt).await;
        worker.kill("its work was done").await;
        ending
    }

    async fn converse(&self, worker: &WorkerProcess, mut prompt: String) -> Result<Ending, Error> {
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

    /// The loop's worker has no workspace, none of the plugins' grants, and the way to one host at most.
    async fn start_worker(&self, scratch: &Path) -> Result<WorkerProcess, Error> {
        let session = self.session.host();
        let mut config = HostConfig::new(&session.config.binary, session.dirs.clone(), scratch);
        config.listener = session.config.listener.clone();
        if let Some(host) = self.model.host() {
            let proxies = PROXIES.map(|name| Permission::Env(name.to_owned()));
            config.grants = proxies.into_iter().chain([Permission::Net(host)]).collect();
        }
        let host = Host::new(config, Purpose::Internal).await?;
        host.spawn_worker(Path::new("/dev/null")).await
    }
}
