//! The HTTP+SSE transport of 2024-11-05: all answers come on one stream, whose first event says
//! where to post.

use std::future::ready;
use std::sync::Arc;
use std::task::Poll;

use futures::{Stream, StreamExt, stream};
use http::header::ACCEPT;
use http::{Method, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::duplex::Duplex;
use super::fault::Fault;
use super::http::{EVENT_STREAM, Events, Http, failure, is_message, media_type, other_origin};
use super::state::ConnectionState;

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
        return Err(other_origin(&endpoint));
    }
    let messages = messages(events, http.shared.clone());
    let send = move |message| post(http.clone(), endpoint.clone(), message);
    Ok(Duplex::new(send, messages))
}

async fn endpoint(events: &mut Events) -> Option<String> {
    loop {
        let event = events.next().await?.ok()?;
        if event.event.as_deref() == Some("endpoint") {
            return event.data;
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

fn messages(
    events: Events,
    shared: Arc<ConnectionState>,
) -> impl Stream<Item = ServerJsonRpcMessage> {
    let events = events.take_while(|event| ready(event.is_ok()));
    let messages = events.filter_map(|event| {
        let data = event.ok().filter(is_message).and_then(|event| event.data);
        ready(data.and_then(|data| serde_json::from_str(&data).ok()))
    });
    // The session ends with its stream, and cannot be resumed.
    messages.chain(stream::poll_fn(move |_| {
        shared.end(Fault::Lost);
        Poll::Ready(None)
    }))
}
