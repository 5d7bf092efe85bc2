//! Authors' mistakes, under Cline and under the validator. `fixtures/mistakes` has the format.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};

use super::results;
use crate::peer;
use crate::support::{Sandbox, fixture, walk};

/// Mistakes that the validator does not find, or does not place.
const KNOWN_MISSES: &[&str] = &[];

/// A mistake, or its twin, unpacked in the workspace.
struct Plugin {
    name: String,
    /// Relative to the workspace, as are the next two.
    folder: String,
    target: String,
    /// Each `file:line` at fault.
    faults: Vec<String>,
    steps: Vec<String>,
}

/// The mistakes, and their twins.
fn unpack(sandbox: &Sandbox) -> [Vec<Plugin>; 2] {
    let text = ["guards", "hooks", "tools", "contributions", "packages"]
        .map(|name| fs::read_to_string(fixture(&format!("mistakes/{name}.txt"))).unwrap())
        .map(|text| format!("\n{text}"))
        .concat();
    [("bad", '+'), ("good", '-')].map(|(side, left_out)| {
        let cases = text.split("\n== ").skip(1);
        cases
            .map(|case| unpack_case(sandbox, case, side, left_out))
            .collect()
    })
}

fn unpack_case(sandbox: &Sandbox, case: &str, side: &str, left_out: char) -> Plugin {
    let mut parts = case.trim_end().split("\n-- ");
    let mut head = parts.next().unwrap().lines();
    let (name, _) = head.next().unwrap().split_once(": ").unwrap();
    let folder = format!("{side}/{name}");
    let (mut target, mut faults) = (folder.clone(), Vec::new());
    for part in parts {
        let (file, lines) = part.split_once('\n').unwrap();
        let (path, mut text) = (format!("{folder}/{file}"), String::new());
        for (line, number) in lines
            .lines()
            .filter(|line| !line.starts_with(left_out))
            .zip(1..)
        {
            if line.starts_with(['-', '!']) {
                faults.push(format!("{path}:{number}"));
            }
            text.extend([line.get(2..).unwrap_or_default(), "\n"]);
        }
        sandbox.write(&path, &text);
        if text.contains(r#""./inputs.js""#) {
            let inputs = fs::read(fixture("mistakes/inputs.js")).unwrap();
            sandbox.write(&format!("{folder}/inputs.js"), inputs);
        }
        if text.contains(r#""zod""#) {
            let link = sandbox.at(&folder).join("node_modules");
            symlink(fixture("node_modules"), link).unwrap();
        }
        if matches!(file, "p.ts" | "p.js") {
            target = path;
        }
    }
    Plugin {
        name: name.to_owned(),
        folder,
        target,
        faults,
        steps: head.map(str::to_owned).collect(),
    }
}

/// Leaves of each package what npm would give a user.
fn ship(sandbox: &Sandbox, plugins: &[&Plugin]) {
    let folders: Vec<_> = plugins
        .iter()
        .map(|plugin| sandbox.at(&plugin.folder))
        .filter(|folder| folder.join("package.json").exists())
        .collect();
    let folders: Vec<&Path> = folders.iter().map(AsRef::as_ref).collect();
    for (folder, packed) in folders.iter().zip(peer::packed_by_npm(sandbox, &folders)) {
        for path in walk(folder) {
            if !packed.iter().any(|file| folder.join(file) == path) {
                fs::remove_file(path).unwrap();
            }
        }
    }
}

#[test]
fn under_cline_each_mistake_goes_wrong_and_its_twin_goes_right() {
    if !peer::is_isolated() {
        return;
    }
    let sandbox = Sandbox::new();
    let [mistakes, twins] = unpack(&sandbox);
    let plugins: Vec<_> = mistakes.iter().chain(&twins).collect();
    ship(&sandbox, &plugins);

    let job = |plugin: &&Plugin| {
        json!({
            "plugin": sandbox.at(&plugin.target),
            "workspace": sandbox.at("workspaces").join(&plugin.folder),
            "steps": plugin.steps,
        })
    };
    let jobs: Value = plugins.iter().map(job).collect();
    let mut node = peer::program("node", &sandbox);
    node.arg(peer::path("mistakes.mjs"))
        // jiti would leave its cache in the fixtures.
        .env("JITI_FS_CACHE", "false")
        // Each plugin's thread compiles Cline's loader anew.
        .env("NODE_COMPILE_CACHE", sandbox.at("home/compiled"));
    let outcomes = sandbox.run(&mut node, &jobs.to_string()).success().json();
    let outcomes = outcomes.as_array().unwrap();
    assert_eq!(outcomes.len(), plugins.len());

    let surprises: Vec<_> = (plugins.iter().zip(outcomes).enumerate())
        .filter(|(index, (_, wrong))| wrong.is_null() == (*index < mistakes.len()))
        .map(|(_, (plugin, wrong))| {
            format!(
                "{}: {}",
                plugin.folder,
                wrong.as_str().unwrap_or("it works")
            )
        })
        .collect();
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}

fn place(diagnostic: &Value) -> String {
    let file = diagnostic["file"].as_str().unwrap_or_default();
    format!("{file}:{}", diagnostic["line"])
}

fn is_caught(mistake: &Plugin, result: &Value) -> bool {
    let explains = |diagnostic: &Value| {
        mistake.faults.contains(&place(diagnostic))
            && diagnostic["help"]
                .as_str()
                .is_some_and(|help| !help.is_empty())
    };
    result["ok"] == false
        && result["diagnostics"]
            .as_array()
            .unwrap()
            .iter()
            .any(explains)
}

fn summary(result: &Value) -> Vec<String> {
    let diagnostics = result["diagnostics"].as_array().unwrap();
    diagnostics
        .iter()
        .map(|found| format!("{} at {}", found["code"].as_str().unwrap(), place(found)))
        .collect()
}

#[test]
fn the_validator_places_each_mistake_and_passes_its_twin() {
    let sandbox = Sandbox::new();
    let [mistakes, twins] = unpack(&sandbox);
    assert!(mistakes.len() >= 60);
    assert!(
        KNOWN_MISSES.len() * 20 <= mistakes.len(),
        "over 5% are missed"
    );

    let mut args = vec!["--strict"];
    args.extend(
        mistakes
            .iter()
            .chain(&twins)
            .map(|each| each.target.as_str()),
    );
    let results = results(&sandbox, &args);
    let result_of = |plugin: &Plugin| {
        let found = results
            .iter()
            .find(|result| result["plugin"] == *plugin.target);
        found.unwrap_or_else(|| panic!("{} has no result", plugin.target))
    };

    let mut problems = Vec::new();
    for name in KNOWN_MISSES {
        if !mistakes.iter().any(|mistake| mistake.name == *name) {
            problems.push(format!("{name} is a known miss, but there is no such case"));
        }
    }
    for mistake @ Plugin { name, faults, .. } in &mistakes {
        let result = result_of(mistake);
        match (
            is_caught(mistake, result),
            KNOWN_MISSES.contains(&name.as_str()),
        ) {
            (true, true) => problems.push(format!("{name} is no longer a miss")),
            (false, false) => {
                problems.push(format!("missed {faults:?}, found {:?}", summary(result)));
            }
            _ => {}
        }
    }
    for twin in &twins {
        let found = summary(result_of(twin));
        if !found.is_empty() {
            problems.push(format!("false alarm: {found:?}"));
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}
