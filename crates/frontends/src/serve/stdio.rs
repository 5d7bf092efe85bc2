//! Serves one client on the standard streams. rmcp's own transport passes over a line that it
//! cannot parse, and the client would wait for ever on a request that holds half of an emoji.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use clinch_base::protocol::{MAX_MESSAGE_BYTES, MAX_MESSAGE_MIB};
use clinch_base::{Error, ErrorKind, bom};
use futures::StreamExt;
use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::io::{StdioReader, StdioWriter, stdio_pipes};
use rmcp::{ErrorData, RoleServer, ServiceExt};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::io::{Empty, empty};
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};
use tokio_util::sync::CancellationToken;

use super::Service;
use super::handler::Handler;

/// The time left to the calls that are running when the input ends. rmcp stops sending replies
/// after 5 s.
const GRACE: Duration = Duration::from_secs(4);

struct Stdio {
    lines: FramedRead<StdioReader, AnyDelimiterCodec>,
    /// After a line that is too long, `lines` yields one `None` and then goes on.
    was_too_long: bool,
    output: AsyncRwTransport<RoleServer, Empty, StdioWriter>,
    ended: CancellationToken,
}

impl Service {
    /// Serves until the client closes the streams.
    pub async fn serve_stdio(self: &Arc<Self>) -> Result<(), Error> {
        let (input, output) = stdio_pipes();
        let codec =
            AnyDelimiterCodec::new_with_max_length(vec![b'\n'], Vec::new(), MAX_MESSAGE_BYTES);
        let ended = CancellationToken::new();
        let stdio = Stdio {
            lines: FramedRead::new(input, codec),
            was_too_long: false,
            output: AsyncRwTransport::new_server(empty(), output),
            ended: ended.clone(),
        };
        let opening = Handler::new(self.clone()).serve_with_ct(stdio, self.stop.child_token());
        let running = match opening.await {
            Ok(running) => running,
            Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
            Err(error) => {
                let cause = format!("the client's handshake failed: {error}");
                return Err(Error::new(ErrorKind::InvalidInput, cause));
            }
        };
        let cancelling = async {
            ended.cancelled().await;
            tokio::time::sleep(GRACE).await;
            self.stop.cancel();
            std::future::pending().await
        };
        tokio::select! { _ = running.waiting() => Ok(()), never = cancelling => never }
    }
}

impl Stdio {
    fn refuse(&mut self, id: Option<RequestId>, cause: String) {
        let error = ErrorData::parse_error(cause, None);
        tokio::spawn(self.output.send(ServerJsonRpcMessage::error(error, id)));
    }

    /// Parses a line. An unreadable one gets an error only if it may be a request, since answering
    /// a response could go on without end.
    fn read(&mut self, line: &[u8]) -> Option<ClientJsonRpcMessage> {
        #[derive(Deserialize)]
        struct Request {
            id: RequestId,
            #[serde(rename = "method")]
            _method: IgnoredAny,
        }
        let line = bom::strip_bytes(line);
        let error = match serde_json::from_slice(line) {
            Ok(message) => return Some(message),
            Err(error) => error,
        };
        let cause = format!("the message cannot be read: {error}");
        match serde_json::from_slice(line) {
            Ok(Request { id, .. }) => self.refuse(Some(id), cause),
            Err(error) if !error.is_data() && !line.trim_ascii().is_empty() => {
                self.refuse(None, cause)
            }
            Err(_) => {}
        }
        None
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.output.send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            match self.lines.next().await {
                Some(Ok(line)) => match self.read(&line) {
                    Some(message) => return Some(message),
                    None => continue,
                },
                Some(Err(AnyDelimiterCodecError::MaxChunkLengthExceeded)) => {
                    self.was_too_long = true;
                    self.refuse(
                        None,
                        format!("a message is over the limit of {MAX_MESSAGE_MIB} MiB"),
                    );
                }
                None if self.was_too_long => self.was_too_long = false,
                Some(Err(_)) | None => {
                    self.ended.cancel();
                    return None;
                }
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.output.close().await
    }
}
