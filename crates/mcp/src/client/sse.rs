//! The HTTP+SSE transport of 2024-11-05: all answers come on one stream, whose first event says
//! where to post.

use std::future::ready;
use std::sync::Arc;
use std::task::Poll;

use futures::stream::BoxStream;
use futures::{Stream, StreamExt, stream};
use http::header::ACCEPT;
use http::{Method, StatusCode};
use rmcp::model::ClientJsonRpcMessage;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::duplex::Duplex;
use super::events::Event;
use super::fault::Fault;
use super::http::{EVENT_STREAM, Http, failure, media_type, messages_in};
use super::state::ConnectionState;

type Events = BoxStream<'static, Result<Event, Fault>>;

pub async fn open(http: Http, deadline: Instant) -> Result<Duplex, Fault> {
    let request = http.request(Method::GET, &http.url);
    let response = http.send(request.header(ACCEPT, EVENT_STREAM)).await?;
    if !response.status().is_success() {
        return Err(failure(response).await);
    }
    let (found, base) = (media_type(&response), response.url().clone());
    if found != EVENT_STREAM {
        let cause = format!("it answered with {found}, not an event stream");
        return Err(Fault::BadResponse(cause));
    }
    let mut events = http.events(response);
    // A Streamable HTTP server may open a stream too, and then stay silent.
    let endpoint = timeout_at(deadline, endpoint(&mut events)).await;
    let endpoint = (endpoint.ok().flatten())
        .and_then(|endpoint| base.join(&endpoint).ok())
        .ok_or_else(|| Fault::BadResponse("its event stream names no endpoint".into()))?;
    if endpoint.origin() != http.url.origin() {
        return Err(Fault::EndpointElsewhere(endpoint.origin()));
    }
    let shared = http.shared.clone();
    let send = move |message| post(http.clone(), endpoint.clone(), message);
    Ok(Duplex::new(shared.clone(), send, messages(events, shared)))
}

async fn endpoint(events: &mut Events) -> Option<String> {
    loop {
        let event = events.next().await?.ok()?;
        if event.name == "endpoint" {
            return String::from_utf8(event.data?).ok();
        }
    }
}

async fn post(http: Http, endpoint: Url, message: ClientJsonRpcMessage) -> Result<(), Fault> {
    let request = http.request(Method::POST, &endpoint).json(&message);
    let response = http.send(request).await?;
    match response.status() {
        status if status.is_success() => Ok(()),
        StatusCode::NOT_FOUND => Err(Fault::Expired),
        _ => Err(failure(response).await),
    }
}

fn messages(events: Events, shared: Arc<ConnectionState>) -> impl Stream<Item = Value> {
    let state = shared.clone();
    let events = events.scan((), |(), event| ready(event.ok()));
    let messages = events.flat_map(move |event| stream::iter(messages_in(&event, &state, None)));
    // The session ends with its stream, and cannot be resumed.
    messages.chain(stream::poll_fn(move |_| {
        shared.end(Fault::Lost);
        Poll::Ready(None)
    }))
}
