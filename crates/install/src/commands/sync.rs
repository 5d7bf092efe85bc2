//! `plugin sync`: makes a project's installs what its lock file says.

use clinch_base::Error;
use clinch_base::redact::failure;
use clinch_store::digest;
use clinch_store::inventory::Installed;
use clinch_store::permissions::PermissionStore;
use clinch_store::record::{LockFile, Locked};
use clinch_store::transaction::Transaction;
use clinch_store::trust::{Candidate, Trust};
use serde::Serialize;
use tracing::{Instrument, info_span};

use crate::commit::matching::{same_source, source_of};
use crate::commit::removal::Extent;
use crate::fetch::integrity;
use crate::installer::Installer;
use crate::result::Result;
use crate::stage::prepare::Staged;

#[derive(Serialize)]
pub struct Synced {
    pub name: String,
    pub status: &'static str,
}

impl Installer {
    /// Everything is staged before anything is put in place, so a failure to fetch or check changes
    /// nothing.
    pub async fn sync(&self, is_frozen: bool) -> Result<Vec<Synced>> {
        let path = LockFile::path(&self.workspace);
        let Some(root) = self.project_root().filter(|_| path.exists()) else {
            let remedy = self.enclosing_project_advice();
            let remedy = remedy.as_deref();
            let remedy = remedy.unwrap_or("`clinch plugin install <source> --cwd .` makes it");
            let cause = format!("there is no such file; {remedy}");
            if is_frozen {
                return Err(Error::file(&path, cause));
            }
            self.warn(format!("{}: {cause}", path.display()));
            return Ok(Vec::new());
        };
        let transaction = self.begin(&root).await?;
        let lock = LockFile::read(&self.workspace)?.unwrap_or_default();
        let present = root.plugins();

        let mut wanted = Vec::new();
        let mut extra: Vec<_> = present
            .iter()
            .filter(|plugin| !plugin.is_hand_placed)
            .collect();
        for locked in &lock.plugins {
            let source = source_of(locked, &root).map_err(|error| Error::file(&path, error))?;
            let same = same_source(&present, &source, Some(locked));
            extra.retain(|plugin| !same.iter().any(|other| other.path == plugin.path));
            wanted.push((locked, same));
        }
        for plugin in extra.extract_if(.., |plugin| plugin.record.is_none()) {
            let cause = format!(
                "{:?} was installed by Cline and is not in the lock file; uninstall it, or install it with clinch",
                plugin.name
            );
            match is_frozen {
                true => return Err(failure(cause)),
                false => self.warn(cause),
            }
        }

        let permissions = PermissionStore::read(&self.dirs.cline)?;
        let mut work = Vec::new();
        for (locked, same) in wanted {
            // An install's record may have come with the project, so it counts only if the user
            // trusts it.
            let is_trusted =
                |plugin| Candidate::of_install(plugin).trust(&permissions) == Trust::Trusted;
            let span = info_span!("install", command = "sync", plugin = locked.name);
            let mut staged = match same.as_slice() {
                [plugin] if is_intact(plugin, locked) && is_trusted(plugin) => None,
                _ => {
                    let staging = self.stage_locked(&transaction, locked, is_frozen);
                    Some(staging.instrument(span.clone()).await?)
                }
            };
            if let Some(staged) = &mut staged {
                self.ask_to_grant(&root, staged, &Default::default())?;
            }
            work.push((locked, same, staged, span));
        }
        let mut report = Vec::new();
        for (locked, same, staged, span) in work {
            let committing = self.commit_locked(&transaction, locked, &same, staged);
            let status = committing.instrument(span).await?;
            report.push(Synced {
                name: locked.name.clone(),
                status,
            });
        }
        for plugin in extra {
            self.remove(&transaction, plugin, Extent::Files)?;
            report.push(Synced {
                name: plugin.name.clone(),
                status: "removed",
            });
        }
        Ok(report)
    }

    /// Puts what was staged for a locked plugin, if anything, in place of the installs that are the
    /// `same` plugin. Returns the status to report.
    async fn commit_locked(
        &self,
        transaction: &Transaction,
        locked: &Locked,
        same: &[&Installed],
        staged: Option<Staged>,
    ) -> Result<&'static str> {
        match staged {
            None => {
                self.sync_servers(same[0]).await;
                Ok("unchanged")
            }
            Some(staged) => {
                let is_locked = staged.record.plugin == *locked;
                self.put_in_place(transaction, staged, same, is_locked)
                    .await?;
                Ok(if is_locked { "installed" } else { "relocked" })
            }
        }
    }

    async fn stage_locked(
        &self,
        transaction: &Transaction,
        locked: &Locked,
        is_frozen: bool,
    ) -> Result<Staged> {
        let name = &locked.name;
        if locked.scripts && !self.allow_scripts {
            return Err(failure(format!(
                "{name:?} was locked with its lifecycle scripts run; add --allow-scripts"
            )));
        }
        if is_frozen && locked.pin.content_hash.is_none() {
            return Err(failure(format!(
                "{name:?} is locked with no `contentHash`; run `clinch plugin sync` without --frozen"
            )));
        }
        let source = source_of(locked, &transaction.root)?;
        let resolved = match self
            .fetch_and_resolve(transaction, &source, Some(locked))
            .await
        {
            // A folder or a URL is expected to change. A published version or a commit is not.
            Err(error) if !is_frozen && source.is_mutable() && integrity::is_mismatch(&error) => {
                self.warn(format!(
                    "{name:?} has changed since it was locked, and is locked anew"
                ));
                self.fetch_and_resolve(transaction, &source, None).await?
            }
            outcome => outcome?,
        };
        let staged = match self.build_and_check(transaction, resolved).await {
            Err(error) if integrity::is_mismatch(&error) => {
                let command = format!("clinch plugin install {} --force --cwd .", locked.source);
                let help = format!("if that is expected, lock it anew with `{command}`");
                return Err(error.with_help(help));
            }
            outcome => outcome?,
        };
        if is_frozen && staged.record.plugin != *locked {
            return Err(failure(format!(
                "the lock file's entry for {name:?} does not match its source; run `clinch plugin sync` without --frozen"
            )));
        }
        Ok(staged)
    }
}

fn is_intact(plugin: &Installed, locked: &Locked) -> bool {
    plugin.record.as_ref().is_some_and(|record| {
        record.plugin == *locked
            && record.tree_hash.is_some()
            && digest::of_tree(&plugin.path).ok() == record.tree_hash
    })
}
