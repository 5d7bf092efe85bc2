//! Checks, prepares and runs a call of any built-in tool.

use clinch_base::blocking::blocking;
use clinch_base::skill::Skill;
use clinch_base::{Error, ErrorKind};
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::command::Shell;
use super::input::parse;
use super::{
    BuiltIn, Context, changes, command, definitions, editor, fetch, normalize, patch, question,
    read, search, skills,
};

/// A call that is ready to run.
pub struct Prepared(Work);

enum Work {
    Read(read::PreparedReads),
    Search(search::Input),
    Commands(command::Input, Shell),
    Fetch(fetch::Input),
    Edit(changes::Edit),
    Question(question::Input),
    Skill(skills::Input),
}

impl BuiltIn {
    /// Returns the tool's `name`, `description` and `inputSchema`.
    pub fn definition(self, skills: &[Skill]) -> Map<String, Value> {
        definitions::definition_of(self, skills)
    }

    /// Puts the input in the schema's form, so that a guard has only that one to read. What it
    /// cannot make sense of is left alone, for the input check to refuse.
    pub fn normalize(self, input: Value) -> Value {
        normalize::input(self, &input).unwrap_or(input)
    }

    /// Checks and normalizes the input of a call that something else is going to run.
    pub fn check(self, input: Value) -> Result<Value, Error> {
        let input = self.normalize(input);
        let copy = input.clone();
        let checked = match self {
            Self::ReadFiles => parse::<read::Input>(copy).map(drop),
            Self::SearchCodebase => parse::<search::Input>(copy).map(drop),
            Self::RunCommands => parse::<command::Input>(copy).map(drop),
            Self::FetchWebContent => parse::<fetch::Input>(copy).map(drop),
            Self::Editor => parse::<editor::Input>(copy).map(drop),
            Self::ApplyPatch => parse::<patch::Input>(copy).map(drop),
            Self::AskQuestion => parse::<question::Input>(copy).map(drop),
            Self::Skills => parse::<skills::Input>(copy).map(drop),
        };
        checked.map(|()| input).map_err(|cause| self.invalid(cause))
    }

    fn invalid(self, cause: String) -> Error {
        let cause = format!("invalid input for tool {:?}: {cause}", self.name());
        Error::new(ErrorKind::InvalidInput, cause)
    }

    pub async fn prepare(self, input: Value, context: &Context) -> Result<Prepared, Error> {
        let (workspace, is_secret) = (context.workspace.clone(), context.is_secret.clone());
        let prepare = move || {
            let input = self.normalize(input);
            Ok(match self {
                Self::ReadFiles => Work::Read(read::prepare(parse(input)?, &workspace, &is_secret)),
                Self::SearchCodebase => Work::Search(parse(input)?),
                Self::RunCommands => Work::Commands(parse(input)?, Shell::default()),
                Self::FetchWebContent => Work::Fetch(parse(input)?),
                Self::Editor => Work::Edit(editor::prepare(parse(input)?, &workspace)),
                Self::ApplyPatch => Work::Edit(patch::prepare(parse(input)?, &workspace)),
                Self::AskQuestion => Work::Question(parse(input)?),
                Self::Skills => Work::Skill(parse(input)?),
            })
        };
        blocking(prepare)
            .await
            .map(Prepared)
            .map_err(|cause| self.invalid(cause))
    }
}

impl Prepared {
    pub fn with_shell(mut self, shell: Shell) -> Self {
        if let Work::Commands(_, chosen) = &mut self.0 {
            *chosen = shell;
        }
        self
    }

    pub fn reads_secret(&self) -> bool {
        matches!(&self.0, Work::Read(reads) if reads.has_secret)
    }

    /// Whether the call changes nothing, and sees no secret and nothing outside the workspace.
    pub fn is_harmless(&self) -> bool {
        match &self.0 {
            Work::Read(reads) => reads.are_in_workspace && !reads.has_secret,
            Work::Search(_) | Work::Question(_) | Work::Skill(_) => true,
            Work::Commands(..) | Work::Fetch(_) | Work::Edit(_) => false,
        }
    }

    /// Returns the unified diff of an edit or a patch, unless that is going to fail.
    pub fn diff(&self) -> Option<String> {
        match &self.0 {
            Work::Edit(edit) => edit.diff(),
            _ => None,
        }
    }

    /// Runs the call. An item that fails is a result like any other, with `success: false`.
    pub async fn run(self, context: &Context) -> Result<Value, Error> {
        match self.0 {
            Work::Read(reads) => Ok(read::run(reads).await),
            Work::Search(input) => Ok(search::run(input, context).await),
            Work::Commands(input, shell) => Ok(command::run(&input, &shell, context).await),
            Work::Fetch(input) => fetch::run(input).await,
            Work::Edit(edit) => {
                let cancelled = CancellationToken::new();
                let _on_drop = cancelled.clone().drop_guard();
                Ok(blocking(move || edit.commit(&cancelled)).await)
            }
            Work::Question(input) => question::run(input, context).await,
            Work::Skill(input) => skills::run(&input, &context.skills),
        }
    }
}
