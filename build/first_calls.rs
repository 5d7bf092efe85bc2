//! Lists a binary's functions in the order in which a command first calls them, so that
//! `scripts/release` can have the linker put them side by side.
//!
//! ```text
//! first-calls <binary> <list> <command>...
//! ```
//!
//! Every function of every process that runs the binary gets a breakpoint, which is removed when it
//! is hit. The binary must be linked at a fixed address. The names are added to the end of the list.

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
fn main() {
    panic!("this works on x86-64 Linux only");
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn main() -> std::io::Result<()> {
    tracer::main()
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod tracer {
    use std::collections::BTreeMap;
    use std::fs::{self, File};
    use std::io::{self, BufWriter, Write};
    use std::mem::offset_of;
    use std::os::unix::fs::FileExt;
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use libc::{c_int, c_uint, pid_t};

    const BREAKPOINT: u8 = 0xcc;
    const INSTRUCTION_POINTER: u64 = offset_of!(libc::user_regs_struct, rip) as u64;
    const FOLLOW_ALL: c_int = libc::PTRACE_O_TRACECLONE
        | libc::PTRACE_O_TRACEFORK
        | libc::PTRACE_O_TRACEVFORK
        | libc::PTRACE_O_TRACEEXEC
        | libc::PTRACE_O_EXITKILL;

    /// By address: the name, and the byte that the breakpoint has replaced.
    type Functions = BTreeMap<u64, (String, u8)>;

    pub fn main() -> io::Result<()> {
        let args: Vec<_> = std::env::args().skip(1).collect();
        let [binary, list, program, args @ ..] = &args[..] else {
            return Err(io::Error::other("this is for scripts/release to run"));
        };
        let mut functions = functions_of(binary)?;
        let binary = fs::canonicalize(binary)?;
        let mut list = BufWriter::new(File::options().append(true).create(true).open(list)?);

        let mut command = Command::new(program);
        // SAFETY: the closure makes one system call.
        unsafe {
            command.pre_exec(|| {
                ptrace(libc::PTRACE_TRACEME, 0, 0, 0);
                Ok(())
            })
        };
        let first = command.args(args).spawn()?.id() as pid_t;

        let (mut status, mut has_begun, mut has_succeeded) = (0, false, false);
        // SAFETY: it writes only `status`.
        while let thread @ 1.. = unsafe { libc::waitpid(-1, &mut status, libc::__WALL) } {
            if !libc::WIFSTOPPED(status) {
                has_succeeded |= thread == first && status == 0;
                continue;
            }
            let mut signal = libc::WSTOPSIG(status);
            if !has_begun || status >> 16 == libc::PTRACE_EVENT_EXEC {
                has_begun = true;
                ptrace(libc::PTRACE_SETOPTIONS, thread, 0, FOLLOW_ALL as u64);
                if fs::read_link(format!("/proc/{thread}/exe"))? == binary {
                    plant(thread, &mut functions)?;
                }
            } else if signal == libc::SIGTRAP && status >> 16 == 0 {
                let next = ptrace(libc::PTRACE_PEEKUSER, thread, INSTRUCTION_POINTER, 0);
                let address = next.wrapping_sub(1);
                if let Some((name, byte)) = functions.get(&address) {
                    writeln!(list, "{name}")?;
                    let word = ptrace(libc::PTRACE_PEEKTEXT, thread, address, 0);
                    let word = word & !0xff | u64::from(*byte);
                    ptrace(libc::PTRACE_POKETEXT, thread, address, word);
                    ptrace(libc::PTRACE_POKEUSER, thread, INSTRUCTION_POINTER, address);
                }
            }
            // These two are the tracing's own.
            if matches!(signal, libc::SIGTRAP | libc::SIGSTOP) {
                signal = 0;
            }
            ptrace(libc::PTRACE_CONT, thread, 0, signal as u64);
        }
        match has_succeeded {
            true => list.flush(),
            false => Err(io::Error::other(format!("{program} failed"))),
        }
    }

    fn functions_of(binary: &str) -> io::Result<Functions> {
        let table = Command::new("readelf").args(["-sW", binary]).output()?;
        let function = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            // V8's built-ins are one block, which it copies, breakpoints and all.
            [_, address, _, "FUNC", _, _, section, name]
                if section != "UND" && !name.starts_with("Builtins_") =>
            {
                Some((u64::from_str_radix(address, 16).ok()?, (name.to_owned(), 0)))
            }
            _ => None,
        };
        let table = String::from_utf8_lossy(&table.stdout);
        Ok(table.lines().filter_map(function).collect())
    }

    fn plant(process: pid_t, functions: &mut Functions) -> io::Result<()> {
        let (Some(&start), Some(&last)) = (functions.keys().next(), functions.keys().last()) else {
            return Err(io::Error::other("the binary has no symbols"));
        };
        let path = format!("/proc/{process}/mem");
        let memory = File::options().read(true).write(true).open(path)?;
        let mut code = vec![0; (last - start) as usize + 1];
        memory.read_exact_at(&mut code, start)?;
        for (address, (_, byte)) in functions {
            *byte = std::mem::replace(&mut code[(address - start) as usize], BREAKPOINT);
        }
        memory.write_all_at(&code, start)
    }

    /// It fails only for a thread that has just been killed, which needs nothing more.
    fn ptrace(request: c_uint, thread: pid_t, address: u64, data: u64) -> u64 {
        // SAFETY: none of the requests that are made here touches this process's memory.
        unsafe { libc::ptrace(request, thread, address, data) as u64 }
    }
}
