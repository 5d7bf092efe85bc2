//! Has a worker watch a load, and judges whether that load need be made again.
//!
//! What a worker says is not trusted. A false account only changes when that plugin is started, and
//! it may register whatever it likes in any case.

use std::env;
use std::path::Path;
use std::time::SystemTime;

use clinch_base::Error;
use clinch_base::error::Phase;
use clinch_base::files::{Stamp, real_path};
use clinch_base::footprint::{Footprint, MAX_DEPENDENCIES};
use clinch_base::protocol::{Contributions, Manifest, Request};
use clinch_sandbox::{Grants, Verdict, variable_verdict};

use crate::process::{CallError, CallOptions, WorkerProcess};

/// What lies in these changes with no change of its stamp.
const UNSTAMPED: [&str; 3] = ["/dev", "/proc", "/sys"];

impl WorkerProcess {
    /// It does nothing unless this load is to be watched.
    pub(crate) async fn begin_witness(&self) -> Result<(), Error> {
        let Some(watch) = self.identity.watch else {
            return Ok(());
        };
        let request = Request::Witness { watch };
        let request = self.try_call(&Phase::Load, &request, CallOptions::default());
        request.await.map_err(CallError::into_error)
    }

    pub(crate) async fn testimony(&self) -> Option<Footprint> {
        let request = self.try_call(&Phase::Setup, &Request::Testify, CallOptions::default());
        let footprint: Footprint = request.await.ok()?;
        let count = footprint.files.len().max(footprint.variables.len());
        (count <= MAX_DEPENDENCIES).then_some(footprint)
    }
}

/// Whether no file has changed since the load `began`, by its doing or another's. It blocks.
pub fn is_settled(footprint: &Footprint, began: SystemTime) -> bool {
    (footprint.files.iter())
        .all(|(path, stamp)| Stamp::of(path) == *stamp && stamp.is_older_than(began))
}

/// Why the plugin must be started in every session, if it must. It completes "the plugin ...".
/// `registered` is the text that would be stored. It blocks.
pub fn obstacle(
    footprint: &Footprint,
    (manifest, contributions): (&Manifest, &Contributions),
    registered: &str,
    grants: &Grants,
) -> Option<String> {
    let has_connections =
        !contributions.mcp_servers.is_empty() || !contributions.providers.is_empty();
    let declares_hooks = manifest.capabilities.iter().any(|it| it == "hooks");
    let reason = match &footprint.obstacle {
        Some(obstacle) => &obstacle[..obstacle.floor_char_boundary(100)],
        None if footprint.files.keys().any(|it| is_unstamped(it)) => "reads a device or the like",
        // It may be a guard that is switched off by something which nobody saw.
        None if declares_hooks && contributions.hooks.is_empty() => "declares hooks, and has none",
        None if has_connections || quotes_variable(registered, grants) => {
            "may have put a key into what it registers"
        }
        None => return None,
    };
    Some(reason.to_owned())
}

fn is_unstamped(path: &Path) -> bool {
    let real = real_path(path);
    let is_in_place = |path: &Path| UNSTAMPED.iter().any(|it| path.starts_with(it));
    is_in_place(path)
        || is_in_place(&real)
        || real
            .metadata()
            .is_ok_and(|it| !it.is_file() && !it.is_dir())
}

fn quotes_variable(json: &str, grants: &Grants) -> bool {
    env::vars_os().any(|(name, value)| {
        let quoted = serde_json::Value::from(value.to_string_lossy()).to_string();
        variable_verdict(&name.to_string_lossy(), grants) == Verdict::Granted
            && !value.is_empty()
            && json.contains(&quoted[1..quoted.len() - 1])
    })
}
