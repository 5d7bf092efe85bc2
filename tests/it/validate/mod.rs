//! `plugin validate`.

mod cases;
mod codes;
mod exercising;
mod formats;
mod mistakes;
mod remedies;
mod shipping;
mod targets;
mod workflows;

use serde_json::Value;

use crate::support::Sandbox;

const CLEAN: &str = "export default { name: 'p', manifest: { capabilities: ['tools'] } };\n";
const WARNED: &str =
    "export default { name: 'warned', manifest: { capabilities: ['tools'] }, disabled: true };\n";
const BROKEN: &str = "export default { name: 'broken', manifest: { capabilities: [] } };\n";

/// The `results` of a run, whatever its status.
fn results(sandbox: &Sandbox, args: &[&str]) -> Vec<Value> {
    let run = sandbox.clinch(&[&["plugin", "validate", "--format", "json"], args].concat());
    let results = run.json()["results"].as_array().unwrap().clone();
    run.exits(results.iter().any(|result| result["ok"] == false).into());
    results
}

/// One field of each of a result's diagnostics.
fn each<'a>(result: &'a Value, field: &str) -> Vec<&'a str> {
    let diagnostics = result["diagnostics"].as_array().unwrap();
    diagnostics
        .iter()
        .map(|found| found[field].as_str().unwrap())
        .collect()
}
