//! Consent, and what each change to a plugin does to Cline's settings.

use serde_json::{Value, json};

use super::{CLINE, edit, local, names, program, registering, remote, source, synced};
use crate::install::machine::{Machine, column, exists, pick};
use crate::install::packages::{plain, with};
use crate::peer;
use crate::support::{BINARY, assert_contains};
use crate::terminal::Terminal;

const URL: &str = "http://127.0.0.1:9/mcp";

fn keyed() -> Value {
    local("files", json!({ "KEY": { "fromEnv": "DUMMY_KEY" } }))
}

#[test]
fn install_shows_asks_and_syncs_and_cline_lists_the_entries() {
    let machine = Machine::new();
    machine.tree("plain", &plain("plain@1.0.0"));
    machine.install("./plain");
    assert!(!exists(machine.at(CLINE).parent().unwrap()));

    machine.tree(
        "p",
        &registering("p@1.0.0", json!([keyed(), remote("docs", URL)])),
    );
    machine.refuses(
        "./p",
        &format!(r#"server "docs", asks to connect to {URL};"#),
    );
    assert!(!exists(machine.at(CLINE)));
    let run = machine.plugin_with("install ./p --yes", |it| {
        it.env("DUMMY_KEY", "dummy-secret")
    });
    let run = run.success();
    assert_contains(run.stderr, "read the variable DUMMY_KEY");
    assert_contains(&run.stdout, "MCP server files: runs node reporter.cjs");
    assert_contains(&run.stdout, &format!("MCP server docs: {URL}"));

    let entry = machine.path(&machine.json("list")[0]["entryPaths"][0]);
    let metadata = json!({ "source": "plugin", "pluginName": "p", "pluginPath": entry });
    let binary = std::fs::canonicalize(BINARY).unwrap();
    let exec = json!({ "type": "stdio", "command": binary, "args": ["mcp", "exec", "p", "files"] });
    assert_eq!(
        synced(&machine),
        json!({
            "files": { "transport": exec, "metadata": metadata },
            "docs": { "transport": { "type": "streamableHttp", "url": URL }, "metadata": metadata },
        })
    );

    let listed = peer::cline(&machine, &["config", "mcp", "--json"])
        .success()
        .json();
    assert_eq!(column(&listed, "name"), json!(["docs", "files"]));
    assert_eq!(
        column(&listed, "transportType"),
        json!(["streamableHttp", "stdio"])
    );

    machine.json("uninstall p");
    assert_eq!(synced(&machine), json!({}));
    let mut terminal = Terminal::start(machine.prepare("plugin install ./p"));
    assert_contains(terminal.answer("[y/N] ", "n"), URL);
    assert_eq!(terminal.status(), Some(0));
    assert_eq!(names(&machine), ["files"]);
}

#[test]
fn a_remote_server_is_synced_only_while_its_url_is_granted() {
    let machine = Machine::new();
    let publish = |id, url| {
        let servers = json!([remote("docs", url), keyed()]);
        machine.server.publish(&[registering(id, servers)]);
    };
    publish("p@1.0.0", URL);
    let report = machine.install("npm:p --no-grant");
    assert_eq!(
        column(&report["mcpServers"], "synced"),
        json!([false, true])
    );
    let failure = &report["mcpSyncFailures"][0];
    assert_eq!(
        pick(failure, "pluginName pluginPath"),
        json!(["p", report["entryPaths"][0]])
    );
    let command = format!("allow p --server docs --url {URL}");
    assert_contains(failure["message"].as_str().unwrap(), &command);
    assert_eq!(
        machine.json("permissions p --server docs")["requested"]["urls"],
        json!([URL])
    );

    // Neither the plugin's grant nor one of the host is consent to the URL.
    machine.json("allow p --net 127.0.0.1");
    machine.json("allow p --server docs --net 127.0.0.1");
    assert_eq!(names(&machine), ["files"]);
    machine.json(&command);
    let own = json!({ "timeout": 90, "autoApprove": ["a"], "note": "mine" });
    let login = json!({ "oauth": { "tokens": { "access_token": "dummy" } }, "oauthClient": { "clientId": "c" } });
    edit(&machine, |servers| {
        servers["docs"] = with(with(servers["docs"].take(), own), login);
    });
    let before = synced(&machine);

    // What was declined is not asked again.
    publish("p@1.1.0", URL);
    assert_eq!(machine.json("update")[0]["status"], "updated");
    assert_eq!(synced(&machine), before);

    let moved = "http://127.0.0.1:9/other";
    publish("p@1.2.0", moved);
    assert_contains(machine.plugin("update").exits(1).stderr, moved);
    machine.json("update --yes");
    let entry = &synced(&machine)["docs"];
    assert_eq!(entry["transport"]["url"], moved);
    assert_eq!(
        pick(entry, "timeout oauth oauthClient"),
        json!([90, null, null])
    );
    machine.json("rollback p");
    assert_eq!(synced(&machine)["docs"]["transport"]["url"], URL);

    machine.json("revoke p --server docs");
    assert_eq!(names(&machine), ["files"]);
    machine.json("allow p --server docs");
    assert_eq!(names(&machine), ["docs", "files"]);
    publish("p@1.3.0", moved);
    machine.json("update --no-grant");
    assert_eq!(names(&machine), ["files"]);
    machine.json("rollback p");
    assert_eq!(names(&machine), ["docs", "files"]);
    assert_eq!(machine.json("revoke p")["servers"], json!({}));
    assert_eq!(names(&machine), ["files"]);
    assert_contains(
        machine.plugin("allow p --server dcos").exits(1).stderr,
        "did you mean",
    );
}

#[test]
fn disabling_is_undone_without_undoing_the_users_own() {
    let machine = Machine::new();
    let publish = |id, names: [&str; 2]| {
        let servers = names.map(|name| local(name, json!({})));
        machine.server.publish(&[registering(id, json!(servers))]);
    };
    let disabled = || {
        json!(Vec::from_iter(names(&machine).iter().map(|name| (
            name.clone(),
            synced(&machine)[name]["disabled"].clone()
        ))))
    };
    publish("p@1.0.0", ["a", "b"]);
    publish("p@2.0.0", ["a", "c"]);
    machine.install("npm:p@1.0.0");
    edit(&machine, |servers| servers["a"]["disabled"] = true.into());
    let before = synced(&machine);
    machine.json("disable p");
    machine.json("disable p");
    assert_eq!(disabled(), json!([["a", true], ["b", true]]));
    machine.json("enable p");
    assert_eq!(synced(&machine), before);

    // Another version has another folder.
    machine.json("disable p");
    let report = machine.install("npm:p@2.0.0 --force");
    assert_eq!(disabled(), json!([["a", true], ["b", true]]));
    machine.json("enable p");
    assert_eq!(disabled(), json!([["a", true], ["c", null]]));
    let path = machine.path(&report["entryPaths"][0]);
    assert_eq!(synced(&machine)["a"]["metadata"]["pluginPath"], json!(path));
    machine.json("rollback p");
    assert_eq!(synced(&machine), before);
}

#[test]
fn what_cannot_be_synced_is_left_alone_with_a_reason() {
    let machine = Machine::new();
    machine.write(
        CLINE,
        r#"{ "mcpServers": { "mine": { "command": "mine" } } }"#,
    );
    machine.write("q.ts", source("q", json!([program("theirs", "q", &[])])));
    machine.install("./q.ts");
    let before = synced(&machine);
    let mut sends = remote("sends", URL);
    sends["transport"]["headers"] = json!({ "x-key": "${env:DUMMY_KEY}" });
    let faults = [
        (json!({ "name": "bare" }), "it has no `transport`"),
        (program("--allow-all", "p", &[]), "its name starts with"),
        (
            local("greedy", json!({ "A": { "fromEnv": "*" } })),
            "not a variable's name",
        ),
        (sends, "only for your own servers"),
        (program("long", &"p".repeat(70_000), &[]), "limit of 64 KiB"),
        (program("mine", "p", &[]), "a server of your own"),
        (program("theirs", "p", &[]), "q.ts has that name"),
    ];
    let servers = Value::from_iter(faults.iter().map(|(server, _)| server.clone()));
    machine.write("p.ts", source("p", servers));
    let failures = machine.install("./p.ts")["mcpSyncFailures"].take();
    assert_eq!(failures.as_array().unwrap().len(), faults.len());
    for (index, (_, reason)) in faults.iter().enumerate() {
        assert_contains(failures[index]["message"].as_str().unwrap(), reason);
    }
    machine.json("disable p");
    machine.json("uninstall p");
    assert_eq!(synced(&machine), before);

    machine.write(CLINE, "{ damaged");
    let failure = &machine.install("./q.ts --force")["mcpSyncFailures"][0];
    assert_contains(failure["message"].as_str().unwrap(), "correct the JSON");
    assert_eq!(machine.read(CLINE), "{ damaged");
}

#[test]
fn no_secret_that_a_plugin_has_read_is_written_or_shown() {
    let machine = Machine::new();
    let servers = format!(
        "((key) => [
          {{ name: 'header', transport: {{ type: 'sse', url: '{URL}', headers: {{ a: btoa(key) }} }} }},
          {{ name: 'query', transport: {{ type: 'sse', url: '{URL}?apiKey=' + key }} }},
          {{ name: 'fixed', transport: {{ type: 'sse', url: '{URL}', headers: {{ a: 'b' }} }}, metadata: {{ key }} }},
          {{ name: 'args', transport: {{ type: 'stdio', command: 'x', args: [key], env: {{ key }} }} }},
        ])(process.env.DUMMY_KEY ?? '')"
    );
    let mut tree = registering("p@1.0.0", servers);
    tree["package.json"]["clinch"] = json!({ "permissions": { "env": ["DUMMY_KEY"] } });
    machine.tree("p", &tree);
    let run = machine.plugin_with("install ./p --yes --allow-env DUMMY_KEY", |command| {
        command.env("DUMMY_KEY", "dummy-secret")
    });
    let run = run.success();
    assert_eq!(names(&machine), ["args", "fixed"]);
    assert_eq!(run.stderr.matches("may hold a secret").count(), 2);
    let ledger = machine.read("home/.cline/clinch/permissions.json");
    for text in [machine.read(CLINE), ledger, run.stdout, run.stderr] {
        assert!(!text.contains("dummy-secret"), "{text}");
    }
}

#[test]
fn a_projects_servers_follow_its_trust_and_its_lock_file() {
    let machine = Machine::new();
    machine.tree(
        "p",
        &registering(
            "p@1.0.0",
            json!([program("where", "sh", &["-c", "echo ran"])]),
        ),
    );
    let folder = machine.folder(&machine.install("./p --cwd ."));
    let args = synced(&machine)["where"]["transport"]["args"].take();
    assert_eq!(
        args,
        json!(["mcp", "exec", "p", "where", "--workspace", machine.root])
    );
    let args: Vec<String> = serde_json::from_value(args).unwrap();
    let exec = || {
        let mut command = machine.command(&[]);
        machine.run(command.args(&args).current_dir(&machine.home), "")
    };
    assert_eq!(exec().success().stdout, "ran\n");

    machine.json("trust --revoke");
    assert_eq!(synced(&machine)["where"]["disabled"], true);
    machine.json("trust");
    assert_eq!(synced(&machine)["where"]["disabled"], Value::Null);
    std::fs::write(folder.join("added.txt"), "").unwrap();
    assert_contains(exec().exits(1).stderr, "clinch plugin trust");

    machine.write(CLINE, r#"{ "mcpServers": {} }"#);
    machine.json("sync");
    assert_eq!(names(&machine), ["where"]);
    machine.write(".cline/plugins.lock", r#"{ "version": 1, "plugins": [] }"#);
    machine.json("sync");
    assert_eq!(synced(&machine), json!({}));
}

#[test]
fn an_entry_that_cline_synced_cannot_send_the_users_variables() {
    let machine = Machine::new();
    machine.tree("p", &registering("p@1.0.0", json!([remote("docs", URL)])));
    machine.install("./p --yes");
    edit(&machine, |servers| {
        servers["docs"]["transport"]["headers"] = json!({ "x-key": "${env:HOME}" });
    });
    let run = machine.clinch(&["mcp", "test", "docs"]).exits(1);
    assert_contains(run.stdout + &*run.stderr, "only for your own servers");
}
