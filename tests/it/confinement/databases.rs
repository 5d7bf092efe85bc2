//! The files that SQL opens, which the runtime cannot see.

use std::process::Command;

use super::fallbacks::{call_on, without_broker, without_landlock};
use crate::support::{Run, Sandbox, WRITE_WORKSPACE, assert_contains};

/// Runs the statements in the workspace's `own.db`.
fn execute(sandbox: &Sandbox, system: fn(&mut Command), sql: &str, flags: &[&str]) -> Run {
    let tool = format!("new (require('node:sqlite').DatabaseSync)('own.db').exec({sql:?})");
    call_on(
        sandbox,
        system,
        &tool,
        &[flags, &[WRITE_WORKSPACE]].concat(),
    )
}

/// Has a database of the user's, and a link to it in the workspace.
fn sandbox_with_notes() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("home/notes/readme", "");
    let sql = "CREATE TABLE t (a); VACUUM INTO '../home/notes/notes.db'";
    execute(&sandbox, |_| {}, sql, &["--allow-write=../home/notes"]).success();
    std::os::unix::fs::symlink(sandbox.at("home/notes/notes.db"), sandbox.at("link")).unwrap();
    sandbox
}

const READ_NOTES: &str = "ATTACH '../home/notes/notes.db' AS n; SELECT * FROM n.t";

const UNGRANTED: [&str; 6] = [
    READ_NOTES,
    "ATTACH 'link' AS n",
    "ATTACH 'file:../home/notes/notes.db?mode=ro&vfs=unix-none' AS n",
    "ATTACH '../home/notes/new.db' AS n",
    "VACUUM INTO '../home/notes/new.db'",
    "VACUUM INTO '.mcp.json'",
];

fn assert_nothing_was_made(sandbox: &Sandbox) {
    assert!(!sandbox.at("home/notes/new.db").exists() && !sandbox.at(".mcp.json").exists());
}

#[test]
fn sql_opens_only_what_is_granted() {
    let sandbox = sandbox_with_notes();
    for sql in UNGRANTED {
        let run = execute(&sandbox, |_| {}, sql, &[]).exits(1);
        assert_contains(&run.stderr, "unable to open database");
    }
    assert_nothing_was_made(&sandbox);

    let run = execute(&sandbox, |_| {}, READ_NOTES, &[]);
    assert_contains(run.stderr, "may not");

    let with_reading = |sql: &str| execute(&sandbox, |_| {}, sql, &["--allow-read=../home/notes"]);
    with_reading(READ_NOTES).success();
    let insert = format!("{READ_NOTES}; INSERT INTO n.t VALUES (1)");
    assert_contains(with_reading(&insert).error(), "readonly database");
}

#[test]
fn without_the_kernels_confinement_sql_opens_nothing() {
    let sandbox = sandbox_with_notes();
    for system in [without_broker, without_landlock] {
        execute(&sandbox, system, "INSERT INTO t VALUES (ln(1))", &[]).success();
        for sql in UNGRANTED {
            let error = execute(&sandbox, system, sql, &[]).error();
            assert_contains(error, "too many attached databases");
        }
    }
    assert_nothing_was_made(&sandbox);
}

#[test]
fn the_runtime_checks_again_once_a_database_is_open_or_has_failed_to() {
    let tool = "['own.db', 'missing/a.db'].map((path) => {
        try { new (require('node:sqlite').DatabaseSync)(path) } catch {}
        return Deno.permissions.querySync({ name: 'net' }).state
    })";
    let run = call_on(&Sandbox::new(), |_| {}, tool, &[WRITE_WORKSPACE]);
    assert_eq!(
        run.success().json(),
        serde_json::json!(["prompt", "prompt"])
    );
}
