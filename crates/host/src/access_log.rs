//! What plugins have been seen to touch, so that a restart does not report it again.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use clinch_base::Error;
use clinch_base::protocol::MAX_ACCESSES;
use clinch_sandbox::{Access, Gap, Permission};
use clinch_store::owner::Owner;

/// An access, for a caller that drafts or offers grants.
#[derive(Clone)]
pub struct ObservedAccess {
    pub plugin: String,
    pub owner: Arc<Owner>,
    pub access: Access,
    /// The grant that it takes, if it takes one that can be suggested.
    pub grant: Option<Permission>,
}

pub type Observer = Arc<dyn Fn(ObservedAccess) + Send + Sync>;

#[derive(Default)]
pub struct AccessLog {
    gaps: Mutex<BTreeSet<Gap>>,
    by_entry: Mutex<HashMap<PathBuf, (BTreeSet<Access>, Count)>>,
    /// The refusals that have been warned of, by entry.
    denials: Mutex<HashMap<PathBuf, Vec<(Permission, Error)>>>,
}

/// How many different accesses one plugin has made.
#[derive(Clone, Copy, Default)]
pub struct Count {
    pub accesses: usize,
    pub refusals: usize,
}

impl AccessLog {
    /// Returns whether the gap is new.
    pub fn add_gap(&self, gap: Gap) -> bool {
        self.gaps.lock().unwrap().insert(gap)
    }

    pub fn has_gap(&self) -> bool {
        !self.gaps.lock().unwrap().is_empty()
    }

    pub fn add_denial(&self, entry: &Path, permission: Permission, denial: Error) {
        let mut denials = self.denials.lock().unwrap();
        (denials.entry(entry.to_owned()).or_default()).push((permission, denial));
    }

    pub fn denial_count(&self, entry: &Path) -> usize {
        self.denials.lock().unwrap().get(entry).map_or(0, Vec::len)
    }

    pub fn denials(&self, entry: &Path) -> Vec<(Permission, Error)> {
        let denials = self.denials.lock().unwrap();
        denials.get(entry).cloned().unwrap_or_default()
    }

    /// The denials that may explain a call's failure: those since there were `earlier` of them, and
    /// those before that it ran into again, since each is reported only once.
    pub fn denials_behind(&self, entry: &Path, failure: &Error, earlier: usize) -> Vec<Error> {
        let details = failure.details();
        let is_repeated = |permission: &Permission| match (permission, permission.parts().1) {
            // A plugin tends to read a variable as it loads, and to name it when a tool lacks it.
            (Permission::Env(name), _) => details.cause.contains(name),
            (_, target) => target.is_some_and(|it| details.diagnosis.refused_targets.contains(&it)),
        };
        let denials = self.denials.lock().unwrap();
        let own = denials.get(entry).into_iter().flatten().enumerate();
        own.filter(|(index, (permission, _))| *index >= earlier || is_repeated(permission))
            .map(|(_, (_, denial))| denial.clone())
            .collect()
    }

    /// `None` if the access is not new, or if the plugin's log is full.
    pub fn add(&self, entry: &Path, access: &Access) -> Option<Count> {
        let mut by_entry = self.by_entry.lock().unwrap();
        let (seen, count) = by_entry.entry(entry.to_owned()).or_default();
        (seen.len() <= MAX_ACCESSES && seen.insert(access.clone())).then(|| {
            count.accesses += 1;
            count.refusals += usize::from(access.verdict.is_refusal());
            *count
        })
    }
}
