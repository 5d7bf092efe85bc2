//! Asks the user through the client.

use async_trait::async_trait;
use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::session::{Approval, Decision, User};

/// Dropping it says that the client cannot ask.
pub struct Question {
    pub request: ElicitRequestParams,
    pub answer: oneshot::Sender<ElicitResult>,
}

pub struct ThroughClient(pub mpsc::Sender<Question>);

impl ThroughClient {
    async fn ask(&self, message: String, schema: Value) -> Option<ElicitResult> {
        let request = ElicitRequestParams::FormElicitationParams {
            meta: None,
            message,
            requested_schema: serde_json::from_value(schema).ok()?,
        };
        let (answer, receiver) = oneshot::channel();
        self.0.send(Question { request, answer }).await.ok()?;
        receiver.await.ok()
    }
}

#[async_trait]
impl User for ThroughClient {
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
