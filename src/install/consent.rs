//! Keeps the user's decisions about a plugin in step with its install: grants, limits and trust.

use std::path::Path;

use super::{Installer, Result, Staged};
use crate::permissions::advice::Advisor;
use crate::permissions::trust::Candidate;
use crate::permissions::{Entry, Grants, Ledger, Owner};
use crate::store::inventory::{Installed, Root};
use crate::store::state;

impl Installer {
    /// Asks for what the package requests, beyond what it has and what was `declined` before.
    pub(super) fn ask(&self, root: &Root, staged: &mut Staged, declined: &Grants) -> Result<()> {
        let has = Ledger::read(&self.dirs.cline)?
            .get(&Owner::of_install(root, &staged.tree).key)
            .grants;
        let name = &staged.record.plugin.name;
        let more = self.fair(name, staged.requested.beyond(&has).beyond(declined));
        if !more.is_empty() && (self.on_request)(name, &more)? {
            staged.granted = more;
        }
        Ok(())
    }

    /// A request, less what no package should be given for the asking.
    pub fn fair(&self, name: &str, mut request: Grants) -> Grants {
        let advisor = Advisor::new(&self.dirs, &self.worker_binary);
        request.retain(|permission| {
            let is_reckless = advisor.is_reckless(permission);
            if is_reckless {
                self.warn(format!("{name:?} asks to {permission}, which would expose Cline's settings or plugins; that is not offered"));
            }
            !is_reckless
        });
        request
    }

    /// After `installed` has taken the place of the `replaced`. Grants pass only between versions
    /// of one source; an install by Cline is only ever exchanged with one of those.
    pub(super) fn settle(
        &self,
        installed: &Installed,
        replaced: &[Owner],
        granted: &Grants,
    ) -> Result<()> {
        let cline = &self.dirs.cline;
        let owner = Owner::of_install(&installed.root, &installed.path);
        for old in replaced.iter().filter(|old| old.key != owner.key) {
            let before = Ledger::read(cline)?.get(&old.key);
            if old.record.is_none() || owner.record.is_none() {
                Ledger::edit(cline, &owner.key, |entry| *entry = before)?;
            }
            Ledger::edit(cline, &old.key, |entry| *entry = Entry::default())?;
        }
        if !granted.is_empty() {
            Ledger::edit(cline, &owner.key, |entry| {
                entry.grants.extend(granted.iter().cloned())
            })?;
        }
        match installed.root.project {
            Some(_) => Candidate::of_install(installed).accept(cline),
            None => Ok(()),
        }
    }
}

/// Before an uninstall, so that a kill in between leaves no grant for a later plugin to find.
pub fn forget(cline: &Path, plugin: &Installed) -> Result<()> {
    let key = Owner::of_install(&plugin.root, &plugin.path).key;
    Ledger::edit(cline, &key, |entry| *entry = Entry::default())?;
    state::remove_data(cline, &key)
}
