//! The sequence in which a plugin is loaded into a process, and the one in which it leaves.

use std::collections::BTreeMap;
use std::sync::Arc;

use clinch_base::blocking::blocking;
use clinch_base::error::Phase;
use clinch_base::json::Text;
use clinch_base::protocol::{Contributions, Manifest, Request};
use clinch_base::{Error, ErrorKind};
use clinch_store::plugin_package::PluginPackage;
use serde::Serialize;
use tracing::{Instrument, debug_span};

use crate::config::Purpose;
use crate::host::Host;
use crate::identity::Identity;
use crate::process::{CallError, CallOptions, WorkerProcess};

/// The `Package` of `runtime-js/host/package`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Package {
    #[serde(flatten)]
    contents: PluginPackage,
    fails_open: bool,
}

/// Leaves a process running only if the plugin was set up.
#[tracing::instrument(skip_all, fields(entry = ?identity.entry))]
pub async fn load(
    host: &Arc<Host>,
    identity: &Arc<Identity>,
    is_wanted: impl FnOnce(&Manifest) -> bool,
) -> Result<(Manifest, Option<(WorkerProcess, Contributions)>), Error> {
    let entry = identity.entry.clone();
    let package = blocking(move || PluginPackage::of_entry(&entry)).await;
    let package = package.map_err(|error| error.with_origin(identity.origin(Phase::Load)))?;
    let fails_open = identity.limits.fails_open();
    let package = package.map(|contents| {
        Text::of(&Package {
            contents,
            fails_open,
        })
    });
    let process = WorkerProcess::start(host, identity)
        .instrument(debug_span!("spawn"))
        .await?;
    process.begin_witness().await?;
    let request = Request::Load {
        entry: &process.entry,
        environment: &host.context,
        package: package.as_ref(),
        variables: match &host.purpose {
            Purpose::Check(check) => &check.variables,
            Purpose::Live | Purpose::Internal => &BTreeMap::new(),
        },
    };
    let importing = process.try_call(&Phase::Load, &request, CallOptions::default());
    let manifest: Manifest = match importing.instrument(debug_span!("import")).await {
        Ok(manifest) => manifest,
        Err(error) => {
            process.kill("it failed to load").await;
            return Err(host.explain_unsupplied(&process.entry, error.into_error()));
        }
    };
    identity.name.get_or_init(|| manifest.name.clone());
    // A command stops only the processes that it finds, and this one may have been too new.
    let now = host.latest_permissions();
    if now.takes_from(&identity.owner.id, &identity.permissions) {
        let cause = "a grant was taken away while it started";
        process.kill(cause).await;
        return Err(Error::new(ErrorKind::Crashed, cause).with_origin(identity.origin(Phase::Load)));
    }

    let mut contributions = Ok(None);
    if is_wanted(&manifest) {
        let setup = process.try_call(&Phase::Setup, &Request::Setup, CallOptions::default());
        contributions = setup.instrument(debug_span!("setup")).await.map(Some);
    }
    if !matches!(contributions, Ok(Some(_))) {
        dispose(host, identity, &process).await;
    }
    let contributions = contributions
        .map_err(|error| host.explain_unsupplied(&process.entry, error.into_error()))?;
    Ok((
        manifest,
        contributions.map(|contributions| (process, contributions)),
    ))
}

pub async fn dispose(host: &Host, identity: &Identity, process: &WorkerProcess) {
    let cleanups =
        process.try_call::<Vec<String>>(&Phase::Dispose, &Request::Dispose, CallOptions::default());
    match cleanups.await {
        Ok(messages) => {
            for message in messages {
                host.warn(
                    Error::new(ErrorKind::Threw, message)
                        .with_origin(identity.origin(Phase::Dispose)),
                );
            }
        }
        Err(CallError::Failed(error)) => host.warn(error),
        Err(CallError::NotStarted(_)) => {}
    }
    process.dismiss().await;
}
