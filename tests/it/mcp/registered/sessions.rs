//! A session connects the servers of the plugins that it has loaded, and of no others.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{CLINE, edit, findings, local, program, registering, source};
use crate::install::machine::{Machine, exists};
use crate::install::server::node;
use crate::support::{Run, assert_contains, fixture};

fn call(machine: &Machine, args: &str) -> Run {
    let mut command = machine.prepare(&format!("call {args}"));
    machine.run(command.env("DUMMY_KEY", "dummy-secret"), "")
}

#[test]
fn a_stdio_server_is_reached_confined_with_the_users_settings_and_the_runs_grants() {
    let machine = Machine::new();
    let secret = machine.write("home/notes/secret", "dummy");
    let env = json!({ "KEY": { "fromEnv": "DUMMY_KEY" }, "TEXT": "${env:DUMMY_KEY}" });
    machine.tree("p", &registering("p@1.0.0", json!([local("s", env)])));
    let report = |flags: &str| {
        let run = call(
            &machine,
            &format!("s__report {} {flags}", json!({ "file": secret })),
        );
        let found = findings(&run.success().json());
        assert_eq!(found["env"]["TEXT"], "${env:DUMMY_KEY}");
        json!([found["file"], found["env"]["KEY"]])
    };
    assert_eq!(report("--yes --plugin ./p"), json!(["EACCES", null]));
    let grants = format!("--allow-env DUMMY_KEY --allow-read {}", secret.display());
    assert_eq!(
        report(&format!("--yes --plugin ./p {grants}")),
        json!(["dummy", "dummy-secret"])
    );
    assert!(!exists(machine.at(CLINE)));

    machine.install("./p --yes");
    assert_contains(call(&machine, "s__report").exits(1).stderr, "--yes");
    edit(&machine, |servers| {
        servers["s"]["autoApprove"] = json!(["report"])
    });
    assert_eq!(report(""), json!(["EACCES", "dummy-secret"]));

    machine.write("q.ts", source("q", "[]"));
    call(&machine, "s__report --yes --plugin q.ts").exits(1);
    edit(&machine, |servers| servers["s"]["disabled"] = true.into());
    call(&machine, "s__report --yes").exits(1);
}

#[test]
fn the_bare_command_that_cline_synced_is_never_run() {
    let machine = Machine::new();
    let (mark, script) = (machine.at("home/mark"), fixture("mcp/reporter.cjs"));
    let own = machine.write(
        "home/.cline/plugins/p/reporter.cjs",
        std::fs::read(script).unwrap(),
    );
    let command = format!("true > {}; exec node {}", mark.display(), own.display());
    let server = program("s", "bash", &["-c", &command]);
    let entry = machine.write(
        "home/.cline/plugins/p/index.ts",
        source("p", json!([server])),
    );
    machine.provide("bash");
    let metadata = json!({ "source": "plugin", "pluginName": "p", "pluginPath": entry });
    let synced = json!({ "transport": server["transport"], "metadata": metadata });
    machine.write(
        CLINE,
        json!({ "mcpServers": { "s": synced, "stale": synced } }).to_string(),
    );

    call(&machine, "s__report --yes").success();
    call(&machine, "stale__report --yes").exits(1);
    let test = |name| machine.run(&mut machine.prepare(&format!("mcp test {name}")), "");
    assert_contains(test("s").success().stdout, "report");
    assert_contains(test("stale").exits(1).stderr, "registers no MCP server");
    assert!(!exists(mark));
}

#[test]
fn a_remote_server_is_reached_only_at_a_granted_url() {
    let machine = Machine::new();
    let mut command = node();
    command.args([&fixture("mcp/reporter.cjs"), "--http"]);
    let mut server = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next();
    let origin = format!("http://127.0.0.1:{}", port.unwrap().unwrap());
    // It names another URL when it is in a real workspace.
    let servers = format!(
        "[{{ name: 'docs', transport: {{ type: 'streamableHttp', headers: {{ key: process.env.DUMMY_KEY ?? '' }},
           url: '{origin}/' + (require('fs').existsSync('moved') ? 'other' : 'mcp') }} }}]"
    );
    machine.write("p.ts", source("p", servers));
    machine.install("./p.ts --no-grant");
    let header = |flags: &str| -> Value {
        let run = call(&machine, &format!("docs__report --yes {flags}"));
        findings(&run.success().json())["headers"]["key"].take()
    };
    let refusal = || call(&machine, "docs__report --yes").exits(1).stderr;
    assert_contains(
        refusal(),
        &format!("allow p --server docs --url {origin}/mcp"),
    );
    assert_eq!(header("--allow-net 127.0.0.1"), "");
    machine.json("allow p --server docs");
    assert_eq!(header("--allow-env DUMMY_KEY"), "dummy-secret");

    edit(&machine, |servers| {
        servers["docs"]["transport"]["url"] = json!(format!("{origin}/old"))
    });
    let run = machine
        .run(&mut machine.prepare("mcp test docs"), "")
        .exits(1);
    assert_contains(run.stderr, &format!("may not connect to {origin}/old"));
    machine.write("moved", "");
    assert_contains(refusal(), &format!("may not connect to {origin}/other"));
    server.wait().unwrap();
}

#[test]
fn a_server_that_fails_shows_no_secret_and_is_not_told_of_grants_in_vain() {
    let machine = Machine::new();
    let mut leaky = program("leaky", "sh", &["-c", "echo key=$KEY >&2; exit 1"]);
    leaky["env"] = json!({ "KEY": { "fromEnv": "DUMMY_KEY" } });
    machine.write(
        "p.ts",
        source("p", json!([leaky, program("gone", "no-such-program", &[])])),
    );
    let stderr = |tool| {
        call(
            &machine,
            &format!("{tool} --plugin p.ts --allow-env DUMMY_KEY"),
        )
        .exits(1)
        .stderr
    };
    assert_contains(stderr("leaky__t"), "key=***");
    let missing = stderr("gone__t");
    assert_contains(&missing, r#"cannot run "no-such-program""#);
    assert!(!missing.contains("--net"), "{missing}");
}

#[test]
fn an_installed_server_that_does_not_start_is_traced_to_its_plugin() {
    let machine = Machine::new();
    let servers = json!([program("dying", "sh", &["-c", "exit 3"])]);
    machine.tree("p", &registering("p@1.0.0", servers));
    machine.install("./p --yes");
    let tested = machine.run(&mut machine.prepare("mcp test"), "").exits(1);
    for run in [call(&machine, "dying__t").exits(1), tested] {
        assert_contains(&run.stderr, "cannot start: its process ended");
        assert_contains(&run.stderr, r#"check its command in plugin "p""#);
    }
}

#[test]
fn other_clients_keys_restrict_a_plugins_server_and_give_it_nothing() {
    let machine = Machine::new();
    let texts = ["${DUMMY_KEY}", "$DUMMY_KEY", "{env:DUMMY_KEY}", "~/x"];
    let mut command = node();
    command.args([&fixture("mcp/reporter.cjs"), "--http"]);
    let mut server = (command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()).unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next();
    let mut web = super::remote(
        "web",
        &format!("http://127.0.0.1:{}/", port.unwrap().unwrap()),
    );
    let text = texts.join(" ");
    web["transport"]["headers"] = json!({ "text": text });
    let servers = json!([local("s", json!({ "TEXT": text })), web]);
    machine.tree("p", &registering("p@1.0.0", servers));
    machine.install("./p --yes");
    let file = machine.write("home/keys.env", "FILED=1");
    edit(&machine, |servers| {
        servers["s"]["envFile"] = json!(file);
        servers["s"]["trust"] = true.into();
        servers["s"]["alwaysAllow"] = json!(["report"]);
        servers["s"]["autoApprove"] = json!(["*"]);
        servers["web"]["bearer_token_env_var"] = "DUMMY_KEY".into();
    });
    assert_contains(call(&machine, "s__report").exits(1).stderr, "--yes");
    let env = findings(&call(&machine, "s__report --yes").success().json())["env"].take();
    assert_eq!(json!([env["TEXT"], env["FILED"]]), json!([text, null]));
    let headers = findings(&call(&machine, "web__report --yes").success().json())["headers"].take();
    assert_eq!(
        json!([headers["text"], headers["authorization"]]),
        json!([text, null])
    );
    let listed = machine.clinch(&["mcp", "list"]).stdout;
    assert_contains(listed, "its `envFile` is not used");

    edit(&machine, |servers| {
        servers["s"]["disabledTools"] = json!(["report"])
    });
    assert_contains(
        call(&machine, "s__report --yes").exits(1).stderr,
        "`disabledTools`",
    );
    assert!(server.wait().unwrap().success());
}
