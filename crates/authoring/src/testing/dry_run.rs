//! The harness's `passToolCall`: a call of one of Cline's tools goes through the hooks, and is not run.

use clinch_base::json::Text;
use clinch_base::{Error, ErrorKind};
use clinch_session::{Caller, Session, Tool, ToolSource};
use clinch_tools::BuiltIn;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    name: String,
    input: Text,
    /// What the tool is to have given, unless there is an `error`.
    output: Text,
    error: Option<String>,
    validate: bool,
}

pub async fn pass(session: &Session, request: Request) -> Result<Value, Error> {
    let (name, input) = (request.name.as_str(), request.input);
    let outcome = match request.error {
        Some(message) => Err(Error::new(ErrorKind::Threw, message)),
        None => Ok(request.output),
    };
    let definitions = BuiltIn::ALL.map(|tool| tool.definition(&[])).into_iter();
    let known: Vec<_> = definitions
        .chain([clinch_tools::submit_and_exit_definition()])
        .map(|definition| Tool::new(definition, ToolSource::StandIn))
        .collect();
    let tool = known
        .iter()
        .find(|tool| tool.name() == name)
        .ok_or_else(|| {
            let cause = format!("Cline has no tool {name:?}");
            Error::not_found(cause, name, known.iter().map(Tool::name))
        })?;
    if let Some(issues) = tool.issues(&input).filter(|_| request.validate) {
        let cause = format!(
            "that is not the input of Cline's {name}: {issues}; for a looser form, pass `validate: false`"
        );
        return Err(Error::new(ErrorKind::InvalidInput, cause));
    }
    let mut call = session.begin_call_unchecked(tool.clone(), input, Caller::default())?;
    let admission = call.admit().await;
    let has_run = call.refusal().is_none();
    let outcome = match admission {
        Ok(()) => {
            let outcome = call.execute().await.and(outcome);
            call.conclude(outcome).await
        }
        Err(error) => Err(error),
    };
    let mut result = json!({ "allowed": has_run, "needsApproval": false, "input": call.input(), "context": call.context });
    match outcome {
        Ok(output) => result["output"] = output.to_value(),
        // A guard that failed is reported as an error, so that a test cannot take it for a refusal.
        Err(error)
            if !has_run
                && !matches!(error.kind(), ErrorKind::Refused | ErrorKind::NeedsApproval) =>
        {
            return Err(error);
        }
        Err(error) => {
            result["needsApproval"] = (error.kind() == ErrorKind::NeedsApproval).into();
            result["reason"] = error.message().into();
        }
    }
    Ok(result)
}
