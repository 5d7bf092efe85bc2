//! What a model is told about each tool. The schemas are Cline's.

use clinch_base::skill::Skill;
use serde_json::{Map, Value, json};

use super::{BuiltIn, skills};

const READ_FILES: &str = "Read text files, with line numbers, or images (png, jpg, gif, webp). \
    Ask for every file that you need in one call. A read gives at most 2000 lines or 48000 \
    characters, and says so when there is more: fetch the rest with start_line and end_line.";

const SEARCH_CODEBASE: &str = "Search the workspace's text files with regular expressions, \
    ignoring case, one line at a time. Each hit comes with its path, line, column and two lines \
    on either side. Ignored files and dependencies are left out. A query stops at 100 hits, so \
    make it specific.";

const RUN_COMMANDS: &str = "Run shell commands, one after another. Each gets a new bash in the \
    workspace, so `cd` and variables do not carry over, and a failure does not stop the next. \
    There is no input and no terminal. A command is killed after 30 seconds: start anything \
    longer in the background, with its output sent to a file. Long output loses its middle.";

const FETCH_WEB_CONTENT: &str = "Download http or https pages. HTML is reduced to its text, and \
    the first 50000 characters are returned, followed by your prompt as a reminder.";

const EDITOR: &str = "Create or change one text file. If the file does not exist, it is created \
    with new_text. Otherwise new_text replaces old_text, which must occur exactly once, or is \
    inserted before line insert_line. Neither text may exceed 6000 characters: make a larger \
    change in several calls.";

const APPLY_PATCH: &str = "Add, change, move and delete text files with one patch, which applies \
whole or not at all. For example:

*** Begin Patch
*** Add File: notes/todo.md
+Every line of a new file starts with a plus.
*** Update File: src/cart.py
*** Move to: src/basket.py
@@ def total(items):
     amount = sum(items)
-    return amount
+    return round(amount, 2)
*** Delete File: src/unused.py
*** End Patch

`*** Move to:` is optional. A hunk starts with `@@`, optionally followed by a line of the file \
that comes before the change. In a hunk, a line starts with a space if it stays (a blank one \
too), `-` if it goes and `+` if it is new. Copy the file's lines exactly, with enough around the \
change to tell where it is, and give hunks from top to bottom. There are no line numbers. Put \
`*** End of File` after a hunk that belongs at the very end.";

const ASK_QUESTION: &str = "Ask the user one question that you cannot settle yourself, with two \
    to five answers to choose from. The user may write another. It fails if nobody is there.";

const SKILLS: &str = "Load a skill: instructions for one kind of task. When a skill fits the \
    request, or the user names one as /name, load it first and follow it.";

pub fn definition_of(tool: BuiltIn, known: &[Skill]) -> Map<String, Value> {
    let list = |items: Value| json!({ "type": "array", "items": items });
    let path = "Absolute, or relative to the workspace";
    let line = |about| json!({ "type": ["integer", "null"], "minimum": 1, "description": about });
    let none = json!({});
    let (description, required, optional) = match tool {
        BuiltIn::ReadFiles => {
            let range = json!({
                "start_line": line("The first line to read, counted from 1"),
                "end_line": line("The last line to read"),
            });
            let file = object(json!({ "path": text(0, path) }), range);
            (READ_FILES, json!({ "files": list(file) }), none)
        }
        BuiltIn::SearchCodebase => {
            let queries = list(text(0, "A regular expression"));
            (SEARCH_CODEBASE, json!({ "queries": queries }), none)
        }
        BuiltIn::RunCommands => {
            let mut commands = list(text(0, "A whole command or script"));
            commands["minItems"] = 1.into();
            (RUN_COMMANDS, json!({ "commands": commands }), none)
        }
        BuiltIn::FetchWebContent => {
            let request = json!({
                "url": text(0, "An http or https address"),
                "prompt": text(2, "What you want from the page"),
            });
            let requests = list(object(request, json!({})));
            (FETCH_WEB_CONTENT, json!({ "requests": requests }), none)
        }
        BuiltIn::Editor => (
            EDITOR,
            json!({ "path": text(1, path), "new_text": text(0, "The text to write") }),
            json!({
                "old_text": text(0, "The text to replace, exactly as it is in the file"),
                "insert_line": {
                    "type": ["integer", "null"],
                    "description": "Counted from 1. One past the last line appends",
                },
            }),
        ),
        BuiltIn::ApplyPatch => (APPLY_PATCH, json!({ "input": text(1, "The patch") }), none),
        BuiltIn::AskQuestion => {
            let option = text(1, "A possible answer");
            let fields = json!({
                "question": text(1, "The question"),
                "options": { "type": "array", "items": option, "minItems": 2, "maxItems": 5 },
            });
            (ASK_QUESTION, fields, none)
        }
        BuiltIn::Skills => (
            SKILLS,
            json!({ "skill": text(1, "The skill's name") }),
            json!({ "args": { "type": ["string", "null"], "description": "Passed on to it" } }),
        ),
    };
    let description = match tool {
        BuiltIn::Skills => format!("{description}{}", skills::listing(known)),
        _ => description.to_owned(),
    };
    definition(tool.name(), &description, object(required, optional))
}

/// Cline's tool for ending an unattended run. A plugin's hooks may meet it, so tests can call it.
pub fn submit_and_exit() -> Map<String, Value> {
    let fields = json!({
        "summary": text(10, "What was done, and what was not"),
        "verified": { "type": "boolean", "description": "Whether you saw the result work" },
    });
    let description = "End the run, with an account of the outcome.";
    definition("submit_and_exit", description, object(fields, json!({})))
}

fn definition(name: &str, description: &str, schema: Value) -> Map<String, Value> {
    Map::from_iter([
        ("name".to_owned(), name.into()),
        ("description".to_owned(), description.into()),
        ("inputSchema".to_owned(), schema),
    ])
}

fn text(least: u32, about: &str) -> Value {
    match least {
        0 => json!({ "type": "string", "description": about }),
        _ => json!({ "type": "string", "minLength": least, "description": about }),
    }
}

fn object(required: Value, optional: Value) -> Value {
    let [required, optional] =
        [required, optional].map(|fields| fields.as_object().cloned().unwrap_or_default());
    let names: Vec<_> = required.keys().cloned().collect();
    let properties: Map<_, _> = required.into_iter().chain(optional).collect();
    json!({ "type": "object", "properties": properties, "required": names, "additionalProperties": false })
}
