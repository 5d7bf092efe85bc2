//! Starts the plugins that Cline has found, as far as the user allows.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clinch_base::Error;
use clinch_base::files::real_path;
use clinch_host::{Supervisor, Worker};
use clinch_session::{SessionOptions, guards};
use clinch_store::inventory::Root;
use clinch_store::trust::Trust;
use clinch_store::{discovery, trust};
use serde_json::Value;

use super::hosted::Hosted;
use super::wire::Initialize;

pub enum Start {
    Ready(Box<Hosted>),
    /// It is for other providers or models.
    NotTargeted,
    /// The session's policy leaves out the plugin of this name.
    Disabled(String),
    /// With the refusal for every tool call, if the plugin may be a guard.
    Failed(Error, Option<Error>),
}

/// Plugins may write the whole project, and start in the folder that Cline is in.
pub fn supervisor(options: SessionOptions, args: &Initialize) -> Result<Arc<Supervisor>, Error> {
    let given = |key: &str| args.others.get(key).unwrap_or(&Value::Null);
    let project = given("workspaceInfo")["rootPath"]
        .as_str()
        .map(PathBuf::from);
    let project = project.or(args.cwd.clone()).unwrap_or(".".into());
    let session_id = given("session")["sessionId"].as_str().unwrap_or_default();
    let mut shared = options.workspace(&project).supervisor(session_id)?;
    let supervisor = Arc::get_mut(&mut shared).expect("it has only just been made");
    for key in ["session", "client", "user", "workspaceInfo"] {
        if !given(key).is_null() {
            supervisor.environment[key] = given(key).clone();
        }
    }
    if let Some(cwd) = &args.cwd {
        supervisor.environment["cwd"] = cwd.to_string_lossy().into();
        supervisor.workspace.clone_from(cwd);
    }
    // Outside a session, Cline does not say which project a plugin is from.
    let folders = args.plugin_paths.iter().flat_map(|entry| entry.ancestors());
    for folder in folders.filter(|folder| folder.ends_with(".cline/plugins")) {
        let is_known = |root: &Root| real_path(&root.path) == real_path(folder);
        if !supervisor.roots.iter().any(is_known) {
            let project = folder.ancestors().nth(2).map(Path::to_owned);
            supervisor.roots.insert(
                0,
                Root {
                    path: folder.to_owned(),
                    project,
                },
            );
        }
    }
    Ok(shared)
}

/// `on_setup` is called between the import and `setup`.
pub async fn start(
    supervisor: &Arc<Supervisor>,
    args: &Initialize,
    entry: &Path,
    trust: Trust,
    on_setup: impl FnOnce(),
) -> Start {
    let outcome = match trust.refusal(entry) {
        None => load(supervisor, args, entry, on_setup).await,
        Some(refusal) if trust == Trust::Unknown => return Start::Failed(refusal, None),
        Some(refusal) => Err(refusal),
    };
    outcome.unwrap_or_else(|error| {
        let refusal = guards::missing(supervisor, &error, false);
        Start::Failed(error, refusal)
    })
}

/// Of each entry. Cline does the finding, so whatever is not known to be the user's own needs trust.
pub fn trusts(supervisor: &Supervisor, entries: &[PathBuf]) -> Vec<Trust> {
    let global = || {
        let roots = supervisor.roots.iter();
        roots.filter(|it| it.project.is_none()).map(|it| &it.path)
    };
    // A link among the global plugins may lead out of their folders.
    let found = discovery::all(global()).entries;
    let own: HashSet<_> = global().chain(&found).map(|it| real_path(it)).collect();
    let plugins = trust::in_project(&supervisor.roots);
    let mut by_entry = HashMap::new();
    for plugin in &plugins {
        for entry in &plugin.entries {
            by_entry.entry(real_path(entry)).or_insert(plugin);
        }
    }
    let trust_in = |entry: PathBuf| match by_entry.get(&entry) {
        _ if entry.ancestors().any(|path| own.contains(path)) => Trust::Trusted,
        Some(plugin) => plugin.trust(&supervisor.permissions),
        None => Trust::Unknown,
    };
    entries.iter().map(|it| trust_in(real_path(it))).collect()
}

async fn load(
    supervisor: &Arc<Supervisor>,
    args: &Initialize,
    entry: &Path,
    on_setup: impl FnOnce(),
) -> Result<Start, Error> {
    let (worker, manifest) = Worker::load(supervisor, entry).await?;
    let left_out = if !args.enables(entry, &manifest.name) {
        Start::Disabled(manifest.name)
    } else if !manifest.targets(args.provider_id.as_ref(), args.model_id.as_ref()) {
        Start::NotTargeted
    } else {
        on_setup();
        let contributions = worker.set_up().await?;
        return Ok(Start::Ready(Box::new(Hosted {
            worker,
            manifest,
            contributions,
        })));
    };
    worker.dispose().await;
    Ok(left_out)
}
