//! Unpacks the cases in `fixtures/validate`, whose README has the format.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::{Sandbox, fixture};

pub struct Case {
    pub title: String,
    pub code: String,
    /// The severity, and the file and line. `None` for a near miss.
    pub expected: Option<(String, String)>,
    /// Whether clinch cannot tell if it loads in one of Cline's two runtimes, and says so.
    pub is_half_checked: bool,
    /// Relative to the workspace, as is the next.
    pub folder: String,
    pub target: String,
    pub files: Vec<(String, String)>,
}

impl Case {
    /// Relative to the workspace.
    pub fn entry(&self) -> String {
        let index = self
            .files
            .iter()
            .find(|(path, _)| path == "index.ts" || path == "index.js");
        index.map_or(self.target.clone(), |(path, _)| {
            format!("{}/{path}", self.folder)
        })
    }
}

pub fn read(name: &str) -> Vec<Case> {
    let text = fs::read_to_string(fixture(&format!("validate/{name}.txt"))).unwrap();
    let parse = |(index, section): (usize, &str)| {
        let mut parts = section.split("\n-- ");
        let title = parts.next().unwrap();
        let words: Vec<_> = title.split_once(": ").unwrap().0.split(' ').collect();
        let file = |part: &str| {
            let (path, text) = part.split_once('\n').unwrap();
            (
                path.to_owned(),
                text.lines()
                    .map(|line| expand(line, index) + "\n")
                    .collect(),
            )
        };
        let (files, folder): (Vec<(String, String)>, _) =
            (parts.map(file).collect(), format!("{}-{index}", words[0]));
        let loose = files
            .iter()
            .find(|(path, _)| path == "p.ts" || path == "p.js");
        Case {
            title: title.to_owned(),
            code: words[0].to_owned(),
            expected: words
                .get(2)
                .map(|place| (words[1].to_owned(), format!("{folder}/{place}"))),
            is_half_checked: words.get(3) == Some(&"half-checked"),
            target: loose.map_or(folder.clone(), |(path, _)| format!("{folder}/{path}")),
            folder,
            files,
        }
    };
    format!("\n{text}")
        .split("\n== ")
        .skip(1)
        .enumerate()
        .map(parse)
        .collect()
}

fn expand(line: &str, index: usize) -> String {
    let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
    let all = "'hooks', 'tools', 'commands', 'rules', 'skills', 'messageBuilders', 'providers', 'automationEvents', 'mcp'";
    let setup = |code: &str| {
        format!(
            "export default {{ name: 'p', manifest: {{ capabilities: [{all}] }}, setup(api) {{ {code} }} }};"
        )
    };
    let comma = if rest.is_empty() { "" } else { ", " };
    match word {
        "$PLUGIN" => format!(
            "export default {{ name: 'p', manifest: {{ capabilities: ['tools'] }}, {rest} }};"
        ),
        "$SETUP" => setup(rest),
        "$TOOL" => setup(&format!(
            "api.registerTool({{ name: 't', description: 'A tool.', execute: () => 1, {rest} }});"
        )),
        "$WORKS" => format!(
            "export default {{ name: 'p{index}', manifest: {{ capabilities: ['tools'] }}, setup(api) {{ api.registerTool({{ \
             name: 'works_{index}', description: 'A tool.', inputSchema: {{ type: 'object' }}, \
             execute: async (input, context) => ({rest}) ? 'works' : 'does not' }}); }} }};"
        ),
        "$PACKAGE" => format!(
            r#"{{ "name": "p", "version": "1.0.0", "cline": {{ "plugins": [{{ "paths": ["./index.ts"] }}] }}{comma}{rest} }}"#
        ),
        _ => line.to_owned(),
    }
}

/// Baselines go in `../old`, and loose files find zod.
pub fn unpack(cases: &[Case]) -> Sandbox {
    let sandbox = Sandbox::new();
    symlink(fixture("node_modules"), sandbox.at("node_modules")).unwrap();
    for Case { folder, files, .. } in cases {
        for (path, text) in files {
            let path = path
                .strip_prefix("old/")
                .map_or(format!("{folder}/{path}"), |path| {
                    format!("../old/{folder}/{path}")
                });
            sandbox.write(&path, text);
        }
    }
    sandbox
}
