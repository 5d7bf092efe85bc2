//! Which of a working folder's files would reach a user.
//!
//! A package that tells npm how to pack it goes by npm's rules, and any other by git's.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use clinch_base::files::{children, contained, name_of, read_text, relative};
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use regex::Regex;
use serde_json::Value;

/// npm leaves these out of any folder.
const NEVER_PACKED: [&str; 6] = [
    ".npmrc",
    ".npmignore",
    ".gitignore",
    ".DS_Store",
    "*.orig",
    "._*",
];

/// Lists the files of `copy` that would be left out, with reasons. `original` is the user's folder.
pub fn omitted(original: &Path, copy: &Path, manifest: &Value) -> BTreeMap<PathBuf, String> {
    let is_for_npm = manifest.is_object()
        && manifest["private"] != true
        && (manifest["files"].is_array() || original.join(".npmignore").is_file());
    let walk = Walk {
        original,
        copy,
        is_for_npm,
        rules: Vec::new(),
        files: BTreeMap::new(),
    };
    match is_for_npm {
        true => omitted_by_npm(walk, manifest),
        false => omitted_by_git(walk),
    }
}

fn omitted_by_git(mut walk: Walk) -> BTreeMap<PathBuf, String> {
    let (original, copy) = (walk.original, walk.copy);
    walk.rules = rules_above(original);
    walk.folder(Path::new(""), true, None);
    let tracked = LazyCell::new(|| tracked(original));
    walk.files
        .into_iter()
        .filter_map(|(file, reason)| Some((file, reason?)))
        .filter(|(file, _)| !tracked(file))
        .map(|(file, reason)| (copy.join(file), reason))
        .collect()
}

fn omitted_by_npm(mut walk: Walk, manifest: &Value) -> BTreeMap<PathBuf, String> {
    let (original, copy) = (walk.original, walk.copy);
    let listed = manifest["files"].as_array();
    walk.rules
        .push(matcher(original, Path::new("npm"), NEVER_PACKED, true));
    walk.folder(Path::new(""), listed.is_none(), None);
    let patterns: Vec<_> = listed
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect();
    let wanted = matcher(
        original,
        Path::new(""),
        patterns.iter().map(|pattern| anchored(pattern)),
        true,
    );
    let bins = manifest["bin"]
        .as_object()
        .into_iter()
        .flat_map(|bins| bins.values());
    let bins = bins.chain([&manifest["bin"]]).filter_map(Value::as_str);
    // npm tidies the paths of bins, and misses these if they start with a dot.
    let modules = ["main", "browser"]
        .into_iter()
        .filter_map(|key| manifest[key].as_str());
    let named = modules.filter(|path| !path.starts_with("./")).chain(bins);
    let forced: Vec<_> = named
        .chain(
            patterns
                .iter()
                .map(|pattern| pattern.trim_start_matches('/')),
        )
        .filter_map(|path| contained(Path::new(path)))
        .collect();
    let reason = |file: &Path, ignored: Option<String>| {
        let stem = file.with_extension("").to_string_lossy().to_lowercase();
        let is_unlisted = || {
            listed.is_some()
                && !wanted
                    .matched_path_or_any_parents(original.join(file), false)
                    .is_ignore()
        };
        if copy.join(file).is_symlink() {
            Some("npm packs no links".to_owned())
        } else if file == Path::new("package.json")
            || ["readme", "license", "licence", "copying"].contains(&stem.as_str())
            || forced.iter().any(|path| path == file)
        {
            None
        } else {
            ignored.or_else(|| {
                is_unlisted().then(|| "`files` in package.json leaves it out".to_owned())
            })
        }
    };
    walk.files
        .into_iter()
        .filter_map(|(file, ignored)| Some((copy.join(&file), reason(&file, ignored)?)))
        .collect()
}

struct Walk<'a> {
    original: &'a Path,
    copy: &'a Path,
    is_for_npm: bool,
    /// The rules in force, with those of the innermost folder last.
    rules: Vec<Gitignore>,
    /// Each file's relative path, with the reason if a rule ignores it.
    files: BTreeMap<PathBuf, Option<String>>,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &Path, has_own_rules: bool, ignored: Option<&String>) {
        let (real, depth) = (self.original.join(folder), self.rules.len());
        let names = [".npmignore", ".gitignore"]
            .into_iter()
            .skip(usize::from(!self.is_for_npm));
        let own = names
            .filter(|_| has_own_rules)
            .find_map(|name| read_rules(&real, name, self.is_for_npm));
        self.rules.extend(own);
        for child in children(&self.copy.join(folder))
            .iter()
            .filter(|child| !child.ends_with("node_modules"))
        {
            let (path, is_folder) = (
                folder.join(name_of(child)),
                child.is_dir() && !child.is_symlink(),
            );
            let reason = ignored
                .cloned()
                .or_else(|| ignore_reason(&self.rules, self.original, &path, is_folder));
            match is_folder {
                true => self.folder(&path, true, reason.as_ref()),
                false => drop(self.files.insert(path, reason)),
            }
        }
        self.rules.truncate(depth);
    }
}

fn ignore_reason(
    rules: &[Gitignore],
    package: &Path,
    path: &Path,
    is_folder: bool,
) -> Option<String> {
    let mut verdicts = rules
        .iter()
        .rev()
        .map(|rules| rules.matched(package.join(path), is_folder));
    let Match::Ignore(rule) = verdicts.find(|verdict| !verdict.is_none())? else {
        return None;
    };
    let file = rule.from().filter(|file| file.is_absolute());
    let by = file.map_or("npm".into(), |file| relative(package, file));
    Some(format!("{} ignores `{}`", by.display(), rule.original()))
}

/// Reads the rules of the enclosing repository, unless they ignore the package itself.
fn rules_above(package: &Path) -> Vec<Gitignore> {
    let Some(depth) = package
        .ancestors()
        .position(|folder| folder.join(".git").exists())
    else {
        return Vec::new();
    };
    let mut folders: Vec<_> = package.ancestors().take(depth + 1).collect();
    let mut rules: Vec<_> = read_rules(folders[depth], ".git/info/exclude", false)
        .into_iter()
        .collect();
    while let (Some(folder), Some(inner)) = (folders.pop(), folders.last()) {
        rules.extend(read_rules(folder, ".gitignore", false));
        if ignore_reason(&rules, inner, Path::new(""), true).is_some() {
            return Vec::new();
        }
    }
    rules
}

/// Makes a test for the files that git tracks, which it ships even if a rule ignores them.
fn tracked(package: &Path) -> impl Fn(&Path) -> bool {
    let repository = git2::Repository::discover(package).ok();
    let found = repository.and_then(|repository| {
        let folder = package.strip_prefix(repository.workdir()?).ok()?.to_owned();
        Some((repository.index().ok()?, folder))
    });
    move |file| {
        found
            .as_ref()
            .is_some_and(|(index, folder)| index.get_path(&folder.join(file), 0).is_some())
    }
}

fn read_rules(folder: &Path, name: &str, ignores_case: bool) -> Option<Gitignore> {
    let file = folder.join(name);
    let text = read_text(&file).ok()??;
    Some(matcher(folder, &file, text.lines(), ignores_case))
}

/// A pattern that is not valid matches nothing, as in git and npm.
fn matcher(
    folder: &Path,
    file: &Path,
    patterns: impl IntoIterator<Item = impl AsRef<str>>,
    ignores_case: bool,
) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    let _ = builder.case_insensitive(ignores_case);
    for pattern in patterns {
        let _ = builder.add_line(Some(file.to_owned()), pattern.as_ref());
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// Rewrites an item of `files` as a gitignore pattern. It includes from the top, and excludes
/// anywhere.
fn anchored(pattern: &str) -> String {
    // What is not understood, such as `!(*.test).ts`, is taken to ship more rather than less.
    static EXTENDED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[!@+?*]\([^)]*\)").expect("the pattern is constant"));
    let is_extended =
        pattern.contains('(') && (pattern.starts_with("!(") || !pattern.starts_with('!'));
    let pattern = if is_extended {
        &EXTENDED.replace_all(pattern, "*")
    } else {
        pattern
    };
    match pattern.strip_prefix('!') {
        Some(rest) => format!(
            "!{}",
            rest.strip_prefix('.')
                .filter(|path| path.starts_with('/'))
                .unwrap_or(rest)
        ),
        None => format!(
            "/{}",
            pattern.trim_start_matches("./").trim_start_matches('/')
        ),
    }
}
