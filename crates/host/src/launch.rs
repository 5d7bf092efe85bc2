//! What a keeper is started with.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use clinch_base::imports::Scan;
use clinch_sandbox::Enclosure;
use clinch_sandbox::plan::{Plan, PluginPaths, Program, WORKER_NAME};
use tokio::process::Command;

use super::{Identity, Supervisor};

/// The command, and the socket on which to send it its [`Plan`]. Closing that ends all it starts.
pub fn keeper(
    binary: &Path,
    variables: Vec<(OsString, OsString)>,
) -> io::Result<(Command, tokio::net::UnixStream)> {
    let (socket, other_end) = UnixStream::pair()?;
    socket.set_nonblocking(true)?;
    let mut command = Command::new(binary);
    command
        .arg0(WORKER_NAME)
        .env_clear()
        .envs(variables)
        .stdin(OwnedFd::from(other_end));
    Ok((command, tokio::net::UnixStream::from_std(socket)?))
}

impl Supervisor {
    /// The plan and the environment for a plugin's process. `entry` is the real path.
    pub(super) fn prepare(
        &self,
        identity: &Identity,
        entry: &Path,
    ) -> (Plan, Vec<(OsString, OsString)>) {
        let (owner, scan) = (&identity.owner, Scan::of(entry));
        let lasting = match &self.trial {
            // A debugger needs the source, and source maps.
            _ if self.debugging.is_some() => None,
            Some(trial) => (trial.destination.as_ref())
                .and_then(|folder| Some(folder.join(entry.strip_prefix(&owner.path).ok()?))),
            None => Some(entry.to_owned()),
        };
        let terms = (
            owner.record.as_ref().map(|record| &record.plugin),
            &scan.digest,
        );
        let cache = lasting.and_then(|lasting| {
            self.state
                .cache_folder(&lasting, entry, &terms, &identity.grants)
        });

        let mut private: Vec<_> = cache.iter().cloned().collect();
        private.extend(self.trial.as_ref().map(|trial| trial.scratch.clone()));
        let data = self
            .trial
            .is_none()
            .then(|| self.state.data_folder(&owner.key))
            .flatten();
        let code = owner.code(entry, &scan.files, &self.sandbox.home);
        let Enclosure {
            policy,
            mut variables,
            warnings,
        } = self.sandbox.enclose(code, private, data, &identity.grants);
        warnings
            .into_iter()
            .for_each(|warning| self.warn(warning.about(&identity.label())));

        variables.push(("PATH".into(), self.state.search_path()));
        variables.push(("PWD".into(), self.workspace.clone().into()));

        let plan = Plan {
            program: Program::Plugin(PluginPaths {
                entry: entry.to_owned(),
                node: self.state.node_link().to_owned(),
                cache,
            }),
            policy,
            memory_mib: Some(identity.limits.memory_mib()),
            is_audited: self.is_audited,
            inspector: self.debugging.as_ref().map(|debugging| debugging.inspector),
        };
        (plan, variables)
    }
}
