//! The HTTP+SSE transport of 2024-11-05: all answers come on one stream, whose first event says
//! where to post.

use futures::StreamExt;
use http::Method;
use http::header::ACCEPT;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::fault::Fault;
use super::http::{
    EVENT_STREAM, Events, Http, elsewhere, failure, is_message, is_unknown_session, media_type,
};

pub struct Stream {
    http: Http,
    endpoint: Url,
    events: Events,
}

pub async fn open(http: Http, deadline: Instant) -> Result<Stream, Fault> {
    let request = http.request(Method::GET, &http.url);
    let response = http.send(request.header(ACCEPT, EVENT_STREAM)).await?;
    if !response.status().is_success() {
        return Err(failure(response).await);
    }
    let (found, base) = (media_type(&response), response.url().clone());
    if found != EVENT_STREAM {
        let cause = format!("it answered with {found}, not an event stream");
        return Err(Fault::Foreign(cause));
    }
    let mut events = http.events(response);
    // A Streamable HTTP server may open a stream too, and then stay silent.
    let endpoint = timeout_at(deadline, endpoint(&mut events)).await;
    let endpoint = (endpoint.ok().flatten())
        .and_then(|endpoint| base.join(&endpoint).ok())
        .ok_or_else(|| Fault::Foreign("its event stream names no endpoint".into()))?;
    if endpoint.origin() != http.url.origin() {
        return Err(elsewhere(&endpoint));
    }
    Ok(Stream {
        http,
        endpoint,
        events,
    })
}

async fn endpoint(events: &mut Events) -> Option<String> {
    loop {
        let event = events.next().await?.ok()?;
        if event.event.as_deref() == Some("endpoint") {
            return event.data;
        }
    }
}

impl Transport<RoleClient> for Stream {
    type Error = Fault;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Fault>> + Send + 'static {
        let http = self.http.clone();
        let request = http.request(Method::POST, &self.endpoint).json(&message);
        async move {
            let response = http.send(request).await?;
            if response.status().is_success() {
                return Ok(());
            }
            Err(match failure(response).await {
                fault if is_unknown_session(&fault) => Fault::Expired,
                fault => fault,
            })
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        while let Some(Ok(event)) = self.events.next().await {
            let data = event.data.as_deref().filter(|_| is_message(&event));
            if let Some(Ok(message)) = data.map(serde_json::from_str) {
                return Some(message);
            }
        }
        // The session ends with its stream, and cannot be resumed.
        self.http.link.end(Fault::Lost);
        None
    }

    async fn close(&mut self) -> Result<(), Fault> {
        Ok(())
    }
}
