//! Asks the user through the client.

use std::time::Duration;

use async_trait::async_trait;
use clinch_base::text::lines;
use clinch_session::{Approval, Decision, User};
use rmcp::model::{
    CancelledNotificationParam, ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult,
    ElicitationAction, RequestId,
};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleServer};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

/// How long the user has to answer.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// A question for the user. Dropping it tells the caller that the client cannot ask.
pub struct Question {
    pub request: ElicitRequestParams,
    pub answer: oneshot::Sender<ElicitResult>,
}

/// Takes a question off the client's screen, if its call ends before it has an answer.
struct CancelOnDrop<'a>(&'a Peer<RoleServer>, Option<RequestId>);

impl Question {
    /// Sends the question as a request from the server, as revisions before 2026-07-28 do.
    pub async fn send_to(self, peer: &Peer<RoleServer>) {
        let request = ElicitRequest::new(self.request).into();
        let options = PeerRequestOptions::with_timeout(ANSWER_TIMEOUT);
        let Ok(asked) = peer.send_cancellable_request(request, options).await else {
            return;
        };
        let mut open = CancelOnDrop(peer, Some(asked.id.clone()));
        let response = asked.await_response().await;
        open.1 = None;
        if let Ok(ClientResult::ElicitResult(answer)) = response {
            let _ = self.answer.send(answer);
        }
    }
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.1.take() {
            let (peer, cancelled) = (
                self.0.clone(),
                CancelledNotificationParam::new(Some(id), None),
            );
            tokio::spawn(async move { peer.notify_cancelled(cancelled).await });
        }
    }
}

pub struct ClientUser(pub mpsc::Sender<Question>);

impl ClientUser {
    async fn ask(&self, message: String, schema: Value) -> Option<ElicitResult> {
        let request = ElicitRequestParams::FormElicitationParams {
            meta: None,
            message: lines(&message),
            requested_schema: serde_json::from_value(schema).ok()?,
        };
        let (answer, receiver) = oneshot::channel();
        self.0.send(Question { request, answer }).await.ok()?;
        receiver.await.ok()
    }
}

#[async_trait]
impl User for ClientUser {
    /// The form is empty: accepting it is the approval. A client cannot store a policy.
    async fn approve(&self, request: &Approval) -> Decision {
        let message = format!("{}\n\n{}", request.summary(), request.details());
        match self
            .ask(message, json!({ "type": "object", "properties": {} }))
            .await
        {
            Some(answer) if answer.action == ElicitationAction::Accept => Decision::Once,
            Some(_) => Decision::Denied,
            None => Decision::Unreachable,
        }
    }

    async fn choose(&self, question: &str, options: &[String]) -> Option<String> {
        let schema = json!({
            "type": "object",
            "properties": { "answer": { "type": "string", "title": "Answer", "enum": options } },
            "required": ["answer"],
        });
        let answer = self.ask(question.to_owned(), schema).await?;
        let content = answer
            .content
            .filter(|_| answer.action == ElicitationAction::Accept)?;
        content["answer"].as_str().map(str::to_owned)
    }
}
