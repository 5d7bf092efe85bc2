//! A policy as Landlock rules: files, ports, signals and abstract sockets.

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, LandlockStatus, NetPort, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};

use crate::Policy;
use crate::policy::DEVICES;

const NEWEST: ABI = ABI::V10;
const DNS: u16 = 53;

/// Enforces as much as the kernel can, and returns how much that is.
pub fn restrict(policy: &Policy) -> Result<ABI, RulesetError> {
    let ports = ports(policy);
    // A right that is not handled is allowed on every port.
    let open = ports
        .iter()
        .filter(|(port, _)| port.is_none())
        .map(|(_, rights)| *rights);
    let handled = AccessNet::from_all(NEWEST) & !open.fold(BitFlags::EMPTY, |all, more| all | more);
    let ports = ports.iter().filter_map(|(port, rights)| {
        let rights = *rights & handled;
        port.filter(|_| !rights.is_empty())
            .map(|port| Ok::<_, RulesetError>(NetPort::new(port, rights)))
    });

    let read = AccessFs::from_read(NEWEST);
    let write = AccessFs::from_all(NEWEST)
        & !(AccessFs::MakeBlock | AccessFs::MakeChar | AccessFs::IoctlDev);
    let system = policy.system.iter().map(AsRef::as_ref);
    let code = policy.read.iter().map(AsRef::as_ref);
    let readable = system.chain(code).chain(policy.grants.readable());
    let private = policy.private.iter().map(AsRef::as_ref);
    let writable = private.chain(policy.grants.writable());

    let mut ruleset = Ruleset::default()
        .handle_access(AccessFs::from_all(NEWEST))?
        .scope(Scope::from_all(NEWEST))?;
    if !handled.is_empty() {
        ruleset = ruleset.handle_access(handled)?;
    }
    let status = ruleset
        .create()?
        .add_rules(path_beneath_rules(readable, read))?
        .add_rules(path_beneath_rules(writable, write))?
        .add_rules(path_beneath_rules(
            &policy.workspace,
            write & !AccessFs::ResolveUnix,
        ))?
        .add_rules(path_beneath_rules(DEVICES, AccessFs::from_file(NEWEST)))?
        .add_rules(ports)?
        .restrict_self()?;
    Ok(match status.landlock {
        LandlockStatus::Available { effective_abi, .. } => effective_abi,
        _ => ABI::Unsupported,
    })
}

fn ports(policy: &Policy) -> Vec<(Option<u16>, BitFlags<AccessNet>)> {
    let connect = AccessNet::ConnectTcp | AccessNet::ConnectSendUdp;
    let mut ports = Vec::new();
    for host in policy.grants.hosts().chain(&policy.proxies) {
        ports.push((host.port, connect));
        if host.needs_dns() {
            // Port 0 is the resolver's own end, and how it probes for routes.
            ports.extend([
                (Some(DNS), connect),
                (Some(0), AccessNet::BindUdp | AccessNet::ConnectSendUdp),
            ]);
        }
    }
    let local = policy.grants.hosts().filter(|host| host.is_local());
    ports.extend(local.map(|host| (host.port, AccessNet::BindTcp | AccessNet::BindUdp)));
    ports
}
