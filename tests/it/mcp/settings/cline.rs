//! The real Cline, as the judge of what clinch writes and of what it says that Cline would do.

use std::process::Command;

use serde_json::{Value, json};

use super::{CLINE, configure, list, mcp};
use crate::peer::{self, cline};
use crate::support::Sandbox;

/// `job` is one of those in `settings.mjs`.
pub fn sdk(sandbox: &Sandbox, job: &str) -> Command {
    let mut node = peer::program("node", sandbox);
    node.arg(peer::path("settings.mjs"))
        .arg(job)
        .arg(sandbox.at(CLINE));
    node
}

#[test]
fn cline_reads_the_file_after_each_kind_of_edit() {
    let sandbox = Sandbox::new();
    // Cline would reject this for three reasons.
    sandbox.write(CLINE, "\u{feff}{\"mcpServers\": {\"a\": {\"type\": \"http\", \"url\": \"http://127.0.0.1:9/a\"},}}");
    cline(&sandbox, &["config", "mcp", "--json"]).exits(1);
    for line in [
        "disable a",
        "add b --env A=1 --cwd /c --timeout 2.5 --auto-approve t -- x --flag",
        "add c --transport sse --header A:1 --client-id id --client-secret s http://127.0.0.1:9/c",
        "edit c --transport http --header B:2 --timeout 30",
        "enable a",
        "remove a",
    ] {
        mcp(&sandbox, line).success();
        let args = ["config", "mcp", "--json"];
        assert_eq!(
            cline(&sandbox, &args).success().json(),
            sandbox.clinch(&args).json(),
            "{line}"
        );
    }
    assert_eq!(
        cline(&sandbox, &["config", "mcp"]).stdout,
        sandbox.clinch(&["config", "mcp"]).stdout
    );
    assert_eq!(
        sandbox.run(&mut sdk(&sandbox, "read"), "").success().json(),
        json!([
            {
                "name": "b",
                "transport": { "type": "stdio", "command": "x", "args": ["--flag"], "cwd": "/c", "env": { "A": "1" } },
                "timeoutSeconds": 2.5,
            },
            {
                "name": "c",
                "transport": { "type": "streamableHttp", "url": "http://127.0.0.1:9/c", "headers": { "A": "1", "B": "2" } },
                "timeoutSeconds": 30,
                "oauthClient": { "clientId": "id", "clientSecret": "s" },
            },
        ])
    );
}

fn random_entry(rng: &mut fastrand::Rng, may_nest: bool) -> Value {
    let url = "http://127.0.0.1:9/";
    let optional = json!({
        "type": ["stdio", "sse", "streamableHttp", "http", null],
        "transportType": ["stdio", "sse", "http", "streamable-http"],
        "args": [[], ["a"], [1], null],
        "cwd": ["/c", "", null],
        "env": [{ "A": "1" }, { "A": 1 }, null],
        "headers": [{ "A": "1" }, { "A": true }, null],
        "disabled": [true, false, "true", null],
        "timeout": [5, "5", null, -1],
        "metadata": [{}, [], null],
        "oauthClient": [{ "clientId": "a" }, { "clientId": "a", "clientSecret": "" }, null],
        "oauth": [{ "tokens": {} }, { "tokens": [] }, { "lastAuthenticatedAt": 1 }, { "lastAuthenticatedAt": 0.5 }, { "redirectUrl": "x" }],
    });
    let mut entry = match rng.u8(..if may_nest { 6 } else { 4 }) {
        0 => json!({ "command": "x" }),
        1 => json!({ "url": url }),
        2 => json!({ "command": "x", "type": "stdio", "url": url }),
        3 => json!({ "url": rng.choice([url, "${env:URL}"]), "type": "sse" }),
        _ => json!({ "transport": random_entry(rng, false) }),
    };
    for (key, values) in optional.as_object().unwrap() {
        if rng.u8(..8) == 0 {
            entry[key] = rng.choice(values.as_array().unwrap()).unwrap().clone();
        }
    }
    entry
}

#[test]
fn what_is_said_of_cline_is_what_cline_does() {
    let (sandbox, mut rng) = (Sandbox::new(), fastrand::Rng::with_seed(6));
    let entries: Vec<_> = (0..1000).map(|_| random_entry(&mut rng, true)).collect();
    configure(
        &sandbox,
        CLINE,
        entries
            .iter()
            .enumerate()
            .map(|(index, entry)| (format!("s{index}"), entry.clone()))
            .collect(),
    );
    let verdicts = sandbox
        .run(&mut sdk(&sandbox, "judge"), "")
        .success()
        .json();
    let (items, mut accepted) = (list(&sandbox), 0);
    assert_eq!(items.len(), entries.len());
    for (index, (entry, item)) in entries.iter().zip(items).enumerate() {
        let is_rejected =
            item["state"] == "invalid" || item["warnings"].to_string().contains("does not accept");
        let expected = if is_rejected {
            &Value::Null
        } else {
            &item["transportType"]
        };
        assert_eq!(&verdicts[index], expected, "{entry}");
        accepted += usize::from(!is_rejected);
    }
    assert!((200..800).contains(&accepted), "{accepted}");
}
