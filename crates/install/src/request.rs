//! What the installer asks the user to grant.

use std::collections::BTreeMap;

use clinch_sandbox::Grants;
use clinch_store::permissions::Needs;

/// The permissions that a plugin asks for.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct PermissionRequest {
    pub grants: Grants,
    /// What each of its MCP servers needs, by the name of the server.
    pub servers: BTreeMap<String, Needs>,
}

impl PermissionRequest {
    pub(crate) fn is_empty(&self) -> bool {
        self.grants.is_empty() && self.servers.is_empty()
    }
}
