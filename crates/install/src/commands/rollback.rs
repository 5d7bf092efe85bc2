//! `plugin rollback`.

use clinch_base::redact::failure;
use clinch_store::inventory::Installed;
use clinch_store::transaction::Swap;

use crate::installer::Installer;
use crate::request::PermissionRequest;
use crate::result::Result;

impl Installer {
    /// Exchanges an install with the version that it replaced.
    pub async fn rollback(&self, name: &str) -> Result<Installed> {
        let (transaction, current) = self
            .lock_install(name, "there is no earlier version of it")
            .await?;
        let previous = transaction.previous(&current.path).ok_or_else(|| {
            failure(format!(
                "{:?} has not replaced another version, so there is none to go back to",
                current.name
            ))
        })?;
        let swap = Swap {
            tree: &previous.tree,
            to: &previous.origin,
            replaced: &[&current],
            remember: true,
        };
        let swapping = self.swap(&transaction, swap, PermissionRequest::default(), true);
        Ok(swapping.await?.0)
    }
}
