//! Servers on stdio: their odd ways, and their processes.

use std::fs;

use super::*;
use crate::support::{assert_contains, eventually};

#[test]
fn odd_servers_are_listed() {
    let sandbox = Sandbox::new();
    let whole = [
        "noisy",
        "slow",
        "2024-10-07",
        "2024-11-05",
        "2025-03-26",
        "stateless",
    ];
    let quirks = whole.into_iter().chain(["odd", "toolless"]);
    let mut servers: Value = quirks.map(|quirk| (quirk, local(&[quirk]))).collect();
    servers["off"] = json!({ "command": "missing", "disabled": true });
    configure(&sandbox, servers);

    let run = sandbox.clinch(&["mcp", "test", "--json"]).success();
    let tested = results(&run);
    for name in whole {
        // Five to a page.
        assert_eq!(tool_names(&tested[name]).len(), 12, "{name}");
    }
    assert_contains(&run.stderr, "MCP server \"slow\" is still starting");
    assert_eq!(tested["toolless"]["tools"], json!([]));
    assert_eq!(tested.get("off"), None);

    let long = format!("odd__{}lo_9322bf30", "long".repeat(12));
    assert_eq!(
        tool_names(&tested["odd"]),
        ["odd__get_item_a45bbf9e", &long]
    );
    let definition = &tested["odd"]["tools"][0]["definition"];
    assert_eq!(definition["novel"], json!({ "kept": true }));
    assert_contains(&run.stderr, r#"are left out: "bare", "", "get.item""#);

    let stdout = sandbox.clinch(&["mcp", "test", "noisy"]).success().stdout;
    let head = "noisy (stdio): 12 tools\n  noisy__echo        The echo tool\n";
    assert!(stdout.starts_with(head), "{stdout}");
    let run = sandbox.clinch(&["mcp", "test", "noisi"]).exits(1);
    assert_contains(run.stderr, "did you mean \"noisy\"?");
}

#[test]
fn no_process_outlives_clinch() {
    let is_dead = |pid: &str| {
        let status = fs::read_to_string(format!("/proc/{pid}/stat"));
        status.map_or(true, |status| status.contains(") Z "))
    };
    for quirks in [&["stubborn"][..], &["stubborn", "mute"]] {
        let sandbox = Sandbox::new();
        configure(&sandbox, json!({ "s": local(quirks) }));
        let mut clinch = Running::start(&mut sandbox.command(&["mcp", "test"]));
        eventually("the handshake", || logged(&sandbox, "initialize") == 1);
        match quirks.contains(&"mute") {
            true => clinch.0.kill().unwrap(),
            false => assert!(clinch.0.wait().unwrap().success()),
        }
        let log = sandbox.read("mock.log");
        let pids = log.lines().find_map(|line| line.strip_prefix("pids "));
        let pids = Vec::from_iter(pids.unwrap().split(' '));
        eventually("their end", || pids.iter().all(|pid| is_dead(pid)));
    }
}
