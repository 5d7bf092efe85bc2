//! One prompt's run: starts the loop in the agent's worker, and answers it until it is done.

use std::cell::{OnceCell, RefCell};
use std::env;
use std::pin::pin;
use std::time::Duration;

use clinch_base::error::Phase;
use clinch_base::protocol::{Hook, Request};
use clinch_base::{Error, ErrorKind};
use clinch_host::{History, WorkerProcess};
use clinch_session::Tool;
use clinch_store::permissions::Seconds;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::calls::Calls;
use super::context::INTERRUPTED;
use super::messages::{Ending, Message, Question};
use super::model::Source;
use super::providers::provider_keys;
use super::{Agent, prompt, recording};

/// A call to the loop needs no time limit, since whatever it waits for has a limit of its own, or
/// is the user.
const NO_LIMIT: Duration = Seconds::MAX.0;

/// The total time for the hooks that still run after an interruption.
const GRACE: Duration = Duration::from_secs(3);

pub struct Run<'a> {
    agent: &'a Agent<'a>,
    worker: &'a WorkerProcess,
    rules: Vec<String>,
    calls: Calls<'a>,
    history: RefCell<History>,
    deadline: OnceCell<Instant>,
}

impl<'a> Run<'a> {
    pub async fn prepare(agent: &'a Agent<'a>, worker: &'a WorkerProcess) -> Result<Self, Error> {
        Ok(Self {
            agent,
            worker,
            rules: agent.session.rules().await,
            calls: Calls::new(agent),
            history: History::new(json!([]).into()).into(),
            deadline: OnceCell::new(),
        })
    }

    pub async fn complete(&self, prompt: &str) -> Result<Ending, Error> {
        let plan = &self.plan(prompt);
        self.call::<()>(Request::StartRun { plan }).await?;
        let mut answering = FuturesUnordered::new();
        loop {
            let mut next = pin!(self.call(Request::NextMessage));
            let message = loop {
                tokio::select! {
                    message = &mut next => break message?,
                    Some(sent) = answering.next() => sent?,
                }
            };
            match message {
                Message::Question { question, request } => {
                    answering.push(self.answer(question, request));
                }
                Message::Done { ending, unread } => {
                    self.agent.inbox.restore_steering(unread);
                    return Ok(ending);
                }
            }
        }
    }

    /// Builds the `Plan` that is declared in `runtime-js/host/agent`.
    fn plan(&self, prompt: &str) -> Value {
        let Agent { session, model, .. } = self.agent;
        let mut tools = prompt::tools(session, &model.choice.model_id);
        tools.extend(
            model
                .playback()
                .into_iter()
                .flat_map(|it| it.stand_ins(session)),
        );
        let hooks = Hook::ALL.into_iter().filter(|hook| session.has_hook(*hook));
        let mut plugins = session.plugins().iter();
        let limit = env::var("CLINE_MESSAGE_BUILDER_MAX_TOOL_RESULT_CHARS").ok();
        let limit = limit
            .and_then(|limit| limit.parse::<usize>().ok())
            .filter(|limit| *limit > 0);
        json!({
            "prompt": prompt,
            "systemPrompt": prompt::system(session, &self.rules),
            "sessionId": session.id(),
            "tools": tools.iter().map(Tool::definition).collect::<Vec<_>>(),
            "hooks": hooks.map(Hook::name).collect::<Vec<_>>(),
            "maxIterations": self.agent.max_iterations,
            "source": match model.source {
                Source::Network => "network",
                Source::Plugin(..) => "plugin",
                Source::Playback(_) => "playback",
            },
            "choice": model.choice,
            "hasBuilders": plugins.any(|plugin| !plugin.contributions.message_builders.is_empty()),
            "isRecorded": self.agent.recorder.is_some(),
            "maxResultChars": limit,
        })
    }

    async fn answer(&self, question: u64, request: Question) -> Result<(), Error> {
        let mut news = match self.value(request).await {
            Ok(value) => json!({ "value": value }),
            Err(error) => json!({ "error": error.message() }),
        };
        news["steering"] = self.agent.inbox.take_steering().into();
        if self.agent.interruption.is_cancelled() {
            news["interruption"] = INTERRUPTED.into();
        }
        let answer = &json!({ "value": news });
        self.call(Request::Answer { question, answer }).await
    }

    async fn value(&self, question: Question) -> Result<Value, Error> {
        let Agent { session, model, .. } = self.agent;
        Ok(match question {
            Question::Wait => tokio::select! {
                () = self.agent.inbox.steered() => Value::Null,
                () = self.agent.interruption.cancelled() => Value::Null,
            },
            Question::Hook { name, payload } => match Hook::named(&name) {
                Some(hook) => match self.within_grace(session.run_hook(hook, payload)).await {
                    Some(result) => self.without_malformed_fields(hook, result?),
                    None => Value::Null,
                },
                None => Value::Null,
            },
            Question::Event {
                event,
                payload,
                history,
            } => {
                (self.agent.on_event)(event);
                if let Some(messages) = history {
                    self.history.replace(History::new(messages.into()));
                }
                if let Some(payload) = payload {
                    session.raise_event(payload.into(), Some(self.history.borrow().clone()));
                }
                Value::Null
            }
            Question::Admit { call, snapshot } => self.calls.admit(call, snapshot).await,
            Question::Execute { id, snapshot } => self.calls.execute(id, snapshot).await?,
            Question::Conclude {
                call,
                snapshot,
                flaw,
            } => {
                let concluding = self.within_grace(self.calls.conclude(call, snapshot, &flaw));
                // A hook that was cut short may have been about to redact the output.
                let withheld =
                    || json!({ "result": { "output": { "error": INTERRUPTED }, "isError": true } });
                concluding.await.unwrap_or_else(withheld)
            }
            Question::BuildMessages { messages } => {
                let building = async { Ok(session.build_messages(messages).await) };
                self.agent.unless_interrupted(building).await?.into()
            }
            Question::PluginModel { request } => {
                self.agent.unless_interrupted(model.read(request)).await?
            }
            Question::Playback { mut request } => match model.playback() {
                Some(playback) => {
                    let keys = provider_keys(session);
                    recording::mask(&mut request, &keys);
                    let rules = self.rules.iter().map(|rule| recording::masked(rule, &keys));
                    playback.reply(&rules.collect::<Vec<_>>(), request)?.into()
                }
                None => Value::Null,
            },
            Question::Record { messages, reply } => {
                if let Some(recorder) = self.agent.recorder {
                    recorder.record_turn(&self.rules, messages, reply);
                }
                Value::Null
            }
        })
    }

    /// Awaits `hooks`. Returns `None` if the run has been interrupted and the grace period is over.
    async fn within_grace<T>(&self, hooks: impl Future<Output = T>) -> Option<T> {
        let overdue = async {
            self.agent.interruption.cancelled().await;
            sleep_until(*self.deadline.get_or_init(|| Instant::now() + GRACE)).await;
        };
        tokio::select! {
            biased;
            output = hooks => Some(output),
            () = overdue => None,
        }
    }

    /// Leaves out of a hook's result what the loop would trip over, as it does for a hook that throws.
    fn without_malformed_fields(&self, hook: Hook, mut result: Value) -> Value {
        let session = self.agent.session;
        let keep = |key: &String, value: &mut Value| {
            let is_kept = is_well_formed(key, value);
            if !is_kept && !value.is_null() {
                let plugins = session
                    .plugins()
                    .iter()
                    .filter(|it| it.has_hook(hook.name()));
                let names: Vec<_> = plugins
                    .map(|it| format!("{:?}", it.manifest.name))
                    .collect();
                let (names, hook) = (names.join(" or "), hook.name());
                let cause = format!(
                    "plugin {names}, hook {hook}: its `{key}` is malformed, and is ignored"
                );
                session.warn(Error::new(ErrorKind::Threw, cause));
            }
            is_kept
        };
        if let Some(fields) = result.as_object_mut() {
            fields.retain(keep);
        }
        result
    }

    async fn call<T: DeserializeOwned>(&self, request: Request<'_>) -> Result<T, Error> {
        let outcome = self.worker.call(Phase::Idle, request, NO_LIMIT).await;
        // The agent is not a plugin, so the error must not name it as one.
        outcome.map_err(|error| {
            let cause = format!("the agent failed: {}", error.details().cause);
            Error::new(error.kind(), cause)
        })
    }
}

fn is_well_formed(key: &str, value: &Value) -> bool {
    fn all(list: &Value, is_well_formed: fn(&Value) -> bool) -> bool {
        list.as_array()
            .is_some_and(|list| list.iter().all(is_well_formed))
    }
    let is_part = |part: &Value| {
        let texts: &[&str] = match part["type"].as_str() {
            Some("text" | "reasoning") => &["text"],
            Some("file") => &["path", "content"],
            Some("image") => &["image"],
            Some("tool-call" | "tool-result") => &["toolCallId"],
            _ => &["type"],
        };
        texts.iter().all(|field| part[field].is_string())
    };
    match key {
        "messages" => value
            .as_array()
            .is_some_and(|list| list.iter().all(|it| all(&it["content"], is_part))),
        "tools" => all(value, |tool| tool["name"].is_string()),
        "appendContext" | "reason" => value.is_string(),
        _ => true,
    }
}
