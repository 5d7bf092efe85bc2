//! The requests and event streams that both remote transports are made of.

use std::sync::Arc;

use clinch_base::blocking::blocking;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use http::header::{CONTENT_TYPE, LOCATION, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use sse_stream::Sse;
use url::Url;

use super::events::{Event, Parser};
use super::exchange::Id;
use super::fault::Fault;
use super::http_client::{client_builder, text};
use super::oauth::AccessToken;
use super::state::ConnectionState;
use crate::Remote;

pub const EVENT_STREAM: &str = "text/event-stream";
pub const JSON: &str = "application/json";

pub type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;

#[derive(Clone)]
pub struct Http {
    pub url: Url,
    pub shared: Arc<ConnectionState>,
    client: reqwest::Client,
    access_token: Option<Arc<AccessToken>>,
}

impl Http {
    pub async fn new(remote: &Remote, shared: &Arc<ConnectionState>) -> Result<Self, Fault> {
        // Building reads the stored login and every root certificate.
        let (remote, shared) = (remote.clone(), shared.clone());
        blocking(move || Self::build(&remote, &shared)).await
    }

    fn build(remote: &Remote, shared: &Arc<ConnectionState>) -> Result<Self, Fault> {
        let url = Url::parse(&remote.url).map_err(|error| Fault::Settings(error.to_string()))?;
        let builder = client_builder(&url)?.default_headers(headers(remote)?);
        let access_token = match shared.is_anonymous || shared.server.has_authorization() {
            true => None,
            false => Some(Arc::new(AccessToken::load(shared, &url)?)),
        };
        Ok(Self {
            access_token,
            url,
            shared: shared.clone(),
            client: builder.build()?,
        })
    }

    /// `url` must have the server's origin, since the request carries its credentials.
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
            Some(target) => Err(Fault::Redirected(target.origin())),
            None => Ok(response),
        }
    }

    /// A request that got 401 was not acted on, so it is sent again with a new token.
    async fn send_logged_in(&self, request: RequestBuilder) -> Result<Response, Fault> {
        let (Some(access_token), Some(copy)) = (&self.access_token, request.try_clone()) else {
            return Ok(request.send().await?);
        };
        let send = |request, token: Option<String>| {
            (token.into_iter().fold(request, RequestBuilder::bearer_auth)).send()
        };
        let token = access_token.token();
        let response = send(request, token.clone()).await?;
        if response.status() == StatusCode::UNAUTHORIZED
            && access_token
                .clone()
                .renew(token, challenge(&response))
                .await?
        {
            return Ok(send(copy, access_token.token()).await?);
        }
        Ok(response)
    }

    pub fn events(&self, response: Response) -> BoxStream<'static, Result<Event, Fault>> {
        let (shared, mut parser) = (self.shared.clone(), Parser::default());
        let batches = response.bytes_stream().map(move |chunk| {
            let events = parser.push(&chunk.map_err(|_| Fault::Lost)?);
            let events = events.inspect_err(|fault| shared.end(fault.clone()))?;
            Ok::<_, Fault>(stream::iter(events).map(Ok))
        });
        batches.try_flatten().boxed()
    }

    /// Receives the messages of a stream that answers `origin`, and gives rmcp's share of them.
    pub fn received(&self, response: Response, origin: Option<Id>) -> Events {
        let shared = self.shared.clone();
        let batches = self.events(response).map_ok(move |event| {
            let messages = messages_in(&event, &shared, origin).into_iter();
            let position = Sse {
                id: event.id,
                retry: event.retry,
                ..Sse::default()
            };
            stream::iter([position].into_iter().chain(messages.map(as_event))).map(Ok::<_, Fault>)
        });
        let broken = |fault| sse_stream::Error::Body(Box::new(fault));
        batches.try_flatten().map_err(broken).boxed()
    }
}

pub fn messages_in(event: &Event, shared: &ConnectionState, origin: Option<Id>) -> Vec<Value> {
    let data = event.data.as_ref().filter(|_| event.name.is_empty());
    data.map_or_else(Vec::new, |data| shared.receive(data, origin))
}

pub fn as_event(message: Value) -> Sse {
    Sse::default().data(message.to_string())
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

/// Describes a failing status, with its body unless that is a page for a browser.
pub async fn failure(response: Response) -> Fault {
    let status = response.status();
    let body = match media_type(&response).as_str() {
        "text/html" | EVENT_STREAM => String::new(),
        _ => text(response).await.unwrap_or_default(),
    };
    Fault::Status(status, body.trim().to_owned())
}
