//! Streamable HTTP. rmcp keeps the session and resumes streams, and these are its requests.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::{StreamExt, stream};
use http::header::ACCEPT;
use http::{HeaderName, HeaderValue, Method, StatusCode};
use reqwest::{RequestBuilder, Response};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ErrorCode, ServerJsonRpcMessage};
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransport, StreamableHttpClientTransportConfig,
    StreamableHttpError, StreamableHttpPostResponse as Reply,
};
use serde_json::json;

use super::fault::Fault;
use super::http::{EVENT_STREAM, Events, Http, JSON, as_event, failure, header, media_type};
use super::http_client::body;
use super::listening::standing_stream;

const SESSION: &str = "mcp-session-id";
const MAX_CONCURRENT_POSTS: usize = 256;
/// How often a broken stream is resumed before the call that it was to answer fails.
const MAX_RESUMPTIONS: usize = 3;

pub type Headers = HashMap<HeaderName, HeaderValue>;
type Outcome<T> = Result<T, StreamableHttpError<Fault>>;

pub fn open(http: Http) -> StreamableHttpClientTransport<Http> {
    let mut backoff = ExponentialBackoff::default();
    backoff.max_times = Some(MAX_RESUMPTIONS);
    let mut config = StreamableHttpClientTransportConfig::with_uri(http.url.as_str())
        .max_concurrent_requests(MAX_CONCURRENT_POSTS)
        // `Client` renews a session itself, since the new one may have other tools.
        .reinit_on_expired_session(false);
    config.retry_config = Arc::new(backoff);
    StreamableHttpClientTransport::with_client(http, config)
}

impl Http {
    fn session_request(
        &self,
        method: Method,
        session: Option<&str>,
        headers: Headers,
    ) -> RequestBuilder {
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
        let id = self.shared.exchanges.begin(&message);
        let request = self
            .session_request(Method::POST, session, headers)
            .json(&message);
        let response = self.send(request).await?;
        let request = match message {
            ClientJsonRpcMessage::Request(message) => Some(message.request),
            _ => None,
        };
        let status = response.status();
        if !status.is_success() {
            let fault = match request {
                // Only the status of a ping matters.
                Some(ClientRequest::PingRequest(_)) => failure(response).await,
                _ => rpc_error_or_status(response).await,
            };
            let has_expired = session.is_some() && means_expiry(status, &fault, request.as_ref());
            return Err(if has_expired { Fault::Expired } else { fault });
        }
        if request.is_none() || (status == StatusCode::ACCEPTED && session.is_some()) {
            return Ok(Reply::Accepted);
        }
        let session = header(&response, SESSION).map(str::to_owned);
        if session.is_some() {
            self.shared.has_session_id.store(true, Ordering::Relaxed);
        }
        match media_type(&response).as_str() {
            EVENT_STREAM => Ok(Reply::Sse(self.received(response, id), session)),
            JSON => {
                let messages = self.shared.receive(&body(response).await?, id);
                if !messages.iter().any(|message| message["id"] == json!(id)) {
                    return Err(Fault::BadResponse("its answer is not JSON-RPC".into()));
                }
                let events = stream::iter(messages).map(as_event).map(Ok);
                Ok(Reply::Sse(events.boxed(), session))
            }
            other => Err(Fault::BadResponse(format!(
                "it answered with {other}, not JSON or an event stream"
            ))),
        }
    }

    /// Opens or resumes a stream. `None` is a refusal, which any status may be that does not say to
    /// try again: a server with no GET route answers 404 in a live session.
    pub async fn get(
        &self,
        session: Option<&str>,
        last_event: Option<&str>,
        headers: Headers,
    ) -> Result<Option<Events>, Fault> {
        let mut request = self.session_request(Method::GET, session, headers);
        if let Some(id) = last_event {
            request = request.header("last-event-id", id);
        }
        let response = match self.send(request).await {
            Err(Fault::Unauthorized(..) | Fault::Redirected(_)) => return Ok(None),
            response => response?,
        };
        match response.status().as_u16() {
            200..300 if media_type(&response) == EVENT_STREAM => {
                Ok(Some(self.received(response, None)))
            }
            408 | 409 | 429 | 500 | 502.. => Err(failure(response).await),
            _ => Ok(None),
        }
    }
}

async fn rpc_error_or_status(response: Response) -> Fault {
    let fault = failure(response).await;
    if let Fault::Status(_, body) = &fault
        && let Ok(ServerJsonRpcMessage::Error(reply)) = serde_json::from_str(body)
    {
        return Fault::Rpc(reply.error);
    }
    fault
}

/// Whether a failed request shows that its session is gone. In the specification only 404 does.
///
/// Servers that follow the official SDKs' examples answer 400 instead, but a call that has run can
/// get a 400 too. So that status counts only for listing tools, which is safe to repeat.
fn means_expiry(status: StatusCode, fault: &Fault, request: Option<&ClientRequest>) -> bool {
    let is_listing = matches!(request, Some(ClientRequest::ListToolsRequest(_)));
    let is_unsupported =
        matches!(fault, Fault::Rpc(error) if error.code == ErrorCode::METHOD_NOT_FOUND);
    status == StatusCode::NOT_FOUND
        || status == StatusCode::BAD_REQUEST && is_listing && !is_unsupported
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
        let is_initialized = matches!(
            &message,
            ClientJsonRpcMessage::Notification(it)
                if it.notification.method() == "notifications/initialized"
        );
        let reply = self.post(message, session.as_deref(), headers).await;
        // rmcp gives up without saying why if the `initialized` notification fails.
        if let (true, Err(fault)) = (is_initialized, &reply) {
            self.shared.end(fault.clone());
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
        let session = session.as_deref();
        let Some(last_event) = last_event else {
            return Ok(standing_stream(
                self.clone(),
                session.map(str::to_owned),
                headers,
            ));
        };
        let resumed = self.get(session, Some(&last_event), headers).await;
        (resumed.map_err(StreamableHttpError::Client)?)
            .ok_or(StreamableHttpError::ServerDoesNotSupportSse)
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<()> {
        let request = self.session_request(Method::DELETE, Some(&session), headers);
        let response = self.send(request).await;
        response.map(drop).map_err(StreamableHttpError::Client)
    }
}
