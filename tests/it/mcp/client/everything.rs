//! `@modelcontextprotocol/server-everything`, on each transport.

use super::*;
use crate::support::assert_contains;

#[test]
fn the_reference_server_works_on_every_transport() {
    let sandbox = Sandbox::new();
    let script = peer::path("node_modules/@modelcontextprotocol/server-everything/dist/index.js");
    let [sse, http] = ["sse", "streamableHttp"].map(|transport| {
        let mut node = peer::program("node", &sandbox);
        node.arg("--import").arg(peer::path("loopback.mjs"));
        Hosts::start(node.arg(&script).arg(transport).stderr(Stdio::null()))
    });
    let untyped =
        |hosts: &Hosts, path| json!({ "url": hosts.origin.clone() + path, "timeout": PATIENT });
    configure(
        &sandbox,
        json!({
            "stdio": node_with(&[script.to_str().unwrap(), "stdio"]),
            "sse": untyped(&sse, "/sse"),
            "http": http.entry("streamableHttp", "/mcp"),
            "assumed": untyped(&http, "/mcp"),
            "stated": sse.entry("streamableHttp", "/sse"),
        }),
    );

    let tested = results(&sandbox.clinch(&["mcp", "test", "--json"]).exits(1));
    for name in ["stdio", "sse", "http"] {
        assert!(tool_names(&tested[name]).contains(&&*format!("{name}__echo")));
        let input = json!({ "messageType": "success" });
        let run = call(&sandbox, &format!("{name}__get-annotated-message"), input);
        let annotations = json!({ "priority": 0.7, "audience": ["user"] });
        assert_eq!(
            run.success().json()["content"][0]["annotations"],
            annotations
        );
    }

    // The remedy for a wrong transport is a command, and it works.
    for (name, cause, remedy) in [
        ("assumed", "an entry with no type means SSE", "http"),
        ("stated", "it speaks SSE, not Streamable HTTP", "sse"),
    ] {
        let error = &tested[name]["error"];
        assert_contains(error["message"].as_str().unwrap(), cause);
        let command = format!("mcp edit {name} --transport {remedy}");
        assert_eq!(error["help"], format!("run `clinch {command}`"));
        sandbox
            .clinch(&Vec::from_iter(command.split(' ')))
            .success();
        let run = call(
            &sandbox,
            &format!("{name}__get-sum"),
            json!({ "a": 2, "b": 3 }),
        );
        assert_eq!(text(&run.success().json()), "The sum of 2 and 3 is 5.");
    }
}
