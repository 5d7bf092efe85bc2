//! Where a run's replies come from.

use std::collections::BTreeMap;
use std::env;
use std::sync::LazyLock;
use std::time::Duration;

use clinch_base::error::Phase;
use clinch_base::protocol::{ModelProvider, Request};
use clinch_base::{Error, ErrorKind};
use clinch_host::{CallOptions, Plugin};
use clinch_sandbox::HostPattern;
use clinch_session::Session;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Playback;

/// For each event from a plugin's model. Our own client, in its process, gives up sooner.
const SILENCE: Duration = Duration::from_secs(600);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Known {
    base_url: String,
    env: Vec<String>,
    default_model_id: String,
    alias: Option<String>,
}

static BUILT_IN: LazyLock<BTreeMap<String, Known>> = LazyLock::new(|| {
    let table = include_str!("../../../../runtime-js/cline/llms/providers.json");
    serde_json::from_str(table).expect("the table of providers is well formed")
});

/// The model that the user has asked for, as far as it is known before plugins load.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Choice {
    pub provider_id: String,
    /// Empty for the default of a plugin's provider.
    pub model_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    base_url: Option<String>,
    /// Only ever a built-in provider's, and never sent to a plugin.
    #[serde(skip_serializing_if = "Option::is_none")]
    api_key: Option<String>,
}

impl Choice {
    /// An address without a provider gets no key: nothing says that it is to be trusted with one.
    pub fn new(
        provider: Option<&str>,
        model: Option<&str>,
        url: Option<&str>,
    ) -> Result<Self, Error> {
        let name = provider.unwrap_or("openai-compatible");
        let mut choice = Self {
            base_url: url.map(str::to_owned),
            ..Self::named(name, model.unwrap_or_default())
        };
        let is_meant =
            |(id, known): &(&String, &Known)| *id == name || known.alias.as_deref() == Some(name);
        let Some((id, known)) = BUILT_IN.iter().find(is_meant) else {
            return Ok(choice);
        };
        let read = |name| Some((name, env::var(name).ok()?.trim().to_owned()));
        let mut keys = known.env.iter().filter_map(read);
        if let Some((name, key)) = provider.and(keys.find(|(_, key)| !key.is_empty())) {
            if !key.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
                let cause =
                    format!("the key in {name} has a character that no key has; copy it again");
                return Err(Error::new(ErrorKind::Configuration, cause));
            }
            choice.api_key = Some(key);
        }
        if choice.api_key.is_none() && url.is_none() && known.base_url.starts_with("https:") {
            let cause = format!(
                "provider {id:?} needs a key; set {}",
                known.env.join(" or ")
            );
            return Err(Error::new(ErrorKind::Configuration, cause));
        }
        choice.provider_id.clone_from(id);
        choice.model_id = model.unwrap_or(&known.default_model_id).to_owned();
        choice.base_url = Some(url.unwrap_or(&known.base_url).to_owned());
        Ok(choice)
    }

    /// For a run that reaches no provider.
    pub fn named(provider: &str, model: &str) -> Self {
        Self {
            provider_id: provider.to_owned(),
            model_id: model.to_owned(),
            ..Self::default()
        }
    }
}

pub struct Model<'a> {
    pub choice: Choice,
    pub(super) source: Source<'a>,
}

pub(super) enum Source<'a> {
    /// The agent's worker makes the requests.
    Network,
    /// The plugin's does, under its own grants.
    Plugin(&'a Plugin, &'a ModelProvider),
    Playback(&'a Playback),
}

impl<'a> Model<'a> {
    /// No plugin can take a built-in provider's place. Of two plugins with one id, the later has it.
    pub fn find(session: &'a Session, mut choice: Choice) -> Result<Self, Error> {
        let id = choice.provider_id.clone();
        let found = provided(session).rfind(|(_, provider)| provider.id == id);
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
                let known = provided(session)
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

    /// What the agent's worker has to reach.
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

    /// The next event from a plugin's model, or null. A request starts a reply.
    pub(super) async fn read(&self, request: Option<Value>) -> Result<Value, Error> {
        let Source::Plugin(plugin, provider) = self.source else {
            return Ok(Value::Null);
        };
        let start = request.map(|request| json!({ "choice": self.choice, "request": request }));
        let options = CallOptions {
            timeout: Some(SILENCE),
            on_update: None,
        };
        let (phase, start) = (Phase::Provider(provider.id.clone()), start.as_ref());
        let event = plugin
            .worker
            .call_with(phase, Request::Model { start }, options);
        // With the plugin's name, which `Error::message` leaves out of a throw.
        event
            .await
            .map_err(|error| Error::new(error.kind(), error.to_string()))
    }
}

fn provided(session: &Session) -> impl DoubleEndedIterator<Item = (&Plugin, &ModelProvider)> {
    session.plugins().iter().flat_map(|plugin| {
        let providers = plugin.contributions.model_providers.iter();
        providers.map(move |provider| (&**plugin, provider))
    })
}

/// What a recording must not hold, though a tool may have printed it.
pub(super) fn provider_keys(session: &Session) -> Vec<String> {
    let mut names: Vec<_> = BUILT_IN.values().flat_map(|known| &known.env).collect();
    names.extend(provided(session).flat_map(|(_, provider)| &provider.env));
    let set = env::vars_os().filter(|(name, _)| names.iter().any(|own| name == own.as_str()));
    let keys = set.map(|(_, key)| key.to_string_lossy().trim().to_owned());
    // A short one is a placeholder for a local server, and may be a word.
    keys.filter(|key| key.len() >= 8).collect()
}
