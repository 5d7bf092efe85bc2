//! Calls all that a plugin offers, as Cline would, and reports what goes wrong.

mod baits;
mod calls;
mod failures;
mod guards;
mod handlers;
mod hooks;
mod inputs;
mod names;
mod patterns;
mod payloads;
mod reads;
mod run;
mod shrink;
mod tools;

use std::collections::BTreeMap;
use std::path::Path;

use clinch_base::Error;
use clinch_base::protocol::facts::{Exported, Registration, Survey};
use clinch_sandbox::{Access, Grants, Permission, is_credential};

pub use self::inputs::is_made_up;
use self::run::{Results, Run};
use super::accesses::{self, DATA_VARIABLE};
use super::packed_plugin::PackedPlugin;
use super::rig::Rig;
use super::{Code, Diagnostic};
use crate::isolation::Isolation;

/// An entry that has loaded.
pub struct Subject<'a> {
    pub entry: &'a Path,
    pub packed: &'a PackedPlugin,
    pub survey: &'a Survey,
    pub plugin: &'a Exported,
    pub registrations: &'a [Registration],
    /// What `clinch call --plugin` would take for it, unless it has to be installed first.
    pub argument: Option<&'a str>,
}

impl Subject<'_> {
    /// `rig` has the plugin set up. Gives the faults, and all that the plugin touched. Fails only if
    /// this machine is at fault.
    pub async fn exercise(
        &self,
        rig: Rig,
        isolation: &Isolation,
    ) -> Result<(Vec<Diagnostic>, Vec<Access>), Error> {
        let grants = harmless(isolation.grants());
        let mut first = if grants == *isolation.grants() {
            Run::all(self, rig).await
        } else {
            rig.stop().await;
            let Some(results) = self.again(isolation, &[]).await? else {
                let message = "it does not load without its grants, so nothing was called";
                let help = "a made-up call is never given the network or your files; have it load without them, or add --no-exercise";
                let found = Diagnostic::new(Code::NotChecked, self.survey.export(), message, help);
                return Ok((vec![found.after_load()], rig.accesses()));
            };
            results
        };
        let seen = first.accesses.clone();
        let missing = accesses::missing_variables(&seen, self.survey);

        // Past the test for its key lie the rest of a tool, and the host that it needs.
        let keys = Vec::from_iter(missing.iter().copied().filter(|name| is_credential(name)));
        if !keys.is_empty()
            && let Some(keyed) = self.again(isolation, &keys).await?
        {
            let is_new = |found: &Diagnostic| !first.found.iter().any(|it| it.repeats(found));
            let new = Vec::from_iter(keyed.found.into_iter().filter(is_new));
            first.found.extend(new);
            first.accesses.extend(keyed.accesses);
        }
        // A failure that a variable mends is the doing of our empty environment.
        if !missing.is_empty()
            && !first.doubtful.is_empty()
            && let Some(full) = self.again(isolation, &missing).await?
        {
            let persists = |found: &Diagnostic| {
                let place = found.location.as_ref();
                place.is_some_and(|place| full.doubtful.iter().any(|it| it.is_on_line_of(place)))
            };
            first.doubtful.retain(persists);
        }
        if let Some(read) = accesses::data_folder_read(&seen)
            && let Some(helped) = self.again(isolation, &[DATA_VARIABLE]).await?
            && !helped.working.is_subset(&first.working)
        {
            let place = accesses::place(read, self.survey);
            let remains = |found: &Diagnostic| helped.doubtful.iter().any(|it| it.repeats(found));
            first.doubtful.retain(remains);
            first
                .found
                .push(accesses::lacks_data_folder(place).after_load());
        }
        first.found.append(&mut first.doubtful);
        Ok((first.found, first.accesses))
    }

    /// Exercises it in a new process, with made-up values for some variables. Gives `None` if it does
    /// not load so.
    async fn again(&self, isolation: &Isolation, names: &[&str]) -> Result<Option<Results>, Error> {
        let grants = harmless(isolation.grants());
        let mut rig = Rig::new(self.entry, self.packed, isolation, grants).await?;
        rig.variables = BTreeMap::from_iter(names.iter().map(|name| {
            let value = inputs::variable(name, &rig.workspace);
            (name.to_string(), value)
        }));
        Ok(match rig.load().await {
            Ok(_) => Some(Run::all(self, rig).await),
            Err(_) => None,
        })
    }
}

/// The grants with which a made-up call can change nothing of the user's. This machine's own
/// addresses stay, for a mock server.
fn harmless(grants: &Grants) -> Grants {
    let mut grants = grants.clone();
    grants.retain(|permission| match permission {
        Permission::Read(_) | Permission::Env(_) => true,
        Permission::Net(host) => host.is_local(),
        _ => false,
    });
    grants
}
