//! Downloads, with retries and limits.

use std::cell::OnceCell;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt};

use clinch_base::network::{Network, describe, is_bad_certificate};
use clinch_base::redact::failure;
use clinch_store::npmrc::authorization;
use deno_npmrc::RegistryConfig;
use flate2::read::GzDecoder;
use reqwest::header::{
    ACCEPT_ENCODING, AUTHORIZATION, CONTENT_ENCODING, ETAG, HeaderName, RETRY_AFTER,
};
use reqwest::{Client, ClientBuilder, StatusCode};
use tokio::sync::Semaphore;
use url::Url;

use crate::result::Result;

const ATTEMPTS: u32 = 3;
pub const MAX_DOWNLOAD_MIB: usize = 512;
const CONNECTIONS: usize = 16;
/// One attempt may take this long, however steadily its bytes trickle in.
const MAX_DURATION: Duration = Duration::from_secs(15 * 60);

/// How long a server may stay silent.
pub fn idle_timeout() -> Result<Duration> {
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

pub fn client_builder() -> Result<ClientBuilder> {
    let timeout = idle_timeout()?;
    Ok(Client::builder()
        .connect_timeout(timeout)
        .read_timeout(timeout))
}

pub struct Http {
    network: Network,
    /// The client is made at first use, since that reads every root certificate.
    client: OnceCell<Client>,
    connections: Semaphore,
}

pub struct Request<'a> {
    pub url: &'a Url,
    pub headers: Vec<(HeaderName, String)>,
    pub max_mib: usize,
}

impl<'a> Request<'a> {
    /// The request carries the credentials that `.npmrc` has for the URL, if any.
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

/// Why one attempt at a download or a fetch failed.
pub enum Fault {
    /// Trying again may help, after a pause of at least the given length.
    Transient(String, Duration),
    Lasting(String),
    /// The answer is over this limit, in MiB.
    TooLarge(usize),
}

impl Fault {
    pub fn transient(cause: impl ToString) -> Self {
        Self::Transient(cause.to_string(), Duration::ZERO)
    }

    pub fn lasting(cause: impl ToString) -> Self {
        Self::Lasting(cause.to_string())
    }

    pub fn timed_out() -> Self {
        Self::transient("it timed out; CLINCH_HTTP_TIMEOUT sets the seconds to wait")
    }

    pub fn of_status(response: &reqwest::Response) -> Self {
        let status = response.status();
        if !status.is_server_error() && !matches!(status.as_u16(), 408 | 429) {
            return Self::lasting(status);
        }
        let retry_after = response.headers().get(RETRY_AFTER);
        let seconds = retry_after.and_then(|value| value.to_str().ok()?.parse().ok());
        Self::Transient(
            status.to_string(),
            Duration::from_secs(seconds.unwrap_or(0).min(30)),
        )
    }

    /// How long to wait before the next attempt, or `None` if there is to be no other.
    pub fn pause_after(&self, attempt: u32) -> Option<Duration> {
        match self {
            Self::Transient(_, least) if attempt < ATTEMPTS => {
                Some((Duration::from_millis(100) * 5u32.pow(attempt - 1)).max(*least))
            }
            _ => None,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Transient(cause, _) | Self::Lasting(cause) => f.write_str(cause),
            Self::TooLarge(limit) => write!(f, "it is over the limit of {limit} MiB"),
        }
    }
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
            let fault = match try_get(client, request).await {
                Ok(response) => return Ok(response),
                Err(fault) => fault,
            };
            let Some(pause) = fault.pause_after(attempt) else {
                let url = request.url;
                return Err(failure(match fault {
                    Fault::Transient(..) => {
                        format!("cannot download {url} in {ATTEMPTS} attempts: {fault}")
                    }
                    _ => format!("cannot download {url} ({fault})"),
                }));
            };
            tokio::time::sleep(pause).await;
            attempt += 1;
        }
    }

    /// Like [`Self::get`], but a missing file is an error.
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
        let client = self
            .network
            .client(client_builder()?.timeout(MAX_DURATION))?;
        Ok(self.client.get_or_init(|| client))
    }
}

async fn try_get(client: &Client, request: &Request<'_>) -> Result<Response, Fault> {
    let mut builder = client.get(request.url.clone());
    for (name, value) in &request.headers {
        builder = builder.header(name, value);
    }
    let mut response = builder.send().await?;
    let header = |name| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
    match response.status() {
        StatusCode::NOT_MODIFIED => return Ok(Response::NotModified),
        StatusCode::NOT_FOUND => return Ok(Response::NotFound),
        status if status.is_success() => {}
        status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
            let advice = "check the credentials for it, in the URL or in .npmrc";
            return Err(Fault::Lasting(format!("{status}; {advice}")));
        }
        _ => return Err(Fault::of_status(&response)),
    }

    let limit = request.max_mib << 20;
    let too_large = || Err(Fault::TooLarge(request.max_mib));
    if response
        .content_length()
        .is_some_and(|length| length > limit as u64)
    {
        return too_large();
    }
    // Some servers label a `.tgz` as gzip-encoded, and its hash is of the compressed bytes. So a
    // body is decoded only if the request asked for that.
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
            return Err(Fault::transient(error));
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
        if error.is_timeout() {
            Self::timed_out()
        } else if error.is_redirect() || error.is_builder() || is_bad_certificate(&error) {
            Self::lasting(describe(error))
        } else {
            Self::transient(describe(error))
        }
    }
}
