//! An agent that is connected both for the user and for the project runs two hooks for each event.
//! Plugins are to see it once, so the later of the two is answered from the earlier.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::sync::OnceCell;

use super::Event;
use super::agent::Moment;
use super::reply::Verdict;

/// How many events are remembered, and for how long.
const MAX_EVENTS: usize = 64;
const MAX_AGE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Twins {
    recent: Mutex<VecDeque<Recent>>,
    /// Its key is random, so nobody can make two events pass for one.
    hasher: RandomState,
}

struct Recent {
    at: Instant,
    hash: u64,
    /// The hooks that have brought it. If one brings it again, the agent has repeated it.
    senders: Vec<String>,
    echo: Arc<OnceCell<Echo>>,
}

/// What is kept of an answer.
struct Echo {
    verdict: Verdict,
    /// The event as a later hook would get it from an agent that runs them in turn, if that differs.
    changed: Option<Value>,
}

impl Twins {
    /// Awaits `decide`, unless another `sender` has brought the same event.
    pub async fn once(
        &self,
        event: &Event,
        sender: &str,
        decide: impl Future<Output = Verdict>,
    ) -> Verdict {
        let (echo, mut own) = (self.echo_for(event, sender), None);
        let first = async || Echo::of(event, own.insert(decide.await));
        let echo = echo.get_or_init(first).await;
        own.unwrap_or_else(|| echo.verdict.clone())
    }

    fn echo_for(&self, event: &Event, sender: &str) -> Arc<OnceCell<Echo>> {
        let hash = self.hasher.hash_one(&event.json);
        let body = LazyLock::new(|| event.body().ok());
        let is_twin = |it: &&mut Recent| {
            let changed = it.echo.get().map(|echo| &echo.changed);
            it.senders.iter().all(|other| other != sender)
                && (it.hash == hash || changed.is_some_and(|it| it.is_some() && *it == *body))
        };
        let mut recent = self.recent.lock().unwrap();
        recent.retain(|it| it.at.elapsed() < MAX_AGE);
        if let Some(twin) = recent.iter_mut().find(is_twin) {
            twin.senders.push(sender.to_owned());
            return twin.echo.clone();
        }
        recent.truncate(MAX_EVENTS - 1);
        recent.push_front(Recent {
            at: Instant::now(),
            hash,
            senders: vec![sender.to_owned()],
            echo: Arc::default(),
        });
        recent[0].echo.clone()
    }
}

impl Echo {
    /// A decision is repeated, so that it holds whichever hook the agent goes by. A text is not,
    /// since agents join those.
    fn of(event: &Event, verdict: &Verdict) -> Self {
        let input = verdict.input.as_ref().map(|it| ("tool_input", it));
        let change = input.or(verdict.output.as_ref().map(|it| ("tool_response", it)));
        let changed = change.and_then(|(key, value)| {
            let mut body = event.body().ok()?;
            body[key] = value.clone();
            Some(body)
        });
        let verdict = match event.moment {
            Some(Moment::BeforeTool | Moment::Prompt) => Verdict {
                context: None,
                notice: None,
                ..verdict.clone()
            },
            _ => Verdict::default(),
        };
        Self { verdict, changed }
    }
}
