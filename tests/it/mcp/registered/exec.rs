//! `clinch mcp exec`: the confinement, the streams, signals, and npx.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::{Value, json};

use super::{findings, local, program, registering, reporter, source};
use crate::install::machine::{Machine, exists};
use crate::install::packages::with;
use crate::peer;
use crate::support::{Run, Sandbox, assert_contains, eventually, walk};

fn request(input: Value) -> String {
    let params = json!({ "name": "report", "arguments": input });
    format!(
        "{}\n",
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params })
    )
}

/// Runs the command that a refusal names.
#[track_caller]
fn follow(machine: &Machine, refusal: &str) {
    let (_, advice) = refusal.split_once("grant it with: clinch ").expect(refusal);
    let words = shlex::split(advice.lines().next().unwrap()).unwrap();
    machine.run(machine.command(&[]).args(words), "").success();
}

#[test]
fn a_server_is_confined_by_its_own_grant_and_gets_just_its_variables() {
    let machine = Machine::new();
    let secret = machine.write("home/notes/secret", "dummy");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let env = json!({
        "KEY": { "fromEnv": "DUMMY_KEY" },
        "DUMMY_MODE": { "value": "default" },
        "FIXED": "${env:DUMMY_OTHER}",
    });
    let needy = local("needy", json!({ "DUMMY_OTHER": { "required": true } }));
    machine.tree(
        "p",
        &registering("p@1.0.0", json!([local("s", env), needy])),
    );
    let folder = machine.folder(&machine.install("./p --no-grant"));
    let exec = |server: &str| {
        let mut command = machine.prepare(&format!("mcp exec p {server}"));
        command.envs(["DUMMY_KEY", "DUMMY_MODE", "DUMMY_OTHER"].map(|name| (name, "set")));
        machine.run(
            &mut command,
            &request(json!({ "file": secret, "port": port })),
        )
    };
    let seen = |run: &Run| {
        let mut found = findings(&run.json()["result"]);
        let is_telling = |name: &str| name.starts_with("DUMMY") || ["KEY", "FIXED"].contains(&name);
        found["env"]
            .as_object_mut()
            .unwrap()
            .retain(|name, _| is_telling(name));
        assert_eq!(machine.path(&found["cwd"]), folder);
        json!([found["file"], found["port"], found["env"]])
    };

    // None of the plugin's grants is the server's.
    machine.json("allow p --all");
    let run = exec("s").success();
    let bare = json!({ "DUMMY_MODE": "default", "FIXED": "${env:DUMMY_OTHER}" });
    assert_eq!(seen(&run), json!(["EACCES", "EACCES", bare]));
    follow(&machine, &run.stderr);
    machine.json(&format!(
        "allow p --server s --read {} --net 127.0.0.1:{port}",
        secret.display()
    ));
    let full = with(bare.clone(), json!({ "KEY": "set", "DUMMY_MODE": "set" }));
    assert_eq!(
        seen(&exec("s").success()),
        json!(["dummy", "reached", full])
    );

    let run = exec("needy").exits(1);
    assert_eq!(run.stdout, "");
    assert_contains(run.stderr, "allow p --server needy --env DUMMY_OTHER");
    machine.json("revoke p --server s");
    machine.json("allow p --server s");

    // Consent is to the variables that were declared then, and only while they are.
    let changed = local("s", json!({ "KEY": { "fromEnv": "DUMMY_OTHER" } }));
    std::fs::write(folder.join("index.js"), source("p", json!([changed]))).unwrap();
    let run = exec("s").success();
    assert_eq!(seen(&run), json!(["EACCES", "EACCES", {}]));
    assert_contains(run.stderr, "may not read the variable DUMMY_OTHER");
    assert_contains(exec("needy").exits(1).stderr, "registers no MCP server");
    machine.json("disable p");
    assert_contains(exec("s").exits(1).stderr, "it is disabled");
}

/// Starts the server, and returns once it has written a line, which is returned too.
fn start(sandbox: &Sandbox, server: &str) -> (Child, String) {
    let mut command = sandbox.command(&["mcp", "exec", "p.ts", server]);
    command.stderr(Stdio::null());
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap())
        .read_line(&mut line)
        .unwrap();
    (child, line.trim().to_owned())
}

#[test]
fn the_streams_the_status_and_signals_pass_through_and_nothing_is_left() {
    let sandbox = Sandbox::new();
    let shell = |name, script| program(name, "sh", &["-c", script]);
    let servers = json!([
        shell("echo", "echo ready; cat; exit 7"),
        shell(
            "traps",
            "trap 'exit 9' TERM; setsid sleep 600 & echo $!; wait"
        ),
        program("absent", "no-such-program", &[]),
    ]);
    sandbox.write(
        "p.ts",
        format!("console.log('noise');\n{}", source("p", servers)),
    );

    let (mut child, first) = start(&sandbox, "echo");
    let bytes = Vec::from_iter((0..=255).cycle().take(4000));
    child.stdin.take().unwrap().write_all(&bytes).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (&*first, output.status.code(), output.stdout),
        ("ready", Some(7), bytes)
    );

    for (signal, code, death) in [
        (Some(Signal::TERM), Some(9), None),
        (Some(Signal::USR1), None, Some(libc::SIGUSR1)),
        (Some(Signal::KILL), None, Some(libc::SIGKILL)),
        // The client has died.
        (None, None, Some(libc::SIGKILL)),
    ] {
        let (mut child, detached) = start(&sandbox, "traps");
        let process = format!("/proc/{detached}");
        assert!(exists(&process));
        match signal {
            Some(signal) => kill_process(Pid::from_child(&child), signal).unwrap(),
            None => child.stdout = None,
        }
        let status = child.wait().unwrap();
        assert_eq!((status.code(), status.signal()), (code, death));
        eventually("the detached job ended", || !exists(&process));
    }
    let run = sandbox
        .clinch(&["mcp", "exec", "p.ts", "absent"])
        .exits(127);
    assert_contains(run.stderr, "no-such-program");
}

#[test]
fn where_programs_cannot_be_confined_a_server_needs_a_grant_to_run() {
    let sandbox = Sandbox::new();
    sandbox.write("p.ts", source("p", json!([program("s", "echo", &["ran"])])));
    let exec = || {
        let filter = SeccompFilter::new(
            [(libc::SYS_landlock_create_ruleset, Vec::new())].into(),
            SeccompAction::Allow,
            SeccompAction::Errno(libc::ENOSYS as u32),
            std::env::consts::ARCH.try_into().unwrap(),
        );
        let filter = BpfProgram::try_from(filter.unwrap()).unwrap();
        let mut command = sandbox.command(&["mcp", "exec", "p.ts", "s"]);
        let apply = move || seccompiler::apply_filter(&filter).map_err(std::io::Error::other);
        // SAFETY: it makes two system calls, and allocates only if they fail.
        sandbox.run(unsafe { command.pre_exec(apply) }, "")
    };
    let run = exec().exits(1);
    assert_eq!(run.stdout, "");
    assert_contains(run.stderr, "p.ts --server s --run");
    sandbox
        .clinch(&["plugin", "allow", "p.ts", "--server", "s", "--run"])
        .success();
    assert_eq!(exec().success().stdout, "ran\n");
}

#[test]
fn npx_works_with_a_cache_of_its_own_once_the_registry_is_granted() {
    let machine = Machine::new();
    let manifest = json!({ "name": "reporter", "version": "1.0.0", "bin": "reporter.cjs" });
    let server = json!({ "package.json": manifest, "reporter.cjs": reporter() });
    machine.server.publish(&[server]);
    let npmrc = machine.read("home/.npmrc");
    machine.write(
        "home/.npmrc",
        npmrc + "//127.0.0.1/:_authToken=dummy-token\n",
    );
    machine.tree(
        "p",
        &registering("p@1.0.0", json!([program("s", "npx", &["-y", "reporter"])])),
    );
    machine.install("./p");

    // npx is beside the real Node, whose toolchain a confined program may read.
    let node = peer::path("node_modules/.bin/node").canonicalize().unwrap();
    let path = format!("{}:/usr/bin:/bin", node.parent().unwrap().display());
    let exec = || {
        let mut command = machine.command(&["mcp", "exec", "p", "s"]);
        machine.run(command.env("PATH", &path), &request(json!({})))
    };

    let run = exec().exits(1);
    assert_eq!(machine.server.requests("reporter"), [] as [String; 0]);
    follow(&machine, &run.stderr);
    let run = exec().success();
    assert!(!run.stdout.contains("dummy-token"), "{}", run.stdout);
    let cache = machine.path(&findings(&run.json()["result"])["env"]["npm_config_cache"]);
    assert!(cache.starts_with(machine.at("home/.cline/clinch/data")));
    assert!(
        walk(&cache)
            .iter()
            .any(|file| file.ends_with("reporter.cjs"))
    );
    assert!(!exists(machine.at("home/.npm")));
    machine.json("uninstall p");
    assert!(!exists(cache));
}
