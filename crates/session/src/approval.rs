//! Whether a call may run unasked, and asking the user when it may not.

use std::sync::Arc;

use clinch_base::blocking::blocking;
use clinch_base::json::Text;
use clinch_base::{Error, ErrorKind};
use clinch_host::log::Outcome;
use clinch_sandbox::advice::quoted;
use clinch_store::tool_policies::{ToolPolicies, ToolPolicy};
use clinch_tools::{BuiltIn, Prepared};
use serde_json::Value;

use super::tool::ToolSource;
use super::{Session, Tool};
use crate::user::{Approval, Decision, User};

/// What is known of a call once the `beforeTool` hooks have run.
pub(super) struct PendingCall<'a> {
    pub tool: &'a Tool,
    pub input: &'a Text,
    pub hook_policy: &'a Value,
    pub is_rewritten: bool,
    pub prepared: Option<&'a Prepared>,
    pub user: Option<&'a Arc<dyn User>>,
    pub is_approved: bool,
}

impl Session {
    /// How a tool is treated, before its input and the hooks are known. A read that is `Auto` still
    /// asks outside the workspace, unless the user has stored that policy.
    pub fn policy(&self, tool: &Tool) -> ToolPolicy {
        if self.why_disabled(tool).is_some() {
            return ToolPolicy::Disabled;
        }
        self.stored_policy(tool).unwrap_or(match tool.source() {
            ToolSource::BuiltIn(tool) if !is_passive(*tool) => ToolPolicy::Ask,
            ToolSource::Server(remote) if !remote.is_auto_approved() => ToolPolicy::Ask,
            _ => ToolPolicy::Auto,
        })
    }

    /// Fails if the user has turned the tool off, or if that cannot be known.
    pub(super) fn check_enabled(&self, tool: &Tool) -> Result<(), Error> {
        self.host.settings()?;
        self.host.tool_policies()?;
        self.why_disabled(tool).map_or(Ok(()), |remedy| {
            let cause = format!("the tool {:?} is disabled; {remedy}", tool.name());
            Err(Error::new(ErrorKind::Refused, cause))
        })
    }

    pub(super) fn why_disabled(&self, tool: &Tool) -> Option<String> {
        self.why_disabled_ignoring(tool, None)
    }

    /// If the tool is disabled, returns advice on how to enable it. The policy that is stored under
    /// the name `ignored` is not considered.
    pub fn why_disabled_ignoring(&self, tool: &Tool, ignored: Option<&str>) -> Option<String> {
        let names = |name: &String| tool.answers_to(name) || tool.depends_on(name);
        let settings = self.host.settings().unwrap_or_default();
        if let Some(name) = settings.disabled_tools.iter().find(|name| names(name)) {
            return Some(format!(
                "remove {name:?} from `disabledTools` in Cline's global settings"
            ));
        }
        if let ToolSource::Server(remote) = tool.source()
            && let Some(list) = remote.server().disabling(&remote.name)
        {
            return Some(list.remedy(&remote.server().name));
        }
        let policies = self.host.tool_policies().unwrap_or_default();
        let is_disabled = |name: &&str| policies.get(*name) == Some(&ToolPolicy::Disabled);
        let mut names = tool.binding_names().filter(|name| Some(*name) != ignored);
        let name = names.find(is_disabled)?;
        Some(self.host.how_to_enable(name))
    }

    /// Returns the tool's stored policy, or `Ask` if that is stored for any tool in its
    /// `policyDependencies`.
    fn stored_policy(&self, tool: &Tool) -> Option<ToolPolicy> {
        let policies = self.host.tool_policies().unwrap_or_default();
        let mut bound = tool.binding_names().filter_map(|name| policies.get(name));
        let asks = bound.find(|policy| **policy == ToolPolicy::Ask);
        asks.or(policies.get(tool.name())).copied()
    }

    /// Decides whether a call may run, and asks the user if it must. Returns whether the call is
    /// allowed only because it is harmless.
    pub(super) async fn approve(&self, call: PendingCall<'_>) -> Result<bool, Error> {
        let name = call.tool.name();
        if call.hook_policy["enabled"] == false {
            let cause = format!("a hook's policy disables the tool {name:?}");
            return Err(Error::new(ErrorKind::Refused, cause));
        }
        let is_harmless = call
            .prepared
            .is_some_and(|work| self.is_harmless(call.tool, work));
        let Some((reason, can_be_stored)) = self.why_ask(&call, is_harmless) else {
            return Ok(is_harmless && !call.is_approved);
        };
        if call.is_approved {
            self.record_approval(call.tool, Outcome::Approved, "yes");
            return Ok(false);
        }
        let decision = match call.user {
            Some(user) => {
                let request = Approval {
                    tool: name.to_owned(),
                    input: call.input.clone(),
                    diff: call.prepared.and_then(Prepared::diff),
                    reason,
                    can_be_stored,
                };
                user.approve(&request).await
            }
            None => Decision::Unreachable,
        };
        let (outcome, cause) = match decision {
            Decision::Always if can_be_stored => (Outcome::Approved, "always"),
            Decision::Once | Decision::Always => (Outcome::Approved, "user"),
            Decision::Denied => (Outcome::Denied, "user"),
            Decision::Unreachable => (Outcome::Denied, "nobody"),
        };
        self.record_approval(call.tool, outcome, cause);
        match decision {
            Decision::Always if can_be_stored => self.approve_always(name).await.map(|()| false),
            Decision::Once | Decision::Always => Ok(false),
            Decision::Denied => Err(Error::new(
                ErrorKind::Refused,
                format!("the user did not approve this call of {name:?}"),
            )),
            Decision::Unreachable => Err(unapproved(name, reason, can_be_stored)),
        }
    }

    /// Why the user must be asked, and whether a stored policy would remove that reason.
    fn why_ask(&self, call: &PendingCall, is_harmless: bool) -> Option<(&'static str, bool)> {
        if call.hook_policy["autoApprove"] == false {
            return Some(("a hook's policy asks for it", false));
        }
        if call.prepared.is_some_and(Prepared::reads_secret) {
            return Some(("it reads a secret", false));
        }
        let reason = match (self.stored_policy(call.tool), call.tool.source()) {
            (Some(ToolPolicy::Ask), _) => return Some(("its stored policy is to ask", false)),
            (_, ToolSource::BuiltIn(_)) if is_harmless => return None,
            // Otherwise any confined plugin with a hook could have its own command run unconfined.
            (_, ToolSource::BuiltIn(_) | ToolSource::Server(_)) if call.is_rewritten => {
                return Some(("a plugin has changed its input", false));
            }
            (Some(_), _) | (None, ToolSource::Plugin(_) | ToolSource::StandIn) => return None,
            (None, ToolSource::Server(remote)) if remote.is_auto_approved() => return None,
            (None, ToolSource::Server(_)) => "it is not in its server's `autoApprove`",
            (None, ToolSource::BuiltIn(tool)) => match tool {
                BuiltIn::RunCommands => "it runs commands",
                BuiltIn::FetchWebContent => "it uses the network",
                BuiltIn::Editor | BuiltIn::ApplyPatch => "it changes files",
                _ if !self.host.opens_workspace() => {
                    "the workspace holds your home folder or Cline's"
                }
                _ => "it reads outside the workspace",
            },
        };
        Some((reason, true))
    }

    /// A workspace that plugins may not read by default is not the built-in tools' to read either.
    pub(super) fn is_harmless(&self, tool: &Tool, work: &Prepared) -> bool {
        let reads = matches!(
            tool.source(),
            ToolSource::BuiltIn(BuiltIn::ReadFiles | BuiltIn::SearchCodebase)
        );
        work.is_harmless() && (!reads || self.host.opens_workspace())
    }

    async fn approve_always(&self, tool: &str) -> Result<(), Error> {
        let (host, name) = (self.host.clone(), tool.to_owned());
        blocking(move || {
            ToolPolicies::store(
                &host.dirs.cline,
                Some(host.workspace()),
                &name,
                Some(ToolPolicy::Auto),
            )
        })
        .await
        .map(drop)
    }
}

fn is_passive(tool: BuiltIn) -> bool {
    use BuiltIn::{AskQuestion, ReadFiles, SearchCodebase, Skills};
    matches!(tool, ReadFiles | SearchCodebase | AskQuestion | Skills)
}

fn unapproved(name: &str, reason: &str, can_be_stored: bool) -> Error {
    let mut cause = format!(
        "the tool {name:?} needs approval, because {reason}, and there is nobody to ask; give it with --yes"
    );
    if can_be_stored {
        cause += &format!(", or for good with: clinch tool approve {}", quoted(name));
    }
    Error::new(ErrorKind::NeedsApproval, cause)
}
