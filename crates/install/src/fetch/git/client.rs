//! Fetches one commit of a repository, as a tar archive. It uses the cache where it can.

use std::path::PathBuf;

use clinch_base::network::Network;
use clinch_base::redact::{failure, redact};
use clinch_store::record::Pin;

use crate::fetch::cache::{DownloadCache, not_cached};
use crate::fetch::git::refs::Target;
use crate::fetch::git::remote::Remote;
use crate::fetch::git::{export, refs};
use crate::result::Result;
use crate::source::Repository;

#[derive(Clone)]
pub struct Git {
    pub network: Network,
    pub downloads: DownloadCache,
    pub offline: bool,
    /// The folder that repositories are fetched into.
    pub scratch: PathBuf,
}

impl Git {
    /// Returns the files at the pinned commit. If the pin lacks a commit or a sub-folder, they are
    /// filled in.
    pub fn archive(&self, repository: &Repository, pin: &mut Pin) -> Result<Vec<u8>> {
        let url = redact(&repository.url);
        let resolved_key = format!("git-ref {url} {:?}", repository.reference);
        let archive_key =
            |commit: &str, pin: &Pin| format!("git {url} {commit} {:?}", pin.subfolder);

        let is_pinned = pin.commit.is_some();
        let target = match &pin.commit {
            Some(commit) => Target::of_commit(commit)?,
            None if self.offline => {
                let cached = self.downloads.get(&resolved_key);
                cached
                    .and_then(|data| serde_json::from_slice(&data).ok())
                    .ok_or_else(|| not_cached(&url))?
            }
            None => self.resolve(repository)?,
        };
        pin.subfolder = pin.subfolder.take().or(target.subfolder.clone());

        let (commit, archive) = match self.downloads.get(&archive_key(&target.commit, pin)) {
            Some(archive) => (target.commit.clone(), archive),
            None if self.offline => return Err(not_cached(&url)),
            None => {
                let (fetched, commit) =
                    Remote::new(repository, &self.network, &self.scratch)?.fetch(&target)?;
                let archive = export::archive(&fetched, commit, pin.subfolder.as_deref());
                let commit = commit.to_string();
                let archive =
                    archive.map_err(|error| failure(format!("{url} at {commit:.12}: {error}")))?;
                self.downloads.put(&archive_key(&commit, pin), &archive);
                (commit, archive)
            }
        };
        if !is_pinned
            && let Ok(data) = serde_json::to_vec(&Target {
                commit: commit.clone(),
                ..target
            })
        {
            self.downloads.put(&resolved_key, &data);
        }
        pin.commit = Some(commit);
        Ok(archive)
    }

    pub fn refs(&self, repository: &Repository) -> Result<refs::Refs> {
        Remote::new(repository, &self.network, &self.scratch)?.list()
    }

    fn resolve(&self, repository: &Repository) -> Result<Target> {
        match &repository.reference {
            Some(commit) if commit.len() == 40 && refs::is_commit(commit) => {
                Target::of_commit(commit)
            }
            _ => self.refs(repository)?.resolve(repository),
        }
    }
}
