//! Talks to a git server through libgit2.

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::Once;
use std::{env, thread};

use clinch_base::Error;
use clinch_base::files::new_folder_in;
use clinch_base::network::CERTIFICATE_ADVICE;
use git2::{
    AutotagOption, Direction, ErrorClass, ErrorCode, FetchOptions, Oid, ProxyOptions,
    RemoteCallbacks,
};

use super::Git;
use super::auth::Credentials;
use super::refs::{Refs, Target};
use crate::http::{ATTEMPTS, MAX_DOWNLOAD_MIB, TIMED_OUT, backoff, patience};
use crate::source::Repository;
use crate::{Result, failure, redact};

pub struct Remote<'a> {
    repository: &'a Repository,
    git: &'a Git,
    is_too_large: Cell<bool>,
}

impl<'a> Remote<'a> {
    pub fn new(repository: &'a Repository, git: &'a Git) -> Result<Self> {
        static CONFIGURED: Once = Once::new();
        let milliseconds = patience()?.as_millis() as i32;
        CONFIGURED.call_once(|| {
            let configured =
                git2::Config::open_default().and_then(|config| config.get_path("http.sslCAInfo"));
            let own = env::var_os("GIT_SSL_CAINFO")
                .map(PathBuf::from)
                .or(configured.ok());
            // SAFETY: these set libgit2's globals, and every connection waits here until they are.
            unsafe {
                let _ = git2::opts::set_server_connect_timeout_in_milliseconds(milliseconds);
                let _ = git2::opts::set_server_timeout_in_milliseconds(milliseconds);
                for file in git.network.ca_files().chain(own) {
                    let _ = git2::opts::set_ssl_cert_file(file);
                }
            }
        });
        Ok(Self {
            repository,
            git,
            is_too_large: Cell::new(false),
        })
    }

    pub fn list(&self) -> Result<Refs> {
        self.with_retries(|local| {
            let mut remote = local.remote_anonymous(&self.url())?;
            let connection =
                remote.connect_auth(Direction::Fetch, Some(self.callbacks()), Some(proxy()))?;
            let heads = connection.list()?.iter();
            Ok(Refs(
                heads
                    .map(|head| (head.name().to_owned(), head.oid().to_string()))
                    .collect(),
            ))
        })
        .map(|(_, refs)| refs)
    }

    /// Fetches the one commit if the server can do that, and otherwise everything.
    pub fn fetch(&self, target: &Target) -> Result<(git2::Repository, Oid)> {
        let alone = target
            .name
            .as_ref()
            .or((target.commit.len() == 40).then_some(&target.commit));
        let find = |local: &git2::Repository| {
            Ok(local
                .revparse_single(&target.commit)?
                .peel_to_commit()?
                .id())
        };
        let (local, found) = self.with_retries(|local| match alone {
            Some(name) => match self.download(local, &[name], 1) {
                Err(error) if is_passing(&error) || self.is_too_large.get() => Err(error),
                outcome => Ok(outcome.and_then(|()| find(local)).ok()),
            },
            None => Ok(None),
        })?;
        if let Some(commit) = found {
            return Ok((local, commit));
        }

        let mut everything = vec!["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
        everything.extend(target.name.as_deref());
        let (local, ()) = self.with_retries(|local| self.download(local, &everything, 0))?;
        let missing = |_: git2::Error| {
            failure(format!(
                "{} has no branch, tag or commit {}",
                self.url(),
                target.commit
            ))
        };
        let commit = find(&local).map_err(missing)?;
        Ok((local, commit))
    }

    fn download(
        &self,
        local: &git2::Repository,
        refspecs: &[&str],
        depth: i32,
    ) -> std::result::Result<(), git2::Error> {
        let mut options = FetchOptions::new();
        options
            .remote_callbacks(self.callbacks())
            .proxy_options(proxy());
        options.depth(depth).download_tags(AutotagOption::None);
        local
            .remote_anonymous(&self.url())?
            .download(refspecs, Some(&mut options))
    }

    /// Each attempt gets a new repository, so none sees what another left half done.
    fn with_retries<T>(
        &self,
        work: impl Fn(&git2::Repository) -> std::result::Result<T, git2::Error>,
    ) -> Result<(git2::Repository, T)> {
        let mut attempt = 1;
        loop {
            let folder = new_folder_in(&self.git.scratch)?;
            let outcome = git2::Repository::init_bare(folder)
                .and_then(|local| work(&local).map(|value| (local, value)));
            match outcome {
                Err(error) if attempt < ATTEMPTS && is_passing(&error) => {
                    thread::sleep(backoff(attempt))
                }
                outcome => return outcome.map_err(|error| self.explain(&error)),
            }
            attempt += 1;
        }
    }

    /// Without credentials, which go through the callback, so that no error can quote them.
    fn url(&self) -> String {
        redact(&self.repository.url)
    }

    fn callbacks(&self) -> RemoteCallbacks<'_> {
        let mut credentials = Credentials::new(&self.repository.url);
        let mut callbacks = RemoteCallbacks::new();
        callbacks.credentials(move |url, user, allowed| credentials.next(url, user, allowed));
        callbacks.transfer_progress(|progress| {
            self.is_too_large
                .set(progress.received_bytes() > MAX_DOWNLOAD_MIB << 20);
            !self.is_too_large.get()
        });
        callbacks
    }

    fn explain(&self, error: &git2::Error) -> Error {
        let message = error.message().trim_end_matches(['.', '\n']);
        let host = &self.repository.host;
        let cause = match (error.code(), error.class()) {
            _ if self.is_too_large.get() => {
                format!("it is over the limit of {MAX_DOWNLOAD_MIB} MiB")
            }
            (ErrorCode::Certificate, ErrorClass::Ssh) => {
                format!(
                    "the key of {host} is not in ~/.ssh/known_hosts, or is not the one there; `git ls-remote` on the same URL says which, and can add it"
                )
            }
            (_, ErrorClass::Ssh) if message.contains("private key") => {
                format!("{message}; if the key has a passphrase, add it to your agent with ssh-add")
            }
            (ErrorCode::Certificate, _) => format!("{message}; {CERTIFICATE_ADVICE}"),
            (ErrorCode::Timeout, _) => TIMED_OUT.to_owned(),
            _ => message.to_owned(),
        };
        failure(format!("cannot fetch {} ({cause})", self.url()))
    }
}

/// From git's own settings, or else from the environment.
fn proxy() -> ProxyOptions<'static> {
    let mut proxy = ProxyOptions::new();
    proxy.auto();
    proxy
}

/// Whether trying again may help.
fn is_passing(error: &git2::Error) -> bool {
    let is_refusal =
        error.message().contains("status code: 4") || error.message().contains("shallow");
    let is_transport = matches!(
        error.class(),
        ErrorClass::Net | ErrorClass::Http | ErrorClass::Os | ErrorClass::Ssl
    );
    is_transport && !is_refusal && !matches!(error.code(), ErrorCode::Auth | ErrorCode::Certificate)
}
