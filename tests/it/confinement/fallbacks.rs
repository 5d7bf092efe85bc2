//! Kernels that lack something, imitated by a seccomp filter around clinch.

use std::os::fd::{FromRawFd, IntoRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::{CALL, write_tool};
use crate::support::{Run, Sandbox, WRITE_WORKSPACE, assert_contains};

/// Has those system calls fail in the command, and in all that it starts.
pub fn refuse(command: &mut Command, calls: &[i64], errno: i32) {
    let filter = SeccompFilter::new(
        calls.iter().map(|call| (*call, Vec::new())).collect(),
        SeccompAction::Allow,
        SeccompAction::Errno(errno as u32),
        std::env::consts::ARCH.try_into().unwrap(),
    );
    let program = BpfProgram::try_from(filter.unwrap()).unwrap();
    // SAFETY: it makes two system calls, and allocates only if they fail.
    unsafe {
        command
            .pre_exec(move || seccompiler::apply_filter(&program).map_err(std::io::Error::other));
    }
}

pub fn without_landlock(command: &mut Command) {
    refuse(command, &[libc::SYS_landlock_create_ruleset], libc::ENOSYS);
}

/// Takes the one listener that a process can have, as WSL 2 does.
pub fn without_broker(command: &mut Command) {
    let take = || {
        let code = (libc::BPF_RET | libc::BPF_K) as u16;
        let mut allow = libc::sock_filter {
            code,
            jt: 0,
            jf: 0,
            k: libc::SECCOMP_RET_ALLOW,
        };
        let program = libc::sock_fprog {
            len: 1,
            filter: &raw mut allow,
        };
        let (mode, flags) = (
            libc::SECCOMP_SET_MODE_FILTER,
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER,
        );
        // SAFETY: the program outlives the call, which makes the descriptor. Its copy stays open in clinch.
        let listener = unsafe {
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            OwnedFd::from_raw_fd(
                libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) as i32,
            )
        };
        let _ = rustix::io::dup(listener)?.into_raw_fd();
        Ok(())
    };
    // SAFETY: it only makes system calls.
    unsafe { command.pre_exec(take) };
}

pub fn call_on(sandbox: &Sandbox, system: fn(&mut Command), tool: &str, flags: &[&str]) -> Run {
    write_tool(sandbox, tool);
    let mut command = sandbox.command(&[&CALL, flags].concat());
    system(&mut command);
    sandbox.run(&mut command, "")
}

#[test]
fn without_landlock_the_runtime_confines_and_programs_need_a_grant() {
    only_the_runtime_confines(without_landlock, "lacks Landlock");
}

#[test]
fn without_a_broker_the_runtime_confines_and_programs_need_a_grant() {
    only_the_runtime_confines(without_broker, "WSL 2");
}

fn only_the_runtime_confines(system: fn(&mut Command), cause: &str) {
    let sandbox = Sandbox::new();
    let secret = sandbox.write("home/notes/secret", "dummy");
    std::os::unix::fs::symlink(&secret, sandbox.at("link")).unwrap();
    sandbox.write(".env", "dummy");
    sandbox.write("deploy", "-----BEGIN PRIVATE KEY-----");
    sandbox.write("sub/.git/config", "[http]\nextraHeader = dummy");
    let call = |tool: &str, flags: &[&str]| {
        call_on(
            &sandbox,
            system,
            tool,
            &[flags, &[WRITE_WORKSPACE]].concat(),
        )
    };

    let run = call(
        "fs.writeFileSync('a', 'own'), fs.readFileSync('a', 'utf8')",
        &[],
    )
    .success();
    assert_eq!(run.json(), "own");
    assert_contains(run.stderr, cause);
    let database = |file: &str| format!("new (require('node:sqlite').DatabaseSync)({file:?})");
    for (tool, refusal) in [
        (&*format!("fs.readFileSync({secret:?})"), "may not read"),
        (&format!("require({secret:?})"), "may not read"),
        ("fs.readFileSync('link')", "may not read"),
        ("fs.writeFileSync('link', '')", "may not write"),
        ("fs.readFileSync('.env')", "which is a secret"),
        ("require(process.cwd() + '/.env')", "which is a secret"),
        ("fs.readFileSync('deploy')", "which is a secret"),
        ("fs.readFileSync('sub/.git/config')", "which is a secret"),
        ("fs.renameSync('.env', 'b')", "which is a secret"),
        ("fs.writeFileSync('.mcp.json', '')", "it is protected"),
        (
            "Deno.removeSync('sub', { recursive: true })",
            "it is protected",
        ),
        (
            &database(&format!("{}.db", secret.display())),
            "may not write",
        ),
        ("fetch('http://127.0.0.1:2')", "may not reach"),
        ("fs.mkdirSync('d'), fs.renameSync('d', 'b')", "p.ts --run"),
        ("sh('true')", "p.ts --run"),
        ("process.dlopen({}, './a')", "p.ts --run"),
        ("process.kill(process.ppid, 'SIGWINCH')", "p.ts --run"),
    ] {
        assert_contains(call(tool, &[]).exits(1).stderr, refusal);
    }
    let run = call("fetch('http://127.0.0.1:2')", &["--allow-net=a.test"]);
    assert_contains(run.exits(1).stderr, "p.ts --net 127.0.0.1:2");
    assert_eq!(
        call("sh('echo ran')", &["--allow-run"]).success().json(),
        "ran"
    );

    let scripts = r#"{ "name": "s", "scripts": { "postinstall": "true" } }"#;
    sandbox.write("home/s/package.json", scripts);
    sandbox.write("home/s/index.ts", sandbox.read("home/code/p.ts"));
    let install = |flags: &[&str]| {
        let mut command = sandbox.command(
            &[
                &["plugin", "install", "../home/s", "--allow-scripts"],
                flags,
            ]
            .concat(),
        );
        system(&mut command);
        sandbox.run(&mut command, "")
    };
    assert_contains(install(&[]).exits(1).stderr, "add --allow-run");
    install(&["--allow-run"]).success();
}
