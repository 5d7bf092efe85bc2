//! Runs a command under `ptrace`, to see the steps by which it changes the disk, or to kill it at one.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{io, mem, ptr};

#[derive(Debug, PartialEq)]
pub enum Step {
    Rename { from: PathBuf, to: PathBuf },
    Sync(PathBuf),
    SyncFileSystem,
}

/// Returns the steps of the process and its threads, or `None` if `is_fatal` chose one before which
/// it was killed.
pub fn trace(command: &mut Command, mut is_fatal: impl FnMut(&Step) -> bool) -> Option<Vec<Step>> {
    let request = |request, pid: i32, address: usize, data: usize| {
        // SAFETY: only `PTRACE_GET_SYSCALL_INFO` is given a pointer, and that with its size.
        unsafe { libc::ptrace(request, pid, address, data) }
    };
    let trace_me = move || match request(libc::PTRACE_TRACEME, 0, 0, 0) {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    };
    // SAFETY: it makes one system call.
    unsafe { command.pre_exec(trace_me) };
    let command = command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let main = command.process_group(0).spawn().unwrap().id() as i32;
    let mut steps = Some(Vec::new());
    loop {
        let mut status = 0;
        // SAFETY: `status` outlives the call.
        let thread = unsafe { libc::waitpid(-main, &mut status, libc::__WALL) };
        assert!(thread > 0, "{}", io::Error::last_os_error());
        if !libc::WIFSTOPPED(status) {
            if thread != main {
                continue;
            }
            assert!(steps.is_none() || status == 0, "it ended with {status}");
            return steps;
        }
        let mut passed_on = 0;
        match libc::WSTOPSIG(status) {
            libc::SIGTRAP | libc::SIGSTOP => {
                let options = libc::PTRACE_O_TRACESYSGOOD | libc::PTRACE_O_TRACECLONE;
                request(libc::PTRACE_SETOPTIONS, thread, 0, options as usize);
            }
            signal if signal == libc::SIGTRAP | 0x80 => {
                // SAFETY: it is plain data.
                let mut info: libc::ptrace_syscall_info = unsafe { mem::zeroed() };
                let (size, address) = (size_of_val(&info), ptr::from_mut(&mut info) as usize);
                request(libc::PTRACE_GET_SYSCALL_INFO, thread, size, address);
                match step(thread, &info) {
                    Some(step) if steps.is_some() && is_fatal(&step) => {
                        steps = None;
                        // SAFETY: it takes no pointer.
                        unsafe { libc::kill(main, libc::SIGKILL) };
                    }
                    step => steps
                        .iter_mut()
                        .zip(step)
                        .for_each(|(all, it)| all.push(it)),
                }
            }
            signal => passed_on = signal as usize,
        }
        request(libc::PTRACE_SYSCALL, thread, 0, passed_on);
    }
}

fn step(thread: i32, info: &libc::ptrace_syscall_info) -> Option<Step> {
    // SAFETY: `op` says which member the kernel has filled in.
    let call = (info.op == libc::PTRACE_SYSCALL_INFO_ENTRY).then_some(unsafe { info.u.entry })?;
    let path = |index: usize| {
        let mut bytes = [0; 4096];
        let memory = File::open(format!("/proc/{thread}/mem")).ok()?;
        memory.read_at(&mut bytes, call.args[index]).ok()?;
        let text = std::ffi::CStr::from_bytes_until_nul(&bytes).ok()?;
        Some(PathBuf::from(text.to_str().ok()?))
    };
    let (from, to) = match call.nr as libc::c_long {
        libc::SYS_fsync => {
            let file = fs::read_link(format!("/proc/{thread}/fd/{}", call.args[0]));
            return file.ok().map(Step::Sync);
        }
        libc::SYS_syncfs => return Some(Step::SyncFileSystem),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_rename => (path(0)?, path(1)?),
        libc::SYS_renameat | libc::SYS_renameat2 => (path(1)?, path(3)?),
        _ => return None,
    };
    Some(Step::Rename { from, to })
}
