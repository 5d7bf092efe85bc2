//! Where a login is kept, in the shape of Cline's `oauth` field.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use clinch_base::blocking::blocking;
use clinch_base::{Error, json};
use rmcp::transport::auth::OAuthTokenResponse;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use crate::client::fault::Fault;
use crate::client::link::Link;
use crate::logins::LoginFile;
use crate::{OAuthClient, Source, settings, variables};

/// Each part is an object.
pub struct Login {
    pub client: Value,
    pub tokens: Value,
    /// The whole field, as far as it is not the above.
    pub rest: Value,
}

impl Login {
    pub fn access_token(&self) -> Option<String> {
        self.tokens["access_token"].as_str().map(str::to_owned)
    }

    pub fn issuer(&self) -> Option<&str> {
        let discovered = || self.rest["discoveryState"]["authorizationServerUrl"].as_str();
        self.tokens["issuer"].as_str().or_else(discovered)
    }

    /// A response that names no scope has the one that was asked for.
    pub fn set_tokens(&mut self, tokens: &OAuthTokenResponse, scope: Option<String>, issuer: &str) {
        self.tokens = json!(tokens);
        if let (None, Some(scope)) = (self.tokens.get("scope"), scope) {
            self.tokens["scope"] = scope.into();
        }
        // The TypeScript SDK, which Cline uses, holds both to the server that they came from.
        self.tokens["issuer"] = issuer.into();
        self.client["issuer"] = issuer.into();
    }

    fn to_field(&self) -> Value {
        let mut field = self.rest.as_object().cloned().unwrap_or_default();
        field.retain(|key, _| !matches!(key.as_str(), "lastError" | "authorizationRequired"));
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        field.insert("clientInformation".into(), self.client.clone());
        field.insert("tokens".into(), self.tokens.clone());
        field.insert("lastAuthenticatedAt".into(), json!(now.as_millis()));
        field.into()
    }
}

#[derive(Clone)]
pub struct Store {
    pub url: Url,
    pub link: Arc<Link>,
    /// Cline's settings file, if Cline can use the entry. A project's file may be committed, and
    /// `mcp.json` be among dotfiles, so their servers' logins go in `own`.
    shared: Option<PathBuf>,
    pub own: LoginFile,
    /// The entry's client, expanded.
    pub registered: Option<OAuthClient>,
}

impl Store {
    pub fn new(link: &Arc<Link>, url: &Url) -> Result<Self, Error> {
        let server = &link.server;
        let registered = server.expanded_client()?;
        if let Some(secret) = registered.as_ref().and_then(|it| it.client_secret.as_ref()) {
            link.secrets.add(secret);
        }
        let is_literal = registered == server.oauth_client
            && (server.transport.remote()).is_some_and(|it| !variables::occur_in(&it.url));
        let shared = match &server.source {
            Source::Cline(path) if is_literal => Some(path.clone()),
            _ => None,
        };
        Ok(Self {
            url: url.clone(),
            link: link.clone(),
            shared,
            own: LoginFile::of(&link.host.cline_dir, server, url),
            registered,
        })
    }

    /// `None` unless there is an access token, from the client that is configured.
    pub async fn load(&self) -> Result<Option<Login>, Error> {
        let this = self.clone();
        blocking(move || this.read()).await
    }

    /// Does what [`load`](Self::load) does, on the calling thread.
    pub fn read(&self) -> Result<Option<Login>, Error> {
        let mut rest = match &self.shared {
            Some(path) => {
                let settings = json::read_file(path)?.unwrap_or_default();
                let entry = &settings["mcpServers"][&self.link.server.name];
                match self.is_about(entry) {
                    true => entry["oauth"].clone(),
                    false => Value::Null,
                }
            }
            None => self.own.read()?,
        };
        let mut take = |key| rest.get_mut(key).map(Value::take).unwrap_or_default();
        let (mut client, tokens) = (take("clientInformation"), take("tokens"));
        let Some(id) = client["client_id"].as_str() else {
            return Ok(None);
        };
        if let Some(registered) = &self.registered {
            if id != registered.client_id && id != fingerprint(&registered.client_id) {
                return Ok(None);
            }
            client["client_id"] = registered.client_id.as_str().into();
            if let Some(secret) = &registered.client_secret {
                client["client_secret"] = secret.as_str().into();
            }
        }
        let login = Login {
            client,
            tokens,
            rest,
        };
        self.hide(&login);
        Ok(login.access_token().map(|_| login))
    }

    pub async fn save(&self, login: &Login) -> Result<(), Error> {
        self.hide(login);
        let (this, mut field) = (self.clone(), login.to_field());
        let save = move || match &this.shared {
            Some(path) => settings::edit(path, |entries| {
                let entry = entries.get_mut(&this.link.server.name);
                let entry = entry.filter(|entry| this.is_about(entry)).ok_or_else(|| {
                    Error::file(path, "the entry has changed, so the login was not saved")
                })?;
                entry["oauth"] = field;
                Ok(())
            }),
            None => {
                this.withhold_client(&mut field["clientInformation"]);
                this.own.write(&field)
            }
        };
        blocking(save).await
    }

    /// What a variable holds is never saved. The entry has the client, so the login needs only to
    /// tell whether that is still the same.
    fn withhold_client(&self, client: &mut Value) {
        let (Some(written), Some(expanded), Value::Object(client)) =
            (&self.link.server.oauth_client, &self.registered, client)
        else {
            return;
        };
        client.shift_remove("client_secret");
        if variables::occur_in(&written.client_id) {
            client.insert("client_id".into(), fingerprint(&expanded.client_id).into());
        }
    }

    pub fn path(&self) -> &Path {
        self.shared.as_ref().unwrap_or(&self.own.path)
    }

    /// The entry may have been pointed at another server since it was read.
    fn is_about(&self, entry: &Value) -> bool {
        settings::url_of(entry).is_some_and(|url| Url::parse(&url).is_ok_and(|url| url == self.url))
    }

    pub fn hide(&self, login: &Login) {
        let tokens = ["access_token", "refresh_token"].map(|key| &login.tokens[key]);
        let values = tokens.into_iter().chain([&login.client["client_secret"]]);
        (values.filter_map(Value::as_str)).for_each(|secret| self.link.secrets.add(secret));
    }
}

fn fingerprint(client_id: &str) -> String {
    format!("sha256:{:x}", Sha256::digest(client_id))
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::File(error)
    }
}
