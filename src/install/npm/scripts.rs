//! Lifecycle scripts, run as npm would run them, on a machine that may have neither npm nor Node.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs};

use super::populate::Unpacked;
use crate::install::{Installer, Result, failure};
use crate::store::files::At;
use crate::store::state::State;

const LIMIT: Duration = Duration::from_secs(10 * 60);
const TAIL_LINES: usize = 20;

pub struct Script {
    pub event: &'static str,
    command: String,
}

/// The package's scripts for these events, in order.
pub fn of(package: &Unpacked, events: &[&'static str]) -> Vec<Script> {
    let declared = |event: &str| {
        package.manifest["scripts"][event]
            .as_str()
            .filter(|command| !command.trim().is_empty())
    };
    let is_addon = || {
        declared("preinstall").is_none()
            && package.manifest["gypfile"] != false
            && package.path.join("binding.gyp").is_file()
    };
    let script = |&event: &&'static str| {
        let command = declared(event)
            .or_else(|| (event == "install" && is_addon()).then_some("node-gyp rebuild"))?;
        Some(Script {
            event,
            command: command.to_owned(),
        })
    };
    events.iter().filter_map(script).collect()
}

pub struct Runner<'a> {
    installer: &'a Installer,
    state: State,
    /// Holds our stand-in for `npm run`, and the scripts' output.
    scratch: PathBuf,
}

impl<'a> Runner<'a> {
    pub fn new(installer: &'a Installer, scratch: PathBuf) -> Result<Self> {
        let state = State::open(&installer.dirs.cline, &installer.worker_binary)?;
        let (npm, program) = (scratch.join("npm"), scratch.join("npm.cts"));
        fs::write(&program, include_str!("../../../runtime-js/npm/npm.cts")).at(&program)?;
        fs::write(
            &npm,
            "#!/bin/sh\nexec \"$npm_node_execpath\" \"$0.cts\" \"$@\"\n",
        )
        .at(&npm)?;
        fs::set_permissions(&npm, PermissionsExt::from_mode(0o755)).at(&npm)?;
        Ok(Self {
            installer,
            state,
            scratch,
        })
    }

    pub async fn run(&self, package: &Unpacked, script: &Script) -> Result<()> {
        let Script { event, command } = script;
        self.installer
            .status(format!("Running the {event} script of {}", package.id));
        // A file and not a pipe, which a daemon that the script starts would hold open.
        let log = self.scratch.join("output");
        let output = fs::File::create(&log).at(&log)?;
        let text = |key: &str| package.manifest[key].as_str().unwrap_or_default();
        let mut shell = tokio::process::Command::new("/bin/sh");
        shell
            .args(["-c", command])
            .current_dir(&package.path)
            .env("PATH", self.search_path(&package.path)?)
            .env("INIT_CWD", &package.path)
            .env("npm_node_execpath", self.state.node_link())
            .env("npm_lifecycle_event", event)
            .env("npm_lifecycle_script", command)
            .env("npm_package_json", package.path.join("package.json"))
            .env("npm_package_name", text("name"))
            .env("npm_package_version", text("version"))
            .stdin(Stdio::null())
            .stdout(output.try_clone().at(&log)?)
            .stderr(output)
            .kill_on_drop(true);

        let cause = match tokio::time::timeout(LIMIT, shell.status()).await {
            Ok(Ok(status)) if status.success() => return Ok(()),
            Ok(Ok(status)) => format!("ended with {status}"),
            Ok(Err(error)) => format!("could not start: {error}"),
            Err(_) => format!("ran past the limit of {} minutes", LIMIT.as_secs() / 60),
        };
        let output = fs::read(&log).unwrap_or_default();
        let output = String::from_utf8_lossy(&output);
        let mut tail: Vec<_> = output.lines().rev().take(TAIL_LINES).collect();
        tail.reverse();
        let message = format!(
            "the {event} script of {} (`{command}`) {cause}\n{}",
            package.id,
            tail.join("\n")
        );
        Err(failure(message.trim_end()))
    }

    /// Ours come last, so that a real Node and npm win.
    fn search_path(&self, package: &Path) -> Result<std::ffi::OsString> {
        let inherited = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let own = package
            .ancestors()
            .map(|folder| folder.join("node_modules/.bin"));
        let ours = [
            self.state.node_link().with_file_name(""),
            self.scratch.clone(),
        ];
        env::join_paths(own.chain(env::split_paths(&inherited)).chain(ours)).map_err(|_| {
            failure(format!(
                "scripts cannot run under {}, which has a colon in it",
                package.display()
            ))
        })
    }
}
