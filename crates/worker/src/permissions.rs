//! Hands Deno's permission checks to the checker. What Deno has not been granted it asks a
//! "prompter" about, once for each target, and the checker answers in place of a person.

use std::env;
use std::path::Path;
use std::sync::Arc;

use clinch_base::files::real_path;
use clinch_base::footprint;
use clinch_sandbox::{
    Access, FileUse, HostPattern, PRIVATE_RANGES, Permission, Policy, Verdict, is_harmless, proxies,
};
use deno_runtime::deno_permissions::prompter::{
    GetFormattedStackFn, PermissionPrompter, PromptResponse, set_prompter,
};
use deno_runtime::deno_permissions::{
    AUDIT_SINK, AuditSink, Host, NetDescriptor, Permissions, PermissionsContainer,
    PermissionsOptions, RuntimePermissionDescriptorParser,
};
use sys_traits::impls::RealSys;

use super::checker::PermissionChecker;
use super::corrections::ops::KernelOnly;
use super::deno_check::{Api, Check};
use super::{callers, checker, ops};

pub fn container() -> PermissionsContainer {
    let parser = Arc::new(RuntimePermissionDescriptorParser::new(RealSys));
    if checker::get().is_some() {
        let _ = AUDIT_SINK.set(AuditSink::Otel(observe));
    }
    let Some(checker) = checker::get().filter(|checker| !checker.policy.grants.is_all()) else {
        return PermissionsContainer::allow_all(parser);
    };
    set_prompter(Box::new(Prompter(checker)));
    // An empty list means everything. The environment holds only what the plugin may see.
    let open_if = |is_open: bool| is_open.then(Vec::new);
    let may_run = checker.may_run();
    let options = PermissionsOptions {
        allow_env: open_if(true),
        allow_sys: open_if(true),
        // A few APIs, such as `node:sqlite`, open files behind the back of `CheckedFs`.
        allow_read: open_if(checker.is_kernel_enforced),
        allow_write: open_if(checker.is_kernel_enforced),
        allow_run: open_if(may_run),
        allow_ffi: open_if(may_run),

        prompt: true,
        ..Default::default()
    };
    let permissions = Permissions::from_options(&*parser, &options);
    let mut permissions = permissions.expect("empty lists have nothing to parse");
    if !checker.is_kernel_enforced {
        // An empty list would close everything.
        let closed = Some(closed_ranges(&checker.policy)).filter(|it| !it.is_empty());
        permissions.net = Permissions::new_unary(None, closed, true);
    }
    PermissionsContainer::new(parser, permissions)
}

/// Gives `None` unless the kernel would refuse whatever the runtime let through.
pub fn kernel_only() -> Option<KernelOnly> {
    checker::get().filter(|checker| checker.is_kernel_enforced)?;
    let parser = Arc::new(RuntimePermissionDescriptorParser::new(RealSys));
    Some(KernelOnly(PermissionsContainer::allow_all(parser)))
}

/// The private addresses that no granted name may lead to. Deno checks these after a lookup, as
/// the broker would.
fn closed_ranges(policy: &Policy) -> Vec<NetDescriptor> {
    let has_names = policy.grants.hosts().any(HostPattern::needs_dns) && !policy.trusts_names;
    let open = Vec::from_iter(policy.grants.hosts().cloned().chain(proxies()));
    let ranges = PRIVATE_RANGES.into_iter();
    let closed = ranges.filter(|range| has_names && !open.iter().any(|host| host.overlaps(*range)));
    let subnets = closed.filter_map(|(start, length)| format!("{start}/{length}").parse().ok());
    subnets
        .map(|subnet| NetDescriptor(Host::IpSubnet(subnet), None))
        .collect()
}

/// Sees every check that Deno makes, and cannot refuse one.
fn observe(kind: &str, target: &str, stack: Option<&[String]>) {
    footprint::note_check(kind, target);
    let Some(checker) = checker::get() else {
        return;
    };
    callers::note(|| stack.unwrap_or_default().join("\n"));
    let access = match Check::audited(kind, target) {
        // One that is set and not harmless is granted, and the log is to know that it was used.
        Some(Check::Env(name))
            if checker.is_audited || !is_harmless(name) || env::var_os(name).is_none() =>
        {
            if let Ok(permission) = Permission::variable(name) {
                checker.report(Access::new(permission, Verdict::Unset));
            }
            return;
        }
        Some(check) if checker.policy.grants.is_all() => {
            if let Some(access) = judge_connection(checker, check) {
                checker.report(access);
            }
            return;
        }
        // Deno does not ask the prompter about an address in a closed range.
        Some(check @ Check::Net(target)) if !checker.is_kernel_enforced && is_address(target) => {
            allows_connection(checker, check);
            return;
        }
        // Deno does not ask the prompter again about what it has been refused once.
        _ if checker.refusals.lock().unwrap().count == 0 => None,
        Some(Check::Read(path)) if !checker.is_kernel_enforced => {
            Some(checker.judge(path, FileUse::Read))
        }
        Some(Check::Write(path)) if !checker.is_kernel_enforced => {
            Some(checker.judge(path, FileUse::Write))
        }
        check => check.and_then(|check| judge_connection(checker, check)),
    };
    if let Some(refused) = access.filter(|access| access.verdict.is_refusal()) {
        checker.refusals.lock().unwrap().note(&refused.permission);
    }
}

fn is_address(target: &str) -> bool {
    let host = target.parse().ok().or_else(|| HostPattern::of_url(target));
    host.is_some_and(|host| host.address().is_some())
}

/// Whether the plugin may connect to the host or socket of the check. The host is told of it.
pub fn allows_connection(checker: &PermissionChecker, check: Check) -> bool {
    judge_connection(checker, check).is_some_and(|access| checker.enforce(access).is_ok())
}

/// Gives `None` if the check names neither a host nor a socket.
fn judge_connection(checker: &PermissionChecker, check: Check) -> Option<Access> {
    match check {
        Check::UnixSocket(path) => Some(checker.policy.connecting(&real_path(path))),
        Check::Net(target) => {
            let host = target
                .parse()
                .ok()
                .or_else(|| HostPattern::of_url(target))?;
            let permission = Permission::Net(host);
            let verdict = checker.policy.by_grant(&permission);
            Some(Access::new(permission, verdict))
        }
        _ => None,
    }
}

struct Prompter(&'static PermissionChecker);

impl Prompter {
    fn allows(&self, check: Check, api: Api) -> bool {
        let checker = self.0;
        let is_granted = |name| {
            checker
                .policy
                .grants
                .hosts()
                .any(|host| host.matches_name(name))
        };
        let (path, how) = match (check, api) {
            // A lookup has no port, so a grant for any port of the host covers it.
            (Check::Net(name), Api::DnsLookup) if is_granted(name) => return true,
            (Check::Net(_) | Check::UnixSocket(_), _) => return allows_connection(checker, check),
            (Check::Run, _) => {
                return checker
                    .enforce(Access::new(Permission::Run, Verdict::Denied))
                    .is_ok();
            }
            (Check::Env(_), _) => return false,
            // SQLite asks to read first, so a new database would be refused with no explanation.
            (Check::Read(path), Api::Sqlite) if !path.exists() => (path, FileUse::Write),
            (Check::Read(path), _) => (path, FileUse::Read),
            (Check::Write(path), Api::MakeFolder) => (path, FileUse::MakeFolder),
            (Check::Write(path), _) => (path, FileUse::Write),
        };
        let access = checker.judge(path, how);
        if how == FileUse::Read && (api == Api::Metadata || !path.exists()) {
            // Looking for a file is not worth a warning.
            return !access.verdict.is_refusal();
        }
        checker.enforce(access).is_ok()
    }
}

impl PermissionPrompter for Prompter {
    fn prompt(
        &mut self,
        message: &str,
        kind: &str,
        api: Option<&str>,
        _: bool,
        _: Option<GetFormattedStackFn>,
    ) -> PromptResponse {
        match Check::prompted(kind, message) {
            Some(check) if self.allows(check, Api::named(api)) => PromptResponse::Allow,
            _ => PromptResponse::Deny,
        }
    }
}

/// Answers the ops that concern permissions.
pub struct CheckedPermissions;

impl ops::Permissions for CheckedPermissions {
    fn may_read(&self, path: &Path) -> bool {
        checker::get()
            .is_none_or(|checker| !checker.judge(path, FileUse::Read).verdict.is_refusal())
    }

    fn note_spawn(&self, program: &str, stack: &str) {
        footprint::note_check("run", program);
        callers::note(|| stack.to_owned());
        checker::note_program(program);
    }

    fn refusal_count(&self) -> u32 {
        checker::get().map_or(0, |checker| checker.refusals.lock().unwrap().count)
    }

    fn refused_since(&self, count: u32) -> Vec<String> {
        checker::get().map_or_else(Vec::new, |checker| {
            checker.refusals.lock().unwrap().targets_since(count)
        })
    }
}
