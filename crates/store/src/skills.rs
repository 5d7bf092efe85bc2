//! Finds the skills in a plugin's package, in the workspace and in the user's folders.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use clinch_base::Error;
use clinch_base::dirs::Dirs;
use clinch_base::files::{children, name_of, read_text, real_path};
use clinch_base::skill::Skill;
use yaml_rust2::parser::{Event, Parser};

use super::package::Package;

/// Reads the enabled skills of the package that declares `entry`.
pub fn of_plugin(entry: &Path) -> Vec<Result<Skill, Error>> {
    let Some(folder) = skills_folder(entry) else {
        return Vec::new();
    };
    let package = real_path(folder.parent().unwrap_or(&folder));
    without_foreign_links(in_folder(folder), &package)
}

/// Drops each skill whose `SKILL.md` is a link to some other kind of file outside `own`. A skill is
/// read without asking, so such a link could expose any file.
fn without_foreign_links(
    mut skills: Vec<Result<Skill, Error>>,
    own: &Path,
) -> Vec<Result<Skill, Error>> {
    let is_foreign = |skill: &Skill| {
        let real = real_path(&skill.path);
        !real.starts_with(own) && !real.ends_with("SKILL.md")
    };
    skills.retain(|skill| !skill.as_ref().is_ok_and(is_foreign));
    skills
}

/// Reads the enabled skills in the workspace's skill folders, and then those in the user's.
pub fn of_user(workspace: &Path, dirs: &Dirs) -> Vec<Result<Skill, Error>> {
    let folders = [".clinerules", ".cline", ".claude", ".agents"];
    let folders = folders.map(|folder| workspace.join(folder).join("skills"));
    let mut skills =
        without_foreign_links(folders.into_iter().flat_map(in_folder).collect(), workspace);
    skills.extend(dirs.global_skills.iter().cloned().flat_map(in_folder));
    skills
}

/// The files that a plugin's skills are read from, whether they exist or not.
pub fn files_of_plugin(entry: &Path) -> impl Iterator<Item = PathBuf> {
    let folders = skills_folder(entry).into_iter().flat_map(candidates);
    folders.map(|folder| folder.join("SKILL.md"))
}

fn in_folder(folder: PathBuf) -> Vec<Result<Skill, Error>> {
    let folders = candidates(folder).into_iter();
    folders
        .filter_map(|folder| read(&folder).transpose())
        .collect()
}

fn candidates(folder: PathBuf) -> Vec<PathBuf> {
    let inner = children(&folder);
    [folder].into_iter().chain(inner).collect()
}

/// Finds `skills` beside the nearest `package.json`, if that declares the entry, or else in the
/// package of the install that does.
fn skills_folder(entry: &Path) -> Option<PathBuf> {
    let declares = |folder: &Path| {
        let package = Package::read(folder).ok().flatten();
        package.is_some_and(|package| package.entries.iter().any(|path| path == entry))
    };
    let is_installed =
        |folder: &&Path| folder.ends_with("package") && folder.parent().is_some_and(declares);
    let mut folders = entry.ancestors().skip(1);
    let nearest = folders
        .clone()
        .find(|folder| folder.join("package.json").is_file());
    let root = nearest.filter(|folder| declares(folder) && folder.join("skills").is_dir());
    Some(root.or_else(|| folders.find(is_installed))?.join("skills"))
}

/// What is wrong with a `SKILL.md`.
#[derive(Debug, PartialEq)]
pub struct Malformed {
    pub line: Option<usize>,
    pub problem: String,
    pub remedy: &'static str,
}

impl Malformed {
    fn new(problem: impl Into<String>, remedy: &'static str) -> Self {
        Self {
            line: None,
            problem: problem.into(),
            remedy,
        }
    }
}

/// Returns `None` if the folder has no skill, or one that is disabled.
fn read(folder: &Path) -> Result<Option<Skill>, Error> {
    let path = folder.join("SKILL.md");
    let Some(text) = read_text(&path)? else {
        return Ok(None);
    };
    let invalid = |Malformed {
                       problem, remedy, ..
                   }| Error::file(&path, format!("{problem}; {remedy}"));
    from_text(folder, &text).map_err(invalid)
}

/// Reads the text of the folder's `SKILL.md`. Gives `None` if the skill is disabled.
pub fn from_text(folder: &Path, text: &str) -> Result<Option<Skill>, Malformed> {
    let (mut fields, instructions) = parse(text)?;
    let is = |key, value| {
        fields
            .get(key)
            .is_some_and(|text: &String| text.eq_ignore_ascii_case(value))
    };
    if is("disabled", "true") || is("enabled", "false") {
        return Ok(None);
    }
    Ok(Some(Skill {
        name: fields.remove("name").unwrap_or_else(|| name_of(folder)),
        description: fields.remove("description"),
        path: folder.join("SKILL.md"),
        instructions,
    }))
}

/// Splits a `SKILL.md` into its front matter and its body.
fn parse(text: &str) -> Result<(HashMap<String, String>, String), Malformed> {
    let text = text.replace("\r\n", "\n");
    let is_fence = |line: &str| line.trim_end() == "---";
    let mut lines = text.split_inclusive('\n');
    let (fields, body) = match lines.next() {
        Some(first) if is_fence(first) => {
            let length: usize = lines
                .clone()
                .take_while(|line| !is_fence(line))
                .map(str::len)
                .sum();
            let (yaml, rest) = text.split_at(first.len() + length);
            let body = rest.strip_prefix("---");
            (
                scalars(yaml)?,
                body.ok_or_else(|| {
                    Malformed::new(
                        "the front matter does not end",
                        "close it with a line `---`",
                    )
                })?,
            )
        }
        _ => (HashMap::new(), text.as_str()),
    };
    match body.trim() {
        "" => Err(Malformed::new(
            "the skill has no instructions",
            "write them below the front matter",
        )),
        body => Ok((fields, body.to_owned())),
    }
}

/// Returns the top-level keys that have a non-blank scalar value. The YAML is read as events, so
/// that aliases are never expanded.
fn scalars(yaml: &str) -> Result<HashMap<String, String>, Malformed> {
    let mut parser = Parser::new_from_str(yaml);
    let (mut fields, mut depth) = (HashMap::new(), 0);
    // This holds the keys and values of the top mapping in turn, with `None` for a non-scalar.
    let mut nodes = Vec::new();
    loop {
        let (event, _) = parser.next_token().map_err(|error| {
            let line = error.marker().line();
            Malformed {
                line: Some(line),
                problem: format!("line {line}: {}", error.info()),
                remedy: "correct the YAML in the front matter",
            }
        })?;
        match event {
            Event::StreamEnd => break,
            Event::SequenceStart(..) if depth == 0 => {
                return Err(Malformed::new(
                    "the front matter is a list",
                    "write it as `key: value` lines",
                ));
            }
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                nodes.extend((depth == 1).then_some(None));
                depth += 1;
            }
            Event::MappingEnd | Event::SequenceEnd => depth -= 1,
            Event::Scalar(text, ..) if depth == 1 => nodes.push(Some(text)),
            Event::Alias(_) if depth == 1 => nodes.push(None),
            _ => {}
        }
    }
    for pair in nodes.chunks(2) {
        if let [Some(key), Some(value)] = pair
            && !value.trim().is_empty()
        {
            fields.insert(key.clone(), value.trim().to_owned());
        }
    }
    Ok(fields)
}

#[cfg(test)]
mod tests {
    use clinch_base::bom;

    use super::*;

    #[test]
    fn front_matter_gives_its_top_level_scalars() {
        let text = "\u{feff}--- \r\n# note\r\nmeta:\r\n  name: inner\r\nname: 'a: b'\r\ntags: [x]\r\n\
                    description: >\r\n  two\r\n  lines\r\nempty:\r\n---\r\n\r\nBody\r\n---\r\nMore\r\n";
        let (fields, body) = parse(bom::strip(text)).unwrap();
        let expected = [("name", "a: b"), ("description", "two lines")];
        assert_eq!(
            fields,
            expected
                .map(|(key, value)| (key.to_owned(), value.to_owned()))
                .into()
        );
        assert_eq!(body, "Body\n---\nMore");
    }

    #[test]
    fn line_endings_never_matter() {
        let lines = [
            "---", "name: a", "- x", "  b: [", "]", "a: &a b", "c: *a", "", "text", "\"", "é",
        ];
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..3000 {
            let mut picked = vec!["---"; rng.usize(..2)];
            picked.extend((0..rng.usize(..7)).map(|_| rng.choice(lines).unwrap()));
            let windows = format!("\u{feff}{}", picked.join("\r\n"));
            assert_eq!(
                parse(&picked.join("\n")),
                parse(bom::strip(&windows)),
                "{picked:?}"
            );
        }
    }
}
