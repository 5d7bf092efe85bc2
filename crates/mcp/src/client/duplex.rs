//! A transport whose messages all come on one stream, as they do on stdio and with SSE.

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;

use super::fault::Fault;

type Sending = BoxFuture<'static, Result<(), Fault>>;

/// The transport closes when it is dropped.
pub struct Duplex {
    send: Box<dyn Fn(ClientJsonRpcMessage) -> Sending + Send>,
    messages: BoxStream<'static, ServerJsonRpcMessage>,
}

impl Duplex {
    pub fn new<F: Future<Output = Result<(), Fault>> + Send + 'static>(
        send: impl Fn(ClientJsonRpcMessage) -> F + Send + 'static,
        messages: impl Stream<Item = ServerJsonRpcMessage> + Send + 'static,
    ) -> Self {
        Self {
            send: Box::new(move |message| send(message).boxed()),
            messages: messages.boxed(),
        }
    }
}

impl Transport<RoleClient> for Duplex {
    type Error = Fault;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Fault>> + Send + 'static {
        (self.send)(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.messages.next().await
    }

    async fn close(&mut self) -> Result<(), Fault> {
        Ok(())
    }
}
