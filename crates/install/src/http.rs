//! Downloads, with retries and limits.

use std::cell::OnceCell;
use std::env;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use clinch_base::network::{CERTIFICATE_ADVICE, Network, describe};
use clinch_store::npmrc::authorization;
use deno_npmrc::RegistryConfig;
use flate2::read::GzDecoder;
use reqwest::header::{
    ACCEPT_ENCODING, AUTHORIZATION, CONTENT_ENCODING, ETAG, HeaderName, RETRY_AFTER,
};
use reqwest::{Client, StatusCode};
use tokio::sync::Semaphore;
use url::Url;

use super::{Result, failure};

pub const ATTEMPTS: u32 = 3;
pub const MAX_DOWNLOAD_MIB: usize = 512;
pub const TIMED_OUT: &str = "it timed out; CLINCH_HTTP_TIMEOUT sets the seconds to wait";
const CONNECTIONS: usize = 16;
/// For one attempt, however steadily its bytes trickle in.
const MAX_DURATION: Duration = Duration::from_secs(15 * 60);

/// How long a server may stay silent.
pub fn patience() -> Result<Duration> {
    let Ok(text) = env::var("CLINCH_HTTP_TIMEOUT") else {
        return Ok(Duration::from_secs(30));
    };
    let seconds = text
        .trim()
        .parse()
        .ok()
        .filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or_else(|| failure("CLINCH_HTTP_TIMEOUT must be a number of seconds, up to a day"))
}

/// The pause before the next attempt.
pub fn backoff(attempt: u32) -> Duration {
    Duration::from_millis(100) * 5u32.pow(attempt - 1)
}

pub struct Http {
    network: Network,
    /// Made at first use, since that reads every root certificate.
    client: OnceCell<Client>,
    connections: Semaphore,
}

pub struct Request<'a> {
    pub url: &'a Url,
    pub headers: Vec<(HeaderName, String)>,
    pub max_mib: usize,
}

impl<'a> Request<'a> {
    /// With the credentials that `.npmrc` has for it, if any.
    pub fn new(url: &'a Url, config: Option<&Arc<RegistryConfig>>) -> Self {
        let credentials = config.and_then(|config| authorization(config));
        Self {
            url,
            headers: Vec::from_iter(credentials.map(|value| (AUTHORIZATION, value))),
            max_mib: MAX_DOWNLOAD_MIB,
        }
    }
}

pub enum Response {
    Body {
        bytes: Vec<u8>,
        etag: Option<String>,
    },
    NotModified,
    NotFound,
}

struct Fault {
    cause: String,
    /// Set if trying again may help: the least time to wait first.
    retry_after: Option<Duration>,
}

impl Http {
    pub fn new(network: Network) -> Self {
        Self {
            network,
            client: OnceCell::new(),
            connections: Semaphore::new(CONNECTIONS),
        }
    }

    pub async fn get(&self, request: &Request<'_>) -> Result<Response> {
        let client = self.client()?;
        let _connection = self.connections.acquire().await;
        let mut attempt = 1;
        loop {
            let Fault { cause, retry_after } = match try_get(client, request).await {
                Ok(response) => return Ok(response),
                Err(fault) => fault,
            };
            let url = request.url;
            match retry_after {
                Some(least) if attempt < ATTEMPTS => {
                    tokio::time::sleep(backoff(attempt).max(least)).await
                }
                Some(_) => {
                    return Err(failure(format!(
                        "cannot download {url} in {ATTEMPTS} attempts: {cause}"
                    )));
                }
                None => return Err(failure(format!("cannot download {url} ({cause})"))),
            }
            attempt += 1;
        }
    }

    /// As `get`, for what has to be there.
    pub async fn download(&self, request: &Request<'_>) -> Result<Vec<u8>> {
        match self.get(request).await? {
            Response::Body { bytes, .. } => Ok(bytes),
            _ => Err(failure(format!(
                "there is nothing at {} (404 Not Found); check the address",
                request.url
            ))),
        }
    }

    fn client(&self) -> Result<&Client> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let patience = patience()?;
        let builder = Client::builder()
            .connect_timeout(patience)
            .read_timeout(patience)
            .timeout(MAX_DURATION);
        let client = self.network.client(builder)?;
        Ok(self.client.get_or_init(|| client))
    }
}

async fn try_get(client: &Client, request: &Request<'_>) -> std::result::Result<Response, Fault> {
    let mut builder = client.get(request.url.clone());
    for (name, value) in &request.headers {
        builder = builder.header(name, value);
    }
    let mut response = builder.send().await?;
    let header = |name| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
    let fault = |cause, retry_after| Err(Fault { cause, retry_after });
    match response.status() {
        StatusCode::NOT_MODIFIED => return Ok(Response::NotModified),
        StatusCode::NOT_FOUND => return Ok(Response::NotFound),
        status if status.is_success() => {}
        status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
            return fault(
                format!("{status}; check the credentials for it, in the URL or in .npmrc"),
                None,
            );
        }
        status => {
            let is_passing = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
            let seconds = header(RETRY_AFTER)
                .and_then(|seconds| seconds.parse().ok())
                .unwrap_or(0);
            return fault(
                status.to_string(),
                is_passing.then(|| Duration::from_secs(30.min(seconds))),
            );
        }
    }

    let limit = request.max_mib << 20;
    let too_large = || {
        fault(
            format!("it is over the limit of {} MiB", request.max_mib),
            None,
        )
    };
    if response
        .content_length()
        .is_some_and(|length| length > limit as u64)
    {
        return too_large();
    }
    // Only where it was asked for: some servers label a `.tgz` so, and its hash is of the whole.
    let asked = request
        .headers
        .iter()
        .any(|(name, _)| *name == ACCEPT_ENCODING);
    let is_gzip = asked && header(CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip");
    let (etag, mut bytes) = (header(ETAG), Vec::new());
    while bytes.len() <= limit
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend_from_slice(&chunk);
    }
    if is_gzip && bytes.len() <= limit {
        let compressed = std::mem::take(&mut bytes);
        if let Err(error) = GzDecoder::new(&compressed[..])
            .take(limit as u64 + 1)
            .read_to_end(&mut bytes)
        {
            return fault(error.to_string(), Some(Duration::ZERO));
        }
    }
    if bytes.len() > limit {
        too_large()
    } else {
        Ok(Response::Body { bytes, etag })
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        let is_final = error.is_redirect() || error.is_builder();
        let cause = match error.is_timeout() {
            true => TIMED_OUT.to_owned(),
            false => describe(error),
        };
        if cause.contains("certificate") {
            return Self {
                cause: format!("{cause}; {CERTIFICATE_ADVICE}"),
                retry_after: None,
            };
        }
        Self {
            cause,
            retry_after: (!is_final).then_some(Duration::ZERO),
        }
    }
}
