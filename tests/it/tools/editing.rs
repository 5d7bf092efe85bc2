//! `editor` and `apply_patch`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use super::{call, failure, result};
use crate::support::{Sandbox, assert_contains, walk};
use crate::terminal::Terminal;

fn patch(sandbox: &Sandbox, body: &str) -> Value {
    call(sandbox, "apply_patch", json!(body))
}

fn replace(sandbox: &Sandbox, path: &str, old: &str, new: &str) -> Value {
    call(
        sandbox,
        "editor",
        json!({ "path": path, "old_text": old, "new_text": new }),
    )
}

#[test]
fn an_edit_keeps_all_that_it_does_not_change() {
    let sandbox = Sandbox::new();
    let script = sandbox.write("run.sh", "\u{feff}a\r\nb\nc\r\n");
    fs::set_permissions(&script, Permissions::from_mode(0o750)).unwrap();
    symlink("run.sh", sandbox.at("link")).unwrap();

    result(&replace(&sandbox, "link", "a", "A\nA"));
    result(&call(
        &sandbox,
        "editor",
        json!({ "path": "run.sh", "insert_line": 1, "new_text": "top" }),
    ));
    assert!(sandbox.at("link").is_symlink());
    result(&patch(&sandbox, "*** Delete File: link"));
    result(&patch(
        &sandbox,
        "*** Update File: run.sh\n*** Move to: bin/run\n-top\n+first",
    ));
    assert_eq!(walk(&sandbox.root), [sandbox.at("bin/run")]);
    assert_eq!(
        sandbox.read("bin/run"),
        "\u{feff}first\r\nA\r\nA\r\nb\nc\r\n"
    );
    let mode = sandbox
        .at("bin/run")
        .metadata()
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o750);

    let latin = sandbox.write("latin.txt", b"caf\xe9\nx\n");
    assert_contains(
        failure(&replace(&sandbox, "latin.txt", "x", "y")),
        "not UTF-8",
    );
    assert_eq!(fs::read(latin).unwrap(), b"caf\xe9\nx\n");
    sandbox.write("overlap.txt", "aaa");
    assert_contains(
        failure(&replace(&sandbox, "overlap.txt", "aa", "b")),
        "multiple occurrences",
    );
}

#[test]
fn a_patch_that_cannot_apply_whole_changes_nothing() {
    let sandbox = Sandbox::new();
    let files = [
        ("a.js", "const limit = 100;\n"),
        ("b.js", "b\n"),
        ("c.js", "c\n"),
        ("d.js", "d\n"),
    ];
    let paths = files.map(|(name, text)| sandbox.write(name, text));
    let sound =
        "*** Update File: c.js\n-c\n+C\n*** Delete File: d.js\n*** Add File: new/e.js\n+e\n";
    for (last, cause) in [
        (
            "*** Update File: a.js\n-const count = 100;\n+x",
            "a.js: hunk 1 does not match",
        ),
        (
            "*** Update File: a.js\n*** Move to: b.js",
            "File already exists: b.js",
        ),
        ("*** Update File: new/../c.js\n-c\n+x", "twice"),
        ("*** Delete File: gone.js", "File not found"),
        ("*** Update File: b.js\n b\n\n+x", "line 9 of the patch"),
        // This fails only once the others have been written: by then `new` is a folder.
        ("*** Add File: new\n+x", "[root]/new: File exists"),
    ] {
        assert_contains(failure(&patch(&sandbox, &format!("{sound}{last}"))), cause);
        assert_eq!(walk(&sandbox.root), paths, "{last}");
        assert_eq!(
            files.map(|(name, _)| sandbox.read(name)),
            files.map(|(_, text)| text)
        );
        assert!(!sandbox.at("new").exists());
    }
}

#[test]
fn a_relative_path_cannot_leave_the_workspace_by_a_link() {
    let sandbox = Sandbox::new();
    let outside = sandbox.write("home/profile", "old\n");
    symlink(&sandbox.home, sandbox.at("out")).unwrap();
    symlink(sandbox.at("home/missing"), sandbox.at("dangling")).unwrap();
    for item in [
        replace(&sandbox, "out/profile", "old", "new"),
        call(
            &sandbox,
            "write_to_file",
            json!({ "path": "dangling", "content": "new" }),
        ),
        patch(&sandbox, "*** Delete File: out/profile"),
    ] {
        assert_contains(failure(&item), "leads out of the workspace, to [home]/");
    }
    result(&replace(
        &sandbox,
        outside.to_str().unwrap(),
        "old",
        "meant",
    ));
    assert_eq!(sandbox.read("home/profile"), "meant\n");
}

#[test]
fn what_was_approved_is_not_applied_to_a_file_that_has_changed_since() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", "old\n");
    let input = json!({ "path": "a.txt", "old_text": "old", "new_text": "new" }).to_string();
    let mut terminal = Terminal::start(sandbox.command(&["call", "editor", &input]));
    terminal.wait_for("+new");
    sandbox.write("a.txt", "old\nand the user's own line\n");
    terminal.answer("[N]o:", "y");
    assert_eq!(terminal.status(), Some(0));
    assert_eq!(sandbox.read("a.txt"), "old\nand the user's own line\n");
}
