//! A `beforeTool` hook that fails, or never loads, refuses the call, unless the user has said
//! otherwise for its plugin.

use super::{Hook, Session};
use crate::store::imports;
use crate::supervisor::Identity;
use crate::{Error, ErrorKind};

impl Session {
    /// The refusal, if the plugin that did not load may be a guard. Only its text can tell; of one
    /// that was named and is not there, nothing can.
    pub(super) fn missing_guard(&self, failure: &Error) -> Option<Error> {
        let entry = failure.plugin_path()?;
        let is_missing = !entry.exists() && !self.options.plugins.is_empty();
        let has_hook = || {
            let mut texts = imports::reachable(entry).map(|(_, bytes)| bytes);
            texts.any(|bytes| String::from_utf8_lossy(&bytes).contains(Hook::BeforeTool.name()))
        };
        let identity = self.supervisor.identify(entry);
        if identity.limits.fails_open() || !(is_missing || has_hook()) {
            return None;
        }
        let cause = format!(
            "the call is refused, because a plugin that may guard it did not load ({failure})"
        );
        let setting = if is_missing {
            String::new()
        } else {
            format!("; {}", setting(&identity))
        };
        let help =
            "correct the plugin, or leave it out: disable it, or name the others with --plugin";
        Some(
            Error::new(ErrorKind::Refused, cause)
                .followed_by(&setting)
                .with_help(help.to_owned()),
        )
    }

    pub(super) fn guard_failed(&self, identity: &Identity, error: Error) -> Result<(), Error> {
        if !identity.limits.fails_open() {
            return Err(error.followed_by(&format!(
                "; a guard that fails refuses the call, and {}",
                setting(identity)
            )));
        }
        self.supervisor.warn(error);
        Ok(())
    }
}

fn setting(identity: &Identity) -> String {
    format!(
        "`clinch plugin limit {} --guard open` lets calls through instead",
        identity.owner.argument()
    )
}
