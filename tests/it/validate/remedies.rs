//! A plugin that is written as a diagnostic's help says is clean, and works in both of Cline's runtimes.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::cases::{self, Case};
use super::codes::{install, validate};
use crate::model::{Model, calls};
use crate::peer;

/// Each piece of code in a help has to be in a case of `remedies.txt` for the same diagnostic.
pub fn assert_each_has_a_case(results: &[Value]) {
    let cases = cases::read("remedies");
    let mut untried = BTreeSet::new();
    for found in results
        .iter()
        .flat_map(|result| result["diagnostics"].as_array().unwrap())
    {
        let [code, help] = ["code", "help"].map(|key| found[key].as_str().unwrap());
        let files = || {
            cases
                .iter()
                .filter(|case| case.code == code)
                .flat_map(|case| &case.files)
        };
        // `f()` stands for any call of `f`.
        let is_tried =
            |piece: &str| files().any(|(_, text)| text.contains(piece.trim_end_matches("()")));
        let pieces = help.split('`').skip(1).step_by(2);
        untried.extend(
            pieces
                .filter(|piece| !is_tried(piece))
                .map(|piece| (code, piece)),
        );
    }
    assert!(untried.is_empty(), "remedies.txt lacks {untried:#?}");
}

fn tool(index: usize) -> String {
    format!("works_{index}")
}

fn assert_all_work(cases: &[Case], results: &[&str]) {
    assert_eq!(results.len(), cases.len());
    let outcomes = cases.iter().map(|case| &case.title).zip(results);
    let broken: Vec<_> = outcomes.filter(|(_, result)| **result != "works").collect();
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn remedies_raise_nothing_and_work_in_the_sdk() {
    let cases = cases::read("remedies");
    let sandbox = cases::unpack(&cases);
    validate(&sandbox, &cases, &[]);
    install(&sandbox, &cases);
    let job = |(index, case): (usize, &Case)| json!({ "plugins": [sandbox.at(&case.target)], "workspace": sandbox.root, "calls": [{ "tool": tool(index), "input": {} }] });
    let answers = peer::ask_cline(&Vec::from_iter(cases.iter().enumerate().map(job)));
    let results = answers.iter().map(|answer| &answer["results"][0]);
    let texts = results.map(|result| {
        result["output"]
            .as_str()
            .or(result["error"].as_str())
            .unwrap()
    });
    assert_all_work(&cases, &Vec::from_iter(texts));
}

#[test]
fn remedies_work_in_the_cli() {
    if !peer::is_isolated() {
        return;
    }
    let cases = cases::read("remedies");
    let sandbox = cases::unpack(&cases);
    install(&sandbox, &cases);
    peer::show_to_cli(&sandbox, &Vec::from_iter(cases.iter().map(Case::entry)));
    let all: Vec<_> = (0..cases.len())
        .map(|index| json!({ "name": tool(index), "input": {} }))
        .collect();
    let finish = calls(
        "submit_and_exit",
        json!({ "summary": "All of them were called.", "verified": true }),
    );
    let model = Model::start([json!({ "calls": all }), finish]);
    let provider = [
        "auth",
        "openai-compatible",
        "-k",
        "none",
        "-m",
        "test",
        "-b",
        &model.url,
    ];
    for args in [&provider[..], &["Call the tools"]] {
        let mut cli = peer::program("cline", &sandbox);
        cli.args(args)
            .env("CLINE_PLUGIN_IMPORT_TIMEOUT_MS", "120000");
        sandbox.run(&mut cli, "").success();
    }

    let request = model.requests().pop().unwrap().body;
    let messages = request["messages"].as_array().unwrap().iter();
    let results = messages.filter(|message| message["role"] == "tool");
    let texts = results.map(|message| message["content"].as_str().unwrap());
    assert_all_work(&cases, &Vec::from_iter(texts));
}
