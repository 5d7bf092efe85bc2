//! Finds the authorisation server that a server names.

use std::time::Duration;

use rmcp::transport::auth::{AuthError, AuthorizationManager, AuthorizationMetadata};
use url::Url;

use crate::client::fault::Fault;
use crate::client::http_client::{client_builder, is_loopback, text};

const METADATA_TIMEOUT: Duration = Duration::from_secs(30);

pub struct AuthorizationServer {
    pub manager: AuthorizationManager,
    pub metadata: AuthorizationMetadata,
    /// Where the server was discovered. A login is bound to this.
    pub issuer: String,
    /// If this is false, the endpoints are the defaults of protocol version 2025-03-26.
    pub is_discovered: bool,
}

impl AuthorizationServer {
    pub async fn discover(server: &Url, challenge: Option<&str>) -> Result<Self, Fault> {
        let mut manager = AuthorizationManager::new(server.clone()).await?;
        let origin = server.origin().ascii_serialization();
        let is_own =
            |issuer: &str| Url::parse(issuer).is_ok_and(|it| it.origin() == server.origin());
        let (issuer, metadata, is_discovered) =
            match manager.resolve_metadata_from_challenge(challenge).await {
                Ok(found) => (
                    found.metadata.issuer.clone().unwrap_or(origin),
                    found.metadata,
                    found.source.is_discovered(),
                ),
                // In 2025-03-26 the metadata is at the server's root, whatever path its issuer has.
                Err(AuthError::AuthorizationServerMismatch {
                    expected_issuer,
                    received_issuer,
                }) if is_same(&expected_issuer, &origin) && is_own(&received_issuer) => {
                    let metadata = root_metadata(server, &received_issuer).await?;
                    (origin, metadata, true)
                }
                Err(error) => return Err(error.into()),
            };

        // The schemes are checked because the desktop opens one of these URLs, whatever its scheme.
        let is_fit = |endpoint: Url| match endpoint.scheme() {
            "http" => is_loopback(&endpoint) || server.scheme() == "http",
            scheme => scheme == "https",
        };
        let unfit = [&metadata.authorization_endpoint, &metadata.token_endpoint]
            .into_iter()
            .chain(&metadata.registration_endpoint)
            .find(|endpoint| !Url::parse(endpoint).is_ok_and(is_fit));
        if let Some(unfit) = unfit {
            let cause = format!("its authorisation server's endpoint {unfit:?} is not https");
            return Err(Fault::Protocol(cause));
        }
        manager.set_metadata(metadata.clone());
        Ok(Self {
            manager,
            metadata,
            issuer,
            is_discovered,
        })
    }

    pub fn is(&self, issuer: &str) -> bool {
        is_same(issuer, &self.issuer)
    }
}

fn is_same(issuer: &str, other: &str) -> bool {
    let plain = |text: &str| Url::parse(text.trim_end_matches('/'));
    plain(issuer).is_ok_and(|issuer| Ok(issuer) == plain(other))
}

async fn root_metadata(server: &Url, issuer: &str) -> Result<AuthorizationMetadata, Fault> {
    let origin = server.origin().ascii_serialization();
    let client = client_builder(server)?.timeout(METADATA_TIMEOUT).build()?;
    let request = client.get(origin + "/.well-known/oauth-authorization-server");
    let metadata = serde_json::from_str(&text(request.send().await?).await?).ok();
    metadata
        .filter(|metadata: &AuthorizationMetadata| metadata.issuer.as_deref() == Some(issuer))
        .ok_or_else(|| Fault::Protocol("its authorisation metadata is not at its root".into()))
}

impl From<AuthError> for Fault {
    fn from(error: AuthError) -> Self {
        Self::Login(error.to_string())
    }
}
