//! What plugins do every day needs no grant, or only one to write the workspace.

use std::process::Command;

use serde_json::json;

use super::{call, write_tool};
use crate::support::{Sandbox, WRITE_WORKSPACE, assert_contains};

fn shell(sandbox: &Sandbox, script: &str) {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(&sandbox.root);
    sandbox.run(shell.env("HOME", &sandbox.home), "").success();
}

#[track_caller]
fn assert_prints(sandbox: &Sandbox, flags: &[&str], script: &str, expected: &str) {
    write_tool(sandbox, &format!("sh({script:?})"));
    let run = call(sandbox, flags).success();
    assert_eq!((run.json(), &*run.stderr), (json!(expected), ""));
}

#[test]
fn git_works_with_the_users_settings_less_their_credentials() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "home/.gitconfig",
        "[user]\n\tname = Test\n[include]\n\tpath = more\n[core]\n\texcludesFile = ~/ignored\n\
         [credential]\n\thelper = store\n[url \"https://t:dummy@example.test/\"]\n\tinsteadOf = e:\n",
    );
    sandbox.write(
        "home/more",
        "[user] email = test@example.test\n[http]\nextraHeader = dummy\n",
    );
    sandbox.write("home/ignored", "*.log\n");
    shell(&sandbox, "git init -q; touch a");
    let script = "git add a && git commit -qm one && git checkout -qb other && git log --format='%an %ae' && git check-ignore a.log 2>&1";
    assert_prints(
        &sandbox,
        &["--allow-write=${workspace}/.git"],
        script,
        "Test test@example.test\na.log",
    );
    assert_prints(
        &sandbox,
        &[],
        "git config --list | grep -c -e dummy -e helper || true",
        "0",
    );
}

#[test]
fn git_works_from_a_sub_folder_and_in_a_work_tree() {
    let sandbox = Sandbox::new();
    shell(
        &sandbox,
        "git init -q; mkdir sub; echo '*.env' > .gitignore; git add .;
         git -c user.name=t -c user.email=t@example.test commit -qm one; git worktree add -q ../tree",
    );
    for workspace in ["sub", "../tree"] {
        assert_prints(
            &sandbox,
            &["--workspace", workspace],
            "git check-ignore a.env; git log --format=%s",
            "a.env\none",
        );
    }
}

#[test]
fn compilers_and_shells_work_and_leave_no_trace() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "#include <stdio.h>\nint main() { puts(\"built\"); }");
    assert_prints(
        &sandbox,
        &[WRITE_WORKSPACE],
        "cc a.c && bash -c 'cat <(./a.out) <<< x' 2> /dev/null && rm a.c a.out",
        "built",
    );
    assert_eq!(std::fs::read_dir(&sandbox.root).unwrap().count(), 0);
}

#[test]
fn git_reads_a_repository_that_has_credentials_and_secrets() {
    let sandbox = Sandbox::new();
    shell(
        &sandbox,
        "git init -q; echo a > a; echo b > .npmrc; git add .; git -c user.name=t -c user.email=t@example.test commit -qm one
         git remote add origin https://u:dummy@example.test/r; git config http.extraHeader dummy
         git config include.path ~/login; git config -f ~/login user.name dummy; echo c > a; touch .env",
    );
    let script = "git remote get-url origin; git status --short a .env; git diff --name-only a; git log --format=%s; git config user.name || true";
    assert_prints(
        &sandbox,
        &[],
        script,
        "https://example.test/r\n M a\n?? .env\na\none",
    );
}

#[test]
fn the_data_folder_lasts_and_the_temporary_one_does_not() {
    let sandbox = Sandbox::new();
    let script =
        "echo a >> $CLINCH_PLUGIN_DATA/n; echo b >> $TMPDIR/n; cat $CLINCH_PLUGIN_DATA/n $TMPDIR/n";
    assert_prints(&sandbox, &[], script, "a\nb");
    assert_prints(&sandbox, &[], script, "a\na\nb");
}

#[test]
fn a_workspace_that_holds_the_home_folder_is_closed() {
    let sandbox = Sandbox::new();
    sandbox.write("home/file", "");
    for workspace in ["../home", ".."] {
        write_tool(&sandbox, "fs.readFileSync(process.env.HOME + '/file')");
        let run = call(&sandbox, &["--workspace", workspace]).exits(1);
        assert_contains(run.stderr, "this workspace contains your home folder");
        write_tool(&sandbox, "sh('cat ~/file')");
        assert_contains(
            call(&sandbox, &["--workspace", workspace]).error(),
            "Permission denied",
        );
    }
}

#[test]
fn git_cleans_and_stashes() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "home/.gitconfig",
        "[user]\nname = t\nemail = t@example.com\n[core]\nexcludesFile = ~/ignore\n",
    );
    sandbox.write("home/ignore", "kept");
    sandbox
        .run(
            std::process::Command::new("git")
                .args(["init", "-q"])
                .current_dir(&sandbox.root),
            "",
        )
        .success();
    write_tool(
        &sandbox,
        "sh('touch a kept; git add .; git commit -qm a; touch b; git stash -qu; touch c; git clean -qfd && git stash drop -q && git branch config && git rev-parse -q config >/dev/null && ls')",
    );
    let run = call(&sandbox, &[WRITE_WORKSPACE]).success();
    assert_eq!((run.json(), &*run.stderr), (json!("a\nkept"), ""));
}

#[test]
fn asking_whether_a_special_file_exists_is_no_error() {
    let sandbox = Sandbox::new();
    write_tool(
        &sandbox,
        "['/proc/version', '/proc/absent'].map((path) => fs.existsSync(path))",
    );
    assert_eq!(
        call(&sandbox, &[]).success().json(),
        serde_json::json!([true, false])
    );
}
