//! Compiles rules about system calls into a seccomp filter. The crates that do this give a filter
//! one action, and none that calls a broker.

use std::collections::BTreeMap;
use std::ffi::{c_long, c_ulong};

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W,
    sock_filter,
};
use rustix::io::Errno;

use super::syscall::syscall_result;

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;

/// The highest call that the rules were written with in mind, from Linux 6.16. A later one might
/// do what they forbid, and programs cope with its absence. x32's numbers are all higher.
pub const LAST_KNOWN: c_long = 467;

#[derive(Clone, Copy)]
pub enum Action {
    Allow,
    Fail(Errno),
    /// The call does nothing, and succeeds.
    Ignore,
    Notify,
}

/// A test of 32 bits of an argument.
#[derive(Clone, Copy)]
pub struct Test {
    offset: u32,
    mask: u32,
    value: u32,
    is_equal: bool,
}

impl Test {
    /// Of the low half, which is all that the kernel reads of an `int`.
    pub fn masked(index: u32, mask: u32, value: u32) -> Self {
        let offset = 16 + 8 * index;
        Self {
            offset,
            mask,
            value,
            is_equal: true,
        }
    }

    pub fn equal(index: u32, value: i32) -> Self {
        Self::masked(index, u32::MAX, value as u32)
    }

    pub fn has(index: u32, flags: i32) -> Self {
        Self::masked(index, flags as u32, flags as u32)
    }

    pub fn null(index: u32) -> [Self; 2] {
        let low = Self::equal(index, 0);
        [
            low,
            Self {
                offset: low.offset + 4,
                ..low
            },
        ]
    }

    pub fn negated(self) -> Self {
        Self {
            is_equal: !self.is_equal,
            ..self
        }
    }
}

/// For each call, the first rule whose tests all hold decides. A call that none matches is allowed.
#[derive(Default)]
pub struct Filter(BTreeMap<c_long, Vec<(Vec<Test>, Action)>>);

impl Filter {
    pub fn when(&mut self, call: c_long, tests: &[Test], action: Action) {
        self.0
            .entry(call)
            .or_default()
            .push((tests.to_vec(), action));
    }

    pub fn always(&mut self, calls: impl IntoIterator<Item = c_long>, action: Action) {
        calls
            .into_iter()
            .for_each(|call| self.when(call, &[], action));
    }

    /// Binds this thread and all that it starts. Returns what `seccomp` does.
    pub fn install(&self, flags: c_ulong) -> Result<i64, Errno> {
        let mut steps = self.compile();
        let program = libc::sock_fprog {
            len: steps.len() as u16,
            filter: steps.as_mut_ptr(),
        };
        let mode = libc::SECCOMP_SET_MODE_FILTER;
        // SAFETY: the program and its steps outlive the call.
        syscall_result(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) })
    }

    fn compile(&self) -> Vec<sock_filter> {
        let unknown = Action::Fail(Errno::NOSYS);
        let mut steps = vec![
            load(4),
            jump(BPF_JEQ, ARCHITECTURE, 1, 0),
            finish(unknown),
            load(0),
            jump(BPF_JGT, LAST_KNOWN as u32, 0, 1),
            finish(unknown),
        ];
        for (call, rules) in &self.0 {
            let mut block: Vec<_> = rules
                .iter()
                .flat_map(|(tests, action)| rule(tests, *action))
                .collect();
            if rules.iter().all(|(tests, _)| !tests.is_empty()) {
                block.push(finish(Action::Allow));
            }
            steps.push(jump(BPF_JEQ, *call as u32, 0, block.len()));
            steps.extend(block);
        }
        steps.push(finish(Action::Allow));
        steps
    }
}

fn rule(tests: &[Test], action: Action) -> Vec<sock_filter> {
    let mut steps = Vec::new();
    for (index, test) in tests.iter().enumerate() {
        let to_next_rule = 3 * (tests.len() - index - 1) + 1;
        steps.extend([
            load(test.offset),
            step(BPF_ALU | BPF_AND | BPF_K, test.mask),
            match test.is_equal {
                true => jump(BPF_JEQ, test.value, 0, to_next_rule),
                false => jump(BPF_JEQ, test.value, to_next_rule, 0),
            },
        ]);
    }
    steps.push(finish(action));
    steps
}

fn step(code: u32, k: u32) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k,
    }
}

fn load(offset: u32) -> sock_filter {
    step(BPF_LD | BPF_W | BPF_ABS, offset)
}

fn jump(comparison: u32, value: u32, if_so: usize, if_not: usize) -> sock_filter {
    let [jt, jf] = [if_so, if_not].map(|it| u8::try_from(it).expect("a call has few rules"));
    sock_filter {
        jt,
        jf,
        ..step(BPF_JMP | comparison | BPF_K, value)
    }
}

fn finish(action: Action) -> sock_filter {
    let value = match action {
        Action::Allow => libc::SECCOMP_RET_ALLOW,
        Action::Fail(errno) => libc::SECCOMP_RET_ERRNO | errno.raw_os_error() as u32,
        Action::Ignore => libc::SECCOMP_RET_ERRNO,
        Action::Notify => libc::SECCOMP_RET_USER_NOTIF,
    };
    step(BPF_RET | BPF_K, value)
}
