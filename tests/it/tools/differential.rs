//! The same calls under the SDK's own tools give the same outputs, and leave the same files.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use regex::Regex;
use serde_json::{Value, json};

use super::attempt;
use crate::peer;
use crate::support::{Sandbox, walk};

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    let lines = |count, line: &dyn Fn(usize) -> String| (1..=count).map(line).collect::<String>();
    sandbox.write("a.txt", "one\ntwo é😀 Two\nthree\nfour\nfive\nsix\n");
    sandbox.write("crlf.txt", "alpha\r\nbeta\r\ngamma\r\n");
    sandbox.write("open.txt", "no\nfinal newline");
    sandbox.write("empty.txt", "");
    sandbox.write("long.txt", lines(3000, &|n| format!("row {n}\n")));
    sandbox.write("endless.txt", "x\n".repeat(60_000));
    sandbox.write(
        "wide.txt",
        lines(60, &|n| format!("{}\n", "😀".repeat(975 + n))),
    );
    sandbox.write("shot 9\u{202f}AM.PNG", [137, 80, 78, 71, 0, 255]);
    sandbox.write(
        "src/f.ts",
        "class F {\n  go() {\n    say(“hi”);  \n  }\n}\n// end\n",
    );
    sandbox.write("node_modules/m/index.js", "two\n");
    sandbox
}

/// Serves a few pages on loopback, for as long as the tests run.
fn pages() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let html = "<!doctype html><title>T</title><style>p { a: b }</style><script>if (a < b) x('<p>')</script>\
                <p>One &amp; <b>two</b></p><!-- no -->\n<ul><li>&lt;3&#33;&nbsp;é</ul>";
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let (head, body) = match request.first().and_then(|line| line.split(' ').nth(1)) {
                Some("/page") => (
                    "200 OK\r\ncontent-type: text/html; charset=utf-8",
                    html.into(),
                ),
                Some("/data") => (
                    "200 OK\r\ncontent-type: application/json",
                    r#"{"b":[1,{}],"a":"é"}"#.into(),
                ),
                Some("/long") => ("200 OK\r\ncontent-type: text/plain", "😀".repeat(30_000)),
                Some("/huge") => ("200 OK", "x".repeat(5_000_001)),
                Some("/moved") => ("302 Found\r\nlocation: /data", String::new()),
                _ => ("404 Not Found", String::new()),
            };
            let length = body.len();
            let _ = write!(
                stream,
                "HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
            );
        }
    });
    origin
}

fn calls() -> Vec<(&'static str, Value)> {
    let range = |path, start: Value, end: Value| json!({ "path": path, "start_line": start, "end_line": end });
    let origin = pages();
    let urls =
        ["page", "data", "long", "huge", "moved", "gone"].map(|page| format!("{origin}/{page}"));
    let urls = urls
        .into_iter()
        .chain(["file:///a.txt".into(), "no url".into()]);
    let requests: Vec<_> = urls
        .map(|url| json!({ "url": url, "prompt": "What is it?" }))
        .collect();
    let many: Vec<_> = (1..=300).map(|n| format!("row {n}\n")).collect();
    let patch = |body: &str| {
        (
            "apply_patch",
            json!({ "input": format!("*** Begin Patch\n{body}\n*** End Patch") }),
        )
    };
    vec![
        (
            "read_files",
            json!({ "files": [
            "a.txt", "crlf.txt", "open.txt", "empty.txt", "long.txt", "endless.txt", "wide.txt", "shot 9 AM.PNG", "gone", "src",
            range("a.txt", json!("2"), json!(3)), range("a.txt", json!(5), json!(null)), range("a.txt", json!(null), json!(99)),
            range("a.txt", json!(3), json!(2)), range("a.txt", json!(50), json!(60)), range("long.txt", json!(95), json!(2500)),
            { "filePath": "a.txt", "extra": 1 }, "long.txt", { "start_line": 2999 },
        ] }),
        ),
        ("read_files", json!("a.txt")),
        ("read_files", json!({ "file_paths": ["open.txt"] })),
        ("read_files", json!({ "files": [{ "path": 3 }] })),
        (
            "search_codebase",
            json!({ "queries": ["two", "class F {", r"(?<=say\()\S+(?=\))", "^row 1\\d*$", "absent", "(", "-x"] }),
        ),
        ("search_codebase", json!("three")),
        (
            "run_commands",
            json!({ "commands": [
            "echo out; echo err >&2", "echo so far; exit 3", "exit 1", "kill -TERM $$", "pwd", "read line; echo $?",
            "for i in {1..20000}; do echo é$i; done", format!(": {}", "x".repeat(300)),
            "/bin/cat <<'END'", "$HOME", "END", { "command": "/bin/echo", "args": ["a  b"] },
        ] }),
        ),
        ("run_commands", json!({ "cmd": "echo short" })),
        ("run_commands", json!({ "commands": [] })),
        ("fetch_web_content", json!({ "requests": requests })),
        (
            "editor",
            json!({ "path": "new/deep/n.txt", "new_text": "made\n", "old_text": null }),
        ),
        (
            "editor",
            json!({ "path": "a.txt", "old_text": "three\nfour", "new_text": "3 $& \n4\n4.5" }),
        ),
        (
            "editor",
            json!({ "path": "crlf.txt", "old_text": "alpha\nbeta", "new_text": "alpha\nb\nc" }),
        ),
        (
            "editor",
            json!({ "path": "long.txt", "old_text": many.concat(), "new_text": "first\n" }),
        ),
        (
            "editor",
            json!({ "path": "crlf.txt", "insert_line": "2", "new_text": "x\ny" }),
        ),
        (
            "editor",
            json!({ "path": "open.txt", "insert_line": 3, "new_text": "last" }),
        ),
        (
            "editor",
            json!({ "path": "open.txt", "insert_line": 5, "new_text": "too far" }),
        ),
        (
            "editor",
            json!({ "path": "a.txt", "old_text": "e", "new_text": "often" }),
        ),
        ("editor", json!({ "path": "a.txt", "new_text": "whole" })),
        ("editor", json!({ "path": "../out.txt", "new_text": "" })),
        (
            "editor",
            json!({ "path": "big.txt", "new_text": "😀".repeat(3001) }),
        ),
        patch(
            "*** Add File: p/q.txt\n+a\n+b\n*** Delete File: empty.txt\n*** Update File: crlf.txt\n*** Move to: m/c.txt\n@@\n-gamma\n+g\n+h",
        ),
        patch(
            "*** Update File: src/f.ts\n@@ go() {\n-    say(\"hi\");\n+    say(1);\n@@\n-}\n+};\n // end",
        ),
        patch("*** Update File: a.txt\n+top\n@@\n   five\n-six\n+6"),
        (
            "apply_patch",
            json!(
                "apply_patch <<EOF\n*** Update File: open.txt\n-last\n+end\n*** End of File\nEOF"
            ),
        ),
        patch("*** Add File: a.txt\n+again"),
        patch("*** Add File: never.txt\n+x\n*** Update File: a.txt\n-nothing like this at all\n+y"),
        (
            "apply_patch",
            json!("*** Begin Patch\n*** Delete File: a.txt"),
        ),
    ]
}

/// Without what is worded differently: errors, and the advice in a notice.
fn comparable(mut output: Value) -> Value {
    let advice = Regex::new(
        r"(\[Showing lines [^.]*\.|chars total\.|more chars|\(Showing first 100 results\.)[^\]\n]*|Searched \d+ files",
    )
    .unwrap();
    let items = match &mut output {
        Value::Array(items) => &mut items[..],
        item => std::slice::from_mut(item),
    };
    for item in items.iter_mut().filter_map(Value::as_object_mut) {
        if item["result"] == "" && item["success"] == false {
            item["error"] = true.into();
        }
        for text in item.values_mut() {
            if let Value::String(text) = text {
                // A command with arguments is shown as a shell would take it.
                *text = advice.replace_all(text, "$1").replace("'a  b'", "\"a  b\"");
            }
        }
    }
    output
}

#[test]
fn the_tools_answer_as_clines_do() {
    let (ours, theirs, calls) = (project(), project(), calls());
    let mut node = peer::program("node", &theirs);
    node.arg(peer::path("built-in-tools.mjs"));
    let expected = theirs
        .run(&mut node, &json!(calls).to_string())
        .success()
        .json();
    for (index, (tool, input)) in calls.into_iter().enumerate() {
        let run = attempt(&ours, tool, input);
        let output = match expected[index].is_string() {
            true if run.json()["error"]
                .as_str()
                .is_some_and(|it| it.contains("invalid input")) =>
            {
                continue;
            }
            _ => comparable(run.success().json()),
        };
        let expected = comparable(expected[index].clone());
        for (item, expected) in output
            .as_array()
            .into_iter()
            .flatten()
            .zip(expected.as_array().into_iter().flatten())
        {
            assert_eq!(item, expected, "call {index}, {tool}");
        }
        assert_eq!(output, expected, "call {index}, {tool}");
    }
    let files = |sandbox: &Sandbox| -> Vec<_> {
        let paths = walk(&sandbox.root).into_iter();
        paths
            .map(|path| {
                (
                    fs::read(&path).unwrap(),
                    path.strip_prefix(&sandbox.root).unwrap().to_owned(),
                )
            })
            .collect()
    };
    assert!(files(&ours) == files(&theirs));
}
