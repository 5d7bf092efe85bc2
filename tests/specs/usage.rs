//! Checks the `clinch` lines of an `sh` block against `--help`, without running them.

use std::process::Command;
use std::sync::LazyLock;

use regex::Regex;

use crate::markdown::Block;
use crate::{BINARY, Problem};

/// An entry in the help's list of options, such as `  -p, --plugin <PATH>`.
static OPTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^ {2,6}(?:(?<short>-\w)(?:, )?)?(?<long>--[\w-]+)?(?<value> <)?").unwrap()
});

pub fn check(block: &Block) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut next = 0;
    while next < block.lines.len() {
        let first = next;
        next = block.end_of_command(first);
        if let Err(message) = check_line(&block.lines[first..next].join("\n")) {
            let line = block.start + first;
            problems.push(Problem { line, message });
        }
    }
    problems
}

fn check_line(line: &str) -> Result<(), String> {
    if !line.contains("clinch ") {
        return Ok(());
    }
    let words = shlex::split(&line.replace("\\\n", " ")).ok_or("a quotation is never closed")?;
    for command in words.split(|word| matches!(word.as_str(), "|" | "||" | "&&" | ";")) {
        let is_assignment = |word: &&str| word.contains('=');
        let mut words = command.iter().map(String::as_str).skip_while(is_assignment);
        if words.next() == Some("clinch") {
            check_arguments(words)?;
        }
    }
    Ok(())
}

fn check_arguments<'a>(arguments: impl Iterator<Item = &'a str>) -> Result<(), String> {
    let mut arguments = arguments.take_while(|word| *word != "--");
    let mut command = vec!["clinch"];
    let mut help = help_of(&command)?;
    while let Some(word) = arguments.next() {
        // A synopsis puts brackets around what is optional.
        let word = word.trim_matches(['[', ']']);
        if word.starts_with('-') && word != "-" {
            let flag = word.split_once('=').map_or(word, |(flag, _)| flag);
            let takes_value = takes_value(&help, flag)
                .ok_or_else(|| format!("`{}` has no option `{flag}`", command.join(" ")))?;
            if takes_value && flag == word {
                arguments.next();
            }
        } else if word.starts_with('<') && help.contains("\nCommands:") {
            break;
        } else if help.contains("\nCommands:") {
            command.push(word);
            help = help_of(&command)?;
        }
    }
    Ok(())
}

/// Whether an option is followed by a value, or `None` if the help does not list the option.
fn takes_value(help: &str, flag: &str) -> Option<bool> {
    let option = OPTION.captures_iter(help).find(|option| {
        let names = [option.name("short"), option.name("long")];
        names.iter().flatten().any(|name| name.as_str() == flag)
    })?;
    Some(option.name("value").is_some())
}

fn help_of(command: &[&str]) -> Result<String, String> {
    let mut clinch = Command::new(BINARY);
    let output = clinch
        .args(&command[1..])
        .arg("--help")
        .env_clear()
        .output();
    let output = output.map_err(|error| format!("{BINARY}: {error}"))?;
    if !output.status.success() {
        return Err(format!("`{}` is not a command", command.join(" ")));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
