//! A checkout of clinch whose build is instant, and its release on a loopback server.

use std::env::consts::ARCH;
use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{SCRIPTS, shell};
use crate::install::server::Server;
use crate::support::{Run, Sandbox};

/// Where a runner would put the action `acme/clinch@v1`.
pub const CHECKOUT: &str = "_actions/acme/clinch/v1";
const RELEASES: &str = "acme/clinch/releases/download";

pub struct Release {
    pub sandbox: Sandbox,
    pub server: Server,
}

impl Release {
    /// Version 1.2.3, with its install script and source published, and no archive yet.
    pub fn new() -> Self {
        let this = Self {
            sandbox: Sandbox::new(),
            server: Server::start(),
        };
        let sandbox = &this.sandbox;
        let within = |path: &str| format!("{CHECKOUT}/{path}");
        sandbox.write(&within("Cargo.toml"), "version = \"1.2.3\"\n");
        for path in ["build/a", "crates/a", "src/a", "runtime-js/a"] {
            sandbox.write(&within(path), "");
        }
        sandbox.write_script(&within("scripts/bootstrap"), r#"pwd > "$HOME/built-in""#);
        sandbox.write_script("built", "echo clinch 1.2.3 # built");
        let build = r#"install -D "$HOME/../work/built" "$CARGO_TARGET_DIR/release/clinch""#;
        sandbox.write_script("bin/cargo", build);
        this.shell(&format!(
            "cd '{SCRIPTS}' && cp action common.sh dist-installer install.sh source-digest \"$OLDPWD/{CHECKOUT}/scripts\" &&
            cd \"$OLDPWD/{CHECKOUT}\" && git init -q && git add . &&
            git -c user.name=Test -c user.email=test@example.test commit -qm release &&
            scripts/dist-installer {}",
            this.releases()
        ))
        .success();
        for file in fs::read_dir(sandbox.at(within("dist"))).unwrap() {
            let file = file.unwrap();
            let name = file.file_name().into_string().unwrap();
            this.publish(&name, fs::read(file.path()).unwrap());
        }
        this
    }

    pub fn releases(&self) -> String {
        format!("{}/{RELEASES}", self.server.https)
    }

    pub fn publish(&self, name: &str, contents: impl AsRef<[u8]>) {
        (self.server).file(&format!("{RELEASES}/v1.2.3/{name}"), contents);
    }

    pub fn withdraw(&self, name: &str) {
        let path = format!("files/{RELEASES}/v1.2.3/{name}");
        fs::remove_file(self.server.path(&path)).unwrap();
    }

    /// Publishes an archive of the checkout whose binary is that script, and returns its SHA-256.
    pub fn publish_archive(&self, script: &str) -> String {
        let (file, folder) = (archive(), archive().replace(".tar.gz", ""));
        (self.sandbox).write_script(&format!("{folder}/clinch"), script);
        self.shell(&format!(
            "{CHECKOUT}/scripts/source-digest > {folder}/SOURCE-DIGEST && tar -czf {file} {folder}"
        ))
        .success();
        let bytes = fs::read(self.sandbox.at(&file)).unwrap();
        let digest = Sha256::digest(&bytes);
        let digest: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        self.publish(&file, bytes);
        self.publish(&checksum(), format!("{digest}  {file}\n"));
        digest
    }

    fn fail_with(&self, key: &str, value: Value) {
        (self.server).rule(".tar.gz", json!({ key: value }));
    }

    /// Undoes a fault.
    pub fn mend(&self) {
        fs::write(self.server.path("rules.json"), "[]").unwrap();
        self.publish_archive(RELEASED);
    }

    /// A command for `sh` that trusts the server, and finds the programs in `bin` first.
    pub fn command(&self, line: &str) -> Command {
        let mut command = shell(&self.sandbox, line);
        let path = format!("{}:/usr/bin:/bin", self.sandbox.at("bin").display());
        command.env("PATH", path);
        command.env("CURL_CA_BUNDLE", self.server.path("ca.pem"));
        command
    }

    pub fn shell(&self, line: &str) -> Run {
        self.sandbox.run(&mut self.command(line), "")
    }

    /// The folder in which a build began, if one did.
    pub fn built_in(&self) -> Option<String> {
        let folder = fs::read_to_string(self.sandbox.at("home/built-in")).ok()?;
        Some(folder.trim_end().to_owned())
    }
}

/// The script that stands for a released binary.
pub const RELEASED: &str = "echo clinch 1.2.3 # released";

pub fn archive() -> String {
    format!("clinch-1.2.3-{ARCH}-unknown-linux-gnu.tar.gz")
}

pub fn checksum() -> String {
    archive() + ".sha256"
}

/// A part of the error to expect, and what to do to a whole release to cause it.
type Fault = (&'static str, fn(&Release));

/// Each must stop an install, with no build.
pub const FAULTS: [Fault; 9] = [
    ("damaged or was replaced", |it| it.publish(&archive(), "x")),
    ("is not a checksum", |it| it.publish(&checksum(), "<html>")),
    ("to verify", |it| it.withdraw(&checksum())),
    ("the release lacks it", |it| it.withdraw(&archive())),
    ("does not run", |it| drop(it.publish_archive("exit 1"))),
    ("is not clinch 1.2.3", |it| {
        it.publish_archive("echo clinch 1.0.0");
    }),
    ("answered 403", |it| it.fail_with("status", 403.into())),
    ("answered 503", |it| it.fail_with("status", 503.into())),
    ("cannot download", |it| {
        it.fail_with("fault", "truncate".into())
    }),
];
