//! Finds out whether a Cline takes the relay, before it is given the user's plugins.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs, io};

use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::process::Command;

use super::installation::{root, variables};

/// Tells the wrapper that npm installs which binary to run.
const WRAPPED_BINARY: &str = "CLINE_BIN_PATH";
const TIME_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum Support {
    UsesRelay,
    /// It ran a plugin itself.
    BypassesRelay,
    Unknown,
}

/// Tests whether this Cline loads plugins through the relay. A pass is remembered until the
/// program's file changes.
pub async fn support(program: &Path, cline: &Path) -> Support {
    let stamp = |path: &Path| {
        let it = path.metadata().ok()?;
        let times = (it.mtime(), it.mtime_nsec(), it.ctime());
        Some((it.dev(), it.ino(), it.size(), times))
    };
    let wrapped = env::var_os(WRAPPED_BINARY).map(|path| stamp(path.as_ref()));
    let hash = Sha256::digest(format!("{:?}", (stamp(program), wrapped)));
    let passed = root(cline).join(format!("passed-v1-{hash:.16x}"));
    if passed.exists() {
        return Support::UsesRelay;
    }
    let support = try_out(program).await.unwrap_or(Support::Unknown);
    if support == Support::UsesRelay {
        let _ = fs::write(passed, "");
    }
    support
}

/// Runs `cline config tools` in a scratch home with a fake relay and a fake plugin. Each writes a
/// marker file, which shows which of them Cline ran.
async fn try_out(program: &Path) -> io::Result<Support> {
    let home = TempDir::with_prefix("clinch-")?;
    let at = |path: &str| home.path().join(path);
    let marking = |mark: &str| {
        let mark = serde_json::Value::from(at(mark).to_string_lossy());
        format!("import fs from 'node:fs'; fs.writeFileSync({mark}, ''); process.exit(0);")
    };
    for folder in [".cline/plugins", ".cline/data/settings", "project"] {
        fs::create_dir_all(at(folder))?;
    }
    fs::write(at("relay.mjs"), marking("relayed"))?;
    fs::write(at(".cline/plugins/probe.js"), marking("imported"))?;
    let quiet = r#"{"telemetryOptOut": true}"#;
    fs::write(at(".cline/data/settings/global-settings.json"), quiet)?;

    let mut command = Command::new(program);
    command.args(["config", "tools"]).current_dir(at("project"));
    let kept = env::vars_os().filter(|(name, _)| {
        name == WRAPPED_BINARY || !name.as_encoded_bytes().starts_with(b"CLINE_")
    });
    command
        .env_clear()
        .envs(kept)
        .envs(variables(&at("relay.mjs")));
    command
        .env("HOME", home.path())
        .env("CLINE_NO_AUTO_UPDATE", "1");
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let _ = tokio::time::timeout(TIME_LIMIT, command.kill_on_drop(true).status()).await;
    Ok(
        match ["imported", "relayed"].map(|mark| at(mark).exists()) {
            [true, _] => Support::BypassesRelay,
            [_, true] => Support::UsesRelay,
            _ => Support::Unknown,
        },
    )
}
