//! The prompts that plugins send: steering for the run that is under way, or the next runs' own.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::{Arc, Mutex};

use clinch_base::event::Listener;
use clinch_base::{Error, ErrorKind, Event};
use tokio::sync::Notify;

/// The limit for a session's whole life. Without it, a plugin that queues a prompt from `afterRun`
/// would never let the session end.
const MAX_PROMPTS: usize = 100;

#[derive(Default)]
pub struct Inbox {
    state: Mutex<State>,
    steered: Notify,
}

#[derive(Default)]
struct State {
    steering: Vec<String>,
    queue: VecDeque<String>,
    received: usize,
}

impl Inbox {
    /// Wraps a session's listener, so that the inbox receives the events too.
    pub fn listening(self: &Arc<Self>, listener: Listener) -> Listener {
        let inbox = self.clone();
        Arc::new(move |event| {
            let warning = inbox.receive(&event).err();
            listener(event);
            warning.map(Event::Warning).into_iter().for_each(&*listener);
        })
    }

    fn receive(&self, event: &Event) -> Result<(), Error> {
        let Event::Emitted {
            plugin,
            name,
            payload,
            ..
        } = event
        else {
            return Ok(());
        };
        let steers = match name.as_str() {
            "steer_message" => true,
            "queue_message" => false,
            "pending_prompt" => payload["delivery"] == "steer",
            _ => return Ok(()),
        };
        let prompt = payload["prompt"].as_str().unwrap_or_default().trim();
        if prompt.is_empty() {
            return Ok(());
        }
        let mut state = self.state.lock().unwrap();
        state.received += 1;
        match state.received {
            ..=MAX_PROMPTS if steers => {
                state.steering.push(prompt.to_owned());
                self.steered.notify_one();
            }
            ..=MAX_PROMPTS => state.queue.push_back(prompt.to_owned()),
            count if count == MAX_PROMPTS + 1 => {
                let cause = format!("plugins may send {MAX_PROMPTS} prompts; the rest are dropped");
                return Err(Error::new(ErrorKind::Refused, cause).about(plugin));
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) async fn steered(&self) {
        self.steered.notified().await;
    }

    pub(super) fn take_steering(&self) -> Vec<String> {
        take(&mut self.state.lock().unwrap().steering)
    }

    pub(super) fn restore_steering(&self, steering: Vec<String>) {
        self.state.lock().unwrap().steering.splice(..0, steering);
    }

    /// Between runs, steering is a prompt like any other, and goes first.
    pub(super) fn next_prompt(&self) -> Option<String> {
        let steering = Some(self.take_steering().join("\n\n")).filter(|text| !text.is_empty());
        steering.or_else(|| self.state.lock().unwrap().queue.pop_front())
    }
}
