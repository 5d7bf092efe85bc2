//! Questions that are answered with a line, which works in any terminal and with a screen reader.

use std::io::{self, Write};

use clinch_base::Error;

use crate::output::terminal;
use crate::output::terminal::Answer;

/// Why a step of the wizard ended early.
pub enum Stop {
    /// The answer was empty and there is no default, so the wizard goes back to the menu.
    Back,
    /// The input has ended.
    Quit,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub type Step<T = ()> = Result<T, Stop>;

pub fn say(text: &str) {
    terminal::eprint(&terminal::line(text));
}

/// Asks for a line, which may be empty.
pub fn line(question: &str) -> Step<String> {
    write!(io::stderr(), "{}: ", terminal::line(question)).or(Err(Stop::Quit))?;
    let Some(Ok(answer)) = io::stdin().lines().next() else {
        say("");
        return Err(Stop::Quit);
    };
    Ok(answer.trim().to_owned())
}

/// Asks for a line without showing what is typed.
pub fn secret(question: &str) -> Step<String> {
    let prompt =
        dialoguer::Password::new().with_prompt(format!("{} (hidden)", terminal::line(question)));
    prompt
        .allow_empty_password(true)
        .report(false)
        .interact()
        .or(Err(Stop::Quit))
}

/// Asks until `parse` accepts the answer.
pub fn parsed<T>(question: &str, parse: impl Fn(&str) -> Result<T, String>) -> Step<T> {
    loop {
        match line(question)?.as_str() {
            "" => return Err(Stop::Back),
            answer => match parse(answer) {
                Ok(value) => return Ok(value),
                Err(cause) => say(&format!("Try again: {cause}.")),
            },
        }
    }
}

/// Asks for one of the options. The answer is an option's number, or enough of the start of its
/// label.
pub fn choose<T: Clone>(question: &str, options: &[(impl AsRef<str>, T)]) -> Step<T> {
    for (index, (label, _)) in options.iter().enumerate() {
        say(&format!("  {}. {}", index + 1, label.as_ref()));
    }
    parsed(question, |answer| {
        let by_number = answer
            .parse()
            .ok()
            .and_then(|number: usize| options.get(number.checked_sub(1)?));
        let by_start = |start: String| {
            let mut found = options
                .iter()
                .filter(|(label, _)| label.as_ref().to_lowercase().starts_with(&start));
            found.next().filter(|_| found.next().is_none())
        };
        let answer = answer.to_lowercase();
        let chosen = by_number
            .or_else(|| by_start(format!("{answer} ")))
            .or_else(|| by_start(answer));
        let chosen = chosen.ok_or_else(|| format!("type a number from 1 to {}", options.len()))?;
        Ok(chosen.1.clone())
    })
}

/// Takes an empty answer for the first option.
pub fn choose_or_first<T: Clone>(question: &str, options: &[(&str, T)]) -> Step<T> {
    match choose(&format!("{question} [1]"), options) {
        Err(Stop::Back) => Ok(options[0].1.clone()),
        outcome => outcome,
    }
}

pub fn confirm(question: &str) -> Step<bool> {
    Ok(Answer::of(&line(&format!("{question} [y/N]"))?) == Answer::Yes)
}
