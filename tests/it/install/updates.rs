//! `update`, `outdated` and `rollback`.

use serde_json::json;

use super::machine::{Machine, column, rows};
use super::packages::{answering, library, plain, using, with};
use crate::support::assert_contains;

#[test]
fn a_range_moves_and_an_exact_version_stays() {
    let machine = Machine::new();
    machine
        .server
        .publish(&["a@1.0.0", "b@1.0.0", "c@1.0.0"].map(plain));
    for source in ["a@^1", "b@1.0.0", "c"] {
        machine.install(&format!("npm:{source} --no-check"));
    }
    assert_eq!(machine.json("outdated"), json!([]));
    machine
        .server
        .publish(&["a@1.1.0", "a@2.0.0", "b@1.1.0"].map(plain));
    assert_eq!(
        rows(&machine.json("outdated"), "name current wanted latest"),
        json!([
            ["a", "1.0.0", "1.1.0", "2.0.0"],
            ["b", "1.0.0", "1.0.0", "1.1.0"]
        ])
    );

    let report = machine.json("update a --dry-run");
    assert_eq!(
        rows(&report, "name status from to"),
        json!([["a", "available", "1.0.0", "1.1.0"]])
    );
    assert_eq!(
        machine.listed("version"),
        json!(["1.0.0", "1.0.0", "1.0.0"])
    );
    assert_eq!(
        rows(&machine.json("update"), "name status"),
        json!([["a", "updated"], ["b", "unchanged"], ["c", "unchanged"]])
    );
    assert_eq!(
        machine.listed("version"),
        json!(["1.1.0", "1.0.0", "1.0.0"])
    );
    assert_eq!(
        machine.plugin("update b").success().stdout,
        "b is up to date with npm:b@1.0.0\n"
    );
    assert_contains(machine.plugin("update absent").exits(1).stderr, "absent");
}

#[test]
fn a_branch_moves_and_a_tag_or_commit_stays() {
    let machine = Machine::new();
    let [a, b, _] = ["a", "b", "c"].map(|name| {
        let repository = machine.server.repository(&format!("o/{name}"));
        let old = repository.commit(&plain(&format!("{name}@1.0.0")));
        repository.git("tag v1.0.0");
        let reference = match name {
            "a" => "main",
            "b" => "v1.0.0",
            _ => &old,
        };
        machine.install(&format!("{}@{reference} --no-check", repository.url));
        let new = repository.commit(&plain(&format!("{name}@1.10.0")));
        (repository, new)
    });
    for tag in ["v1.9.0", "v1.10.0", "v2.0.0-rc.1", "nightly"] {
        b.0.git(&format!("tag {tag}"));
    }
    let outdated = machine.json("outdated");
    assert_eq!(column(&outdated, "name"), json!(["a", "b"]));
    assert_contains(outdated[0]["wanted"].to_string(), &a.1[..7]);
    assert_eq!(outdated[1]["latest"], "v1.10.0");

    let report = machine.json("update --no-check");
    assert_eq!(
        column(&report, "status"),
        json!(["updated", "unchanged", "unchanged"])
    );
    assert_eq!(
        machine.listed("version"),
        json!(["1.10.0", "1.0.0", "1.0.0"])
    );
    assert_eq!(machine.listed("commit")[0], a.1);
}

#[test]
fn files_and_folders_are_updated_when_their_content_changes() {
    let machine = Machine::new();
    let write = |answer| {
        machine.write("folder/index.ts", answering("folder", answer));
        machine
            .server
            .file("remote.ts", answering("remote", answer))
    };
    machine.install(&write("old"));
    machine.install("./folder");
    let update = || {
        let run = machine.plugin_with("update --json", |it| {
            it.current_dir(machine.root.join("bin"))
        });
        column(&run.success().json(), "status")
    };
    assert_eq!(update(), json!(["unchanged", "unchanged"]));
    write("new");
    assert_eq!(update(), json!(["updated", "updated"]));
    for name in ["folder", "remote"] {
        assert_eq!(machine.call(name, "who", json!({})), "new");
    }
}

#[test]
fn an_update_brings_newer_dependencies() {
    let machine = Machine::new();
    machine
        .server
        .publish(&[using("p@1.0.0", "a", "1"), library("a@1.0.0", json!({}))]);
    machine.install("npm:p --no-check");
    machine.server.publish(&[library("a@1.1.0", json!({}))]);
    assert_eq!(machine.json("update --offline")[0]["status"], "unchanged");
    assert_eq!(machine.json("update")[0]["status"], "updated");
    assert_eq!(machine.who(), "a@1.1.0");
}

#[test]
fn an_update_shows_what_changed_in_tools_schemas_commands_and_hooks() {
    let machine = Machine::new();
    let write = |tool: &str, field: &str, hook: &str, more: &str| {
        let source = format!(
            "export default {{ name: 'p',
            manifest: {{ capabilities: ['tools', 'hooks', 'commands'] }},
            hooks: {{ {hook}() {{}} }},
            setup(api) {{
                const tool = (name, properties) => api.registerTool(
                    {{ name, inputSchema: {{ type: 'object', properties }}, execute() {{}} }});
                tool('same', {{}}); tool('{tool}', {{}});
                tool('search', {{ {field}: {{ type: 'string' }} }}); {more}
            }} }};"
        );
        machine.write("p.ts", source);
    };
    write("old", "query", "afterTool", "");
    machine.install("./p.ts");
    write(
        "new",
        "pattern",
        "beforeTool",
        "api.registerCommand({ name: 'go', handler() {} })",
    );

    let changes = &machine.json("update --dry-run")[0]["changes"];
    let expected = json!([
        ["command", "go", "added"],
        ["hook", "afterTool", "removed"],
        ["hook", "beforeTool", "added"],
        ["tool", "new", "added"],
        ["tool", "old", "removed"],
        ["tool", "search", "changed"],
    ]);
    assert_eq!(rows(changes, "kind name change"), expected);
    let text = machine.plugin("update").success().stdout;
    for part in ["query", "pattern"] {
        assert_contains(column(changes, "details").to_string(), part);
        assert_contains(&text, part);
    }
}

#[test]
fn a_failed_update_keeps_the_old_version_and_stops_no_other() {
    let machine = Machine::new();
    machine
        .server
        .publish(&["a@1.0.0", "b@1.0.0", "c@1.0.0"].map(plain));
    for name in ["a", "b", "c"] {
        machine.install(&format!("npm:{name} --no-check"));
    }
    let broken = with(
        plain("a@2.0.0"),
        json!({ "index.js": "throw new Error('broken')" }),
    );
    machine.server.publish(&[broken, plain("c@2.0.0")]);
    machine.server.rule("/npm/b", json!({ "status": 404 }));
    assert_contains(machine.plugin("outdated").stdout, "2.0.0");

    let report = machine.plugin("update --json").exits(1).json();
    assert_eq!(
        column(&report, "status"),
        json!(["failed", "failed", "updated"])
    );
    assert_contains(report[0]["error"].to_string(), "broken");
    assert_eq!(
        machine.listed("version"),
        json!(["1.0.0", "1.0.0", "2.0.0"])
    );
}

#[test]
fn rollback_needs_no_network_and_a_second_undoes_the_first() {
    let machine = Machine::new();
    machine.server.publish(&[plain("p@1.0.0")]);
    machine.install("npm:p --no-check");
    machine.plugin("rollback p").exits(1);
    machine.server.publish(&[plain("p@2.0.0")]);
    for args in ["update", "update", "update --dry-run"] {
        machine.json(&format!("{args} --no-check"));
    }
    std::fs::remove_dir_all(machine.at("home/.cline/clinch/cache")).unwrap();
    let before = machine.server.requests("");
    for version in ["1.0.0", "2.0.0"] {
        assert_eq!(machine.json("rollback p")["version"], version);
        assert_eq!(machine.who(), format!("p@{version}"));
    }
    assert_eq!(machine.server.requests(""), before);
}

#[test]
fn an_update_that_takes_another_plugins_name_is_refused() {
    let machine = Machine::new();
    for name in ["a", "b"] {
        machine.write(&format!("{name}.js"), answering(name, name));
        machine.install(&format!("./{name}.js"));
    }
    machine.write("a.js", answering("b", "a"));
    assert_contains(machine.plugin("update a").exits(1).stderr, "the same name");
    assert_eq!(machine.listed("name"), json!(["a", "b"]));
}

#[test]
fn update_names_a_damaged_record() {
    let machine = Machine::new();
    machine.write("a.js", answering("a", "a"));
    let folder = machine.folder(&machine.install("./a.js --no-check"));
    std::fs::write(folder.join(".clinch.json"), "{").unwrap();
    assert_contains(machine.plugin("update").exits(1).stderr, ".clinch.json");
}

#[test]
fn a_signed_tarball_address_is_no_change() {
    let machine = Machine::new();
    machine.server.publish(&[library("dep@1.0.0", json!({}))]);
    machine.server.publish(&[using("p@1.0.0", "dep", "1")]);
    machine.server.edit("npm/dep", |packument| {
        let tarball = &mut packument["versions"]["1.0.0"]["dist"]["tarball"];
        *tarball = json!(format!("{}?signature=abc", tarball.as_str().unwrap()));
    });
    machine.install("npm:p --no-check");
    assert_eq!(
        column(&machine.json("update"), "status"),
        json!(["unchanged"])
    );
}
