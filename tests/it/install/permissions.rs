//! What packages ask for, and the confinement of the install itself.

use serde_json::{Value, json};

use super::machine::{Machine, exists};
use super::packages::{package, with};
use crate::support::{assert_contains, plugin};
use crate::terminal::Terminal;

fn asking(id: &str, permissions: Value) -> Value {
    package(id, json!({ "clinch": { "permissions": permissions } }))
}

fn granted(machine: &Machine, kind: &str) -> Value {
    machine.json("permissions p")["grants"][kind].clone()
}

#[test]
fn a_request_is_shown_and_needs_an_answer() {
    let machine = Machine::new();
    machine.tree(
        "p",
        &asking(
            "p@1.0.0",
            json!({ "net": ["example.test"], "env": ["KEY"] }),
        ),
    );
    machine.refuses(
        "./p",
        "asks to reach example.test, read the variable KEY; add --yes",
    );

    let report = machine.install("./p --no-grant");
    assert_eq!(
        (&report["requested"]["env"], &report["granted"]["env"]),
        (&json!(["KEY"]), &json!([]))
    );
    assert_eq!(granted(&machine, "env"), json!([]));
    machine.json("allow p --requested");
    assert_eq!(granted(&machine, "env"), json!(["KEY"]));

    for (answer, expected) in [("", json!([])), ("y", json!(["KEY"]))] {
        machine.json("uninstall p");
        let mut terminal = Terminal::start(machine.prepare("plugin install ./p"));
        assert_contains(terminal.answer("[y/N] ", answer), "reach example.test");
        assert_eq!(terminal.status(), Some(0));
        assert_eq!(granted(&machine, "env"), expected);
    }
}

#[test]
fn an_update_keeps_grants_and_asks_only_for_more() {
    let machine = Machine::new();
    let publish = |id, names: Value| {
        machine
            .server
            .publish(&[asking(id, json!({ "env": names }))])
    };
    publish("p@1.0.0", json!(["A"]));
    machine.install("npm:p --yes");
    publish("p@1.1.0", json!(["A"]));
    assert_eq!(machine.json("update")[0]["status"], "updated");

    publish("p@1.2.0", json!(["A", "B"]));
    let run = machine.plugin("update").exits(1);
    assert_contains(run.stderr, "asks to read the variable B;");
    assert_eq!(machine.who(), "p@1.1.0");
    machine.json("update --yes");
    assert_eq!(granted(&machine, "env"), json!(["A", "B"]));
}

#[test]
fn grants_do_not_pass_to_a_namesake_from_another_source() {
    let machine = Machine::new();
    for folder in ["one", "two"] {
        machine.tree(folder, &package("p@1.0.0", json!({})));
    }
    machine.install("./one");
    machine.json("allow p --env KEY");
    machine.install("./two --force");
    assert_eq!(granted(&machine, "env"), json!([]));
}

#[test]
fn a_request_that_is_wrong_or_reckless_gets_nothing() {
    let machine = Machine::new();
    for (request, why) in [
        (json!({ "network": ["a"] }), "unknown field `network`"),
        (json!({ "net": ["https://a/b"] }), "is not a host"),
        (
            json!({ "read": ["docs"] }),
            "must start with /, ~/ or ${workspace}",
        ),
        (json!({ "all": true }), "cannot ask for `all`"),
    ] {
        machine.tree("p", &asking("p@1.0.0", request));
        machine.refuses("./p --yes", why);
    }
    machine.tree(
        "p",
        &asking(
            "p@1.0.0",
            json!({ "write": ["~", "~/.cline/plugins", "~/notes"] }),
        ),
    );
    assert_contains(
        machine.plugin("install ./p --yes").success().stderr,
        "is not offered",
    );
    assert_eq!(granted(&machine, "write"), json!(["[home]/notes"]));
}

#[test]
#[cfg(target_os = "linux")]
fn the_load_check_has_a_scratch_home_and_a_denial_is_a_warning() {
    let machine = Machine::new();
    let secret = machine.write("home/notes/secret", "dummy");
    let source = format!(
        "const fs = require('fs'); fs.writeFileSync(process.env.HOME + '/mark', ''); fs.readFileSync({secret:?});\n"
    );
    machine.write("p.ts", source + &*plugin("p", "t", "1"));
    let run = machine.plugin("install ./p.ts").success();
    assert_contains(run.stderr, "may not read [home]/notes/secret");
    assert!(!exists(machine.at("home/mark")));
}

#[test]
#[cfg(target_os = "linux")]
fn a_script_writes_only_to_staging_and_has_no_secrets_or_network() {
    let machine = Machine::new();
    let secret = machine.write("home/notes/secret", "dummy");
    let attempts = format!(
        "const fs = require('fs');
        Promise.allSettled([
          fs.promises.readFile({secret:?}),
          fs.promises.writeFile({secret:?}, 'dummy'),
          fetch('{}'),
          process.env.DUMMY_TOKEN ?? Promise.reject(),
        ]).then((all) => fs.writeFileSync('outcome', all.map((one) => +(one.status === 'fulfilled')).join('')));",
        machine.server.http
    );
    let manifest = json!({ "scripts": { "postinstall": "node attempts.cjs" } });
    machine.tree(
        "p",
        &with(
            package("p@1.0.0", manifest),
            json!({ "attempts.cjs": attempts }),
        ),
    );
    for (flags, expected) in [
        ("", "0000"),
        ("--allow-net 127.0.0.1", "0010"),
        ("--allow-all", "1111"),
    ] {
        let args = format!("install ./p --force --allow-scripts --no-check --json {flags}");
        let run = machine.plugin_with(&args, |command| command.env("DUMMY_TOKEN", "dummy"));
        let outcome = machine.folder(&run.success().json()).join("outcome");
        assert_eq!(
            std::fs::read_to_string(outcome).unwrap(),
            expected,
            "{flags}"
        );
    }
}
