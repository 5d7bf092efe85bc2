//! `run_commands` and `ask_question`.

use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{attempt, call, result};
use crate::support::{Sandbox, assert_contains, eventually};

#[test]
fn commands_run_in_order_and_in_every_form() {
    let sandbox = Sandbox::new();
    let commands = json!([
        "sleep 0.2; echo first > log",
        "cat log",
        { "command": "printf", "args": ["%s|", "$(echo no); 'x'", "*"] },
        "yes | head -c 3000000",
        "sleep 20 & echo $! > job; echo started",
        "kill $(cat job) && echo it was alive",
    ]);
    let items = call(&sandbox, "bash", commands);
    assert_eq!(result(&items[1]), "first\n");
    assert_eq!(result(&items[2]), "$(echo no); 'x'|*|");
    assert_contains(result(&items[3]), "output truncated: 3000000 chars total");
    assert_contains(
        result(&items[4]),
        "started\n\n[A background job is still running",
    );
    assert_eq!(result(&items[5]), "it was alive\n");
    assert_eq!(
        result(&call(&sandbox, "list_files", json!({ "path": "." }))[0]),
        "job\nlog\n"
    );
}

#[test]
fn output_streams_and_an_interrupt_ends_the_whole_command() {
    let sandbox = Sandbox::new();
    let input = json!("exec 9>lock; flock 9; sleep 600 & echo $((6 * 7))!; wait").to_string();
    let mut clinch = sandbox.command(&["call", "run_commands", &input, "--yes", "--verbose"]);
    let log = std::fs::File::create(sandbox.at("home/log")).unwrap();
    let mut clinch = clinch.stdout(Stdio::null()).stderr(log).spawn().unwrap();
    eventually("an update", || {
        sandbox.read("home/log").contains(r#""chunk":"42!\n""#)
    });
    kill_process(Pid::from_child(&clinch), Signal::INT).unwrap();
    assert_eq!(clinch.wait().unwrap().code(), Some(130));
    // The lock is free once every process that inherited it has gone.
    let mut lock = Command::new("flock");
    lock.args(["-w", "60", "lock", "true"])
        .current_dir(&sandbox.root);
    assert!(lock.status().unwrap().success());
}

#[test]
fn a_question_with_nobody_to_answer_it_fails() {
    let sandbox = Sandbox::new();
    let ask = |options| {
        attempt(
            &sandbox,
            "ask_question",
            json!({ "question": "Which?", "options": options }),
        )
        .error()
    };
    assert_contains(ask(json!(["this", "that"])), "nobody is there to ask");
    assert_contains(ask(json!(["this"])), "2 to 5");
}

#[test]
fn a_terminal_that_closes_ends_the_command() {
    let sandbox = Sandbox::new();
    let input = json!("echo $$ > pid; kill -HUP $PPID; exec sleep 100");
    attempt(&sandbox, "bash", input).exits(129);
    let status = format!("/proc/{}/status", sandbox.read("pid").trim());
    eventually("the command ends", || {
        std::fs::read_to_string(&status).map_or(true, |text| text.contains("zombie"))
    });
}
