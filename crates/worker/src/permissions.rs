//! Hands Deno's permission checks to the checker. What Deno has not been granted it asks a
//! "prompter" about, once for each target, and the checker answers in place of a person.

use std::path::Path;
use std::sync::Arc;

use clinch_base::files::real_path;
use clinch_sandbox::{Access, HostPattern, Permission, Verdict};
use deno_runtime::deno_permissions::prompter::{
    GetFormattedStackFn, PermissionPrompter, PromptResponse, set_prompter,
};
use deno_runtime::deno_permissions::{
    AUDIT_SINK, AuditSink, Permissions, PermissionsContainer, PermissionsOptions,
    RuntimePermissionDescriptorParser,
};
use sys_traits::impls::RealSys;

use super::checker;
use super::checker::{PermissionChecker, Use};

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
        allow_read: open_if(checker.has_kernel),
        allow_write: open_if(checker.has_kernel),
        allow_run: open_if(may_run),
        allow_ffi: open_if(may_run),
        prompt: true,
        ..Default::default()
    };
    let permissions = Permissions::from_options(&*parser, &options);
    PermissionsContainer::new(
        parser,
        permissions.expect("empty lists have nothing to parse"),
    )
}

/// Sees every check, and cannot refuse one.
fn observe(kind: &str, target: &str, _stack: Option<&[String]>) {
    let Some(checker) = checker::get() else {
        return;
    };
    match (kind, Permission::variable(target)) {
        // That is how Deno spells "all of them".
        ("env", _) if target == "null" => {}
        ("env", Ok(permission)) if checker.is_audited || std::env::var_os(target).is_none() => {
            checker.report(Access::new(permission, Verdict::Unset));
        }
        ("net", _) if checker.policy.grants.is_all() => {
            network(checker, target);
        }
        _ => {}
    }
}

/// `target` is a host, a URL, or `unix:` and a path.
pub fn network(checker: &PermissionChecker, target: &str) -> bool {
    let access = if let Some(path) = target.strip_prefix("unix:") {
        let socket = real_path(Path::new(path));
        Access::new(
            Permission::Write(socket.clone()),
            checker.policy.connecting(&socket),
        )
    } else if let Some(host) = target.parse().ok().or_else(|| HostPattern::of_url(target)) {
        let permission = Permission::Net(host);
        Access::new(permission.clone(), checker.policy.by_grant(&permission))
    } else {
        return false;
    };
    checker.settle(access).is_ok()
}

struct Prompter(&'static PermissionChecker);

impl Prompter {
    fn allows(&self, kind: &str, target: &str, api: &str) -> bool {
        let (checker, path) = (self.0, Path::new(target));
        let how = match kind {
            "net"
                if api.contains("dns.lookup")
                    && checker
                        .policy
                        .grants
                        .hosts()
                        .any(|host| host.matches_name(target)) =>
            {
                return true;
            }
            "net" => return network(checker, target),
            "run" | "ffi" => {
                return checker
                    .settle(Access::new(Permission::Run, Verdict::Denied))
                    .is_ok();
            }
            // It asks to read first, and a new database would be refused in silence.
            "read" if api.contains("sqlite") && !path.exists() => Use::Write,
            "read" => Use::Read,
            "write" if api.contains("mkdir") => Use::MakeFolder,
            "write" => Use::Write,
            _ => return false,
        };
        let access = checker.judge(path, how);
        let is_probe = ["access", "exists", "realpath", "stat"]
            .iter()
            .any(|word| api.contains(word));
        match how == Use::Read && (is_probe || !path.exists()) {
            true => !access.verdict.is_refusal(),
            false => checker.settle(access).is_ok(),
        }
    }
}

impl PermissionPrompter for Prompter {
    /// `message` is `<kind> access to "<target>"`. With no target it asks for all of that kind.
    fn prompt(
        &mut self,
        message: &str,
        kind: &str,
        api: Option<&str>,
        _: bool,
        _: Option<GetFormattedStackFn>,
    ) -> PromptResponse {
        let target = message
            .split_once('"')
            .and_then(|(_, rest)| rest.strip_suffix('"'));
        let target = target.or(matches!(kind, "run" | "ffi").then_some(""));
        match target.is_some_and(|target| {
            self.allows(kind, target, &api.unwrap_or_default().to_lowercase())
        }) {
            true => PromptResponse::Allow,
            false => PromptResponse::Deny,
        }
    }
}
