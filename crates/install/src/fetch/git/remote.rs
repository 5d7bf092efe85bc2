//! Talks to a git server through libgit2.

use std::cell::Cell;
use std::path::Path;
use std::sync::Once;
use std::thread;

use clinch_base::files::new_folder_in;
use clinch_base::network::Network;
use clinch_base::redact::{failure, redact};
use git2::{AutotagOption, Direction, ErrorClass, ErrorCode, FetchOptions, Oid, RemoteCallbacks};

use crate::fetch::git::credentials::SshKeys;
use crate::fetch::git::refs::{Refs, Target};
use crate::fetch::git::smart_http;
use crate::fetch::git::smart_http::SmartHttp;
use crate::fetch::http::{Fault, MAX_DOWNLOAD_MIB, idle_timeout};
use crate::result::Result;
use crate::source::Repository;

pub struct Remote<'a> {
    repository: &'a Repository,
    /// The URL without credentials, so that no error can quote them.
    url: String,
    network: &'a Network,
    /// The folder that repositories are fetched into.
    scratch: &'a Path,
    is_too_large: Cell<bool>,
}

impl<'a> Remote<'a> {
    pub fn new(
        repository: &'a Repository,
        network: &'a Network,
        scratch: &'a Path,
    ) -> Result<Self> {
        static CONFIGURED: Once = Once::new();
        let milliseconds = idle_timeout()?.as_millis() as i32;
        // SAFETY: these set libgit2's globals, and every connection waits here until they are set.
        CONFIGURED.call_once(|| unsafe {
            smart_http::register();
            let _ = git2::opts::set_server_connect_timeout_in_milliseconds(milliseconds);
            let _ = git2::opts::set_server_timeout_in_milliseconds(milliseconds);
        });
        Ok(Self {
            repository,
            url: redact(&repository.url),
            network,
            scratch,
            is_too_large: Cell::new(false),
        })
    }

    pub fn list(&self) -> Result<Refs> {
        let listed = self.with_retries(|local| {
            let mut remote = local.remote_anonymous(&self.url)?;
            let connection = remote.connect_auth(Direction::Fetch, Some(self.callbacks()), None)?;
            let heads = connection.list()?.iter();
            let pairs = heads.map(|head| (head.name().to_owned(), head.oid().to_string()));
            Ok(Refs(pairs.collect()))
        });
        Ok(listed.map_err(|fault| self.cannot_fetch(fault))?.1)
    }

    /// Fetches the one commit if the server can do that, and otherwise everything.
    pub fn fetch(&self, target: &Target) -> Result<(git2::Repository, Oid)> {
        let find = |local: &git2::Repository| {
            let object = local.revparse_single(&target.commit).ok()?;
            Some(object.peel_to_commit().ok()?.id())
        };
        let full_id = (target.commit.len() == 40).then_some(&target.commit);
        // libgit2 cannot make a shallow copy of a local repository.
        let is_local = self.url.starts_with("file:");
        if let Some(name) = target.name.as_ref().or(full_id).filter(|_| !is_local) {
            match self.download(&[name], 1) {
                Ok(local) if let Some(commit) = find(&local) => return Ok((local, commit)),
                Err(fault) if !matches!(fault, Fault::Lasting(_)) => {
                    return Err(self.cannot_fetch(fault));
                }
                _ => {}
            }
        }

        let mut everything = vec!["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
        everything.extend(target.name.as_deref());
        let local = (self.download(&everything, 0)).map_err(|fault| self.cannot_fetch(fault))?;
        let commit = find(&local).ok_or_else(|| {
            failure(format!(
                "{} has no branch, tag or commit {}",
                self.url, target.commit
            ))
        })?;
        Ok((local, commit))
    }

    fn download(&self, refspecs: &[&str], depth: i32) -> Result<git2::Repository, Fault> {
        let downloaded = self.with_retries(|local| {
            let mut options = FetchOptions::new();
            options.remote_callbacks(self.callbacks());
            options.depth(depth).download_tags(AutotagOption::None);
            let mut remote = local.remote_anonymous(&self.url)?;
            remote.download(refspecs, Some(&mut options))
        });
        Ok(downloaded?.0)
    }

    /// Each attempt gets a new repository, so none sees what another left half done.
    fn with_retries<T>(
        &self,
        work: impl Fn(&git2::Repository) -> Result<T, git2::Error>,
    ) -> Result<(git2::Repository, T), Fault> {
        let mut attempt = 1;
        loop {
            let folder = new_folder_in(self.scratch).map_err(Fault::lasting)?;
            let (outcome, fault) = SmartHttp::carry(self.network, &self.repository.url, || {
                let local = git2::Repository::init_bare(folder)?;
                work(&local).map(|value| (local, value))
            });
            let fault = match outcome {
                Ok(done) => return Ok(done),
                Err(error) => fault.unwrap_or_else(|| self.fault_of(&error)),
            };
            thread::sleep(fault.pause_after(attempt).ok_or(fault)?);
            attempt += 1;
        }
    }

    /// These serve the transports that are libgit2's own: `ssh` and `git`.
    fn callbacks(&self) -> RemoteCallbacks<'_> {
        let mut keys = SshKeys::new();
        let mut callbacks = RemoteCallbacks::new();
        callbacks.credentials(move |_, user, allowed| keys.next(user.unwrap_or("git"), allowed));
        callbacks.transfer_progress(|progress| {
            let is_too_large = progress.received_bytes() > MAX_DOWNLOAD_MIB << 20;
            self.is_too_large.set(is_too_large);
            !is_too_large
        });
        callbacks
    }

    fn fault_of(&self, error: &git2::Error) -> Fault {
        let message = error.message().trim_end_matches(['.', '\n']);
        match (error.code(), error.class()) {
            _ if self.is_too_large.get() => Fault::TooLarge(MAX_DOWNLOAD_MIB),
            (ErrorCode::Certificate, _) => Fault::lasting(format!(
                "the key of {} is not in ~/.ssh/known_hosts, or is not the one there; `git ls-remote` on the same URL says which, and can add it",
                self.repository.host
            )),
            (ErrorCode::Timeout, _) => Fault::timed_out(),
            // A server that lacks a capability, such as shallow fetches, gives `Invalid`.
            (ErrorCode::Auth | ErrorCode::Invalid, _) => Fault::lasting(message),
            (_, ErrorClass::Net | ErrorClass::Os) => Fault::transient(message),
            _ => Fault::lasting(message),
        }
    }

    fn cannot_fetch(&self, fault: Fault) -> clinch_base::Error {
        failure(format!("cannot fetch {} ({fault})", self.url))
    }
}
