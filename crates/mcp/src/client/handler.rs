//! What clinch says of itself, and its answers to a server's requests.

use std::borrow::Cow;
use std::path::Path;

use clinch_base::files::{name_of, real_path};
use rmcp::model::{
    ClientConfig, ClientResult, CustomResult, ErrorCode, ProtocolVersion, ServerNotification,
    ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleClient, Service};
use serde_json::{Value, json};
use url::Url;

pub struct Handler {
    roots: Value,
}

impl Handler {
    pub fn new(workspace: &Path) -> Self {
        let folder = real_path(workspace);
        let uri = Url::from_file_path(&folder).ok();
        let root = uri.map(|uri| json!({ "uri": uri.as_str(), "name": name_of(&folder) }));
        Self {
            roots: json!({ "roots": root.as_slice() }),
        }
    }

    pub fn answer(&self, method: &str) -> Option<Value> {
        match method {
            "ping" => Some(json!({})),
            "roots/list" => Some(self.roots.clone()),
            _ => None,
        }
    }
}

impl Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let method = request.method();
        let answer = self.answer(method).ok_or_else(|| {
            let cause = format!("clinch does not offer {method}");
            ErrorData::new(ErrorCode::METHOD_NOT_FOUND, cause, None)
        })?;
        Ok(ClientResult::CustomResult(CustomResult(answer)))
    }

    /// `ConnectionState::receive` has already handled the notifications that matter.
    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let info = json!({
            "protocolVersion": ProtocolVersion::LATEST_WITH_INITIALIZE,
            "capabilities": { "roots": {} },
            "clientInfo": { "name": "clinch", "version": env!("CARGO_PKG_VERSION") },
        });
        serde_json::from_value(info).expect("it has the shape")
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        // Servers built on the first TypeScript SDK answer with a draft.
        let draft = serde_json::from_value(json!("2024-10-07"));
        let known = ProtocolVersion::KNOWN_VERSIONS.iter().cloned();
        known.chain(draft).collect()
    }
}
