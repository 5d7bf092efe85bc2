//! Runs the end-to-end cases in this folder and the manual's examples. See `README.md` here.

mod links;
mod markdown;
mod shell;
mod transcript;
mod usage;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};

use crate::markdown::Document;
use crate::shell::Shell;

const BINARY: &str = env!("CARGO_BIN_EXE_clinch");
const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// Something wrong in a document.
struct Problem {
    /// The index of the line, from zero.
    line: usize,
    message: String,
}

fn main() -> ExitCode {
    let root = Path::new(REPOSITORY);
    let name = |path: &Path| path.strip_prefix(root).unwrap().display().to_string();
    let mut tests = Vec::new();

    let specs = files_below(&root.join("tests/specs"));
    for case in specs.into_iter().filter(|path| path.ends_with("case.md")) {
        let folder = case.parent().unwrap().to_owned();
        tests.push(Trial::test(name(&folder), move || {
            let shell = Shell::start()?;
            for input in files_below(&folder).iter().filter(|path| **path != case) {
                fs::copy(input, shell.prepare(input.strip_prefix(&folder)?)?)?;
            }
            run(&case, shell)
        }));
    }

    let mut pages = files_below(&root.join("docs"));
    pages.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.push(root.join("README.md"));
    for page in pages {
        tests.push(Trial::test(name(&page), move || {
            run(&page, Shell::start()?)
        }));
    }

    for page in ["CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md"].map(|name| root.join(name)) {
        if page.exists() {
            tests.push(Trial::test(name(&page), move || {
                report(&page, links::check(&page, &Document::read(&page)?))
            }));
        }
    }

    libtest_mimic::run(&Arguments::from_args(), tests).exit_code()
}

/// Acts on each block of a case or a page, from top to bottom.
fn run(path: &Path, mut shell: Shell) -> Result<(), Failed> {
    let document = Document::read(path)?;
    let mut problems = links::check(path, &document);
    let mut mismatches = Vec::new();
    for block in &document.blocks {
        match (&block.title, block.language.as_str()) {
            (Some(title), _) => fs::write(shell.prepare(Path::new(title))?, block.text())?,
            (None, "console") => mismatches.extend(transcript::run(block, &mut shell)?),
            (None, "sh") => problems.extend(usage::check(block)),
            (None, _) => {}
        }
    }
    if env::var("SNAPSHOTS").is_ok_and(|action| action == "overwrite") {
        transcript::overwrite(path, &mismatches)?;
    } else {
        problems.extend(mismatches.iter().map(transcript::Mismatch::problem));
    }
    report(path, problems)
}

fn report(path: &Path, mut problems: Vec<Problem>) -> Result<(), Failed> {
    if problems.is_empty() {
        return Ok(());
    }
    problems.sort_by_key(|problem| problem.line);
    let path = path.strip_prefix(REPOSITORY)?.display();
    let describe =
        |problem: &Problem| format!("{path}:{}: {}\n", problem.line + 1, problem.message);
    Err(problems.iter().map(describe).collect::<String>().into())
}

/// Every file below a folder, sorted.
fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_below(&path));
        } else {
            files.push(path);
        }
    }
    files.sort();
    files
}
