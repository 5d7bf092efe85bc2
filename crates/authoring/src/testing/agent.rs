//! The harness's `run`: the agent of `clinch run`, on a script or a recording.

use std::path::Path;
use std::sync::{Arc, Mutex};

use clinch_base::Error;
use clinch_frontends::agent::{
    Agent, Choice, DEFAULT_MAX_ITERATIONS, Inbox, Model, Playback, Recording, ScriptedReply,
};
use clinch_session::Session;
use serde::Deserialize;
use serde_json::{Value, json};

use super::misuse::misuse;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Request {
    prompt: String,
    replies: Option<Vec<ScriptedReply>>,
    recording: Option<File>,
    max_iterations: Option<u32>,
}

#[derive(Deserialize)]
struct File {
    name: String,
    text: String,
}

pub async fn run(session: &Session, inbox: &Inbox, request: Request) -> Result<Value, Error> {
    let playback = match (request.replies, request.recording) {
        (Some(replies), None) => Playback::of_script(replies),
        (None, Some(File { name, text })) => {
            let recording = Recording::parse(Path::new(&name), &text, session.workspace())?;
            Playback::of_recording(name, recording)
        }
        _ => return Err(misuse("`run` takes either `replies` or a `recording`")),
    };
    let (playback, config) = (playback.for_test(), &session.host().config);
    let [provider, model] =
        [&config.provider, &config.model].map(|id| id.as_deref().unwrap_or_default());
    let events = Arc::new(Mutex::new(Vec::new()));
    let heard = events.clone();
    let agent = Agent {
        session,
        model: &Model::playing(&playback, Choice::named(provider, model)),
        inbox,
        recorder: None,
        max_iterations: request.max_iterations.unwrap_or(DEFAULT_MAX_ITERATIONS),
        interruption: Default::default(),
        on_event: Arc::new(move |event| heard.lock().unwrap().push(event)),
    };
    let ending = agent.run(&request.prompt).await?;
    playback.verdict(&ending)?;
    let mut result = json!(ending);
    result["requests"] = playback.requests().into();
    result["events"] = json!(*events.lock().unwrap());
    Ok(result)
}
