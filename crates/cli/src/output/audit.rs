//! What plugins touched in a run: reported for `--audit`, and offered as grants on a terminal.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::{Arc, Mutex};

use clinch_base::Error;
use clinch_host::{HostConfig, ObservedAccess, Observer};
use clinch_sandbox::{Grants, Permission, Verdict, advice};
use clinch_store::owner::{Owner, OwnerId};
use clinch_store::permissions::PermissionStore;

use super::terminal::{Answer, line};
use super::{report, terminal};
use crate::args::grants;

/// Gathers what a session's plugins touch.
#[derive(Default)]
pub struct Log(Arc<Mutex<Vec<ObservedAccess>>>);

impl Log {
    pub fn observer(&self) -> Observer {
        let seen = self.0.clone();
        Arc::new(move |observed| seen.lock().unwrap().push(observed))
    }

    pub fn take(&self) -> Vec<ObservedAccess> {
        take(&mut *self.0.lock().unwrap())
    }
}

/// One plugin's part in a run.
struct PluginAccesses<'a> {
    owner: &'a Owner,
    accesses: Vec<&'a ObservedAccess>,
}

fn by_plugin(accesses: &[ObservedAccess]) -> Vec<PluginAccesses<'_>> {
    let mut plugins = BTreeMap::new();
    for observed in accesses {
        let empty = || PluginAccesses {
            owner: &observed.owner,
            accesses: Vec::new(),
        };
        plugins
            .entry(&observed.owner.id)
            .or_insert_with(empty)
            .accesses
            .push(observed);
    }
    plugins.into_values().collect()
}

impl PluginAccesses<'_> {
    /// The latest name: while it loads, a plugin goes by its file's.
    fn name(&self) -> &str {
        self.accesses.last().map_or("", |observed| &observed.plugin)
    }

    fn draft(&self, keep: impl Fn(Verdict) -> bool) -> Grants {
        let kept = self
            .accesses
            .iter()
            .filter(|observed| keep(observed.access.verdict));
        kept.filter_map(|observed| observed.grant.clone())
            .collect::<Grants>()
            .smallest()
    }

    fn wanted(&self) -> Grants {
        // A search meets secrets by chance, so one is never granted with a key.
        self.draft(|verdict| verdict == Verdict::Denied)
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
            .accesses
            .iter()
            .filter_map(|observed| row(observed))
            .collect();
        rows.sort();
        rows.dedup();
        rows.insert(0, line(&format!("Plugin {:?} touched:", self.name())));
        let draft = self.draft(|verdict| verdict != Verdict::Secret);
        let is_beyond = |observed: &&ObservedAccess| match observed.access.verdict {
            Verdict::Allowed | Verdict::Unset => false,
            verdict => verdict == Verdict::Secret || observed.grant.is_none(),
        };
        let has_more = self.accesses.iter().any(is_beyond);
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
                "No grant is suggested for a secret, for what is protected, or for what would expose Cline's settings."
                    .to_owned(),
            );
        }
        terminal::eprint(&rows.join("\n"));
        grants::suggest_secret(&draft, &self.owner.argument());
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
        (Verdict::Secret, _) => " (a secret)",
        (Verdict::Unset, _) => " (not set)",
    };
    let (kind, target) = access.permission.parts();
    let target = target
        .or_else(|| access.program.clone())
        .unwrap_or_default();
    let child = access
        .child
        .as_ref()
        .map(|name| format!(" [{name}]"))
        .unwrap_or_default();
    Some(line(&format!("  {kind:5}  {target}{verdict}{child}")))
}

pub fn print(accesses: &[ObservedAccess]) {
    if accesses.is_empty() {
        terminal::eprint("No plugin touched a file, host, program or variable.");
    }
    by_plugin(accesses).iter().for_each(PluginAccesses::print);
    if accesses
        .iter()
        .any(|observed| observed.access.verdict.is_refusal())
    {
        report::note(
            "a refusal may have cut the work short; grant it and audit again, or add --allow-all if you trust the plugin",
        );
    }
    // Only where there is no broker does running a program take a grant.
    if accesses.iter().any(|observed| {
        observed.access.program.is_some() && observed.access.verdict == Verdict::Granted
    }) {
        report::note("on this system, what the programs that it ran touched is not seen");
    }
}

/// Asks about each refusal that has not been `offered` before. What the user grants is added to
/// `config`. Returns whether anything was.
pub async fn offer(
    accesses: &[ObservedAccess],
    offered: &mut BTreeSet<(OwnerId, Permission)>,
    config: &mut HostConfig,
) -> Result<bool, Error> {
    let mut is_wider = false;
    for plugin in by_plugin(accesses) {
        let (owner, mut wanted) = (&plugin.owner.id, plugin.wanted());
        wanted.retain(|permission| offered.insert((owner.clone(), permission.clone())));
        if wanted.is_empty() {
            continue;
        }
        let answer = terminal::ask_in_background(plugin.question(&wanted)).await;
        match Answer::of(&answer) {
            Answer::Yes => {}
            Answer::Always => {
                PermissionStore::edit(&config.dirs.cline, owner, |entry| {
                    entry.grants.extend(wanted.iter().cloned())
                })?;
            }
            Answer::No => continue,
        }
        config.plugin_grants.push((owner.clone(), wanted));
        is_wider = true;
    }
    Ok(is_wider)
}
