//! Refuses the system calls that lead around Landlock.

use std::collections::BTreeMap;
use std::error::Error;

use landlock::ABI;
use libc::c_int;
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

use crate::Policy;

/// The part of a socket's type that is not flags.
const TYPE: SeccompCmpOp = MaskedEq(0xf);

/// A rule refuses a system call if all its conditions hold. Each condition is an argument's index,
/// a comparison and a value.
type Rule = Vec<(u8, SeccompCmpOp, c_int)>;

pub fn restrict(policy: &Policy, abi: ABI) -> Result<(), Box<dyn Error>> {
    let mut filter = BTreeMap::new();
    for (call, rules) in refused(policy, abi) {
        let condition = |(index, operator, value)| {
            SeccompCondition::new(index, SeccompCmpArgLen::Dword, operator, value as u64)
        };
        let rule = |rule: Rule| {
            SeccompRule::new(rule.into_iter().map(condition).collect::<Result<_, _>>()?)
        };
        filter.insert(call, rules.into_iter().map(rule).collect::<Result<_, _>>()?);
    }
    let refusal = SeccompAction::Errno(libc::EACCES as u32);
    let filter = SeccompFilter::new(
        filter,
        SeccompAction::Allow,
        refusal.clone(),
        std::env::consts::ARCH.try_into()?,
    )?;

    // x32 has the same calls under other numbers, which all have this bit.
    let step = |code: u32, k, jf| sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    let mut program = vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 0x4000_0000, 1),
        step(libc::BPF_RET | libc::BPF_K, refusal.into(), 0),
    ];
    program.extend(BpfProgram::try_from(filter)?);
    Ok(seccompiler::apply_filter(&program)?)
}

/// A call with no rules is always refused.
fn refused(policy: &Policy, abi: ABI) -> Vec<(i64, Vec<Rule>)> {
    let hosts: Vec<_> = policy.grants.hosts().chain(&policy.proxies).collect();
    let has_unix_rules = abi >= ABI::V9;

    let mut families = vec![libc::AF_NETLINK];
    families.extend(has_unix_rules.then_some(libc::AF_UNIX));
    let mut sockets = vec![vec![
        (0, Eq, libc::AF_NETLINK),
        (2, Ne, libc::NETLINK_ROUTE),
    ]];
    for family in [libc::AF_INET, libc::AF_INET6]
        .into_iter()
        .filter(|_| !hosts.is_empty())
    {
        families.push(family);
        // Landlock has no rules for MPTCP, SCTP or ICMP.
        let protocols = [0, libc::IPPROTO_TCP, libc::IPPROTO_UDP].map(|protocol| (2, Ne, protocol));
        sockets.push([(0, Eq, family)].into_iter().chain(protocols).collect());
        let mut types = vec![libc::SOCK_SEQPACKET, libc::SOCK_DCCP];
        types.extend((!hosts.iter().any(|host| host.needs_dns())).then_some(libc::SOCK_DGRAM));
        sockets.extend(
            types
                .into_iter()
                .map(|kind| vec![(0, Eq, family), (1, TYPE, kind)]),
        );
    }
    sockets.push(families.into_iter().map(|family| (0, Ne, family)).collect());

    let mut pairs = vec![vec![(0, Ne, libc::AF_UNIX)]];
    if !has_unix_rules {
        // A datagram socket from `socketpair` can still send to any Unix socket's path.
        pairs.extend([libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| vec![(1, TYPE, kind)]));
    }
    // TCP Fast Open connects without calling `connect`, and so gets around Landlock.
    let fast_open = |index| {
        vec![vec![(
            index,
            MaskedEq(libc::MSG_FASTOPEN as u64),
            libc::MSG_FASTOPEN,
        )]]
    };
    let mut calls = vec![
        (libc::SYS_socket, sockets),
        (libc::SYS_socketpair, pairs),
        (libc::SYS_sendto, fast_open(3)),
        (libc::SYS_sendmsg, fast_open(2)),
        (libc::SYS_sendmmsg, fast_open(3)),
        // Lowering another process's limits kills it as well as a signal does.
        (libc::SYS_prlimit64, vec![vec![(0, Ne, 0)]]),
    ];
    // io_uring opens sockets unseen. The rest reach the user's keyring and other programs' memory.
    let mut always = vec![
        libc::SYS_io_uring_setup,
        libc::SYS_add_key,
        libc::SYS_keyctl,
        libc::SYS_request_key,
        libc::SYS_shmget,
        libc::SYS_shmat,
        libc::SYS_shmctl,
        libc::SYS_msgget,
        libc::SYS_msgrcv,
        libc::SYS_msgsnd,
        libc::SYS_msgctl,
        libc::SYS_semget,
        libc::SYS_semop,
        libc::SYS_semtimedop,
        libc::SYS_semctl,
    ];
    // `listen` on an unbound socket takes a port without calling `bind`.
    if !hosts.is_empty() && !policy.grants.hosts().any(|host| host.is_local()) {
        always.push(libc::SYS_listen);
    }
    calls.extend(always.into_iter().map(|call| (call, Vec::new())));
    calls
}
