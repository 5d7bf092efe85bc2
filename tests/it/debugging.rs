//! `--inspect`, `--inspect-brk` and `--verbose`.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Stdio};

use serde_json::{Value, json};

use crate::peer;
use crate::support::{Sandbox, assert_contains, plugin};

/// Gives the URL of each of the first `count` workers.
fn start(
    sandbox: &Sandbox,
    args: &[&str],
    count: usize,
) -> (Child, BufReader<ChildStderr>, Vec<String>) {
    let mut child = sandbox
        .command(args)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stderr = BufReader::new(child.stderr.take().unwrap());
    let url = |line: std::io::Result<String>| {
        Some(
            line.unwrap()
                .split_once("] Debugger listening on ")?
                .1
                .to_owned(),
        )
    };
    let urls = stderr
        .by_ref()
        .lines()
        .filter_map(url)
        .take(count)
        .collect();
    (child, stderr, urls)
}

fn pauses(sandbox: &Sandbox, url: &str) -> Vec<Value> {
    let run = sandbox
        .run(
            peer::program("node", sandbox)
                .arg(peer::path("debugger.mjs"))
                .arg(url),
            "",
        )
        .success();
    run.stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn a_debugger_stops_at_the_typescript_as_it_was_written() {
    let sandbox = Sandbox::new();
    let source = "import { join } from 'node:path';
        interface Input { a: number }
        const first: string = join('a');
        function double({ a }: Input): number {
            const local: number = a * 2;
            debugger;
            return local;
        }\n";
    sandbox.write(
        "p.ts",
        source.to_owned() + &*plugin("p", "t", "double(input)"),
    );
    sandbox.write("p.test.ts", "import { loadPlugin } from 'clinch:test'; import test from 'node:test'; test('t', async () => (await loadPlugin()).callTool('t', { a: 21 }));");
    for command in [
        &["call", "t", r#"{"a": 21}"#, "--plugin", "p.ts"][..],
        &["plugin", "test"],
    ] {
        let (mut child, _stderr, urls) =
            start(&sandbox, &[command, &["--inspect-brk=0"]].concat(), 1);
        let expected = [
            json!({ "file": "file://[root]/p.ts", "line": "const first: string = join('a');" }),
            json!({ "file": "file://[root]/p.ts", "line": "debugger;", "local": 42 }),
        ];
        assert_eq!(pauses(&sandbox, &urls[0]), expected);
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn commonjs_pauses_too_and_stays_strict() {
    let sandbox = Sandbox::new();
    let start_of_file = "#!/usr/bin/env node\n// Größe\n'use strict'\nmodule.exports =";
    let is_strict = "(function () { return this === undefined })()";
    sandbox.write(
        "p.js",
        plugin("p", "t", is_strict).replace("export default", start_of_file),
    );
    let (child, _stderr, urls) = start(
        &sandbox,
        &["call", "t", "--plugin", "p.js", "--inspect-brk=0"],
        1,
    );
    assert_eq!(pauses(&sandbox, &urls[0]).len(), 1);
    assert_eq!(child.wait_with_output().unwrap().stdout, b"true\n");
}

#[test]
fn each_worker_gets_a_port_and_stays_confined() {
    let sandbox = Sandbox::new();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let connect = format!(
        "require('child_process').spawnSync('bash', ['-c', ': < /dev/tcp/127.0.0.1/{port}']).status"
    );
    sandbox.write("a.ts", plugin("a", "t", &connect));
    sandbox.write("b.ts", plugin("b", "u", "1"));
    let (child, _stderr, urls) = start(
        &sandbox,
        &[
            "call",
            "t",
            "--plugin",
            "a.ts",
            "--plugin",
            "b.ts",
            &format!("--inspect={port}"),
        ],
        2,
    );
    let ports: Vec<_> = urls
        .iter()
        .map(|url| {
            url.split(['/', ':'])
                .nth(4)
                .unwrap()
                .parse::<u16>()
                .unwrap()
        })
        .collect();
    assert!(
        ports[0] != ports[1] && ports.iter().all(|other| *other > port),
        "{urls:?}"
    );
    assert_eq!(child.wait_with_output().unwrap().stdout, b"1\n");
}

#[test]
fn verbose_shows_logs_under_the_plugins_name() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.ts",
        plugin("weather", "t", "console.error('printed'), 1").replace(
            "setup(api) {",
            "setup(api, ctx) { ctx.logger.log('ready', { a: 1 });",
        ),
    );
    assert_eq!(
        sandbox
            .clinch(&["call", "t", "--plugin", "a.ts"])
            .success()
            .stderr,
        ""
    );
    let stderr = sandbox
        .clinch(&["call", "t", "--plugin", "a.ts", "--verbose"])
        .success()
        .stderr;
    assert_contains(&stderr, "[weather] log: ready {\"a\":1}\n");
    assert_contains(&stderr, "[weather] printed\n");
}
