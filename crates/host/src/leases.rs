//! Keeps a plugin's install as it is while calls run, and holds new calls back while it changes.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use clinch_base::error::Phase;
use clinch_store::journal::{self, Lease};

use crate::config::Purpose;
use crate::host::Host;
use crate::identity::Identity;

/// How often a call that waits for an install to change looks again.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Hooks are kept apart from other calls, since the calls to every plugin wait for them.
#[derive(Default)]
pub struct Leases {
    /// The running calls share it.
    shared: Mutex<Weak<Lease>>,
    /// Each running call that is not a hook has a clone.
    calls: Arc<()>,
    hook_queue: tokio::sync::Mutex<()>,
    call_queue: tokio::sync::Mutex<()>,
}

pub struct Hold {
    _lease: Arc<Lease>,
    _call: Option<Arc<()>>,
}

impl Leases {
    /// Locking it keeps in order the calls that wait.
    pub fn queue(&self, phase: &Phase) -> &tokio::sync::Mutex<()> {
        match phase {
            Phase::Hook(_) => &self.hook_queue,
            _ => &self.call_queue,
        }
    }

    /// Waits for any change to the install. A hook does not, while the change itself has to wait for
    /// another kind of call.
    pub async fn take(&self, host: &Host, plugin: &Identity, phase: &Phase) -> Option<Hold> {
        let install = plugin.owner.install();
        let install = install.filter(|_| matches!(host.purpose, Purpose::Live))?;
        let is_hook = matches!(phase, Phase::Hook(_));
        let attempt = || {
            let mut shared = self.shared.lock().unwrap();
            let held = shared.upgrade();
            let may_join = is_hook && held.is_some() && Arc::strong_count(&self.calls) > 1;
            let lease = held.unwrap_or_else(|| Arc::new(Lease::new(install)));
            (may_join || !journal::is_changing(&host.dirs.cline, install)).then(|| {
                *shared = Arc::downgrade(&lease);
                Hold {
                    _lease: lease,
                    _call: (!is_hook).then(|| self.calls.clone()),
                }
            })
        };
        loop {
            match attempt() {
                None => tokio::time::sleep(POLL_INTERVAL).await,
                hold => return hold,
            }
        }
    }
}
