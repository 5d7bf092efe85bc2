//! The tools that Cline itself has. A call is prepared, which changes nothing, and then run, so
//! that approval can come between the two and show what will happen.

mod changes;
mod command;
mod definitions;
mod document;
mod editor;
mod fetch;
mod forms;
pub mod gate;
mod patch;
mod paths;
mod question;
mod read;
mod search;
mod skills;
mod text;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clinch_base::blocking::blocking;
use clinch_base::skill::Skill;
use clinch_base::{Error, ErrorKind};
use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

pub use self::command::Shell;
pub use self::definitions::submit_and_exit as submit_and_exit_definition;

/// For each item of a batch.
const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_BATCH: usize = 256;
/// How many of a batch's items are worked on at once.
const CONCURRENCY: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BuiltIn {
    ReadFiles,
    SearchCodebase,
    RunCommands,
    FetchWebContent,
    Editor,
    ApplyPatch,
    AskQuestion,
    Skills,
}

#[derive(Clone)]
pub struct Context {
    /// A real path.
    pub workspace: PathBuf,
    /// Of two with one name, the first counts.
    pub skills: Vec<Skill>,
    /// Gets a command's output as it comes.
    pub on_update: Option<Arc<dyn Fn(Value) + Send + Sync>>,
    pub ask: Option<Ask>,
}

/// Puts a question and its options to the user.
pub type Ask = Arc<dyn Fn(String, Vec<String>) -> BoxFuture<'static, Option<String>> + Send + Sync>;

/// A call that is ready to run.
pub struct Prepared(Work);

enum Work {
    Read(read::Reads),
    Search(search::Input),
    Commands(command::Input, Shell),
    Fetch(fetch::Input),
    Edit(changes::Edit),
    Question(question::Input),
    Skill(skills::Input),
}

impl BuiltIn {
    pub const ALL: [Self; 8] = [
        Self::ReadFiles,
        Self::SearchCodebase,
        Self::RunCommands,
        Self::FetchWebContent,
        Self::Editor,
        Self::ApplyPatch,
        Self::AskQuestion,
        Self::Skills,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::ReadFiles => "read_files",
            Self::SearchCodebase => "search_codebase",
            Self::RunCommands => "run_commands",
            Self::FetchWebContent => "fetch_web_content",
            Self::Editor => "editor",
            Self::ApplyPatch => "apply_patch",
            Self::AskQuestion => "ask_question",
            Self::Skills => "skills",
        }
    }

    /// The names in Cline's user guide, and those of its earlier versions.
    pub fn aliases(self) -> &'static [&'static str] {
        match self {
            Self::ReadFiles => &["read_file"],
            Self::SearchCodebase => &["search", "search_files", "list_code_definition_names"],
            Self::RunCommands => &["bash", "execute_command", "list_files"],
            Self::FetchWebContent => &["fetch_web"],
            Self::Editor => &["replace_in_file", "write_to_file", "apply_diff"],
            Self::Skills => &["use_skill"],
            Self::ApplyPatch | Self::AskQuestion => &[],
        }
    }

    /// By its own name or an alias.
    pub fn named(name: &str) -> Option<Self> {
        let mut all = Self::ALL.into_iter();
        all.find(|tool| tool.name() == name || tool.aliases().contains(&name))
    }

    /// `name`, `description` and `inputSchema`.
    pub fn definition(self, skills: &[Skill]) -> Map<String, Value> {
        definitions::of(self, skills)
    }

    /// Puts the input in the schema's form, so that a guard has only that one to read. What it
    /// cannot make sense of is left alone, for the input check to refuse.
    pub fn normalize(self, input: Value) -> Value {
        forms::normalize(self, &input).unwrap_or(input)
    }

    /// The input in the schema's form, for a call that something else is going to run.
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
        let workspace = context.workspace.clone();
        let prepare = move || {
            let input = self.normalize(input);
            Ok(match self {
                Self::ReadFiles => Work::Read(read::prepare(parse(input)?, &workspace)),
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

    /// It changes nothing, and sees nothing outside the workspace.
    pub fn is_harmless(&self) -> bool {
        match &self.0 {
            Work::Read(reads) => reads.are_inside,
            Work::Search(_) | Work::Question(_) | Work::Skill(_) => true,
            Work::Commands(..) | Work::Fetch(_) | Work::Edit(_) => false,
        }
    }

    /// The unified diff of an edit or a patch, unless that is going to fail.
    pub fn diff(&self) -> Option<String> {
        match &self.0 {
            Work::Edit(edit) => edit.diff(),
            _ => None,
        }
    }

    /// An item that fails is a result like any other, with `success: false`.
    pub async fn run(self, context: &Context) -> Result<Value, Error> {
        match self.0 {
            Work::Read(reads) => Ok(read::run(reads).await),
            Work::Search(input) => Ok(search::run(input, &context.workspace).await),
            Work::Commands(input, shell) => Ok(command::run(&input, &shell, context).await),
            Work::Fetch(input) => fetch::run(input).await,
            Work::Edit(edit) => Ok(blocking(move || edit.commit()).await),
            Work::Question(input) => question::run(input, context).await,
            Work::Skill(input) => skills::run(&input, &context.skills),
        }
    }
}

/// A tool's input, with the rules of its schema that its type does not hold.
trait Checked: DeserializeOwned {
    fn check(&self) -> Result<(), String>;
}

fn parse<T: Checked>(input: Value) -> Result<T, String> {
    // serde would take an array as the fields in order: a form that no guard knows.
    let items = input.as_object().ok_or("it must be an object")?.values();
    let mut items = items.filter_map(Value::as_array).flatten();
    ensure(!items.any(Value::is_array), "a list must not hold lists")?;
    let input: T = serde_json::from_value(input).map_err(|error| error.to_string())?;
    input.check().map(|()| input)
}

fn ensure(is_so: bool, otherwise: &str) -> Result<(), String> {
    is_so.then_some(()).ok_or_else(|| otherwise.to_owned())
}

fn check_batch<T>(items: &[T]) -> Result<(), String> {
    let cause = format!("a call takes at most {MAX_BATCH} items; split it");
    ensure(items.len() <= MAX_BATCH, &cause)
}

/// The outcomes of a batch's items, in their order.
async fn run_batch(items: Vec<impl Future<Output = Value>>) -> Value {
    Value::Array(stream::iter(items).buffered(CONCURRENCY).collect().await)
}

/// Cline's shape for the result of one item.
fn outcome(query: &str, result: Result<impl Into<Value>, String>) -> Value {
    match result {
        Ok(result) => json!({ "query": query, "result": result.into(), "success": true }),
        Err(error) => json!({ "query": query, "result": "", "error": error, "success": false }),
    }
}

async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, String>>,
) -> Result<T, String> {
    let late = |_| Err(format!("timed out after {}ms", limit.as_millis()));
    tokio::time::timeout(limit, work).await.unwrap_or_else(late)
}
