//! What plugins touched in a run: reported for `--audit`, and offered as grants on a terminal.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::{Arc, Mutex};

use clinch_base::Error;
use clinch_base::dirs::Dirs;
use clinch_host::ObservedAccess;
use clinch_sandbox::{Grants, Permission, Verdict, advice};
use clinch_session::SessionOptions;
use clinch_store::owner::Owner;
use clinch_store::permissions::PermissionStore;

use super::terminal::{Answer, line};
use super::{grants, report, terminal};

/// Gathers what a session's plugins touch.
#[derive(Default)]
pub struct Log(Arc<Mutex<Vec<ObservedAccess>>>);

impl Log {
    pub fn attach(&self, options: SessionOptions, is_audit: bool) -> SessionOptions {
        let seen = self.0.clone();
        options.observe(is_audit, move |sighting| {
            seen.lock().unwrap().push(sighting)
        })
    }

    pub fn take(&self) -> Vec<ObservedAccess> {
        take(&mut *self.0.lock().unwrap())
    }
}

/// One plugin's part in a run.
struct Account<'a> {
    owner: &'a Owner,
    sightings: Vec<&'a ObservedAccess>,
}

fn by_plugin(sightings: &[ObservedAccess]) -> Vec<Account<'_>> {
    let mut accounts = BTreeMap::new();
    for sighting in sightings {
        let empty = || Account {
            owner: &sighting.owner,
            sightings: Vec::new(),
        };
        accounts
            .entry(&sighting.owner.key)
            .or_insert_with(empty)
            .sightings
            .push(sighting);
    }
    accounts.into_values().collect()
}

impl Account<'_> {
    /// The latest name: while it loads, a plugin goes by its file's.
    fn name(&self) -> &str {
        self.sightings
            .last()
            .map_or("", |sighting| &sighting.plugin)
    }

    fn draft(&self, keep: impl Fn(Verdict) -> bool) -> Grants {
        let kept = self
            .sightings
            .iter()
            .filter(|sighting| keep(sighting.access.verdict));
        kept.filter_map(|sighting| sighting.grant.clone())
            .collect::<Grants>()
            .smallest()
    }

    fn wanted(&self) -> Grants {
        self.draft(Verdict::is_refusal)
    }

    fn question(&self, wanted: &Grants) -> String {
        let heading = line(&format!("Let plugin {:?}:", self.name()));
        format!(
            "{heading}\n{}\nand run this again? [y]es, this time / [a]lways / [N]o",
            grants::lines(wanted)
        )
    }

    fn print(&self) {
        let mut rows: Vec<_> = self
            .sightings
            .iter()
            .filter_map(|sighting| row(sighting))
            .collect();
        rows.sort();
        rows.dedup();
        rows.insert(0, line(&format!("Plugin {:?} touched:", self.name())));
        let draft = self.draft(|_| true);
        let is_beyond = |sighting: &&ObservedAccess| {
            sighting.grant.is_none()
                && !matches!(sighting.access.verdict, Verdict::Allowed | Verdict::Unset)
        };
        let has_more = self.sightings.iter().any(is_beyond);
        if !draft.is_empty() {
            rows.push("The smallest grant that covers this:".to_owned());
            rows.push(line(&format!(
                "  {}",
                advice::command(&self.owner.argument(), &draft)
            )));
        } else if !has_more {
            rows.push("It needs no grant for this.".to_owned());
        }
        if has_more {
            rows.push(
                "No grant is suggested for what is protected, or would expose Cline's settings."
                    .to_owned(),
            );
        }
        terminal::eprint(&rows.join("\n"));
    }
}

fn row(ObservedAccess { access, .. }: &ObservedAccess) -> Option<String> {
    let verdict = match (access.verdict, &access.permission) {
        // The runtime and libraries ask after dozens of these.
        (Verdict::Allowed, Permission::Env(_)) => return None,
        (Verdict::Unset, Permission::Env(name))
            if name.starts_with("NODE_") || name.starts_with("DENO_") =>
        {
            return None;
        }
        (Verdict::Allowed, _) => "",
        (Verdict::Granted, _) => " (by grant)",
        (Verdict::Denied, _) => " (denied)",
        (Verdict::Protected, _) => " (protected)",
        (Verdict::Unset, _) => " (not set)",
    };
    let (kind, target) = access.permission.parts();
    let target = target
        .or_else(|| access.program.clone())
        .unwrap_or_default();
    Some(line(&format!("  {kind:5}  {target}{verdict}")))
}

pub fn print(sightings: &[ObservedAccess]) {
    if sightings.is_empty() {
        terminal::eprint("No plugin touched a file, host, program or variable.");
    }
    by_plugin(sightings).iter().for_each(Account::print);
    if sightings
        .iter()
        .any(|sighting| sighting.access.verdict.is_refusal())
    {
        report::note(
            "a refusal may have cut the work short; grant it and audit again, or add --allow-all if you trust the plugin",
        );
    }
    if sightings
        .iter()
        .any(|sighting| sighting.access.program.is_some())
    {
        report::note("what the programs that it ran touched is not seen");
    }
}

/// Asks about each refusal that has not been `offered` before. Returns the options for another
/// try, if anything was granted.
pub async fn offer(
    sightings: &[ObservedAccess],
    offered: &mut BTreeSet<(String, Permission)>,
    options: &SessionOptions,
) -> Result<Option<SessionOptions>, Error> {
    let mut wider = None;
    for account in by_plugin(sightings) {
        let (key, mut wanted) = (&account.owner.key, account.wanted());
        wanted.retain(|permission| offered.insert((key.clone(), permission.clone())));
        if wanted.is_empty() {
            continue;
        }
        let answer = terminal::ask_meanwhile(account.question(&wanted)).await;
        match Answer::of(&answer) {
            Answer::Yes => {}
            Answer::Always => {
                PermissionStore::edit(&Dirs::from_environment()?.cline, key, |entry| {
                    entry.grants.extend(wanted.iter().cloned())
                })?;
            }
            Answer::No => continue,
        }
        wider = Some(
            wider
                .unwrap_or_else(|| options.clone())
                .grant_to(key, wanted),
        );
    }
    Ok(wider)
}
