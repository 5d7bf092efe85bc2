//! With stand-ins for versions of Cline that do not take the relay.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::peer;
use crate::support::{Run, Sandbox, assert_contains, plugin, walk};

fn launch(sandbox: &Sandbox, script: &str, args: &[&str]) -> Run {
    let program = sandbox.write("home/bin/cline", format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(program, Permissions::from_mode(0o755)).unwrap();
    let mut command = sandbox.command(&[&["cline", "--"][..], args].concat());
    command.env(
        "PATH",
        format!("{}/bin:/usr/bin:/bin", sandbox.home.display()),
    );
    sandbox.run(&mut command, "")
}

#[test]
fn arguments_and_status_pass_through_and_nothing_is_left() {
    let sandbox = Sandbox::new();
    let script = "test -f \"$CLINE_PLUGIN_BOOTSTRAP_PATH\" && printf '%s|' \"$@\"; exit 7";
    let run = launch(&sandbox, script, &["-v", "two words"]).exits(7);
    assert_eq!([run.stdout, run.stderr], ["-v|two words|", ""]);
    assert!(walk(&sandbox.at("home/.cline")).is_empty());

    let mut nowhere = sandbox.command(&["cline"]);
    let run = sandbox.run(nowhere.env("PATH", &sandbox.root), "").exits(1);
    assert_contains(run.stderr, "there is no `cline` on PATH");
}

#[test]
fn a_cline_that_does_not_take_the_relay_is_refused_or_reported() {
    let sandbox = Sandbox::new();
    sandbox.write("home/.cline/plugins/p.js", plugin("p", "t", "1"));
    let node = peer::path("node_modules/.bin/node");
    let importing = format!("echo started; exec {node:?} \"$HOME\"/.cline/plugins/*.js");
    let run = launch(&sandbox, &importing, &["hello"]).exits(1);
    assert_contains(
        run.stderr,
        "your plugins would run NOT CONFINED; it was not started",
    );
    assert_eq!(run.stdout, "");

    let run = launch(&sandbox, "true", &["hello"]).success();
    assert_contains(
        &run.stderr,
        "cannot tell whether this Cline takes the relay",
    );
    assert_contains(&run.stderr, "any that it ran were NOT CONFINED");
}
