//! Finds the parts of a hook's result that mean nothing to the host. The survey applies it to what
//! is written in the source, the validator to what a hook returns, and a session at run time.

use serde_json::{Map, Value};

use super::Hook;
use super::code::Code;
use super::facts::Finding;
use crate::json::{Kind, View};

/// Stands for a value that is not known. It passes for one of any type.
pub const UNKNOWN: &str = "\0";
/// The key that stands for those of a spread.
pub const SPREAD: &str = "...";

/// Other agents' ways to refuse: keys that do so when true, when false, and by their text.
const REFUSING: &str = "abort block blocked cancel cancelled denied deny error forbid halt prevent \
    preventDefault refuse reject rejected requireApproval requiresApproval review skip skipped stop veto";
const ALLOWING: &str =
    "allow allowed approve approved autoApprove continue enabled ok permit proceed";
const DECIDING: &str =
    "action behavior behaviour decision permission permissionDecision policy status type verdict";
const REFUSALS: &str =
    "abort ask block blocked cancel denied deny reject rejected skip skipped stop";

const CONTEXT: &str =
    "additionalContext appendContext context contextModification prompt system systemPrompt";

/// What the hook meant to do, and does not.
#[derive(Clone, Copy, PartialEq)]
enum Loss {
    Refusal,
    Change,
    Unknown,
}

/// The fields of a result that the host reads.
pub fn fields(hook: Hook) -> &'static [&'static str] {
    match hook {
        Hook::BeforeRun => &["stop", "reason", "appendContext"],
        Hook::BeforeModel => &["stop", "reason", "messages", "tools", "options"],
        Hook::AfterModel => &["stop", "reason"],
        Hook::BeforeTool => &["skip", "stop", "reason", "input", "policy", "appendContext"],
        Hook::AfterTool => &["stop", "reason", "result", "appendContext"],
        Hook::AfterRun | Hook::OnEvent => &[],
    }
}

/// Whether the result holds a call back, or ends the run.
pub fn refuses(hook: Hook, result: &Value) -> bool {
    let says = |key| fields(hook).contains(&key) && is_truthy(&result[key]);
    let forbids = |key| says("policy") && may_be_false(&result["policy"][key]);
    says("stop") || says("skip") || forbids("enabled") || forbids("autoApprove")
}

fn how_to_refuse(hook: Hook) -> &'static str {
    match hook {
        Hook::BeforeTool => {
            "return `{ skip: true, reason }` to refuse the call, or `{ policy: { autoApprove: false } }` to have the user asked"
        }
        Hook::AfterRun | Hook::OnEvent => {
            "this hook only observes; refuse a call in `beforeTool`, or end the run from another hook"
        }
        _ => "return `{ stop: true, reason }` to end the run",
    }
}

/// For a `beforeTool` that gives its verdict as a boolean or a string.
pub fn bare_verdict(verdict: &Value) -> Finding {
    let what = if verdict.is_string() {
        "string"
    } else {
        "boolean"
    };
    let message = format!("a {what} from `beforeTool` refuses nothing");
    Finding::new(Code::DeadGuard, message, how_to_refuse(Hook::BeforeTool))
}

pub fn thrown_refusal() -> Finding {
    let message = "`beforeTool` throws to refuse a call, and Cline then runs the call";
    Finding::new(Code::DeadGuard, message, how_to_refuse(Hook::BeforeTool))
}

/// As much of a result as [`ignored`] needs, however large it is.
pub fn outline(result: View<'_>) -> Value {
    fn down_to(depth: u8, view: View<'_>) -> Value {
        match view.kind() {
            Kind::Object if depth > 0 => {
                let members = view.members();
                Map::from_iter(members.map(|(key, it)| (key.into(), down_to(depth - 1, it)))).into()
            }
            _ if view.source().len() < 256 => view.to_value(),
            _ => UNKNOWN.into(),
        }
    }
    down_to(2, result)
}

/// Each finding's `key` is the field at fault. Numbers and booleans are passed over, since a short
/// arrow function returns them by chance.
pub fn ignored(hook: Hook, result: &Value) -> Vec<Finding> {
    let name = hook.name();
    let finding = |key: Option<&str>, (loss, what, help): Fault| Finding {
        key: key.map(str::to_owned),
        is_mild: loss == Loss::Unknown,
        ..match loss {
            Loss::Refusal => Finding::new(
                Code::DeadGuard,
                format!("{what} from `{name}` refuses nothing"),
                help,
            ),
            _ => Finding::new(
                Code::IgnoredResult,
                format!("{what} from `{name}` means nothing to the host"),
                help,
            ),
        }
    };
    let whole = |loss, what: &str| vec![finding(None, (loss, what.to_owned(), usage(hook)))];
    let members = match result {
        Value::Object(members) => members,
        _ if fields(hook).is_empty() || !is_truthy(result) || result == UNKNOWN => return vec![],
        Value::Array(_) if hook == Hook::BeforeModel => return whole(Loss::Change, "a list"),
        Value::Array(_) => return whole(Loss::Unknown, "a list"),
        Value::String(_) => return whole(Loss::Unknown, "a string"),
        _ => return Vec::new(),
    };
    let judged = members.iter().filter_map(|(key, value)| {
        let fault = match fields(hook).contains(&key.as_str()) {
            _ if value.is_null() || key == SPREAD => None,
            true => mistyped(key, value, result),
            false => foreign(hook, key, value, result),
        };
        Some(finding(Some(key), fault?))
    });
    // The worst says what the rest would.
    let worst = judged.min_by_key(|found| (found.is_mild, found.code != Code::DeadGuard));
    worst.into_iter().collect()
}

/// What is lost, a phrase for the part of the result, and the remedy.
type Fault = (Loss, String, String);

/// Judges a field that the host does not read.
fn foreign(hook: Hook, key: &str, value: &Value, result: &Value) -> Option<Fault> {
    let fault = |loss, help: &str| Some((loss, format!("`{key}`"), help.to_owned()));
    let has = |key: &str| result.get(key).is_some();
    if refuses(hook, result) {
        let is_reason = lists("error message msg text", key) && !has("reason") && !has(SPREAD);
        return fault(Loss::Unknown, "give the text as `reason`").filter(|_| is_reason);
    }
    let is_observer = fields(hook).is_empty();
    if hook == Hook::BeforeTool && lists("autoApprove enabled", key) && means_refusal(key, value) {
        return fault(Loss::Refusal, "move it under `policy`");
    }
    if means_refusal(key, value) && (!is_observer || lists("skip stop", key)) {
        return fault(Loss::Refusal, how_to_refuse(hook));
    }
    let meant_changes = match hook {
        Hook::BeforeTool => {
            "args arguments modifiedInput newInput overrideInput parameters params toolInput updatedInput"
        }
        Hook::AfterTool => "content isError modifiedResult output text toolResult updatedOutput",
        Hook::BeforeModel => "maxTokens model request temperature",
        Hook::AfterModel => "assistantMessage content message text",
        Hook::BeforeRun => "messages",
        Hook::AfterRun | Hook::OnEvent => "",
    };
    let is_context = lists(CONTEXT, key) && (!is_observer || key == "appendContext");
    let is_doubled = fields(hook).iter().any(|key| *key != "reason" && has(key));
    match () {
        _ if is_context && fields(hook).contains(&"appendContext") => fault(
            Loss::Change,
            "give text for the model as `appendContext`, or add a rule with `registerRule`",
        )
        .filter(|_| !has("appendContext")),
        _ if is_context => fault(
            Loss::Change,
            "add to the system prompt with `registerRule`, or return `appendContext` from `beforeRun`",
        ),
        _ if is_doubled && hook != Hook::BeforeModel => None,
        _ if lists(meant_changes, key) => fault(Loss::Change, &usage(hook)),
        _ if is_observer || is_doubled || has(SPREAD) => None,
        _ => fault(Loss::Unknown, &usage(hook)),
    }
}

/// Judges a field that the host reads.
fn mistyped(key: &str, value: &Value, result: &Value) -> Option<Fault> {
    let fault = |loss, what: &str, help: &str| Some((loss, what.to_owned(), help.to_owned()));
    let keys = || value.as_object().into_iter().flat_map(Map::keys);
    let other_than = |known: &str| keys().find(|key| *key != SPREAD && !lists(known, key));
    let is_message = |message: &Value| {
        let (role, content) = (&message["role"], &message["content"]);
        message == UNKNOWN
            || message.get(SPREAD).is_some() && !content.is_string()
            || content == UNKNOWN
            || role.is_string() && content.is_array()
    };
    match key {
        _ if value == UNKNOWN => None,
        "reason" if result.as_object().is_some_and(|it| it.len() == 1) => fault(
            Loss::Refusal,
            "a `reason` alone",
            "add `skip: true` in `beforeTool`, or `stop: true`",
        ),
        "appendContext" if !value.is_string() && is_truthy(value) => fault(
            Loss::Change,
            "an `appendContext` that is not a string",
            "join it into one string",
        ),
        "policy" if !value.is_object() || other_than("autoApprove enabled").is_some() => {
            let members = value.as_object().into_iter().flatten();
            let is_refusal = members.into_iter().any(|(key, it)| means_refusal(key, it));
            let is_refusal = is_refusal || means_refusal(key, value);
            fault(
                if is_refusal {
                    Loss::Refusal
                } else {
                    Loss::Unknown
                },
                "this `policy`",
                "a policy is `{ enabled: false }` or `{ autoApprove: false }`",
            )
            .filter(|_| !refuses(Hook::BeforeTool, result))
        }
        "result" => {
            let help = "return `{ result: { ...result, output } }`";
            match other_than("isError metadata output") {
                Some(other) => fault(Loss::Change, &format!("`result.{other}`"), help),
                None if keys().any(|key| key == "output" || key == SPREAD) => None,
                None => fault(Loss::Change, "a `result` with no `output`", help),
            }
        }
        "messages"
            if !value
                .as_array()
                .is_some_and(|all| all.iter().all(is_message)) =>
        {
            fault(
                Loss::Change,
                "this form of `messages`",
                "give a list of `{ id, role, content, createdAt }`, where `content` is a list such as `[{ type: \"text\", text }]`",
            )
        }
        "tools" if !value.is_array() => fault(
            Loss::Change,
            "a `tools` that is not a list",
            "return a part of `request.tools`",
        ),
        _ => None,
    }
}

fn means_refusal(key: &str, value: &Value) -> bool {
    let is_nested = |(key, value): (&String, &Value)| means_refusal(key, value);
    lists(REFUSING, key) && is_truthy(value)
        || lists(ALLOWING, key) && may_be_false(value)
        || lists(DECIDING, key) && value.as_str().is_some_and(|word| lists(REFUSALS, word))
        || key == "hookSpecificOutput" && value.as_object().into_iter().flatten().any(is_nested)
}

pub fn usage(hook: Hook) -> String {
    let example = match hook {
        Hook::BeforeTool => ", as in `{ skip: true, reason }` or `{ input }`",
        Hook::AfterTool => ", as in `{ result: { ...result, output } }`",
        Hook::BeforeModel => ", as in `{ messages }` or `{ options: { temperature } }`",
        _ => "",
    };
    let known = fields(hook).join("`, `");
    format!("return nothing, or an object with some of `{known}`{example}")
}

fn lists(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

fn is_truthy(value: &Value) -> bool {
    !(value.is_null() || *value == false || *value == 0 || *value == "")
}

fn may_be_false(value: &Value) -> bool {
    *value == false || value == UNKNOWN
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_result_is_judged_by_what_it_was_meant_to_do() {
        use Hook::{AfterRun, AfterTool, BeforeModel, BeforeTool};
        let (dead, lost) = (
            Some((Code::DeadGuard, false)),
            Some((Code::IgnoredResult, false)),
        );
        let odd = Some((Code::IgnoredResult, true));
        for (hook, result, expected) in [
            (BeforeTool, json!({ "block": true, "reason": "no" }), dead),
            (BeforeTool, json!({ "decision": "deny" }), dead),
            (BeforeTool, json!({ "policy": "deny" }), dead),
            (BeforeTool, json!({ "reason": "no" }), dead),
            (BeforeTool, json!({ "skip": true, "block": true }), None),
            (BeforeTool, json!({ "skip": true, "message": "no" }), odd),
            (BeforeTool, json!({ "skip": false, "reason": "" }), None),
            (
                BeforeTool,
                json!({ "policy": { "autoApprove": false } }),
                None,
            ),
            (BeforeTool, json!({ "args": {} }), lost),
            (BeforeTool, json!(false), None),
            (AfterTool, json!({ "skip": true }), dead),
            (AfterTool, json!({ "output": "x" }), lost),
            (AfterTool, json!({ "result": "x" }), lost),
            (AfterTool, json!({ "result": { "output": null } }), None),
            (BeforeModel, json!({ "systemPrompt": "x" }), lost),
            (BeforeModel, json!([]), lost),
            (AfterRun, json!({ "error": "x", "status": 200 }), None),
        ] {
            let found = ignored(hook, &result);
            let found = found.first().map(|it| (it.code, it.is_mild));
            assert_eq!(found, expected, "{result}");
        }
    }
}
