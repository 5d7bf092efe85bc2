//! A tool of an MCP server, and the way to call it.

use std::sync::Arc;

use clinch_base::Error;
use clinch_host::OnUpdate;
use clinch_mcp::Server;
use clinch_mcp::client::Client;
use serde_json::Value;

pub struct Remote {
    pub(crate) client: Arc<Client>,
    /// The server's own name for it.
    pub(crate) name: String,
}

impl Remote {
    pub fn server(&self) -> &Server {
        self.client.server()
    }

    pub(super) fn is_auto_approved(&self) -> bool {
        self.server().auto_approve.contains(&self.name)
    }

    pub(super) async fn call(&self, input: Value, on_update: OnUpdate) -> Result<Value, Error> {
        self.client.call(&self.name, input, Some(on_update)).await
    }

    /// `<server>__<tool>`, before it is shortened or cleaned.
    pub(crate) fn spelling(&self) -> String {
        format!("{}__{}", self.server().name, self.name)
    }
}
