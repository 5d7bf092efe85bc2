//! The options that make one session differ from another. Commands share a resident only if theirs
//! are the same.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use clinch_base::files::absolute;
use clinch_host::HostConfig;
use clinch_sandbox::Grants;
use clinch_store::discovery::is_bare_name;
use clinch_store::permissions::Limits;
use rustix::fs::Mode;
use rustix::process::umask;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Terms {
    plugins: Vec<PathBuf>,
    provider: Option<String>,
    model: Option<String>,
    grants: Grants,
    limits: Limits,
}

impl Terms {
    pub fn of(host: &HostConfig) -> Self {
        let located =
            |name: &PathBuf| match is_bare_name(&name.to_string_lossy()) && !name.is_file() {
                true => name.clone(),
                false => absolute(name),
            };
        Self {
            plugins: host.plugins.iter().map(located).collect(),
            provider: host.provider.clone(),
            model: host.model.clone(),
            grants: host.grants.clone(),
            limits: host.limits,
        }
    }

    pub fn apply_to(self, host: &mut HostConfig) {
        (host.plugins, host.grants, host.limits) = (self.plugins, self.grants, self.limits);
        (host.provider, host.model) = (self.provider, self.model);
    }

    /// What else a resident takes over from the command that starts it. No other thread may be
    /// making a file.
    pub fn surroundings(&self, workspace: &Path) -> String {
        // An installed plugin's name may also be that of a folder here.
        let folders = self.plugins.iter().filter(|it| it.is_dir());
        let folders = Vec::from_iter(folders.map(|it| absolute(it)));
        let inode = workspace.metadata().map(|it| it.ino()).ok();
        let mask = umask(Mode::empty());
        umask(mask);
        format!("{folders:?} {workspace:?} {inode:?} {mask:?}")
    }
}
