//! `read_files` and `search_codebase`.

use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::json;

use super::{attempt, call, failure, result};
use crate::support::{Sandbox, assert_contains};

#[test]
fn only_what_is_really_inside_the_workspace_is_read_unasked() {
    let sandbox = Sandbox::new();
    let outside = sandbox.write("home/notes.txt", "dummy secret\n");
    sandbox.write("inside.txt", "no secret\n");
    symlink(&outside, sandbox.at("link.txt")).unwrap();
    symlink(&outside, sandbox.at("it’s.txt")).unwrap();
    symlink(&sandbox.home, sandbox.at("folder")).unwrap();
    symlink("inside.txt", sandbox.at("near.txt")).unwrap();
    let unasked = |tool, text: &str| sandbox.clinch(&["call", tool, &json!(text).to_string()]);

    let near = unasked("read_files", "near.txt").success().json();
    assert_eq!(result(&near[0]), "1 | no secret");
    for path in [
        "link.txt",
        "it's.txt",
        "folder/notes.txt",
        "gone/../link.txt",
        "../home/notes.txt",
    ] {
        assert_contains(unasked("read_files", path).error(), "approval");
    }
    assert_eq!(
        result(&call(&sandbox, "read_files", json!("link.txt"))[0]),
        "1 | dummy secret"
    );
    assert_eq!(
        result(&unasked("search", "secret").success().json()[0]),
        "Found 1 result for pattern: secret\nSearched 1 files.\n\ninside.txt:1:4\n> 1: no secret\n"
    );
}

#[test]
fn odd_files_neither_hang_nor_spoil_a_batch() {
    let sandbox = Sandbox::new();
    let fifo = Command::new("mkfifo").arg(sandbox.at("pipe")).status();
    assert!(fifo.unwrap().success());
    symlink("loop", sandbox.at("loop")).unwrap();
    let huge = std::fs::File::create(sandbox.at("huge.txt")).unwrap();
    huge.set_len(100_000_001).unwrap();
    sandbox.write("saved.txt", b"\xef\xbb\xbfword\r\ncaf\xe9 word\r\n");
    sandbox.write("blob.bin", b"\0word");

    let items = call(
        &sandbox,
        "read_file",
        json!(["pipe", "/dev/zero", "loop", "huge.txt", "saved.txt"]),
    );
    for index in 0..3 {
        assert_contains(failure(&items[index]), "not a regular file");
    }
    assert_contains(failure(&items[3]), "the limit is 100000000");
    assert_eq!(result(&items[4]), "1 | word\n2 | caf\u{fffd} word");
    let found = call(&sandbox, "search_codebase", json!(["^word$", "word$"]));
    assert_contains(result(&found[0]), "saved.txt:1:1\n> 1: word\n");
    assert_contains(result(&found[1]), "Found 2 results");
    assert_contains(
        attempt(&sandbox, "read_files", json!(vec!["a"; 257])).error(),
        "at most 256",
    );
}

#[test]
fn odd_files_are_read_and_do_not_spoil_a_search() {
    let sandbox = Sandbox::new();
    let wide = "\u{feff}needle\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes);
    sandbox.write("wide.txt", wide.collect::<Vec<_>>());
    sandbox.write("a.min.js", "x".repeat(1_200_000));
    assert_eq!(
        result(&call(&sandbox, "read_files", json!("wide.txt"))[0]),
        "1 | needle"
    );
    let found = call(&sandbox, "search", json!("needle(?!s)"));
    assert!(result(&found[0]).contains("wide.txt:1:1"), "{found}");
}

#[test]
fn the_images_of_one_call_share_a_budget() {
    let sandbox = Sandbox::new();
    sandbox.write("large.png", vec![0; 7_000_000]);
    sandbox.write("small.png", "x");
    let files =
        ["large", "large", "large", "small"].map(|it| json!({ "path": format!("{it}.png") }));
    let items = call(&sandbox, "read_files", json!({ "files": files }));
    assert_contains(failure(&items[2]), "limited to 20 MB; read it in another");
    assert!(
        [0, 1, 3]
            .iter()
            .all(|index| items[index]["success"] == true)
    );
}
