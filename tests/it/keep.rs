//! `call --keep` and `command --keep`: plugins keep their state, and all else is as without it.

use std::process::{Child, Command, Stdio};
use std::thread;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{Run, Sandbox, WRITE_WORKSPACE, assert_contains, eventually, walk};
use crate::terminal::Terminal;

const PLUGIN: &str = "home/.cline/plugins/tally.ts";
const TALLY: &str = "import fs from 'node:fs';
let count = 0, release;
export default { name: 'tally', manifest: { capabilities: ['tools', 'commands'] }, setup(api) {
  const tool = (name, execute, inputSchema) => api.registerTool({ name, execute, inputSchema });
  tool('count', () => ++count);
  tool('echo', (input) => (console.log('said'), input), { type: 'object', required: ['text'] });
  tool('fail', () => { throw new Error('it \\x1b[31mbroke'); });
  tool('read', ({ path }) => fs.readFileSync(path, 'utf8'));
  tool('team', () => process.env.TEAM);
  tool('release', () => (release?.('released'), Boolean(release)));
  tool('wait', (_, { signal }) => new Promise((done) => {
    fs.writeFileSync(`${process.env.CLINCH_PLUGIN_DATA}/waiting`, '');
    release = done;
    signal.onabort = () => done(count += 100);
  }));
  api.registerCommand({ name: 'tally', handler: (text) => ({ reply: `${text} ${++count}`, submitPrompt: 'go' }) });
} };";

struct Shell(Sandbox);

impl Shell {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write(PLUGIN, TALLY);
        Self(sandbox)
    }

    fn kept(&self, args: &[&str]) -> Command {
        self.0.command(&[&["call", "--keep"], args].concat())
    }

    fn call(&self, args: &[&str]) -> Run {
        self.0.run(&mut self.kept(args), "")
    }

    #[track_caller]
    fn count(&self, options: &[&str]) -> Value {
        let args = [&["call", "count"], options].concat();
        self.0.clinch(&args).success().json()
    }

    fn waiting_call(&self) -> Child {
        let mut call = self.kept(&["wait"]);
        let child = call.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let data = self.0.at("home/.cline/clinch/data");
        eventually("the tool is called", || !walk(&data).is_empty());
        child.unwrap()
    }

    fn residents(&self) -> Vec<Value> {
        serde_json::from_value(self.0.clinch(&["ps", "--json"]).success().json()).unwrap()
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.0.clinch(&["stop", "--all"]);
    }
}

#[test]
fn state_lasts_for_one_workspace_and_set_of_terms_until_it_is_stopped() {
    let shell = Shell::new();
    assert_eq!(shell.count(&["--keep"]), 1);
    assert_eq!(shell.count(&["--keep", "--yes", "-v", "--no-validate"]), 2);
    let run = shell.0.clinch(&["command", "tally", "now", "--keep"]);
    assert_eq!(run.success().stdout, "now 3\n");
    assert_eq!(shell.count(&[]), 1);
    let listed = shell.residents();
    assert_eq!(listed.len(), 1);
    assert_eq!(listed[0]["command"], "resident session for call");
    assert_eq!(listed[0]["resident"]["plugins"], json!(["tally"]));

    shell.0.write("src/file", "");
    assert_eq!(shell.count(&["--keep", WRITE_WORKSPACE]), 1);
    assert_eq!(shell.count(&["--keep", "--workspace=src"]), 1);
    let mut inside = shell.kept(&["count"]);
    let inside = shell.0.run(inside.current_dir(shell.0.at("src")), "");
    assert_eq!(inside.success().json(), 2);

    let stopped = shell.0.clinch(&["stop"]).success();
    assert_eq!(stopped.stdout, "Stopped 2 resident sessions.\n");
    assert_eq!(shell.count(&["--keep"]), 1);
}

#[test]
fn output_status_warnings_and_the_log_are_as_without_it() {
    let shell = Shell::new();
    let sandbox = &shell.0;
    sandbox.write("home/.cline/plugins/broken.ts", "throw new Error('no');");
    sandbox.write("home/private", "text");
    let private = json!({ "path": sandbox.at("home/private") }).to_string();
    let cases: [&[&str]; 9] = [
        &[
            "call",
            "echo",
            r#"{"text": "a\u001b", "n": [1e21, 0.1]}"#,
            "-v",
        ],
        &["call", "echo"],
        &["call", "echo", "--no-validate"],
        &["call", "fail"],
        &["call", "ehco"],
        &["call", "read", &private],
        &["call", "run_commands", r#"{"commands": ["echo hi"]}"#],
        &[
            "call",
            "run_commands",
            r#"{"commands": ["echo hi"]}"#,
            "--yes",
        ],
        &["command", "talley", "--json"],
    ];
    let log = || {
        let run = sandbox.clinch(&["log", "--json"]).success();
        let records = run.stdout.lines().map(|it| it.parse::<Value>().unwrap());
        let calls = records.filter(|it| it["kind"] == "call" || it["kind"] == "approval");
        Vec::from_iter(calls.map(|it| json!([it["agent"], it["kind"], it["name"], it["outcome"]])))
    };
    let all = |flag| {
        let before = log().len();
        let runs = cases.map(|args| format!("{:#?}", sandbox.clinch(&[args, &[flag]].concat())));
        (runs, log().split_off(before))
    };
    let expected = all("--no-keep");
    assert_contains(&expected.0[5], "clinch plugin allow");
    assert!(expected.1.len() > 5, "{:?}", expected.1);
    for _ in 0..2 {
        let found = all("--keep");
        (found.0.iter().zip(&expected.0)).for_each(|(found, expected)| assert_eq!(found, expected));
        assert_eq!(found.1, expected.1);
    }
}

#[test]
fn the_stored_setting_has_exceptions_and_ci_keeps_nothing() {
    let shell = Shell::new();
    let keep = |args: &[&str]| shell.0.clinch(&[&["keep", "--json"], args].concat());
    keep(&["on"]).success();
    for (variable, flags) in [("CI", &["--keep"][..]), ("CI", &[]), ("JENKINS_URL", &[])] {
        let mut call = shell.0.command(&[&["call", "count"], flags].concat());
        let run = shell.0.run(call.env(variable, "true"), "").success();
        assert_eq!(
            (run.json(), run.stderr.is_empty()),
            (json!(1), flags.is_empty())
        );
    }
    assert_eq!(shell.count(&["--audit"]), 1);
    assert!(shell.residents().is_empty());

    let counts = [&[][..], &[], &["--no-keep"], &[]].map(|options| shell.count(options));
    assert_eq!(counts, [1, 2, 1, 3]);
    let stored = keep(&["off", "--workspace=."]).success().json();
    assert_eq!(
        stored,
        json!({ "keep": true, "workspaces": { "[root]": false } })
    );
    assert_eq!([shell.count(&[]), shell.count(&["--keep"])], [1, 4]);
    keep(&["off"]).success();
    assert_eq!(keep(&["on"]).success().json(), stored);

    shell.0.write("home/.cline/clinch/keep.json", "{");
    assert_contains(shell.0.clinch(&["call", "count"]).error(), "keep.json");
    shell
        .0
        .clinch(&["call", "count", "--keep", "--audit"])
        .exits(2);
}

#[test]
fn it_follows_files_installs_grants_and_variables() {
    let shell = Shell::new();
    let sandbox = &shell.0;
    assert_eq!([shell.count(&["--keep"]), shell.count(&["--keep"])], [1, 2]);

    let needy = "import fs from 'node:fs'; const text = fs.readFileSync('needed', 'utf8');";
    sandbox.write(
        "late.ts",
        needy.to_owned() + &crate::support::plugin("late", "late", "text"),
    );
    sandbox
        .clinch(&["plugin", "install", "./late.ts", "--no-check"])
        .success();
    assert_contains(shell.call(&["late"]).error(), "ENOENT");
    sandbox.write("needed", "here");
    assert_eq!(shell.call(&["late"]).success().json(), "here");
    assert_eq!(shell.count(&["--keep"]), 3);

    sandbox.write(PLUGIN, TALLY.replace("count = 0", "count = 10"));
    assert_eq!(shell.count(&["--keep"]), 11);

    let with_team = |args: &[&str], team| sandbox.run(shell.kept(args).env("TEAM", team), "");
    assert_eq!(with_team(&["count"], "red").success().json(), 12);
    let echo = ["run_commands", r#"{"commands": ["echo $TEAM"]}"#, "--yes"];
    assert_contains(with_team(&echo, "red").success().stdout, "red");
    let entry = sandbox.at(PLUGIN);
    sandbox
        .clinch(&["plugin", "allow", entry.to_str().unwrap(), "--env", "TEAM"])
        .success();
    for team in ["red", "blue"] {
        assert_eq!(with_team(&["team"], team).success().json(), team);
    }
}

#[test]
fn it_follows_the_data_and_the_dependencies_of_a_package_that_is_edited() {
    let shell = Shell(Sandbox::new());
    let source = "import fs from 'node:fs'; import word from 'word';
        const list = fs.readFileSync(`${import.meta.dirname}/list.txt`, 'utf8');
        let count = 0;
        export default { name: 'p', manifest: { capabilities: ['tools'] }, setup(api) {
          api.registerTool({ name: 't', execute: () => `${list} ${word} ${++count}` });
        } };";
    shell.0.write("p/index.ts", source);
    shell.0.write("p/package.json", "{}");
    shell.0.write("p/list.txt", "a");
    let install = |word: &str| {
        let _ = std::fs::remove_dir_all(shell.0.at("p/node_modules/word"));
        let code = format!("module.exports = '{word}'");
        shell.0.write("p/node_modules/word/index.js", code);
    };
    let call = || shell.call(&["t", "--plugin=./p"]).success().json();
    install("old");
    assert_eq!(call(), "a old 1");
    shell.0.write("p/unread.txt", "");
    assert_eq!(call(), "a old 2");
    shell.0.write("p/list.txt", "b");
    assert_eq!(call(), "b old 1");
    install("new");
    assert_eq!([call(), call()], ["b new 1", "b new 2"]);
}

#[test]
fn a_signal_cancels_the_call_and_leaves_the_session() {
    let shell = Shell::new();
    let child = shell.waiting_call();
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), &*output.stdout),
        (Some(130), &[][..])
    );
    assert_eq!(shell.count(&["--keep"]), 101);
    assert_contains(shell.0.clinch(&["log"]).stdout, "cancelled");
}

#[test]
fn calls_overlap_in_one_resident() {
    let shell = Shell::new();
    let mut counts = thread::scope(|scope| {
        let calls = [(); 4].map(|()| scope.spawn(|| shell.count(&["--keep"])));
        calls.map(|call| call.join().unwrap().as_u64().unwrap())
    });
    counts.sort();
    assert_eq!(counts, [1, 2, 3, 4]);
    let child = shell.waiting_call();
    assert_eq!(shell.call(&["release"]).success().json(), true);
    assert_eq!(child.wait_with_output().unwrap().stdout, b"\"released\"\n");
}

#[test]
fn a_call_whose_resident_dies_fails_and_is_not_repeated() {
    let shell = Shell::new();
    let child = shell.waiting_call();
    let resident = Pid::from_raw(shell.residents()[0]["pid"].as_i64().unwrap() as i32);
    kill_process(resident.unwrap(), Signal::KILL).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_contains(
        String::from_utf8_lossy(&output.stdout),
        "ended before it had answered",
    );
    assert_eq!(shell.count(&["--keep", "--idle-timeout=0.2"]), 1);
    eventually("it ends when idle", || shell.residents().is_empty());
}

#[test]
fn approval_and_grants_are_asked_for_at_the_terminal_of_each_call() {
    let shell = Shell::new();
    let touch = ["run_commands", r#"{"commands": ["touch made"]}"#];
    assert_contains(shell.call(&touch).error(), "nobody to ask");
    for (answer, status) in [("n", 1), ("y", 0)] {
        let mut terminal = Terminal::start(shell.kept(&touch));
        assert_contains(terminal.answer("[N]o:", answer), "touch made");
        assert_eq!(terminal.status(), Some(status));
        assert_eq!(shell.0.at("made").exists(), status == 0);
    }

    let input = json!({ "path": shell.0.write("home/private", "text") }).to_string();
    for (answer, status, afterwards) in [("n", 1, 1), ("y", 0, 1), ("a", 0, 0)] {
        let mut terminal = Terminal::start(shell.kept(&["read", &input]));
        terminal.answer("[a]lways / [N]o", answer);
        assert_eq!(terminal.status(), Some(status));
        shell.call(&["read", &input]).exits(afterwards);
    }
}
