//! `plugin new`: a package to start from.

use std::fs;
use std::path::Path;

use clinch_base::Error;
use clinch_base::files::{At, children, remove};

/// The types of `clinch:test`.
pub const HARNESS_TYPES: &str = include_str!("../../../../runtime-js/types/clinch.d.ts");

/// What the workflow has for clinch's GitHub action until that is named. No account can have this name.
pub const UNKNOWN_ACTION: &str = "OWNER_OF_CLINCH/clinch@COMMIT";
/// The action of the repository and the commit that a release was built from.
pub const OWN_ACTION: Option<&str> = option_env!("CLINCH_ACTION");

/// What a new plugin does.
#[derive(Clone, Copy)]
pub enum Template {
    Tool,
    Guard,
}

impl Template {
    fn files(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Tool => &[
                ("index.ts", include_str!("template/tool/index.ts")),
                ("index.test.ts", include_str!("template/tool/index.test.ts")),
            ],
            Self::Guard => &[
                ("index.ts", include_str!("template/guard/index.ts")),
                ("calls.ts", include_str!("template/guard/calls.ts")),
                (
                    "index.test.ts",
                    include_str!("template/guard/index.test.ts"),
                ),
            ],
        }
    }
}

/// The files of every template. `write` fills in what stands in double braces.
const COMMON_FILES: [(&str, &str); 6] = [
    ("package.json", include_str!("template/package.json.in")),
    ("clinch.d.ts", HARNESS_TYPES),
    ("tsconfig.json", include_str!("template/tsconfig.json")),
    ("README.md", include_str!("template/README.md")),
    (".gitignore", "node_modules\n"),
    (".github/workflows/ci.yml", include_str!("template/ci.yml")),
];

/// By npm's rules for a new package, less the marks that would need quoting.
pub fn is_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part
                .chars()
                .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_' | '.'))
    };
    let parts = name
        .strip_prefix('@')
        .and_then(|scoped| scoped.split_once('/'));
    name.len() <= 214
        && name != "node_modules"
        && parts.map_or(is_part(name), |(scope, name)| {
            is_part(scope) && is_part(name)
        })
}

/// Whether the text is `owner/name@ref`, with nothing that YAML would need quoted.
pub fn is_action(text: &str) -> bool {
    let is_part = |part: &str| {
        !part.is_empty() && (part.chars()).all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    text.split_once('@').is_some_and(|(repository, reference)| {
        (repository.split_once('/')).is_some_and(|(owner, name)| is_part(owner) && is_part(name))
            && reference.split('/').all(is_part)
    })
}

/// Writes all of the package or none of it. `folder` must be absent or empty. Returns the files' names.
pub fn write(
    folder: &Path,
    name: &str,
    template: Template,
    action: &str,
) -> Result<Vec<&'static str>, Error> {
    let is_there = folder.symlink_metadata().is_ok();
    // A repository that has just been made or cloned may be empty otherwise.
    if is_there
        && (!folder.is_dir()
            || children(folder)
                .iter()
                .any(|child| !child.ends_with(".git")))
    {
        return Err(Error::file(
            folder,
            "it is there already; choose another name, or move it away",
        ));
    }
    let files = [template.files(), &COMMON_FILES[..]].concat();
    let sources = template.files().iter().map(|(path, _)| *path);
    let sources = Vec::from_iter(sources.filter(|path| !path.ends_with(".test.ts")));
    let written = files.iter().try_for_each(|(path, text)| {
        let file = folder.join(path);
        let text = text
            .replace("{{package}}", name)
            .replace("{{sources}}", &sources.join(r#"", ""#))
            .replace(UNKNOWN_ACTION, action);
        let folders = fs::create_dir_all(file.parent().unwrap_or(folder));
        folders.and_then(|()| fs::write(&file, text)).at(&file)
    });
    if written.is_err() {
        let made = if is_there {
            children(folder)
        } else {
            vec![folder.to_owned()]
        };
        made.iter()
            .filter(|path| !path.ends_with(".git"))
            .for_each(|path| drop(remove(path)));
    }
    written?;
    Ok(files.into_iter().map(|(path, _)| path).collect())
}
