//! Each code fires where it should and nowhere else, and Cline agrees on what loads.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use super::cases::{self, Case};
use super::{CLEAN, remedies, results};
use crate::peer;
use crate::support::{Sandbox, assert_contains, walk};

const GROUPS: [&str; 6] = [
    "runtimes",
    "package",
    "source",
    "loading",
    "contributions",
    "exercise",
];

#[test]
fn faults_of_a_package() {
    check("package", &["sdk"]);
}

#[test]
fn faults_in_the_source() {
    remedies::assert_each_has_a_case(&check("source", &["sdk", "cli"]));
}

#[test]
fn faults_in_one_of_the_two_runtimes() {
    remedies::assert_each_has_a_case(&check("runtimes", &["sdk", "cli"]));
}

#[test]
fn faults_while_loading() {
    remedies::assert_each_has_a_case(&check("loading", &["sdk"]));
}

#[test]
fn faults_in_what_is_registered() {
    check("contributions", &["sdk"]);
}

#[test]
fn faults_that_show_when_it_is_exercised() {
    let cases = cases::read("exercise");
    validate(&cases::unpack(&cases), &cases, &[]);
}

/// Each case must get its own diagnostic, and no other.
pub fn validate(sandbox: &Sandbox, cases: &[Case], flags: &[&str]) -> Vec<Value> {
    let mut args: Vec<_> = cases.iter().map(|case| case.target.as_str()).collect();
    args.push("--offline");
    args.extend(flags);
    if sandbox.at("../old").exists() {
        args.extend(["--baseline", "../old"]);
    }
    let results = results(sandbox, &args);
    assert_eq!(results.len(), cases.len());

    let mut faults = Vec::new();
    for (case, result) in cases.iter().zip(&results) {
        let describe = |found: &Value| {
            assert!(found["message"] != "" && found["help"] != "");
            if let Some(runtime) = found["onlyIn"].as_str() {
                assert_contains(found["message"].as_str().unwrap(), &runtime.to_uppercase());
            }
            let [code, severity, file] = ["code", "severity", "file"]
                .map(|key| found[key].as_str().unwrap_or_default().to_owned());
            (code, severity, format!("{file}:{}", found["line"]))
        };
        // A busy machine can make any import slow.
        let is_by_chance = |(code, severity, _): &(String, String, String)| {
            code.starts_with("slow-") && severity == "warning"
        };
        let is_aside = |found: &&Value| case.is_half_checked && found["code"] == "not-checked";
        let found: BTreeSet<_> = result["diagnostics"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|found| !is_aside(found))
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
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    results
}

/// Also compares what is said of loading with what happens in each of the `runtimes`.
fn check(group: &str, runtimes: &[&str]) -> Vec<Value> {
    let cases = cases::read(group);
    let sandbox = cases::unpack(&cases);
    let results = validate(&sandbox, &cases, &["--no-exercise"]);
    install(&sandbox, &cases);

    let mut faults = Vec::new();
    for &runtime in runtimes {
        let failures = match runtime {
            "sdk" => failures_in_sdk(&sandbox, &cases),
            _ => peer::failures_in_cli(&sandbox, &Vec::from_iter(cases.iter().map(Case::entry))),
        };
        for ((case, result), failure) in cases.iter().zip(&results).zip(failures) {
            let is_unchecked =
                |found: &Value| found["code"] == "not-checked" && found["onlyIn"] == runtime;
            let is_unknown = case.expected.is_some()
                && matches!(
                    &*case.code,
                    "install-failed" | "invalid-package" | "not-checked"
                )
                || result["diagnostics"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .any(is_unchecked);
            let said = &result["loadsIn"][runtime];
            if *said != json!((!is_unknown).then_some(failure.is_none())) {
                faults.push(format!(
                    "{}: loadsIn.{runtime} is {said}, and the failure there is {failure:?}",
                    case.title
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    for result in &results {
        let both = ["cli", "sdk"].map(|runtime| result["loadsIn"][runtime].as_bool());
        let expected = if both.contains(&Some(false)) {
            Some(false)
        } else {
            both[0].and(both[1])
        };
        assert_eq!(result["loadsInCline"], json!(expected));
    }
    results
}

/// Has npm leave of each package what a user would get.
pub fn install(sandbox: &Sandbox, cases: &[Case]) {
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
}

fn failures_in_sdk(sandbox: &Sandbox, cases: &[Case]) -> Vec<Option<Value>> {
    let job = |case: &Case| {
        let is_timed = case.code.starts_with("slow-") && case.expected.is_some();
        json!({ "plugins": [sandbox.at(&case.target)], "workspace": sandbox.root, "inspect": true, "timed": is_timed })
    };
    let failure = |answer: Value| {
        let loads = answer["failures"] == json!([]) && answer["plugins"] != json!([]);
        (!loads).then(|| answer["failures"].clone())
    };
    let answers = peer::ask_cline(&cases.iter().map(job).collect::<Vec<_>>());
    answers.into_iter().map(failure).collect()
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
