//! A `beforeTool` hook that fails, or never loads, refuses the call, unless the user has said
//! otherwise for its plugin.

use std::path::{Path, PathBuf};

use clinch_base::files::read_text;
use clinch_base::protocol::Hook;
use clinch_base::{Error, ErrorKind, imports};
use clinch_host::{Identity, Supervisor};
use clinch_store::digest;
use clinch_store::owner::Owner;

use super::Session;

/// That are read of a damaged package.
const MAX_FILES: usize = 1000;

impl Session {
    /// The entries that have had a `beforeTool` hook since they last loaded. A file that is caught half
    /// saved would not show it.
    pub(super) fn known_guards(&self) -> Vec<PathBuf> {
        let guards = self
            .plugins
            .iter()
            .filter(|it| it.has_hook(Hook::BeforeTool.name()));
        let has_failed = |entry: &&PathBuf| {
            self.failures
                .iter()
                .any(|it| it.plugin_path() == Some(entry))
        };
        let failed = self.former_guards.iter().filter(has_failed).cloned();
        guards
            .map(|it| it.worker.entry().to_owned())
            .chain(failed)
            .collect()
    }

    pub(super) fn missing_guard(&self, failure: &Error) -> Option<Error> {
        let entry = failure.plugin_path()?;
        let was_guard = self.former_guards.iter().any(|known| known == entry);
        missing(&self.supervisor, failure, was_guard)
    }

    pub(super) fn guard_failed(&self, identity: &Identity, error: Error) -> Result<(), Error> {
        if !identity.limits.fails_open() {
            return Err(refusal(identity, error));
        }
        self.supervisor.warn(error);
        Ok(())
    }
}

/// The refusal, if the plugin that did not load may be a guard. Of one that was named and is not
/// there nothing can tell, nor of one that has changed since it was trusted.
pub fn missing(supervisor: &Supervisor, failure: &Error, was_guard: bool) -> Option<Error> {
    let entry = failure.plugin_path()?;
    let is_named = !supervisor.requires_trust;
    let is_missing = is_named && !entry.exists();
    let identity = supervisor.identify(entry);
    let is_unknown = was_guard || is_missing || failure.kind() == ErrorKind::Untrusted;
    if identity.limits.fails_open() || !(is_unknown || reads_like_guard(entry, &identity.owner)) {
        return None;
    }
    let cause =
        format!("the call is refused, because a plugin that may guard it did not load ({failure})");
    let (setting, remedy) = match failure.kind() {
        ErrorKind::Untrusted => (String::new(), "trust"),
        _ if is_missing => (String::new(), "correct"),
        _ => (format!("; {}", setting(&identity)), "correct"),
    };
    let help = format!(
        "{remedy} the plugin, or leave it out: disable it, or name the others with --plugin"
    );
    Some(Error::new(ErrorKind::Refused, cause + setting.as_str()).with_help(help))
}

/// For a guard that has failed with this error.
pub fn refusal(identity: &Identity, error: Error) -> Error {
    let setting = setting(identity);
    error.followed_by(&format!(
        "; a guard that fails refuses the call, and {setting}"
    ))
}

/// Its text names the hook, or else declares hooks and names none, as when a dependency has them.
fn reads_like_guard(entry: &Path, owner: &Owner) -> bool {
    let texts: Vec<_> = match entry.is_file() {
        true => imports::reachable(entry)
            .map(|(_, bytes)| String::from_utf8_lossy(&bytes).into_owned())
            .collect(),
        // Its package is damaged, and any of what is left may tell.
        false => {
            let is_telling =
                |file: &PathBuf| imports::is_code(file) || file.ends_with("package.json");
            let files = digest::walk(&owner.files)
                .map(|(file, _)| file)
                .filter(is_telling);
            let own = files.filter(|file| {
                !file
                    .strip_prefix(&owner.files)
                    .is_ok_and(|rest| rest.starts_with("node_modules"))
            });
            own.take(MAX_FILES)
                .filter_map(|file| read_text(&file).ok()?)
                .collect()
        }
    };
    let has = |word: &str| texts.iter().any(|text| text.contains(word));
    has(Hook::BeforeTool.name())
        || (has("\"hooks\"") || has("'hooks'"))
            && !Hook::ALL.into_iter().any(|hook| has(hook.name()))
}

fn setting(identity: &Identity) -> String {
    format!(
        "`clinch plugin limit {} --guard open` lets calls through instead",
        identity.owner.argument()
    )
}
