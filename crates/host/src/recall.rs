//! The records of earlier loads, by which a plugin need not be started until it is needed.
//!
//! A record holds what a load registered, and all that it depended on: the terms that the host set,
//! and the files and variables that the worker saw it use (`witness`). It counts only once two
//! sessions have given the same, which rules out what differs unseen, such as a session's id.

use std::collections::{BTreeSet, HashSet};
use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use clinch_base::checked_file;
use clinch_base::files::{Stamp, real_path};
use clinch_base::footprint::Footprint;
use clinch_base::protocol::{Contributions, Manifest};
use clinch_sandbox::{Grants, variable_verdict};
use clinch_store::plugin_package::PluginPackage;
use clinch_store::supplied;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use sha2::{Digest, Sha256};
use tracing::debug;

use crate::config::{Laziness, Purpose};
use crate::host::Host;
use crate::identity::Identity;
use crate::plugin::Plugin;
use crate::witness;

const FORMAT_VERSION: u64 = 1;
const MAX_RECORD_BYTES: usize = 2 << 20;
/// A plugin gets these with values of the host's making.
const REPLACED: [&str; 2] = ["PWD", "TMPDIR"];

#[derive(Serialize, Deserialize)]
struct Record {
    version: u64,
    /// A hash of all that the host gave the load.
    terms: String,
    files: Vec<(PathBuf, Stamp)>,
    variables: BTreeSet<String>,
    outcome: Outcome,
}

/// What was registered is a manifest and its contributions, as text.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Outcome {
    /// Why the plugin must be started in every session.
    Unrepeatable(String),
    Seen {
        registered: Box<RawValue>,
        session: String,
    },
    Confirmed(Box<RawValue>),
}

/// What the records say of a plugin.
pub enum Recollection {
    Known(Box<Known>),
    /// It is to be started, and its load watched.
    Unknown,
    /// It is to be started, and there is nothing to learn.
    Useless,
}

pub struct Known {
    pub identity: Identity,
    pub manifest: Manifest,
    pub contributions: Contributions,
    pub claim: Claim,
    pub files: Vec<(PathBuf, Stamp)>,
}

/// A record that a session has relied on.
pub struct Claim {
    path: PathBuf,
    registered: Box<RawValue>,
}

/// Reads and writes the records, for one start of a host. Its methods block.
pub struct Recall {
    host: Arc<Host>,
    /// The part of the terms that all plugins share.
    common: OnceLock<String>,
    /// The variables of a plugin with no grants.
    usual_setting: OnceLock<Vec<u8>>,
    /// Most plugins have looked in vain in the same few places.
    missing: Mutex<HashSet<PathBuf>>,
}

impl Recall {
    /// Gives `None` if each of that many plugins is to be started in any case.
    pub fn of(host: &Arc<Host>, plugins: usize) -> Option<Arc<Self>> {
        let config = &host.config;
        let is_lazy = match config.laziness {
            Laziness::Off => false,
            Laziness::AmongSeveral => plugins > 1,
            Laziness::On => true,
        };
        let is_watched = config.is_audited || config.debugging.is_some();
        (is_lazy && !is_watched && matches!(host.purpose, Purpose::Live)).then(|| {
            Arc::new(Self {
                host: host.clone(),
                common: OnceLock::new(),
                usual_setting: OnceLock::new(),
                missing: Mutex::default(),
            })
        })
    }

    pub fn look_up(&self, entry: &Path) -> Recollection {
        let identity = self.host.identify(entry);
        // Nothing watches a plugin that may do everything.
        let Some((path, terms)) = self.place(&identity).filter(|_| !identity.grants.is_all())
        else {
            return Recollection::Useless;
        };
        let is_current = |record: &Record| {
            record.terms == terms && record.files.iter().all(|(path, it)| self.has(path, it))
        };
        let Some(record) = read(&path).filter(is_current) else {
            return Recollection::Unknown;
        };
        let is_withheld = |name: &String| variable_verdict(name, &identity.grants).is_refusal();
        match record.outcome {
            Outcome::Seen { .. } => Recollection::Unknown,
            Outcome::Unrepeatable(reason) => {
                debug!(?entry, "started, because it {reason}");
                Recollection::Useless
            }
            // The user is to be warned, since the plugin may have left out a tool for want of it.
            Outcome::Confirmed(_) if record.variables.iter().any(is_withheld) => {
                Recollection::Useless
            }
            Outcome::Confirmed(registered) => match serde_json::from_str(registered.get()) {
                Ok((manifest, contributions)) => Recollection::Known(Box::new(Known {
                    identity,
                    manifest,
                    contributions,
                    claim: Claim { path, registered },
                    files: record.files,
                })),
                Err(_) => Recollection::Unknown,
            },
        }
    }

    /// Records a load that `began` then. A record that cannot be written only costs time.
    pub fn note(&self, plugin: &Plugin, footprint: Footprint, began: SystemTime) -> Option<()> {
        let (identity, loaded) = (
            plugin.worker.identity(),
            (&plugin.manifest, &**plugin.contributions),
        );
        let (path, terms) = self.place(identity)?;
        let was_refused = self.host.access_log.denial_count(&identity.entry) > 0;
        if was_refused || !witness::is_settled(&footprint, began) {
            debug!(entry = ?identity.entry, "not recorded: it was refused something, or a file changed");
            return None;
        }
        let registered = to_raw_value(&loaded).ok()?;
        let obstacle = witness::obstacle(&footprint, loaded, registered.get(), &identity.grants);
        let session = self.host.session_id().to_owned();
        let agrees = |earlier: Record| {
            let paths = earlier.files.iter().map(|(path, _)| path);
            let before = match &earlier.outcome {
                Outcome::Seen { session: other, .. } if *other == session => return false,
                Outcome::Seen { registered, .. } | Outcome::Confirmed(registered) => registered,
                Outcome::Unrepeatable(_) => return false,
            };
            before.get() == registered.get() && paths.eq(footprint.files.keys())
        };
        let outcome = match obstacle {
            Some(reason) => Outcome::Unrepeatable(reason),
            None if read(&path).is_some_and(agrees) => Outcome::Confirmed(registered),
            None => Outcome::Seen {
                registered,
                session,
            },
        };
        let record = Record {
            version: FORMAT_VERSION,
            terms,
            files: footprint.files.into_iter().collect(),
            variables: footprint.variables,
            outcome,
        };
        let json = serde_json::to_vec(&record).ok();
        let json = json.filter(|json| json.len() <= MAX_RECORD_BYTES)?;
        checked_file::write(&path, path.parent()?, 0, &json).ok()
    }

    /// Where the plugin's record is, and the terms that it must have. Each workspace and set of
    /// variables has a place of its own, so that a terminal and an agent do not undo each other's.
    fn place(&self, plugin: &Identity) -> Option<(PathBuf, String)> {
        let setting = match plugin.grants.is_empty() {
            true => (self
                .usual_setting
                .get_or_init(|| self.setting(&plugin.grants)))
            .clone(),
            false => self.setting(&plugin.grants),
        };
        let terms = (
            self.common.get_or_init(|| self.common_terms()),
            (&plugin.entry, &plugin.owner.id),
            (&plugin.grants, &plugin.without, plugin.limits),
            &plugin.permissions.secret_files,
            PluginPackage::of_entry(&plugin.entry).ok()?,
        );
        let terms = Sha256::new_with_prefix(serde_json::to_vec(&terms).ok()?);
        let path = (self.host.state).load_record(&real_path(&plugin.entry), setting[0]);
        Some((
            path,
            format!("{:x}", terms.chain_update(setting).finalize()),
        ))
    }

    fn setting(&self, grants: &Grants) -> Vec<u8> {
        let mut variables = Vec::from_iter(env::vars_os());
        variables.retain(|(name, _)| {
            let name = name.to_string_lossy();
            !REPLACED.contains(&&*name) && !variable_verdict(&name, grants).is_refusal()
        });
        variables.sort();
        Sha256::digest(format!("{:?} {variables:?}", self.host.workspace())).to_vec()
    }

    fn common_terms(&self) -> String {
        let host = &self.host;
        let mut context = host.context.clone();
        context["session"]["sessionId"].take();
        let project = host.opens_workspace().then(|| host.workspace());
        let supplied = supplied::find(&host.dirs.cline, project);
        let supplied = Vec::from_iter(supplied.iter().map(|it| it.to_path_buf()));
        let (build, node) = (host.state.build(), host.node());
        let workspace = real_path(host.workspace()).to_path_buf();
        format!("{build} {node:?} {workspace:?} {context} {supplied:?}")
    }

    fn has(&self, path: &Path, stamp: &Stamp) -> bool {
        if !stamp.is_missing() {
            return Stamp::of(path) == *stamp;
        }
        let mut missing = self.missing.lock().unwrap();
        missing.contains(path) || Stamp::of(path).is_missing() && missing.insert(path.to_owned())
    }
}

impl Claim {
    pub fn agrees_with(&self, manifest: &Manifest, contributions: &Contributions) -> bool {
        to_raw_value(&(manifest, contributions)).is_ok_and(|it| it.get() == self.registered.get())
    }

    /// Keeps later sessions from relying on the record.
    pub fn withdraw(&self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

fn read(path: &Path) -> Option<Record> {
    let record: Record = serde_json::from_slice(&checked_file::read(path, 0)?).ok()?;
    (record.version == FORMAT_VERSION).then_some(record)
}
