//! A scratch home and workspace, in which to run the real binary or a library session.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use clinch::{Event, Session, SessionOptions};
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_clinch");

/// For plugins that leave a trace in the workspace, for the test to look at.
pub const WRITE_WORKSPACE: &str = "--allow-write=${workspace}";

/// The absolute path of something in `fixtures`.
pub fn fixture(path: &str) -> String {
    format!("{}/fixtures/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// The source of a plugin with one tool, whose `execute` is `(input) => <result>`.
pub fn plugin(name: &str, tool: &str, result: &str) -> String {
    format!(
        "export default {{ name: {name:?}, manifest: {{ capabilities: ['tools'] }},\n\
         setup(api) {{ api.registerTool({{ name: {tool:?}, execute: async (input) => ({result}) }}) }} }};\n"
    )
}

/// Waits for something that happens in another process. The limit only ends a failing test.
pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "never happened: {what}"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Every file and link below a folder, sorted.
pub fn walk(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let entry = entry.unwrap();
        match entry.file_type().unwrap().is_dir() {
            true => found.extend(walk(&entry.path())),
            false => found.push(entry.path()),
        }
    }
    found.sort();
    found
}

pub struct Sandbox {
    /// The workspace, and the current folder of commands.
    pub root: PathBuf,
    /// `HOME`. It lies beside the workspace, and a test's paths that start `home/` are in it.
    pub home: PathBuf,
    events: Arc<Mutex<Vec<Event>>>,
    _folder: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        let folder = TempDir::with_prefix("clinch-test-").unwrap();
        let [root, home] =
            ["work", "home"].map(|name| folder.path().canonicalize().unwrap().join(name));
        for folder in [&root, &home] {
            fs::create_dir(folder).unwrap();
        }
        Self {
            root,
            home,
            events: Arc::default(),
            _folder: folder,
        }
    }

    pub fn at(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        path.strip_prefix("home")
            .map_or(self.root.join(path), |rest| self.home.join(rest))
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.at(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn write_script(&self, path: &str, body: &str) {
        let path = self.write(path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.at(path)).unwrap_or_default()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(args).current_dir(&self.root).env_clear();
        command.env("HOME", &self.home).env("PATH", "/usr/bin:/bin");
        command
    }

    pub fn clinch(&self, args: &[&str]) -> Run {
        self.run(&mut self.command(args), "")
    }

    /// Stores a grant for that plugin to write its workspace.
    #[track_caller]
    pub fn let_write(&self, plugin: impl AsRef<Path>) {
        let plugin = self.at(plugin);
        self.clinch(&[
            "plugin",
            "allow",
            plugin.to_str().unwrap(),
            "--write",
            "${workspace}",
        ])
        .success();
    }

    /// Trusts the workspace's plugins as they are now.
    #[track_caller]
    pub fn trust(&self) {
        self.clinch(&["plugin", "trust"]).success();
    }

    pub fn run(&self, command: &mut Command, stdin: &str) -> Run {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(stdin.as_bytes());
        let output = child.wait_with_output().unwrap();
        let text = |bytes| {
            let text = String::from_utf8(bytes).unwrap();
            text.replace(&fixture(""), "[fixtures]/")
                .replace(self.root.to_str().unwrap(), "[root]")
                .replace(self.home.to_str().unwrap(), "[home]")
        };
        Run {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// The output of a call that must succeed.
    #[track_caller]
    pub fn call(&self, plugin: &str, tool: &str, input: Value) -> Value {
        self.clinch(&["call", tool, &input.to_string(), "--plugin", plugin])
            .success()
            .json()
    }

    /// Runs the body of a test under `plugin test`. It has `assert`, and a `session` of those files
    /// of `fixtures/plugins`.
    #[track_caller]
    pub fn in_harness(&self, plugins: &[&str], body: &str) {
        for plugin in plugins {
            let source = fs::read(fixture(&format!("plugins/{plugin}"))).unwrap();
            self.write(plugin, source);
        }
        let test = format!(
            "import {{ loadPlugin }} from 'clinch:test';
            import assert from 'node:assert/strict';
            import {{ test }} from 'node:test';
            test('it', async () => {{
              const session = await loadPlugin({{ plugins: {plugins:?}, host: 'clinch' }});
              {body}
            }});"
        );
        self.write("it.test.ts", test);
        let run = self.clinch(&["plugin", "test"]).success();
        assert_contains(run.stdout, "1 passed, 0 failed");
    }

    pub fn options(&self, plugins: &[&str]) -> SessionOptions {
        let events = self.events.clone();
        let options = SessionOptions::new(BINARY)
            .workspace(&self.root)
            .cline_dir(self.at("home/.cline"))
            .on_event(move |event| events.lock().unwrap().push(event));
        let path = |plugin: &&str| self.at(plugin);
        plugins
            .iter()
            .map(path)
            .fold(options, SessionOptions::plugin)
    }

    /// A session in which every plugin has loaded.
    pub async fn session(&self, plugins: &[&str]) -> Session {
        let session = Session::start(self.options(plugins)).await.unwrap();
        assert!(session.failures().is_empty(), "{:?}", session.failures());
        session
    }

    /// The sessions' events since the last time of asking.
    pub fn events(&self) -> Vec<Event> {
        std::mem::take(&mut self.events.lock().unwrap())
    }

    pub fn warnings(&self) -> Vec<String> {
        let warning = |event| match event {
            Event::Warning(error) => Some(error.to_string()),
            _ => None,
        };
        self.events().into_iter().filter_map(warning).collect()
    }
}

/// A finished command. Paths in its output are masked as `[root]`, `[home]` and `[fixtures]`.
#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// The `error` that a failed `call` prints.
    #[track_caller]
    pub fn error(self) -> String {
        self.exits(1).json()["error"].as_str().unwrap().to_owned()
    }
}

#[track_caller]
pub fn assert_contains(text: impl AsRef<str>, part: &str) {
    let text = text.as_ref();
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// Each element of a well-formed document, in order: its attributes, its `tag` and its `text`.
pub fn xml_elements(xml: &str) -> Vec<Value> {
    let script = "import json, sys, xml.etree.ElementTree as tree
print(json.dumps([dict(e.attrib, tag=e.tag, text=e.text) for e in tree.parse(sys.stdin.buffer).iter()]))";
    let run = Sandbox::new().run(Command::new("python3").args(["-c", script]), xml);
    serde_json::from_value(run.success().json()).unwrap()
}

/// Has `wrapper`, such as `nohup`, start `inner`, with the same folder and variables.
pub fn through(wrapper: &str, args: &[&str], inner: &Command) -> Command {
    let mut command = Command::new(wrapper);
    command
        .args(args)
        .arg(inner.get_program())
        .args(inner.get_args());
    let variables = inner
        .get_envs()
        .filter_map(|(name, value)| Some((name, value?)));
    command
        .env_clear()
        .envs(variables)
        .current_dir(inner.get_current_dir().unwrap());
    command
}
