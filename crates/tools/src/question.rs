//! The `ask_question` tool, which puts a question with options to the user.

use clinch_base::{Error, ErrorKind};
use serde::Deserialize;
use serde_json::Value;

use super::Context;
use super::input::{ToolInput, ensure};

#[derive(Deserialize)]
pub struct Input {
    question: String,
    options: Vec<String>,
}

impl ToolInput for Input {
    fn check(&self) -> Result<(), String> {
        ensure(!self.question.is_empty(), "`question` must not be empty")?;
        let is_choice = (2..=5).contains(&self.options.len());
        let is_choice = is_choice && self.options.iter().all(|option| !option.is_empty());
        ensure(is_choice, "`options` must be 2 to 5 texts, none empty")
    }
}

pub async fn run(input: Input, context: &Context) -> Result<Value, Error> {
    let unanswered = |why| {
        let cause = format!("the question has no answer: {why}");
        Error::new(ErrorKind::Refused, cause)
    };
    let Some(ask) = &context.ask else {
        return Err(unanswered("nobody is there to ask"));
    };
    let answer = ask(input.question, input.options).await;
    let answer = answer.filter(|answer| !answer.trim().is_empty());
    Ok(answer
        .ok_or_else(|| unanswered("the user gave none"))?
        .into())
}
