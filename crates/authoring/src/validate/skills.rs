//! What is wrong with the skills in a package.

use std::path::{Path, PathBuf};

use clinch_base::files::{children, name_of, read_text};
use clinch_base::protocol::Location;
use clinch_store::skills;

use super::packed_plugin::PackedPlugin;
use super::surface::{Offering, Surface};
use super::{Code, Diagnostic};

/// Also adds them to `surface`.
pub fn check(packed: &PackedPlugin, surface: &mut Surface) -> Vec<Diagnostic> {
    let root = packed.folder.join("skills");
    let is_skill = |file: &&PathBuf| file.starts_with(&root) && file.ends_with("SKILL.md");
    let unshipped = packed.omitted.keys().filter(is_skill).filter_map(|file| {
        let place = packed
            .manifest
            .as_ref()
            .map_or_else(|| line(file, 1), |manifest| manifest.at(&["files"]));
        Some(packed.unshipped(file, place)?.warning_if(true))
    });
    let mut found: Vec<_> = unshipped.collect();
    let mut report = |place, message: &str, help: &str| {
        found.push(Diagnostic::new(Code::InvalidSkill, place, message, help))
    };

    for folder in children(&root)
        .iter()
        .filter(|path| path.is_dir() && !path.is_symlink())
        .chain([&root])
    {
        let file = folder.join("SKILL.md");
        let skill = match read_text(&file) {
            Ok(text) => text.map_or(Ok(None), |text| skills::from_text(folder, &text)),
            Err(error) => {
                report(
                    line(&file, 1),
                    &error.relative_to(folder).to_string(),
                    "correct the file",
                );
                continue;
            }
        };
        match skill {
            Err(fault) => report(
                line(&file, fault.line.unwrap_or(1)),
                &fault.problem,
                fault.remedy,
            ),
            Ok(Some(skill))
                if (surface.insert(Offering::Skill(skill.name.clone()), line(&file, 1)))
                    .is_some() =>
            {
                report(
                    line(&file, 1),
                    &format!("another skill is named {:?} too", skill.name),
                    "give it a name of its own",
                );
            }
            Ok(Some(skill)) if skill.description.is_none() => {
                report(
                    line(&file, 1),
                    "the skill has no description, so a model cannot tell when to use it",
                    "add `description:` to its front matter",
                );
            }
            Ok(Some(_)) => {}
            Ok(None) => {
                let is_misnamed = |path: &&PathBuf| {
                    name_of(path).eq_ignore_ascii_case("skill.md") && **path != file
                };
                if let Some(other) = children(folder).iter().find(is_misnamed) {
                    report(
                        line(other, 1),
                        "Cline looks only for the name SKILL.md",
                        "rename the file",
                    );
                }
            }
        }
    }
    found
}

fn line(file: &Path, number: usize) -> Location {
    let text = read_text(file).ok().flatten().unwrap_or_default();
    Location::new(file.to_owned(), &text, number, 1)
}
