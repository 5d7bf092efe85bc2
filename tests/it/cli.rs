//! How the commands print.

use std::process::Stdio;

use crate::support::{Sandbox, fixture, plugin};

#[test]
fn a_plugins_text_stays_text() {
    let sandbox = Sandbox::new();
    let run = sandbox.clinch(&[
        "call",
        "escape_codes",
        "--plugin",
        &fixture("plugins/faults.ts"),
        "-v",
    ]);
    assert_eq!(
        run.json()["error"],
        "\x1b]0;title\x07\u{9b}31m\n::error::forged"
    );
    sandbox.write(
        "p.ts",
        plugin("NAME", "NAME", "1").replace("NAME", "a\\x1b[2J\\n::error::b"),
    );
    let listing = sandbox.clinch(&["plugin", "inspect", "p.ts"]).success();

    for text in [run.stdout, run.stderr, listing.stdout] {
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n'),
            "{text:?}"
        );
        assert!(
            !text.lines().any(|line| line.trim_start().starts_with("::")),
            "{text}"
        );
    }
}

#[test]
fn a_reader_that_goes_away_is_no_error() {
    let sandbox = Sandbox::new();
    let faults = fixture("plugins/faults.ts");
    let mut command =
        sandbox.command(&["call", "large", r#"{"megabytes":1}"#, "--plugin", &faults]);
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}
