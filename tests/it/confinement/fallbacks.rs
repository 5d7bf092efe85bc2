//! Kernels that lack something, imitated by a seccomp filter around clinch.

use std::os::unix::process::CommandExt;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::{CALL, write_tool};
use crate::support::{Run, Sandbox, assert_contains};

pub fn call_without(sandbox: &Sandbox, system_call: i64, tool: &str, flags: &[&str]) -> Run {
    let filter = SeccompFilter::new(
        [(system_call, Vec::new())].into(),
        SeccompAction::Allow,
        SeccompAction::Errno(libc::ENOSYS as u32),
        std::env::consts::ARCH.try_into().unwrap(),
    );
    let program = BpfProgram::try_from(filter.unwrap()).unwrap();
    write_tool(sandbox, tool);
    let mut command = sandbox.command(&[&CALL, flags].concat());
    // SAFETY: it makes two system calls, and allocates only if they fail.
    unsafe {
        command
            .pre_exec(move || seccompiler::apply_filter(&program).map_err(std::io::Error::other));
    }
    sandbox.run(&mut command, "")
}

#[test]
fn without_landlock_the_runtime_confines_and_programs_need_a_grant() {
    let sandbox = Sandbox::new();
    let secret = sandbox.write("home/notes/secret", "dummy");
    std::os::unix::fs::symlink(&secret, sandbox.at("link")).unwrap();
    let call = |tool: &str, flags: &[&str]| {
        call_without(&sandbox, libc::SYS_landlock_create_ruleset, tool, flags)
    };

    let run = call(
        "fs.writeFileSync('a', 'own'), fs.readFileSync('a', 'utf8')",
        &[],
    )
    .success();
    assert_eq!(run.json(), "own");
    assert_contains(run.stderr, "lacks Landlock");
    let database = format!(
        "new (require('node:sqlite').DatabaseSync)('{}.db')",
        secret.display()
    );
    for (tool, refusal) in [
        (&*format!("fs.readFileSync({secret:?})"), "may not read"),
        (&format!("require({secret:?})"), "may not read"),
        ("fs.readFileSync('link')", "may not read"),
        ("fs.writeFileSync('link', '')", "may not write"),
        (&database, "may not write"),
        ("fetch('http://127.0.0.1:2')", "may not reach"),
        ("sh('true')", "p.ts --run"),
        ("process.dlopen({}, './a')", "p.ts --run"),
        ("process.kill(process.ppid, 'SIGWINCH')", "p.ts --run"),
    ] {
        assert_contains(call(tool, &[]).exits(1).stderr, refusal);
    }
    assert_eq!(
        call("sh('echo ran')", &["--allow-run"]).success().json(),
        "ran"
    );
}

#[test]
fn without_user_namespaces_the_gap_is_reported_and_the_rest_holds() {
    let sandbox = Sandbox::new();
    sandbox.write(".git/config", "");
    sandbox.write("home/secret", "dummy");
    for missing in [libc::SYS_unshare, libc::SYS_mount] {
        let call = |tool| call_without(&sandbox, missing, tool, &[]);
        assert_contains(
            call("1").success().stderr,
            "user namespaces are not available",
        );
        assert_contains(
            call("fs.writeFileSync('.git/config', 'x')").exits(1).stderr,
            "it is protected",
        );
        assert_contains(call("sh('cat ~/secret')").error(), "Permission denied");
    }
}
