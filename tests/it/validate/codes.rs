//! Each code fires where it should and nowhere else, and Cline agrees on what loads.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use super::cases::{self, Case};
use super::{CLEAN, results};
use crate::peer;
use crate::support::{Sandbox, walk};

const GROUPS: [&str; 4] = ["package", "source", "loading", "contributions"];

#[test]
fn faults_of_a_package() {
    check("package");
}

#[test]
fn faults_in_the_source() {
    check("source");
}

#[test]
fn faults_while_loading() {
    check("loading");
}

#[test]
fn faults_in_what_is_registered() {
    check("contributions");
}

fn check(group: &str) {
    let cases = cases::read(group);
    let sandbox = cases::unpack(&cases);
    let mut args: Vec<_> = cases.iter().map(|case| case.target.as_str()).collect();
    args.push("--offline");
    if sandbox.at("../old").exists() {
        args.extend(["--baseline", "../old"]);
    }
    let results = results(&sandbox, &args);
    assert_eq!(results.len(), cases.len());

    let mut faults = Vec::new();
    for ((case, result), in_cline) in cases
        .iter()
        .zip(&results)
        .zip(load_in_cline(&sandbox, &cases))
    {
        let describe = |found: &Value| {
            assert!(found["message"] != "" && found["help"] != "");
            let [code, severity, file] = ["code", "severity", "file"]
                .map(|key| found[key].as_str().unwrap_or_default().to_owned());
            (code, severity, format!("{file}:{}", found["line"]))
        };
        // A busy machine can make any import slow.
        let is_by_chance = |(code, severity, _): &(String, String, String)| {
            code.starts_with("slow-") && severity == "warning"
        };
        let found: BTreeSet<_> = result["diagnostics"]
            .as_array()
            .unwrap()
            .iter()
            .map(describe)
            .filter(|found| !is_by_chance(found))
            .collect();
        let expected = case
            .expected
            .clone()
            .map(|(severity, place)| (case.code.clone(), severity, place));
        if found != expected.into_iter().collect() {
            faults.push(format!("{}: {}", case.title, result["diagnostics"]));
        }
        let loads = in_cline["failures"] == json!([]) && in_cline["plugins"] != json!([]);
        let is_unknown = case.expected.is_some()
            && matches!(
                &*case.code,
                "install-failed" | "invalid-package" | "not-checked"
            );
        if result["loadsInCline"] != json!((!is_unknown).then_some(loads)) {
            faults.push(format!(
                "{}: loadsInCline is {}, and Cline says {}",
                case.title, result["loadsInCline"], in_cline["failures"]
            ));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// npm first leaves of each package what a user would get.
fn load_in_cline(sandbox: &Sandbox, cases: &[Case]) -> Vec<Value> {
    let is_packed = |case: &&Case| {
        matches!(&*case.code, "unshipped-file" | "dev-dependency") && case.target == case.folder
    };
    let folders: Vec<_> = cases
        .iter()
        .filter(is_packed)
        .map(|case| sandbox.at(&case.folder))
        .collect();
    let paths: Vec<_> = folders.iter().map(|folder| folder.as_path()).collect();
    let packed = if paths.is_empty() {
        Vec::new()
    } else {
        peer::packed_by_npm(sandbox, &paths)
    };
    for (folder, kept) in folders.iter().zip(packed) {
        let left_out = walk(folder)
            .into_iter()
            .filter(|file| !kept.iter().any(|path| folder.join(path) == *file));
        left_out.for_each(|file| fs::remove_file(file).unwrap());
    }
    for case in cases.iter().filter(|case| {
        case.files
            .iter()
            .any(|(_, text)| text.contains("\"dependencies\""))
    }) {
        let mut npm = peer::program("npm", sandbox);
        npm.args([
            "install",
            "--omit=dev",
            "--install-links",
            "--ignore-scripts",
            "--offline",
        ]);
        sandbox.run(npm.current_dir(sandbox.at(&case.folder)), "");
    }
    let job = |case: &Case| {
        let is_timed = case.code.starts_with("slow-") && case.expected.is_some();
        json!({ "plugins": [sandbox.at(&case.target)], "workspace": sandbox.root, "inspect": true, "timed": is_timed })
    };
    peer::ask_cline(&cases.iter().map(job).collect::<Vec<_>>())
}

#[test]
fn every_code_has_a_case_a_near_miss_and_an_entry_in_the_docs() {
    let sandbox = Sandbox::new();
    sandbox.write("p.ts", CLEAN);
    let log = sandbox
        .clinch(&["plugin", "validate", "p.ts", "--format", "sarif"])
        .success()
        .json();
    let rules = log["runs"][0]["tool"]["driver"]["rules"]
        .as_array()
        .unwrap();
    let codes: BTreeSet<_> = rules
        .iter()
        .map(|rule| rule["id"].as_str().unwrap())
        .collect();

    let cases: Vec<_> = GROUPS.into_iter().flat_map(cases::read).collect();
    for fires in [true, false] {
        let covered = cases.iter().filter(|case| case.expected.is_some() == fires);
        assert_eq!(
            covered
                .map(|case| case.code.as_str())
                .collect::<BTreeSet<_>>(),
            codes
        );
    }
    let rows = include_str!("../../../docs/reference/diagnostics.md")
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    assert_eq!(rows.collect::<BTreeSet<_>>(), codes);
}
