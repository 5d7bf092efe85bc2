//! Where a login is kept, in the shape of Cline's `oauth` field.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rmcp::transport::auth::OAuthTokenResponse;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use url::Url;

use crate::files::At;
use crate::mcp::client::fault::Fault;
use crate::mcp::client::link::Link;
use crate::mcp::{Source, settings};
use crate::store::state::create_private;
use crate::{Error, json};

const VERSION: u64 = 1;
const LOCK_RETRY: Duration = Duration::from_millis(25);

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
    link: Arc<Link>,
    /// Cline's settings file, if Cline can use the entry. A project's file may be committed, and
    /// `mcp.json` be among dotfiles, so their servers' logins go in `own`.
    shared: Option<PathBuf>,
    own: PathBuf,
    /// The registered client's id and secret, expanded.
    pub registered: Option<(String, Option<String>)>,
}

impl Store {
    pub fn new(link: &Arc<Link>, url: &Url) -> Result<Self, Error> {
        let server = &link.server;
        let registered = match &server.oauth_client {
            Some(client) => {
                let secret = client.client_secret.as_ref().map(|it| server.expand(it));
                Some((server.expand(&client.client_id)?, secret.transpose()?))
            }
            None => None,
        };
        let is_literal = server.oauth_client.iter().all(|client| {
            registered == Some((client.client_id.clone(), client.client_secret.clone()))
        });
        let is_literal = is_literal
            && (server.transport.remote())
                .is_some_and(|it| server.expand(&it.url).is_ok_and(|url| url == it.url));
        let (shared, owner) = match &server.source {
            Source::Cline(path) if is_literal => (Some(path.clone()), path.to_string_lossy()),
            Source::Cline(path) | Source::User(path) | Source::Project(path) => {
                (None, path.to_string_lossy())
            }
            Source::Plugin(name) => (None, name.into()),
        };
        if let Some((_, Some(secret))) = &registered {
            link.secrets.add(secret);
        }
        let key = Sha256::digest(json!([owner, server.name, url.as_str()]).to_string());
        Ok(Self {
            url: url.clone(),
            link: link.clone(),
            shared,
            own: (link.host.cline_dir).join(format!("clinch/logins/{key:.32x}.json")),
            registered,
        })
    }

    /// `None` unless there is an access token, from the client that is configured.
    pub fn load(&self) -> Result<Option<Login>, Error> {
        let mut rest = match &self.shared {
            Some(path) => {
                let settings = json::read_file(path)?.unwrap_or_default();
                let entry = &settings["mcpServers"][&self.link.server.name];
                match self.is_about(entry) {
                    true => entry["oauth"].clone(),
                    false => Value::Null,
                }
            }
            None => match json::read_file(&self.own)? {
                Some(file) if file["version"] == VERSION => file["oauth"].clone(),
                Some(_) => return Err(Error::file(&self.own, "it is of an unknown version")),
                None => Value::Null,
            },
        };
        let mut take = |key| rest.get_mut(key).map(Value::take).unwrap_or_default();
        let (mut client, tokens) = (take("clientInformation"), take("tokens"));
        let Some(id) = client["client_id"].as_str() else {
            return Ok(None);
        };
        if let Some((registered, secret)) = &self.registered {
            if id != registered {
                return Ok(None);
            }
            if let Some(secret) = secret {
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
                // It may come from a variable, which is never saved.
                if let (Some(_), Value::Object(client)) =
                    (&this.registered, &mut field["clientInformation"])
                {
                    client.shift_remove("client_secret");
                }
                let contents = json!({ "version": VERSION, "oauth": field });
                let mut file = NamedTempFile::new_in(this.folder()?).at(&this.own)?;
                writeln!(file, "{contents:#}").at(&this.own)?;
                let persisted = file.persist(&this.own).map_err(|failure| failure.error);
                persisted.map(drop).at(&this.own)
            }
        };
        let saving = tokio::task::spawn_blocking(save);
        saving.await.expect("it does not panic")
    }

    pub fn path(&self) -> &Path {
        self.shared.as_ref().unwrap_or(&self.own)
    }

    /// Held for a refresh, since a token that is used twice may end the whole login.
    pub async fn lock(&self) -> Result<File, Error> {
        self.folder()?;
        let path = self.own.with_extension("lock");
        let file = File::create(&path).at(&path)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_RETRY).await,
                Err(TryLockError::Error(error)) => return Err(Error::file(&path, error)),
            }
        }
    }

    fn folder(&self) -> Result<&Path, Error> {
        let folder = self.own.parent().unwrap_or(&self.own);
        create_private(folder).at(folder)?;
        Ok(folder)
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

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::File(error)
    }
}
