//! Finds and stops the running processes of plugins, by their keepers' records.

use std::path::{Path, PathBuf};

use clinch_base::Error;
use clinch_sandbox::jobs::{self, Record};

use crate::owner_id::OwnerId;
use crate::state;

/// The records of one plugin's keepers, or of all.
pub fn list(cline: &Path, owner: Option<&OwnerId>) -> Vec<Record> {
    jobs::list(
        &folder(&cline.join("clinch")),
        owner.map(state::name_of_owner).as_deref(),
    )
}

/// Ends all of a plugin's processes. A session that is using it starts it again at the next call.
pub fn stop(cline: &Path, owner: &OwnerId) -> Result<(), Error> {
    jobs::stop(&list(cline, Some(owner)))
}

pub(crate) fn stop_all(cline: &Path) -> Result<(), Error> {
    jobs::stop(&list(cline, None))
}

pub(crate) fn folder(root: &Path) -> PathBuf {
    root.join("jobs")
}
