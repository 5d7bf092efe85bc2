//! `clinch hook` and the session behind it: what lasts, what is followed, and what fails closed.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{BINARY, Run, Sandbox, assert_contains, eventually, through, walk};

const GUARD: &str = "home/.cline/plugins/counter.ts";
const RESIDENTS: &str = "home/.cline/clinch/residents";

/// It lets `pass` through, and refuses all else with its count of calls and the variable `TEAM`.
const COUNTER: &str = "import fs from 'node:fs';
let count = 0;
export default { name: 'counter', manifest: { capabilities: ['hooks'] }, hooks: {
  async beforeTool({ input }) {
    const [command] = input.commands;
    count += 1;
    if (command === 'pass') return;
    if (command === 'throw') throw new Error('it broke');
    if (command === 'spin') for (;;);
    if (command === 'exit') process.exit(0);
    if (command === 'wait') {
      fs.writeFileSync(`${process.env.CLINCH_PLUGIN_DATA}/waiting`, '');
      await new Promise((done) => setTimeout(done, 600_000));
    }
    return { skip: true, reason: `call ${count} of ${process.env.TEAM}.` };
  } } };";

fn refusing(name: &str) -> String {
    format!(
        "export default {{ name: {name:?}, manifest: {{ capabilities: ['hooks'] }},
           hooks: {{ beforeTool: () => ({{ skip: true, reason: '{name} says no' }}) }} }};"
    )
}

struct Agent {
    sandbox: Sandbox,
    temporary: PathBuf,
}

impl Agent {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write(GUARD, COUNTER);
        let temporary = sandbox.home.with_file_name("tmp");
        fs::create_dir(&temporary).unwrap();
        Self { sandbox, temporary }
    }

    fn event(&self, command: &str) -> Value {
        json!({
            "hook_event_name": "PreToolUse",
            "session_id": "one",
            "cwd": self.sandbox.root,
            "tool_name": "Bash",
            "tool_input": { "command": command },
            "tool_use_id": "1",
        })
    }

    fn hook(&self, options: &[&str]) -> Command {
        let mut command = (self.sandbox).command(&[&["hook", "claude"], options].concat());
        command.env("TMPDIR", &self.temporary);
        command
    }

    fn send(&self, hook: &mut Command, event: &Value) -> Run {
        self.sandbox.run(hook, &event.to_string())
    }

    #[track_caller]
    fn refusal(&self, options: &[&str], command: &str) -> String {
        reason(self.send(&mut self.hook(options), &self.event(command)))
    }

    #[track_caller]
    fn passes(&self) {
        let run = self.send(&mut self.hook(&[]), &self.event("pass"));
        assert!(!run.success().stdout.contains("deny"));
    }

    /// Returns a hook whose guard has its call, and will not answer.
    fn waiting_hook(&self) -> Child {
        let mut hook = self.hook(&["--timeout=600"]);
        hook.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = hook.stderr(Stdio::piped()).spawn().unwrap();
        write!(child.stdin.take().unwrap(), "{}", self.event("wait")).unwrap();
        let data = self.sandbox.at("home/.cline/clinch/data");
        eventually("the guard is called", || !walk(&data).is_empty());
        child
    }

    fn listed(&self) -> Vec<Value> {
        serde_json::from_value(self.sandbox.clinch(&["ps", "--json"]).success().json()).unwrap()
    }

    #[track_caller]
    fn resident(&self) -> Pid {
        let listed = self.listed();
        assert_eq!(listed.len(), 1, "{listed:?}");
        Pid::from_raw(listed[0]["pid"].as_i64().unwrap() as i32).unwrap()
    }

    /// It runs no command, since `ps` would clear up too.
    fn leaves_nothing(&self) {
        let home = format!("HOME={}\0", self.sandbox.home.display());
        let is_ours = |entry: fs::DirEntry| {
            let variables = fs::read(entry.path().join("environ")).unwrap_or_default();
            String::from_utf8_lossy(&variables).contains(&home)
        };
        eventually("every process has gone", || {
            !fs::read_dir("/proc").unwrap().flatten().any(is_ours)
        });
        assert_eq!(walk(&self.sandbox.at(RESIDENTS)), [""; 0].map(Path::new));
        assert_eq!(fs::read_dir(&self.temporary).unwrap().count(), 0);
    }
}

/// Why the call was denied, in either of the forms that Claude Code takes for a denial.
#[track_caller]
fn reason(run: Run) -> String {
    if run.status == Some(2) && !run.stderr.is_empty() {
        return run.stderr;
    }
    let reply = &run.success().json()["hookSpecificOutput"];
    assert_eq!(reply["permissionDecision"], "deny");
    reply["permissionDecisionReason"].as_str().unwrap().into()
}

fn finished(child: Child) -> Run {
    let output = child.wait_with_output().unwrap();
    Run {
        status: output.status.code(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

#[test]
fn state_lasts_for_one_session_workspace_and_set_of_options() {
    let agent = Agent::new();
    agent.passes();
    assert_contains(agent.refusal(&[], "ls"), "call 2 ");
    agent.sandbox.write("src/keep", "");
    std::os::unix::fs::symlink(".", agent.sandbox.at("same")).unwrap();
    for (key, value, expected) in [
        ("session_id", json!("two"), "call 1 "),
        ("cwd", json!(agent.sandbox.at("src")), "call 1 "),
        ("cwd", json!(agent.sandbox.at("same")), "call 3 "),
    ] {
        let mut event = agent.event("ls");
        event[key] = value;
        assert_contains(reason(agent.send(&mut agent.hook(&[]), &event)), expected);
    }
    let guard = agent.sandbox.at(GUARD);
    let named = ["--plugin", guard.to_str().unwrap()];
    assert_contains(agent.refusal(&named, "ls"), "call 1 ");
    let mut moved = agent.hook(&named);
    moved.current_dir(agent.sandbox.at("src"));
    assert_contains(
        reason(agent.send(&mut moved, &agent.event("ls"))),
        "call 2 ",
    );
}

#[test]
fn parallel_first_events_start_one_resident() {
    let agent = Agent::new();
    let reasons = thread::scope(|scope| {
        let hooks = Vec::from_iter((0..8).map(|_| scope.spawn(|| agent.refusal(&[], "ls"))));
        String::from_iter(hooks.into_iter().map(|hook| hook.join().unwrap()))
    });
    for count in 1..=8 {
        assert_contains(&reasons, &format!("call {count} "));
    }
    agent.resident();
}

#[test]
fn ps_shows_a_resident_and_stop_ends_it() {
    let agent = Agent::new();
    agent.passes();
    let expected = json!([{
        "pid": agent.resident().as_raw_pid(),
        "plugin": "counter",
        "workspace": "[root]",
        "command": "resident session for claude",
        "processes": 1,
        "resident": { "agent": "claude", "session": "one", "plugins": ["counter"] },
    }]);
    let clinch = |args: &[&str]| agent.sandbox.clinch(args).success();
    assert_eq!(clinch(&["ps", "--json"]).json(), expected);
    assert_contains(clinch(&["ps"]).stdout, "resident session for claude");
    agent.sandbox.write("other/keep", "");
    assert_eq!(clinch(&["stop", "--cwd=other"]).stdout, "Stopped 0 jobs.\n");
    kill_process(agent.resident(), Signal::STOP).unwrap();
    assert_eq!(clinch(&["stop"]).stdout, "Stopped 1 resident session.\n");
    agent.leaves_nothing();
}

#[test]
fn it_ends_with_the_session_and_when_idle() {
    let agent = Agent::new();
    let end = json!({ "hook_event_name": "SessionEnd", "session_id": "one", "cwd": "/" });
    agent.passes();
    for _ in 0..2 {
        agent.send(&mut agent.hook(&[]), &end).success();
        agent.leaves_nothing();
    }
    assert_contains(agent.refusal(&["--idle-timeout=0.5"], "ls"), "call 1 ");
    agent.leaves_nothing();

    let settings = "home/.cline/clinch/permissions.json";
    agent.sandbox.write(settings, "{");
    agent.refusal(&[], "pass");
    agent.send(&mut agent.hook(&[]), &end).success();
    agent.leaves_nothing();
}

#[test]
fn it_holds_no_descriptor_of_the_agents() {
    let agent = Agent::new();
    let mut shell = through(
        "sh",
        &["-c", r#"exec "$@" 7>&1 8>&2"#, "-"],
        &agent.hook(&[]),
    );
    // This returns only when every holder of the pipes has closed them.
    assert_contains(reason(agent.send(&mut shell, &agent.event("ls"))), "call 1");
    agent.resident();
}

#[test]
fn a_killed_resident_denies_its_event_and_leaves_nothing() {
    for signal in [Signal::KILL, Signal::TERM] {
        let agent = Agent::new();
        let hook = agent.waiting_hook();
        kill_process(agent.resident(), signal).unwrap();
        assert_contains(reason(finished(hook)), "ended before it had answered");
        agent.leaves_nothing();
        agent.passes();
    }
}

#[test]
fn a_resident_that_is_killed_while_no_plugin_runs_leaves_nothing() {
    let agent = Agent::new();
    agent.refusal(&[], "exit");
    kill_process(agent.resident(), Signal::KILL).unwrap();
    agent.leaves_nothing();
}

#[test]
fn what_a_power_cut_has_left_is_cleared() {
    let agent = Agent::new();
    agent.passes();
    let files = walk(&agent.sandbox.at(RESIDENTS));
    agent.sandbox.clinch(&["stop", "--all"]).success();
    let leave = || {
        fs::write(&files[0], "{").unwrap();
        std::os::unix::net::UnixListener::bind(agent.temporary.join("s")).unwrap();
        fs::rename(agent.temporary.join("s"), &files[1]).unwrap();
    };
    leave();
    assert!(agent.listed().is_empty());
    agent.leaves_nothing();
    leave();
    agent.passes();
}

#[test]
fn a_stopped_resident_is_denied_for_and_replaced() {
    let agent = Agent::new();
    agent.passes();
    kill_process(agent.resident(), Signal::STOP).unwrap();
    let mut hook = agent.hook(&[]);
    let run = agent.send(hook.env("CLINCH_HOOK_TIMEOUT", "4"), &agent.event("pass"));
    assert_contains(reason(run), "stopped answering");
    agent.leaves_nothing();
    agent.passes();
}

#[test]
fn a_signal_to_the_hook_is_a_denial() {
    for signal in [Signal::TERM, Signal::INT, Signal::SEGV] {
        let agent = Agent::new();
        let hook = agent.waiting_hook();
        kill_process(Pid::from_child(&hook), signal).unwrap();
        reason(finished(hook));
    }
}

#[test]
fn a_guard_that_fails_denies() {
    let agent = Agent::new();
    assert_contains(agent.refusal(&[], "throw"), "it broke");
    assert_contains(agent.refusal(&[], "exit"), "counter");
    assert_contains(agent.refusal(&[], "spin"), "counter");
    agent.passes();
    assert_contains(agent.refusal(&["--plugin=no.ts"], "pass"), "no.ts");
    agent.sandbox.write(GUARD, "beforeTool(");
    assert_contains(agent.refusal(&[], "pass"), "did not load");
    agent.sandbox.write(GUARD, COUNTER);
    agent.passes();
}

#[test]
fn a_guard_with_a_longer_limit_than_the_agents_is_not_waited_for() {
    let agent = Agent::new();
    let options = ["--timeout=600"];
    assert_contains(agent.refusal(&options, "ls"), "call 1 ");
    let mut hook = agent.hook(&options);
    let run = agent.send(hook.env("CLINCH_HOOK_TIMEOUT", "4"), &agent.event("wait"));
    assert_contains(reason(run), "did not answer within");
    assert_contains(agent.refusal(&options, "ls"), "call 3 ");
}

#[test]
fn an_event_that_cannot_be_read_is_denied() {
    let agent = Agent::new();
    for input in ["", "{", "[]"] {
        reason(agent.sandbox.run(&mut agent.hook(&[]), input));
    }
    let large = agent
        .sandbox
        .run(&mut agent.hook(&[]), &" ".repeat(65 << 20));
    assert_contains(reason(large), "over 64.0 MiB");

    let mut hook = agent.hook(&[]);
    hook.env("CLINCH_HOOK_TIMEOUT", "1").stdin(Stdio::piped());
    let child = hook.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.unwrap();
    let _never_closed = child.stdin.take();
    assert_contains(reason(finished(child)), "within 1 s");
    agent.leaves_nothing();
}

#[test]
fn wrong_usage_is_denied() {
    let agent = Agent::new();
    assert_contains(agent.refusal(&["--plugn=x"], "pass"), "--plugn");
    assert_contains(agent.refusal(&["--workspace=none"], "pass"), "[root]/none");
    for args in [&["hook"][..], &["hook", "clod"], &["hook", "-v", "claude"]] {
        reason(agent.sandbox.clinch(args));
    }
    let mut hook = agent.hook(&[]);
    let run = agent.send(hook.env("CLINCH_HOOK_TIMEOUT", "x"), &agent.event("pass"));
    assert_contains(reason(run), "CLINCH_HOOK_TIMEOUT");
}

#[test]
fn a_folder_that_cannot_be_written_is_denied() {
    let agent = Agent::new();
    agent.sandbox.write(RESIDENTS, "a file");
    assert_contains(agent.refusal(&[], "pass"), "[home]/.cline/clinch/residents");
}

#[test]
fn a_path_too_long_for_a_socket_works() {
    let agent = Agent::new();
    let cline = format!("home/{}", "deep/".repeat(30));
    agent
        .sandbox
        .write(&format!("{cline}plugins/c.ts"), COUNTER);
    for expected in ["call 1 ", "call 2 "] {
        let mut hook = agent.hook(&[]);
        hook.env("CLINE_DIR", agent.sandbox.at(&cline));
        assert_contains(reason(agent.send(&mut hook, &agent.event("ls"))), expected);
    }
}

#[test]
fn grants_and_the_variables_that_they_name_are_followed() {
    let agent = Agent::new();
    let with = |team: &str, other: &str| {
        let mut hook = agent.hook(&[]);
        hook.env("TEAM", team).env("OTHER", other);
        reason(agent.send(&mut hook, &agent.event("ls")))
    };
    let guard = agent.sandbox.at(GUARD);
    let change = |verb| {
        let args = ["plugin", verb, guard.to_str().unwrap(), "--env=TEAM"];
        agent.sandbox.clinch(&args).success();
    };
    assert_contains(with("red", "1"), "call 1 of undefined.");
    change("allow");
    assert_contains(with("red", "1"), "call 1 of red.");
    assert_contains(with("red", "2"), "call 2 of red.");
    assert_contains(with("blue", "2"), "call 1 of blue.");
    change("revoke");
    assert_contains(with("blue", "2"), "call 1 of undefined.");
}

#[test]
fn installs_trust_and_settings_are_followed_and_other_plugins_keep_their_state() {
    let agent = Agent::new();
    let (sandbox, clinch) = (&agent.sandbox, |args: &[&str]| {
        agent.sandbox.clinch(args).success()
    });
    agent.passes();
    assert_contains(agent.refusal(&[], "ls"), "call 2 ");
    sandbox.write("home/new.ts", refusing("new"));
    clinch(&["plugin", "install", "../home/new.ts"]);
    assert_contains(agent.refusal(&[], "pass"), "new says no");
    clinch(&["plugin", "uninstall", "new"]);
    agent.passes();

    let copied = sandbox.write("home/.cline/plugins/copied.ts", refusing("copied"));
    assert_contains(agent.refusal(&[], "pass"), "copied says no");
    fs::remove_file(copied).unwrap();

    sandbox.write(".cline/plugins/ours.ts", refusing("ours"));
    let untrusted = agent.send(&mut agent.hook(&[]), &agent.event("pass"));
    assert_contains(untrusted.stderr, "trust");
    sandbox.trust();
    assert_contains(agent.refusal(&[], "pass"), "ours says no");
    fs::remove_dir_all(sandbox.at(".cline")).unwrap();

    let stored = sandbox.read("home/.cline/clinch/permissions.json");
    sandbox.write("home/.cline/clinch/permissions.json", "{");
    assert_contains(agent.refusal(&[], "pass"), "permissions.json");
    sandbox.write("home/.cline/clinch/permissions.json", stored);
    assert!(!agent.refusal(&[], "ls").contains("call 1 "));
}

#[test]
fn a_new_guard_in_a_sub_folder_is_loaded() {
    for (folder, options) in [
        ("home/.cline/plugins", &[][..]),
        ("guards", &["--plugin", "./guards"]),
    ] {
        let agent = Agent::new();
        agent.sandbox.write("guards/counter.ts", COUNTER);
        agent
            .sandbox
            .write(&format!("{folder}/team/deep/notes.txt"), "");
        // The second event has caught up with whatever was written just before the first.
        agent.refusal(options, "ls");
        assert_contains(agent.refusal(options, "ls"), "call 2 ");
        agent
            .sandbox
            .write(&format!("{folder}/team/deep/no.js"), refusing("no"));
        assert_contains(agent.refusal(options, "pass"), "no says no");
        agent.sandbox.clinch(&["stop", "--all"]).success();
    }
}

#[test]
fn a_change_during_the_first_load_is_followed() {
    let agent = Agent::new();
    let wait = "fs.writeFileSync(`${process.env.CLINCH_PLUGIN_DATA}/loading`, '');
        while (!fs.existsSync('go')) await new Promise((done) => setTimeout(done, 5));";
    agent.sandbox.write(GUARD, format!("{COUNTER}\n{wait}"));
    thread::scope(|scope| {
        scope.spawn(|| agent.passes());
        let data = agent.sandbox.at("home/.cline/clinch/data");
        eventually("the guard is loading", || {
            walk(&data).iter().any(|it| it.ends_with("loading"))
        });
        agent
            .sandbox
            .write("home/.cline/plugins/no.js", refusing("no"));
        agent.sandbox.write("go", "");
    });
    assert_contains(agent.refusal(&[], "pass"), "no says no");
}

#[test]
fn the_projects_lock_is_followed() {
    let agent = Agent::new();
    agent.sandbox.write("tools/ours.ts", refusing("ours"));
    let install = ["plugin", "install", "./tools/ours.ts", "--cwd=."];
    agent.sandbox.clinch(&install).success();
    let lock = agent.sandbox.read(".cline/plugins.lock");
    let uninstall = ["plugin", "uninstall", "ours", "--cwd=."];
    agent.sandbox.clinch(&uninstall).success();
    agent.passes();

    // As a pull would.
    agent.sandbox.write(".cline/plugins.lock", lock);
    assert_contains(agent.refusal(&[], "pass"), "clinch plugin sync");
    agent.sandbox.clinch(&["plugin", "sync"]).success();
    agent.sandbox.trust();
    assert_contains(agent.refusal(&[], "pass"), "ours says no");
}

#[test]
fn another_binary_replaces_the_resident() {
    let agent = Agent::new();
    agent.passes();
    let old = agent.resident();
    let folder = tempfile::tempdir_in(Path::new(BINARY).parent().unwrap()).unwrap();
    let upgraded = folder.path().join("clinch");
    fs::hard_link(BINARY, &upgraded).unwrap();
    let script = format!(r#"shift; exec {upgraded:?} "$@""#);
    let mut hook = through("sh", &["-c", &script, "-"], &agent.hook(&[]));
    assert_contains(reason(agent.send(&mut hook, &agent.event("ls"))), "call 1 ");
    assert_ne!(agent.resident(), old);
    agent.sandbox.clinch(&["stop"]).success();
    agent.leaves_nothing();
}

#[test]
fn no_plugin_reaches_the_socket_whatever_it_may_write() {
    let agent = Agent::new();
    agent.passes();
    let socket = walk(&agent.sandbox.at(RESIDENTS)).pop().unwrap();
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        [&*socket, socket.parent().unwrap()].map(mode),
        [0o600, 0o700]
    );

    // A resident that read this line would take it for another build's, and say so.
    let connect = "new Promise((done) => { let seen = 'hung up';
        const socket = require('net').connect(input.path, () => socket.write('hello\\n'));
        socket.on('data', (it) => { seen = String(it) }).on('close', () => done(seen))
          .on('error', (it) => { if (it.syscall === 'connect') seen = 'refused' }) })";
    let source = crate::support::plugin("caller", "connect", connect);
    agent.sandbox.write("caller.ts", source);
    let (input, exact) = (json!({ "path": socket }), socket.to_str().unwrap());
    for (grant, expected) in [("~", "refused"), (exact, "hung up")] {
        let (input, grant) = (input.to_string(), format!("--allow-write={grant}"));
        let call = ["call", "connect", &input, "--plugin=caller.ts", &grant];
        assert_eq!(agent.sandbox.clinch(&call).success().json(), expected);
    }
    assert_contains(agent.refusal(&[], "ls"), "call 2 ");
}

/// Its user's settings name clinch by its path, and the project's by its name.
#[test]
fn an_agent_that_is_connected_twice_shows_each_event_once() {
    let agent = Agent::new();
    let source = "let count = 0;
        export default { name: 'counter', manifest: { capabilities: ['hooks'] }, hooks: {
          beforeTool: ({ input }) => ({ input: { commands: [`${input.commands[0]} ${++count}`] }, appendContext: 'note' }) } };";
    agent.sandbox.write(GUARD, source);
    let send = |name: &str, command: &str| {
        let run = agent.send(agent.hook(&[]).arg0(name), &agent.event(command));
        let reply = &run.success().json()["hookSpecificOutput"];
        let command = reply["updatedInput"]["command"].as_str().unwrap();
        (command.to_owned(), reply["additionalContext"].is_string())
    };
    let mut both = thread::scope(|scope| {
        let hooks = [BINARY, "clinch"].map(|name| scope.spawn(move || send(name, "ls")));
        hooks.map(|hook| hook.join().unwrap())
    });
    both.sort();
    assert_eq!(both, [("ls 1".into(), false), ("ls 1".into(), true)]);
    // The same call again is another event. An agent may give one hook what the other has made of it.
    assert_eq!(send(BINARY, "ls"), ("ls 2".into(), true));
    assert_eq!(send("clinch", "ls 2"), ("ls 2".into(), false));
    assert_eq!(send("clinch", "pwd"), ("pwd 3".into(), true));
}
