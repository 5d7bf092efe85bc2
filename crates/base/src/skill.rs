//! A skill: what a `SKILL.md` file holds.

use std::path::PathBuf;

use serde::Serialize;

/// Instructions that a model can ask for by name.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Skill {
    /// From the front matter, or else the name of the skill's folder.
    pub name: String,
    /// When the skill applies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The `SKILL.md` file.
    pub path: PathBuf,
    /// The text after the front matter.
    #[serde(skip)]
    pub instructions: String,
}
