//! What is said of a server that cannot be used, and what is not.

use super::*;
use crate::support::{BINARY, assert_contains};

const SECRET: &str = "hush/hush 42";

#[test]
fn a_failure_has_its_kind_its_cause_and_its_remedy() {
    let sandbox = Sandbox::new();
    let hosts = Hosts::mock(&sandbox);
    let remote = |kind, path| hosts.entry(kind, path);
    let brief = |entry| with(entry, json!({ "timeout": 1 }));
    let headed = |entry, headers| with(entry, json!({ "headers": headers }));
    let keyed = |entry| headed(entry, json!({ "X-Key": "${env:SECRET}" }));
    let script = "echo first >&2; echo \"key $KEY, $AUTH and $0\" >&2; exit 4";
    let dying = json!({
        "command": "sh",
        "args": ["-c", script, "${env:SECRET}"],
        "env": { "KEY": "written-key", "AUTH": "written-auth" },
    });
    let leaky = headed(
        remote("streamableHttp", "/broken?q=${env:SECRET}"),
        json!({ "X-Key": "written-key", "Authorization": "Bearer ${env:SECRET}" }),
    );
    // The kind, and parts of the message and of the help.
    #[rustfmt::skip]
    let cases = [
        ("missing", json!({ "command": "no-such" }), "connection", "cannot start \"no-such\": there is no such program", "check its command in [home]"),
        ("dying", dying, "connection", "its process ended (exit status: 4)", "check its command"),
        ("homeless", json!({ "command": "sh", "cwd": "gone" }), "configuration", "is not a folder", "correct its entry"),
        ("unset", json!({ "command": "${env:UNSET}" }), "configuration", "UNSET", ""),
        ("mute one", brief(local(&["mute"])), "timeout", "no answer within 1 s", "`clinch mcp edit 'mute one' --timeout SECONDS`"),
        ("future", local(&["2099-01-01"]), "protocol", "it speaks version 2099-01-01", ""),
        ("endless", local(&["endless"]), "protocol", "or has over 1000", ""),
        ("circular", local(&["circular"]), "protocol", "repeats a page", ""),
        ("down", json!({ "url": "http://127.0.0.1:0/" }), "connection", "cannot connect to http://127.0.0.1:0/", "check that it is running"),
        ("absent", remote("sse", "/nothing"), "connection", "it answered 404 Not Found", "check that it is running"),
        ("stalled", brief(remote("streamableHttp", "/stalled")), "timeout", "no answer within 1 s", "--timeout"),
        ("leaky", leaky, "connection", r#"{"saw":["?q=***","***","Bearer ***"]}"#, ""),
        ("unlogged", hosts.sse("oauth"), "authentication", "401", "`clinch mcp login unlogged`"),
        ("-dashed", hosts.http("keyed"), "authentication", "401", "`clinch mcp login -- -dashed`"),
        ("rejected", headed(hosts.http("oauth"), json!({ "authorization": "x" })), "authentication", "401", "check its Authorization header"),
        ("two-lines", headed(hosts.http(""), json!({ "X-Key": "${env:LINES}" })), "configuration", "header \"X-Key\"", "correct its entry"),
        ("redirected", keyed(remote("streamableHttp", "/away/http")), "connection", "its redirect to another origin", "if you trust"),
        ("led", keyed(hosts.sse("leading")), "connection", "its message endpoint at another origin", "if you trust"),
    ];
    let mut servers: Value = cases.iter().map(|case| (case.0, case.1.clone())).collect();
    let key = json!({ "X-Key": "${env:RIGHT}" });
    servers["sse"] = headed(hosts.sse("keyed"), key.clone());
    servers["http"] = headed(hosts.http("keyed+json"), key);
    servers["moved"] = remote("streamableHttp", "/moved/http");
    configure(&sandbox, servers);

    let mut command = sandbox.command(&["mcp", "test", "--json"]);
    command.envs([
        ("SECRET", SECRET),
        ("RIGHT", "the-key"),
        ("LINES", "hush\nhush"),
    ]);
    let run = sandbox.run(&mut command, "").exits(1);
    let tested = results(&run);
    for (name, _, kind, cause, help) in cases {
        let error = &tested[name]["error"];
        assert_eq!(error["kind"], kind, "{name}: {error}");
        let message = error["message"].as_str().unwrap();
        assert_contains(message, &format!("MCP server {name:?}"));
        assert_contains(message, cause);
        assert_contains(error["help"].as_str().unwrap_or_default(), help);
    }
    for name in ["sse", "http", "moved"] {
        assert_eq!(tool_names(&tested[name]).len(), 12);
    }
    assert_eq!(
        tested["dying"]["error"]["output"],
        "first\nkey ***, *** and ***"
    );
    assert_contains(&run.stderr, "key ***, *** and ***");
    let printed = run.stdout + run.stderr.as_str();
    assert!(!printed.contains("hush") && !printed.contains("written-key"));
    assert_eq!(logged(&sandbox, "reached elsewhere"), 0);
}

#[test]
fn a_stream_that_names_no_endpoint_is_tried_as_streamable_http() {
    let sandbox = Sandbox::new();
    let hosts = Hosts::mock(&sandbox);
    let entry = json!({ "url": hosts.http("listening")["url"] });
    configure(&sandbox, json!({ "s": entry }));
    let run = sandbox.clinch(&["mcp", "test"]).exits(1);
    assert_contains(run.stderr, "run `clinch mcp edit s --transport http`");
}

#[test]
fn a_result_is_passed_on_as_it_came_or_fails_its_call() {
    let sandbox = Sandbox::new();
    let hosts = Hosts::mock(&sandbox);
    let env = json!({ "env": { "MOCK_KEY": SECRET } });
    let servers = json!({
        "stdio": with(local(&[]), env),
        "sse": hosts.sse(""),
        "http": hosts.http(""),
        "json": hosts.http("json"),
    });
    configure(&sandbox, servers);
    let result = json!({
        "content": [{ "type": "text", "text": "é", "novel": 1 }, { "type": "hologram" }],
        "tools": [],
    });
    for name in ["stdio", "sse", "http", "json"] {
        let call = |tool, input| call(&sandbox, &format!("{name}__{tool}"), input);
        let echoed = call("echo", json!({ "result": result })).success();
        assert_eq!(echoed.json(), result);
        assert_eq!(text(&call("cut", json!({})).success().json()), "a\u{fffd}");
        assert_contains(call("deep", json!({})).error(), "recursion limit");
        assert_contains(call("huge", json!({})).error(), "over the limit of 32 MiB");
    }
    assert_eq!(
        call(&sandbox, "stdio__rejects", json!({})).error(),
        "MCP server \"stdio\", tool \"rejects\": no such city, says *** (error -32602)"
    );
}

#[test]
fn a_longer_timeout_is_not_advised_after_an_error_that_names_no_request() {
    let sandbox = Sandbox::new();
    let entry = with(local(&[]), json!({ "timeout": 3 }));
    configure(&sandbox, json!({ "s": entry }));
    let input = json!({ "error": { "code": 7, "message": "out of soup" } });
    let stderr = call(&sandbox, "s__hangs", input).exits(1).stderr;
    assert_contains(&stderr, "names no request: out of soup (error 7)");
    assert!(!stderr.contains("--timeout"), "{stderr}");
}

#[test]
fn an_odd_server_works_if_it_does_in_cline_and_otherwise_fails_with_the_cause() {
    let sandbox = Sandbox::new();
    let mut node = peer::program("node", &sandbox);
    node.arg(peer::path("mcp-oddities.mjs"));
    sandbox.run(node.env("CLINCH_BINARY", BINARY), "").success();
}
