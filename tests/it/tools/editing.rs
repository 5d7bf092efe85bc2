//! `editor` and `apply_patch`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::thread;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{call, failure, result};
use crate::support::{Sandbox, assert_contains, eventually, through, walk};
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
fn what_was_approved_is_applied_unless_the_same_lines_have_changed_since() {
    for (meanwhile, after) in [
        ("old\nthe user's line\n", "new\nthe user's line\n"),
        // A merge would guess which of the two is the old one.
        ("old\nold\n", "old\nold\n"),
        ("old, says the user\n", "old, says the user\n"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("a.txt", "old\n");
        let input = json!({ "path": "a.txt", "old_text": "old", "new_text": "new" }).to_string();
        let mut terminal = Terminal::start(sandbox.command(&["call", "editor", &input]));
        terminal.wait_for("+new");
        sandbox.write("a.txt", meanwhile);
        terminal.answer("[N]o:", "y");
        assert_eq!(terminal.status(), Some(0));
        assert_eq!(sandbox.read("a.txt"), after);
    }
}

#[test]
fn edits_of_different_lines_all_land_when_made_at_once() {
    let sandbox = &Sandbox::new();
    let lines = |word| (0..20).map(move |number| format!("<{word} {number}>\n"));
    sandbox.write("a.txt", lines("old").collect::<String>());
    thread::scope(|scope| {
        for (old, new) in lines("old").zip(lines("new")) {
            scope.spawn(move || result(&replace(sandbox, "a.txt", &old, &new)).to_owned());
        }
    });
    assert_eq!(sandbox.read("a.txt"), lines("new").collect::<String>());
}

#[test]
fn each_line_keeps_its_own_ending() {
    let sandbox = Sandbox::new();
    sandbox.write("run.sh", "#!/bin/sh\necho hi\n# x\r\n");
    result(&replace(&sandbox, "run.sh", "/sh", "/bash\nset -e"));
    result(&replace(&sandbox, "run.sh", "hi\n# x", "ho\n# y"));
    let expected = "#!/bin/bash\nset -e\necho ho\n# y\r\n";
    assert_eq!(sandbox.read("run.sh"), expected);
}

#[cfg(target_os = "linux")]
#[test]
fn an_edit_neither_drops_nor_adds_an_acl_or_an_attribute() {
    const ACL: &str = "system.posix_acl_access";
    // Linux's form of `user::rw-,user:<id>:r--,group::---,mask::r--,other::---`.
    let acl = |id: u32| {
        let entries: [(u16, u16, u32); 5] =
            [(1, 6, !0), (2, 4, id), (4, 0, !0), (16, 4, !0), (32, 0, !0)];
        let mut bytes = 2_u32.to_le_bytes().to_vec();
        for (tag, rights, id) in entries {
            bytes.extend([tag.to_le_bytes(), rights.to_le_bytes()].concat());
            bytes.extend(id.to_le_bytes());
        }
        bytes
    };
    let sandbox = Sandbox::new();
    let [shared, plain] = ["shared", "plain"].map(|name| sandbox.write(name, "old\n"));
    xattr::set(&shared, ACL, &acl(1001)).unwrap();
    xattr::set(&shared, "user.note", b"kept").unwrap();
    xattr::set(&sandbox.root, "system.posix_acl_default", &acl(1002)).unwrap();

    result(&replace(&sandbox, "shared", "old", "new"));
    result(&patch(
        &sandbox,
        "*** Update File: shared\n*** Move to: moved",
    ));
    result(&replace(&sandbox, "plain", "old", "new"));
    let moved = |name| xattr::get(sandbox.at("moved"), name).unwrap();
    assert_eq!(moved(ACL), Some(acl(1001)));
    assert_eq!(moved("user.note"), Some(b"kept".into()));
    assert_eq!(xattr::get(plain, ACL).unwrap(), None);
}

#[test]
fn the_next_edit_clears_what_a_killed_one_left() {
    let sandbox = Sandbox::new();
    let kept = [".clinch-config", "a.txt"].map(|name| sandbox.write(name, "old\n"));
    sandbox.write(".clinch-Ab3dE9.staged", "half");
    result(&replace(&sandbox, "a.txt", "old", "new"));
    assert_eq!(walk(&sandbox.root), kept);
}

#[test]
fn a_tilde_makes_no_folder() {
    let sandbox = Sandbox::new();
    for item in [
        call(
            &sandbox,
            "editor",
            json!({ "path": "~/x", "new_text": "x" }),
        ),
        patch(&sandbox, "*** Add File: ~/x\n+x"),
    ] {
        assert_contains(failure(&item), "give an absolute path");
    }
    assert!(!sandbox.at("~").exists());
}

#[test]
fn a_patch_may_have_more_folders_than_the_process_may_open() {
    let sandbox = Sandbox::new();
    let files: String = (0..300)
        .map(|n| format!("*** Add File: {n}/file\n+{n}\n"))
        .collect();
    let input = json!({ "input": format!("*** Begin Patch\n{files}*** End Patch") }).to_string();
    let clinch = sandbox.command(&["call", "apply_patch", &input, "--yes"]);
    let mut limited = through(
        "/bin/sh",
        &["-c", "ulimit -n 128; exec \"$@\"", "sh"],
        &clinch,
    );
    result(&sandbox.run(&mut limited, "").success().json());
    assert_eq!(walk(&sandbox.root).len(), 300);
}

#[test]
fn an_edit_that_is_interrupted_while_it_waits_for_its_turn_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("sub/file", "old");
    let turn = fs::File::open(sandbox.at("sub")).unwrap();
    turn.lock().unwrap();
    let input = json!({ "path": "sub/file", "old_text": "old", "new_text": "new" }).to_string();
    let mut edit = sandbox
        .command(&["call", "editor", &input, "--yes"])
        .spawn()
        .unwrap();
    let open_files = format!("/proc/{}/fd", edit.id());
    eventually("it waits", || {
        let mut open = walk(open_files.as_ref())
            .into_iter()
            .flat_map(fs::read_link);
        open.any(|path| path == sandbox.at("sub"))
    });
    kill_process(Pid::from_child(&edit), Signal::INT).unwrap();
    assert_eq!(edit.wait().unwrap().code(), Some(130));
    assert_eq!(sandbox.read("sub/file"), "old");
}
