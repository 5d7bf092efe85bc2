//! `clinch serve`, driven by the official MCP packages. The scenarios are in `tests/peer/serve`.

use crate::peer;
use crate::support::{BINARY, Sandbox, assert_contains};

#[track_caller]
fn scenario(name: &str, args: &[&str]) -> String {
    let sandbox = Sandbox::new();
    let mut node = peer::program("node", &sandbox);
    node.arg(peer::path(&format!("serve/{name}.mjs")));
    let node = node.args(args).env("CLINCH_BINARY", BINARY);
    sandbox.run(node, "").success().stdout
}

#[test]
fn a_plugin_is_offered_on_stdio() {
    scenario("offering", &["stdio"]);
}

#[test]
fn a_plugin_is_offered_over_http() {
    scenario("offering", &["http"]);
}

#[test]
fn other_tools_are_approved_through_a_client_on_stdio() {
    scenario("asking", &["stdio"]);
}

#[test]
fn other_tools_are_approved_through_a_client_over_http() {
    scenario("asking", &["http"]);
}

#[test]
fn a_client_with_no_session_is_asked_in_the_reply() {
    scenario("stateless", &[]);
}

#[test]
fn http_checks_origin_host_and_token() {
    scenario("access", &[]);
}

#[test]
fn an_address_beyond_loopback_needs_a_token() {
    let run = Sandbox::new().clinch(&["serve", "--http", "0.0.0.0:0"]);
    assert_contains(run.exits(2).stderr, "needs a bearer token");
}

#[test]
fn plugins_are_reloaded_when_changed_and_stopped_when_idle() {
    scenario("lasting", &[]);
}

#[test]
fn the_applicable_conformance_scenarios_pass() {
    assert_contains(scenario("conformance", &[]), "✓ dns-rebinding-protection");
}

/// `make soak` is the same at full length.
#[test]
fn no_reply_is_lost_while_a_plugin_is_being_killed() {
    assert_contains(scenario("soak", &["3000"]), "3000 calls from 32 clients");
}
