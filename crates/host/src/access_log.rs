//! Makes warnings, and an audit's record, of what workers say that their plugins touched.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use clinch_base::protocol::MAX_ACCESSES;
use clinch_base::{Error, ErrorKind};
use clinch_sandbox::kernel::Gap;
use clinch_sandbox::{Access, Permission, variable_verdict};
use clinch_store::owner::Owner;

use super::{Identity, Supervisor};

/// For each plugin. The audit has them all.
const MAX_WARNINGS: usize = 20;

/// An access, for a caller that drafts or offers grants.
pub struct ObservedAccess {
    pub plugin: String,
    pub owner: Arc<Owner>,
    pub access: Access,
    /// The grant that it takes, if it takes one that can be suggested.
    pub grant: Option<Permission>,
}

pub type Observer = Arc<dyn Fn(ObservedAccess) + Send + Sync>;

/// What has been said already, so that a restart does not say it again.
#[derive(Default)]
pub struct AccessLog {
    gaps: Mutex<BTreeSet<Gap>>,
    /// By entry file, with the number of refusals.
    accesses: Mutex<HashMap<PathBuf, (BTreeSet<Access>, usize)>>,
}

impl Supervisor {
    pub(super) fn note_gap(&self, gap: Gap) {
        if self.access_log.gaps.lock().unwrap().insert(gap) {
            self.warn(Error::new(ErrorKind::Unenforced, gap.to_string()));
        }
    }

    pub(super) fn note_access(&self, identity: &Identity, mut access: Access) {
        if let Permission::Env(name) = &access.permission {
            access.verdict = variable_verdict(name, &identity.grants);
        }
        let (count, refusals) = {
            let mut all = self.access_log.accesses.lock().unwrap();
            let (seen, refusals) = all.entry(identity.entry.clone()).or_default();
            if seen.len() > MAX_ACCESSES || !seen.insert(access.clone()) {
                return;
            }
            *refusals += usize::from(access.verdict.is_refusal());
            (seen.len(), *refusals)
        };

        let (plugin, advisor) = (identity.label(), &self.sandbox.advisor);
        let enough = |cause| {
            self.warn(Error::new(
                ErrorKind::Denied,
                format!("plugin {plugin:?} {cause}"),
            ))
        };
        match refusals {
            _ if count > MAX_ACCESSES => enough(format!(
                "has touched over {MAX_ACCESSES} things; no more are recorded"
            )),
            _ if !access.verdict.is_refusal() => {}
            ..=MAX_WARNINGS => {
                let is_lasting = self.trial.as_ref().is_none_or(|trial| trial.is_for_install);
                let argument = is_lasting.then(|| identity.owner.argument());
                self.warn(advisor.refusal(&plugin, argument.as_deref(), &access))
            }
            _ if refusals == MAX_WARNINGS + 1 => {
                enough("has been refused more; `call --audit` lists it all".to_owned())
            }
            _ => {}
        }
        if let Some(observer) = &self.observer {
            observer(ObservedAccess {
                grant: advisor.grant_for(&access),
                owner: identity.owner.clone(),
                plugin,
                access,
            });
        }
    }
}
