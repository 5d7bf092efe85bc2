//! The `apply_patch` tool, which adds, changes, moves and deletes files with one patch.

mod hunks;
mod parse;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;

use self::parse::Action;
use super::changes::{Change, Edit, Plan};
use super::document::Document;
use super::input::{ToolInput, ensure};
use super::paths;

#[derive(Deserialize)]
pub struct Input {
    input: String,
}

impl ToolInput for Input {
    fn check(&self) -> Result<(), String> {
        ensure(!self.input.is_empty(), "`input` must not be empty")
    }
}

pub fn prepare(input: Input, workspace: &Path) -> Edit {
    let planner = move |workspace: &Path| plan(&input.input, workspace);
    Edit::new(
        "apply_patch".into(),
        "apply_patch failed",
        planner,
        workspace,
    )
}

fn plan(patch: &str, workspace: &Path) -> Result<Plan, String> {
    let mut report = vec!["Successfully applied patch to the following files:".to_owned()];
    let (mut changes, mut fuzz) = (Vec::new(), 0);
    let target = |path| paths::target(workspace, path);
    let new_file = |path| match Change::of(target(path)?)? {
        change if change.exists() => Err(format!("File already exists: {path}")),
        change => Ok(change),
    };
    for (path, action) in parse::parse(patch)? {
        match action {
            Action::Add(lines) => {
                changes.push(new_file(path)?.write(lines.join("\n").into()));
                report.push(path.to_owned());
            }
            Action::Delete => {
                let change = Change::of(paths::entry(workspace, path)?)?;
                ensure(change.exists(), &format!("File not found: {path}"))?;
                changes.push(change);
                report.push(format!("{path}: [deleted]"));
            }
            Action::Update { move_to, hunks } => {
                let move_to = move_to.filter(|to| workspace.join(to) != workspace.join(path));
                let source = Change::of(match move_to {
                    Some(_) => paths::entry(workspace, path)?,
                    None => target(path)?,
                })?;
                let after = match source.contents()? {
                    before if hunks.is_empty() => before.to_vec(),
                    before => {
                        let document = Document::parse(before, &source.path)?;
                        let (lines, cost) = hunks::apply(&document.lines, &hunks)
                            .map_err(|cause| format!("{path}: {cause}"))?;
                        fuzz += cost;
                        document.render_with(&lines)
                    }
                };
                if let Some(to) = move_to {
                    changes.extend([new_file(to)?.moved_from(&source).write(after), source]);
                    report.push(format!("{path} -> {to}"));
                } else {
                    changes.push(source.write(after));
                    report.push(path.to_owned());
                }
            }
        }
    }
    let mut seen = HashSet::new();
    if let Some(again) = changes.iter().find(|change| !seen.insert(&change.path)) {
        let path = again.path.display();
        return Err(format!("the patch names {path} twice; give it one action"));
    }
    report.extend((fuzz > 0).then(|| format!("Note: Patch applied with fuzz factor {fuzz}")));
    Ok((changes, report.join("\n")))
}
