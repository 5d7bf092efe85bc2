//! OAuth for remote servers. A connection uses and refreshes a stored login, and never starts one.

mod authority;
mod callback;
pub mod login;
mod store;

use std::sync::{Arc, Mutex};

use rmcp::transport::auth::{
    AuthError, CredentialStore, InMemoryCredentialStore, OAuthClientConfig, StoredCredentials,
};
use serde_json::json;
use url::Url;

use self::authority::Authority;
use self::store::{Login, Store};
use super::fault::Fault;
use super::link::Link;

/// The access token of one connection.
pub struct Bearer {
    store: Store,
    token: Mutex<Option<String>>,
}

impl Bearer {
    pub fn load(link: &Arc<Link>, url: &Url) -> Result<Self, Fault> {
        let store = Store::new(link, url)?;
        let token = store.read()?.and_then(|login| login.access_token());
        Ok(Self {
            store,
            token: Mutex::new(token),
        })
    }

    pub fn token(&self) -> Option<String> {
        self.token.lock().unwrap().clone()
    }

    /// Finds or fetches a token in place of the one that was `refused`. False if there is no login.
    pub async fn renew(
        self: Arc<Self>,
        refused: Option<String>,
        challenge: Option<String>,
    ) -> Result<bool, Fault> {
        // As a task: a refresh token may be good only once, so its successor must be saved even if
        // the request is cancelled.
        let renewal = tokio::spawn(async move {
            if self.store.load().await?.is_none() {
                return Ok(false);
            }
            let _turn = self.store.own.lock().await?;
            let Some(mut login) = self.store.load().await? else {
                return Ok(false);
            };
            if login.access_token() == refused {
                login = match refresh(&self.store, login, challenge.as_deref()).await {
                    Ok(login) => login,
                    // Cline does not take the lock, and may have been first.
                    Err(fault) => (self.store.load().await?)
                        .filter(|login| login.access_token() != refused)
                        .ok_or(fault)?,
                };
            }
            *self.token.lock().unwrap() = login.access_token();
            Ok(true)
        });
        renewal.await.unwrap_or(Err(Fault::Lost))
    }
}

async fn refresh(store: &Store, mut login: Login, challenge: Option<&str>) -> Result<Login, Fault> {
    let expired = || Fault::Login("its login has expired".into());
    let refresh_token = login.tokens["refresh_token"].as_str().ok_or_else(expired)?;
    let mut authority = Authority::discover(&store.url, challenge).await?;
    if login.issuer().is_some_and(|issuer| !authority.is(issuer)) {
        let cause = "it names another authorisation server than the one that was logged in to";
        return Err(Fault::Login(cause.into()));
    }

    let tokens =
        json!({ "access_token": "", "token_type": "bearer", "refresh_token": refresh_token });
    let id = login.client["client_id"].as_str().unwrap_or_default();
    let tokens = serde_json::from_value(tokens).ok();
    let metadata = &authority.metadata;
    let issuer = metadata.issuer.as_ref().unwrap_or(&metadata.token_endpoint);
    let credentials = StoredCredentials::new(id.to_owned(), tokens, Vec::new(), None)
        .with_issuer(Some(issuer.clone()));
    let memory = InMemoryCredentialStore::new();
    memory.save(credentials).await?;
    authority.manager.set_credential_store(memory);
    let mut client = OAuthClientConfig::new(id, store.url.as_str());
    client.client_secret = login.client["client_secret"].as_str().map(str::to_owned);
    authority.manager.configure_client(client)?;

    let fresh = match authority.manager.refresh_token().await {
        Err(AuthError::TokenRefreshRejected(_)) => return Err(expired()),
        other => other?,
    };
    let scope = login.tokens["scope"].as_str().map(str::to_owned);
    login.set_tokens(&fresh, scope, &authority.issuer);
    store.save(&login).await?;
    Ok(login)
}
