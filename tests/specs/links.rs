//! Checks that a page's relative links lead to files and headings that exist.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::Problem;
use crate::markdown::Document;

/// Captures the target of `[text](target)` or `[label]: target`. A code span matches without a
/// capture, so that text inside it is not taken for a link.
static LINK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"`[^`]*`|(?:\]\(|^\[[^\]^]+\]: +)([^)\s]+)").unwrap());
static HEADING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^#+ +(.+)").unwrap());

pub fn check(page: &Path, document: &Document) -> Vec<Problem> {
    let mut problems = Vec::new();
    for &(line, ref text) in &document.prose {
        for target in LINK.captures_iter(text).filter_map(|link| link.get(1)) {
            if let Err(cause) = follow(page, target.as_str()) {
                let message = format!("the link to {} is broken: {cause}", target.as_str());
                problems.push(Problem { line, message });
            }
        }
    }
    problems
}

fn follow(page: &Path, target: &str) -> Result<(), String> {
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let is_url = file.contains(':');
    if is_url {
        return Ok(());
    }
    let path = match file {
        "" => page.to_owned(),
        _ => page.with_file_name(file),
    };
    let path = path.canonicalize().map_err(|error| error.to_string())?;
    let repository = Path::new(crate::REPOSITORY).canonicalize();
    if !repository.is_ok_and(|repository| path.starts_with(repository)) {
        return Err("it leaves the repository".into());
    }
    if !anchor.is_empty() && !anchors(&Document::read(&path)?).contains(&anchor.to_owned()) {
        return Err("no heading has that anchor".into());
    }
    Ok(())
}

/// The anchors that GitHub gives to the headings. It numbers those that repeat.
fn anchors(document: &Document) -> Vec<String> {
    let mut anchors = Vec::new();
    let lines = document.prose.iter();
    for heading in lines.filter_map(|(_, line)| HEADING.captures(line)) {
        let mut slug = heading[1].trim().to_lowercase().replace(' ', "-");
        slug.retain(|c| c.is_alphanumeric() || matches!(c, '-' | '_'));
        let mut anchor = slug.clone();
        let mut repeats = 0;
        while anchors.contains(&anchor) {
            repeats += 1;
            anchor = format!("{slug}-{repeats}");
        }
        anchors.push(anchor);
    }
    anchors
}
