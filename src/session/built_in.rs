//! The tools that Cline itself has, as hooks see them.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use super::Tool;
use crate::protocol::ToolDescriptor;

pub static TOOLS: LazyLock<[Tool; 9]> = LazyLock::new(|| {
    let text = |least: u32| json!({ "type": "string", "minLength": least });
    let list = |items: Value| json!({ "type": "array", "items": items });
    let line = json!({ "type": ["integer", "null"], "minimum": 1 });
    let file = object(
        json!({ "path": text(0) }),
        json!({ "start_line": line, "end_line": line }),
    );
    let request = object(json!({ "url": text(0), "prompt": text(2) }), json!({}));
    let commands = json!({ "type": "array", "items": text(0), "minItems": 1 });
    let options = json!({ "type": "array", "items": text(1), "minItems": 2, "maxItems": 5 });
    let edit = json!({ "old_text": text(0), "insert_line": { "type": ["integer", "null"] } });
    let submission = json!({ "summary": text(10), "verified": { "type": "boolean" } });
    let arguments = json!({ "args": { "type": ["string", "null"] } });
    let none = || json!({});
    [
        (
            "read_files",
            "Reads files",
            json!({ "files": list(file) }),
            none(),
        ),
        (
            "search_codebase",
            "Searches the workspace",
            json!({ "queries": list(text(0)) }),
            none(),
        ),
        (
            "run_commands",
            "Runs shell commands",
            json!({ "commands": commands }),
            none(),
        ),
        (
            "fetch_web_content",
            "Fetches web pages",
            json!({ "requests": list(request) }),
            none(),
        ),
        (
            "editor",
            "Makes or changes a file",
            json!({ "path": text(1), "new_text": text(0) }),
            edit,
        ),
        (
            "apply_patch",
            "Applies a patch",
            json!({ "input": text(1) }),
            none(),
        ),
        (
            "ask_question",
            "Asks the user",
            json!({ "question": text(1), "options": options }),
            none(),
        ),
        (
            "skills",
            "Loads a skill",
            json!({ "skill": text(1) }),
            arguments,
        ),
        ("submit_and_exit", "Ends the run", submission, none()),
    ]
    .map(|(name, description, required, optional)| {
        let fields = [
            ("name", name.into()),
            ("description", description.into()),
            ("inputSchema", object(required, optional)),
        ];
        Tool::new(ToolDescriptor {
            definition: fields
                .into_iter()
                .map(|(key, value)| (key.to_owned(), value))
                .collect(),
            parses_input: false,
        })
    })
});

pub fn find(name: &str) -> Option<&'static Tool> {
    TOOLS.iter().find(|tool| tool.name() == name)
}

fn object(required: Value, optional: Value) -> Value {
    let [required, optional] =
        [required, optional].map(|fields| fields.as_object().cloned().unwrap_or_default());
    let names: Vec<_> = required.keys().cloned().collect();
    let properties: Map<_, _> = required.into_iter().chain(optional).collect();
    json!({ "type": "object", "properties": properties, "required": names, "additionalProperties": false })
}
