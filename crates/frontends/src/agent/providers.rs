//! The user's choice among the model providers.

use std::env;

use clinch_base::protocol::ModelProvider;
use clinch_base::providers::{BUILT_IN, BuiltInProvider};
use clinch_base::{Error, ErrorKind};
use clinch_host::Plugin;
use clinch_session::Session;
use serde::Serialize;

/// The model that the user has asked for, as far as it is known before plugins load.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Choice {
    pub provider_id: String,
    /// This is empty for the default model of a plugin's provider.
    pub model_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) base_url: Option<String>,
    /// The key is only ever a built-in provider's, and is never sent to a plugin.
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
        let is_meant = |(id, known): &(&String, &BuiltInProvider)| {
            *id == name || known.alias.as_deref() == Some(name)
        };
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

    /// Makes the choice for a run that reaches no provider, such as a replay.
    pub fn named(provider: &str, model: &str) -> Self {
        Self {
            provider_id: provider.to_owned(),
            model_id: model.to_owned(),
            ..Self::default()
        }
    }
}

pub fn plugin_providers(
    session: &Session,
) -> impl DoubleEndedIterator<Item = (&Plugin, &ModelProvider)> {
    session.plugins().iter().flat_map(|plugin| {
        let providers = plugin.contributions.model_providers.iter();
        providers.map(move |provider| (&**plugin, provider))
    })
}

/// Returns the providers' keys, which a recording must not hold even if a tool has printed them.
pub(super) fn provider_keys(session: &Session) -> Vec<String> {
    let mut names: Vec<_> = BUILT_IN.values().flat_map(|known| &known.env).collect();
    names.extend(plugin_providers(session).flat_map(|(_, provider)| &provider.env));
    let set = env::vars_os().filter(|(name, _)| names.iter().any(|own| name == own.as_str()));
    let keys = set.map(|(_, key)| key.to_string_lossy().trim().to_owned());
    // A short key is a placeholder for a local server, and may be an ordinary word.
    keys.filter(|key| key.len() >= 8).collect()
}
