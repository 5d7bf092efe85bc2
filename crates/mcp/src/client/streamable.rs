//! Streamable HTTP. rmcp keeps the session and resumes streams, and these are its requests.

use std::collections::HashMap;
use std::sync::Arc;

use http::header::ACCEPT;
use http::{HeaderName, HeaderValue, Method, StatusCode};
use reqwest::RequestBuilder;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransport, StreamableHttpClientTransportConfig,
    StreamableHttpError, StreamableHttpPostResponse as Reply,
};

use super::fault::Fault;
use super::http::{
    EVENT_STREAM, Events, Http, JSON, failure, header, is_unknown_session, media_type, text,
};

const SESSION: &str = "mcp-session-id";
const MAX_CONCURRENT_POSTS: usize = 256;
/// Of a broken stream. The call that it was to answer then fails.
const MAX_RESUMPTIONS: usize = 3;

type Headers = HashMap<HeaderName, HeaderValue>;
type Outcome<T> = Result<T, StreamableHttpError<Fault>>;

pub fn open(http: Http) -> StreamableHttpClientTransport<Http> {
    let mut backoff = ExponentialBackoff::default();
    backoff.max_times = Some(MAX_RESUMPTIONS);
    let mut config = StreamableHttpClientTransportConfig::with_uri(http.url.as_str())
        .max_concurrent_requests(MAX_CONCURRENT_POSTS)
        // The client does that, since a new session may have other tools.
        .reinit_on_expired_session(false);
    config.retry_config = Arc::new(backoff);
    StreamableHttpClientTransport::with_client(http, config)
}

impl Http {
    fn within(&self, method: Method, session: Option<&str>, headers: Headers) -> RequestBuilder {
        let request = (self.request(method, &self.url))
            .header(ACCEPT, format!("{JSON}, {EVENT_STREAM}"))
            .headers(headers.into_iter().collect());
        match session {
            Some(id) => request.header(SESSION, id),
            None => request,
        }
    }

    async fn post(
        &self,
        message: ClientJsonRpcMessage,
        session: Option<&str>,
        headers: Headers,
    ) -> Result<Reply, Fault> {
        let request = self.within(Method::POST, session, headers).json(&message);
        let response = self.send(request).await?;
        let id = match message {
            ClientJsonRpcMessage::Request(request) => Some(request.id),
            _ => None,
        };
        if !response.status().is_success() {
            let fault = failure(response).await;
            if session.is_some() && is_unknown_session(&fault) {
                return Err(Fault::Expired);
            }
            if let Fault::Status(_, body) = &fault
                && let Ok(ServerJsonRpcMessage::Error(reply)) = serde_json::from_str(body)
            {
                return Err(Fault::Rpc(reply.error));
            }
            return Err(fault);
        }
        if id.is_none() || (response.status() == StatusCode::ACCEPTED && session.is_some()) {
            return Ok(Reply::Accepted);
        }
        let session = header(&response, SESSION).map(str::to_owned);
        match media_type(&response).as_str() {
            EVENT_STREAM => Ok(Reply::Sse(self.events(response), session)),
            JSON => match serde_json::from_str(&self.link.receive(&text(response).await?)) {
                // A server that could not read the request does not know its id.
                Ok(ServerJsonRpcMessage::Error(reply)) => Err(Fault::Rpc(reply.error)),
                Ok(message) => Ok(Reply::Json(message, session)),
                Err(_) => Err(Fault::Foreign("its answer is not JSON-RPC".into())),
            },
            other => Err(Fault::Foreign(format!(
                "it answered with {other}, not JSON or an event stream"
            ))),
        }
    }
}

impl StreamableHttpClient for Http {
    type Error = Fault;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<Reply> {
        let is_greeting = matches!(
            &message,
            ClientJsonRpcMessage::Notification(it)
                if it.notification.method() == "notifications/initialized"
        );
        let reply = self.post(message, session.as_deref(), headers).await;
        // rmcp gives up if that one fails, and does not say why.
        if let (true, Err(fault)) = (is_greeting, &reply) {
            self.link.end(fault.clone());
        }
        reply.map_err(StreamableHttpError::Client)
    }

    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<Events> {
        let mut request = self.within(Method::GET, session.as_deref(), headers);
        if let Some(id) = last_event {
            request = request.header("last-event-id", id);
        }
        let response = (self.send(request).await).map_err(StreamableHttpError::Client)?;
        if response.status().is_server_error() {
            return Err(StreamableHttpError::Client(failure(response).await));
        }
        // Not only 405: a server with no route for GET answers 404, and its session is alive.
        if !response.status().is_success() || media_type(&response) != EVENT_STREAM {
            return Err(StreamableHttpError::ServerDoesNotSupportSse);
        }
        Ok(self.events(response))
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<()> {
        let request = self.within(Method::DELETE, Some(&session), headers);
        let response = self.send(request).await;
        response.map(drop).map_err(StreamableHttpError::Client)
    }
}
