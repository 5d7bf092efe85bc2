//! Why Cline would skip an MCP server that a plugin registers.

use serde_json::Value;
use url::Url;

/// The keys that lead to the fault, the fault and its remedy.
pub type Fault = (&'static [&'static str], &'static str, &'static str);

pub fn fault(server: &Value) -> Option<Fault> {
    let transport = &server["transport"];
    let is_text = |value: &Value| value.as_str().is_some_and(|text| !text.trim().is_empty());
    let all_fields = |value: &Value, test: fn(&Value) -> bool| {
        value.is_null()
            || value
                .as_object()
                .is_some_and(|fields| fields.values().all(test))
    };
    let is_list = |value: &Value| {
        value.is_null()
            || value
                .as_array()
                .is_some_and(|items| items.iter().all(Value::is_string))
    };
    let is_address =
        |url: &str| Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    let strings = "make every value a string";

    Some(match transport["type"].as_str() {
        _ if !is_text(&server["name"]) => (&["name"], "it has no name", "give it one"),
        _ if !transport.is_object() => (
            &["transport"],
            "it has no `transport`",
            r#"add one, such as { type: "stdio", command: "server" }"#,
        ),
        Some("stdio") if !is_text(&transport["command"]) => (
            &["transport", "command"],
            "its `command` is not a string",
            "name the program, and put its arguments in `args`",
        ),
        Some("stdio") if !is_list(&transport["args"]) => (
            &["transport", "args"],
            "its `args` is not a list of strings",
            strings,
        ),
        Some("stdio") if !transport["cwd"].is_null() && !transport["cwd"].is_string() => (
            &["transport", "cwd"],
            "its `cwd` is not a string",
            "give a path, or leave it out",
        ),
        Some("stdio") if !all_fields(&transport["env"], Value::is_string) => (
            &["transport", "env"],
            "its `transport.env` is not a table of strings",
            "`fromEnv` belongs in the `env` beside `transport`",
        ),
        Some("stdio") if !all_fields(&server["env"], is_variable) => (
            &["env"],
            "its `env` has a value of the wrong type",
            "write each as a string, or as { fromEnv, value, required }",
        ),
        Some("stdio") => return None,
        Some("sse" | "streamableHttp") if !transport["url"].as_str().is_some_and(is_address) => (
            &["transport", "url"],
            "its `url` is not an http or https address",
            "give the whole address",
        ),
        Some("sse" | "streamableHttp") if !all_fields(&transport["headers"], Value::is_string) => (
            &["transport", "headers"],
            "its `headers` is not a table of strings",
            strings,
        ),
        Some("sse" | "streamableHttp") if !server["env"].is_null() => (
            &["env"],
            "it has `env`, which is only for stdio",
            "take it out, and use `transport.headers`",
        ),
        Some("sse" | "streamableHttp") => return None,
        _ => (
            &["transport", "type"],
            "its transport's `type` is unknown",
            r#"write "stdio", "sse" or "streamableHttp""#,
        ),
    })
}

fn is_variable(value: &Value) -> bool {
    let is = |key: &str, test: fn(&Value) -> bool| value.get(key).is_none_or(test);
    value.is_string()
        || value.is_object()
            && is("fromEnv", Value::is_string)
            && is("value", Value::is_string)
            && is("required", Value::is_boolean)
}
