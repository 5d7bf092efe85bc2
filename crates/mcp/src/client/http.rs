//! The requests and event streams that both remote transports are made of.

use std::sync::Arc;
use std::time::Duration;

use clinch_base::blocking::blocking;
use clinch_base::network::{Network, describe};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use http::header::{CONTENT_TYPE, LOCATION, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use reqwest::{ClientBuilder, RequestBuilder, Response, redirect};
use sse_stream::{Sse, SseStream};
use url::{Host, Url};

use super::fault::Fault;
use super::link::{Link, MAX_MESSAGE_BYTES};
use super::oauth::Bearer;
use crate::Remote;

pub const EVENT_STREAM: &str = "text/event-stream";
pub const JSON: &str = "application/json";
const MAX_REDIRECTS: usize = 10;
/// Under the 5 s after which Node and uvicorn hang up: a call that is cut off cannot be repeated.
const KEEP_ALIVE: Duration = Duration::from_secs(3);

pub type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;

#[derive(Clone)]
pub struct Http {
    pub url: Url,
    pub link: Arc<Link>,
    client: reqwest::Client,
    bearer: Option<Arc<Bearer>>,
}

impl Http {
    pub async fn new(remote: &Remote, link: &Arc<Link>) -> Result<Self, Fault> {
        // Building reads the stored login and every root certificate.
        let (remote, link) = (remote.clone(), link.clone());
        blocking(move || Self::build(&remote, &link)).await
    }

    fn build(remote: &Remote, link: &Arc<Link>) -> Result<Self, Fault> {
        let url = Url::parse(&remote.url).map_err(|error| Fault::Settings(error.to_string()))?;
        let builder = client_builder(&url)?.default_headers(headers(remote)?);
        let bearer = match link.is_anonymous || link.server.has_authorization() {
            true => None,
            false => Some(Arc::new(Bearer::load(link, &url)?)),
        };
        Ok(Self {
            bearer,
            url,
            link: link.clone(),
            client: builder.build()?,
        })
    }

    /// `url` has the server's origin.
    pub fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        self.client.request(method, url.clone())
    }

    /// Fails for a refusal or a redirect. Any other status is the caller's to judge.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Fault> {
        let response = self.send_logged_in(request).await?;
        let status = response.status();
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Err(Fault::Unauthorized(status, challenge(&response)));
        }
        let location = header(&response, LOCATION.as_str()).filter(|_| status.is_redirection());
        match location.and_then(|location| response.url().join(location).ok()) {
            Some(target) => Err(elsewhere(&target)),
            None => Ok(response),
        }
    }

    /// A request that got 401 was not acted on, so it is sent again with a new token.
    async fn send_logged_in(&self, request: RequestBuilder) -> Result<Response, Fault> {
        let (Some(bearer), Some(copy)) = (&self.bearer, request.try_clone()) else {
            return Ok(request.send().await?);
        };
        let send = |request, token: Option<String>| {
            (token.into_iter().fold(request, RequestBuilder::bearer_auth)).send()
        };
        let token = bearer.token();
        let response = send(request, token.clone()).await?;
        if response.status() == StatusCode::UNAUTHORIZED
            && bearer.clone().renew(token, challenge(&response)).await?
        {
            return Ok(send(copy, bearer.token()).await?);
        }
        Ok(response)
    }

    /// The link sees each message on the way.
    pub fn events(&self, response: Response) -> Events {
        let (link, mut meter) = (self.link.clone(), Meter::default());
        let bytes = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(|_| Fault::Lost)?;
            if meter.overflows(&chunk) {
                link.end(Fault::TooLarge);
                return Err(Fault::TooLarge);
            }
            Ok(chunk)
        });
        let link = self.link.clone();
        let events = SseStream::from_bytes_stream(bytes).map_ok(move |mut event| {
            if is_message(&event) {
                event.data = event.data.map(|data| link.receive(&data).into_owned());
            }
            event
        });
        events.boxed()
    }
}

/// Measures the event that is being read.
#[derive(Default)]
struct Meter {
    event_bytes: usize,
    previous: u8,
}

impl Meter {
    fn overflows(&mut self, chunk: &[u8]) -> bool {
        chunk.iter().any(|&byte| {
            self.event_bytes = match (self.previous, byte) {
                (b'\n', b'\n' | b'\r') | (b'\r', b'\r') => 0,
                _ => self.event_bytes + 1,
            };
            self.previous = byte;
            self.event_bytes > MAX_MESSAGE_BYTES
        })
    }
}

pub fn is_message(event: &Sse) -> bool {
    matches!(event.event.as_deref(), None | Some("" | "message"))
}

pub fn client_builder(url: &Url) -> Result<ClientBuilder, Fault> {
    let mut builder = reqwest::Client::builder()
        .pool_idle_timeout(KEEP_ALIVE)
        .redirect(redirect::Policy::custom(follow));
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    Network::default()
        .prepare(builder)
        .map_err(|error| Fault::Unreachable(error.to_string()))
}

fn headers(remote: &Remote) -> Result<HeaderMap, Fault> {
    let parse = |(name, value): (&String, &String)| {
        let parsed = HeaderName::try_from(name).ok();
        let parsed = parsed.zip(HeaderValue::try_from(value.trim()).ok());
        parsed.ok_or_else(|| {
            Fault::Settings(format!(
                "header {name:?} holds a character that HTTP forbids"
            ))
        })
    };
    remote.headers.iter().map(parse).collect()
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Any header may be a credential, and the body is the user's data: neither leaves the origin.
fn follow(attempt: redirect::Attempt) -> redirect::Action {
    if attempt.previous().len() > MAX_REDIRECTS {
        attempt.error(format!("it redirects more than {MAX_REDIRECTS} times"))
    } else if attempt.previous()[0].origin() == attempt.url().origin() {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

pub fn elsewhere(target: &Url) -> Fault {
    Fault::Elsewhere(target.origin().ascii_serialization())
}

fn challenge(response: &Response) -> Option<String> {
    let values = response.headers().get_all(WWW_AUTHENTICATE).iter();
    let values: Vec<_> = values.filter_map(|value| value.to_str().ok()).collect();
    (!values.is_empty()).then(|| values.join(", "))
}

pub fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

pub fn media_type(response: &Response) -> String {
    let value = header(response, CONTENT_TYPE.as_str()).unwrap_or("no type");
    let essence = value.split(';').next().unwrap_or_default();
    essence.trim().to_lowercase()
}

pub async fn text(mut response: Response) -> Result<String, Fault> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if bytes.len() + chunk.len() > MAX_MESSAGE_BYTES {
            return Err(Fault::TooLarge);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// A failing status, with the body unless that is a page for a browser.
pub async fn failure(response: Response) -> Fault {
    let status = response.status();
    let body = match media_type(&response).as_str() {
        "text/html" | EVENT_STREAM => String::new(),
        _ => text(response).await.unwrap_or_default(),
    };
    Fault::Status(status, body.trim().to_owned())
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        if error.is_connect() || error.is_builder() {
            Self::Unreachable(describe(error))
        } else if error.is_redirect() {
            Self::Foreign(describe(error))
        } else {
            Self::Lost
        }
    }
}
