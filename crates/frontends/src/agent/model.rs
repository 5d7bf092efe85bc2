//! Where a run's replies come from.

use std::time::Duration;

use clinch_base::error::Phase;
use clinch_base::protocol::{ModelProvider, Request};
use clinch_base::providers::BUILT_IN;
use clinch_base::{Error, ErrorKind};
use clinch_host::{CallOptions, Plugin};
use clinch_sandbox::HostPattern;
use clinch_session::Session;
use serde_json::{Value, json};

use super::playback::Playback;
use super::providers::{Choice, plugin_providers};

/// The time limit for each event from a plugin's model. clinch's own client in the plugin's process
/// gives up sooner.
const EVENT_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Model<'a> {
    pub choice: Choice,
    pub(super) source: Source<'a>,
}

pub(super) enum Source<'a> {
    /// The agent's worker makes the requests.
    Network,
    /// The plugin's worker makes the requests, under its own grants.
    Plugin(&'a Plugin, &'a ModelProvider),
    Playback(&'a Playback),
}

impl<'a> Model<'a> {
    /// Finds the chosen provider. No plugin can take a built-in provider's place, and if two
    /// plugins use one id, the later one wins.
    pub fn find(session: &'a Session, mut choice: Choice) -> Result<Self, Error> {
        let id = choice.provider_id.clone();
        let found = plugin_providers(session).rfind(|(_, provider)| provider.id == id);
        let source = match found {
            _ if BUILT_IN.contains_key(&id) => {
                if let Some((plugin, _)) = found {
                    let cause =
                        format!("its provider {id:?} is not used, because that id is built in");
                    session
                        .warn(Error::new(ErrorKind::Duplicate, cause).about(&plugin.manifest.name));
                }
                Source::Network
            }
            Some((plugin, provider)) => {
                if choice.model_id.is_empty() {
                    choice.model_id.clone_from(&provider.default_model_id);
                }
                Source::Plugin(plugin, provider)
            }
            None => {
                let known = plugin_providers(session)
                    .map(|(_, provider)| &provider.id)
                    .chain(BUILT_IN.keys());
                let cause = format!("there is no provider {id:?}");
                return Err(Error::not_found(cause, &id, known.map(String::as_str)));
            }
        };
        Ok(Self { choice, source })
    }

    pub fn playing(playback: &'a Playback, choice: Choice) -> Self {
        let source = Source::Playback(playback);
        Self { choice, source }
    }

    /// Returns the network host that the agent's worker has to reach.
    pub(super) fn host(&self) -> Option<HostPattern> {
        let url = self.choice.base_url.as_deref()?;
        HostPattern::of_url(url).filter(|_| matches!(self.source, Source::Network))
    }

    pub(super) fn playback(&self) -> Option<&Playback> {
        match self.source {
            Source::Playback(playback) => Some(playback),
            _ => None,
        }
    }

    /// Returns the next event from a plugin's model, or null. A request starts a reply.
    pub(super) async fn read(&self, request: Option<Value>) -> Result<Value, Error> {
        let Source::Plugin(plugin, provider) = self.source else {
            return Ok(Value::Null);
        };
        let start = request.map(|request| json!({ "choice": self.choice, "request": request }));
        let options = CallOptions {
            timeout: Some(EVENT_TIMEOUT),
            on_update: None,
        };
        let (phase, start) = (Phase::Provider(provider.id.clone()), start.as_ref());
        let event = plugin
            .worker
            .call_with(phase, Request::Model { start }, options);
        // `to_string` includes the plugin's name, which `Error::message` leaves out of a throw.
        event
            .await
            .map_err(|error| Error::new(error.kind(), error.to_string()))
    }
}
