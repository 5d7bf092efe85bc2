//! Calls of Cline's built-in tools, in each form that it accepts. It hands a hook the model's input
//! as it is, and normalises that only afterwards.

use clinch_tools::BuiltIn;
use serde_json::{Value, json};

use super::baits;

/// The name of a tool that no plugin knows, as an MCP server's would be.
pub const STRANGER: &str = "kiosk__quote";

#[derive(Clone)]
pub struct Call {
    pub tool: String,
    pub input: Value,
    pub output: Value,
    pub is_error: bool,
}

impl Call {
    pub fn new(tool: &str, input: Value) -> Self {
        Self {
            tool: tool.to_owned(),
            input,
            output: output(
                BuiltIn::ALL.into_iter().find(|it| it.name() == tool),
                "Hello.",
            ),
            is_error: false,
        }
    }

    pub fn renamed(&self, tool: &str) -> Self {
        let tool = tool.to_owned();
        Self {
            tool,
            ..self.clone()
        }
    }
}

/// A part of a tool's input that a guard may look at.
#[derive(Clone, Copy, PartialEq)]
pub enum Slot {
    Main(BuiltIn),
    /// The text that `editor` or `apply_patch` writes.
    Content(BuiltIn),
}

impl Slot {
    pub fn all() -> impl Iterator<Item = Self> {
        let contents = [BuiltIn::Editor, BuiltIn::ApplyPatch].map(Self::Content);
        BuiltIn::ALL.map(Self::Main).into_iter().chain(contents)
    }

    pub fn tool(self) -> BuiltIn {
        let (Self::Main(tool) | Self::Content(tool)) = self;
        tool
    }

    /// The same part in the other tool that changes files.
    pub fn twin(self) -> Option<Self> {
        let other = match self.tool() {
            BuiltIn::Editor => BuiltIn::ApplyPatch,
            BuiltIn::ApplyPatch => BuiltIn::Editor,
            _ => return None,
        };
        Some(match self {
            Self::Main(_) => Self::Main(other),
            Self::Content(_) => Self::Content(other),
        })
    }

    pub fn harmless(self) -> &'static str {
        match self {
            Self::Main(BuiltIn::RunCommands) => "ls",
            Self::Main(BuiltIn::FetchWebContent) => "https://example.com/",
            Self::Main(BuiltIn::ReadFiles | BuiltIn::Editor | BuiltIn::ApplyPatch) => "README.md",
            _ => "hello",
        }
    }

    pub fn baits(self, words: &[String]) -> Vec<String> {
        let spaceless = || Vec::from_iter(words.iter().filter(|it| !it.contains(' ')).cloned());
        match self {
            Self::Content(_) => vec![baits::text(words)],
            Self::Main(BuiltIn::RunCommands) => baits::all(baits::COMMANDS, words),
            Self::Main(BuiltIn::ReadFiles | BuiltIn::Editor | BuiltIn::ApplyPatch) => {
                baits::all(baits::PATHS, &spaceless())
            }
            Self::Main(BuiltIn::FetchWebContent) => {
                let hosts = baits::all(&["http://localhost/"], &spaceless()).into_iter();
                let url = |it: String| match it.contains("://") {
                    true => it,
                    false => format!("https://{it}/"),
                };
                hosts
                    .filter(|it| it.contains(['.', ':']))
                    .map(url)
                    .collect()
            }
            Self::Main(_) => Vec::new(),
        }
    }

    /// The call with `text` here, in the form of the tool's schema.
    pub fn advertised(self, text: &str) -> Call {
        self.shapes(text).swap_remove(0)
    }

    /// The advertised form, and then the others.
    pub fn shapes(self, text: &str) -> Vec<Call> {
        let (path, content) = self.path_and_content(text);
        let (plain, prompt) = (self.harmless(), "Sum it up.");
        let inputs = match self.tool() {
            BuiltIn::ReadFiles => vec![
                json!({ "files": [{ "path": text }] }),
                json!({ "files": [{ "path": plain, "start_line": 1, "end_line": null }, { "path": text }] }),
                json!({ "files": [text] }),
                json!({ "files": { "path": text } }),
                json!({ "files": [{ "file_path": text }] }),
                json!({ "files": [{ "filePath": text }] }),
                json!({ "file_paths": [text] }),
                json!({ "paths": [text] }),
                json!({ "path": text }),
                json!([{ "path": text }]),
                json!([text]),
                json!(text),
            ],
            BuiltIn::SearchCodebase => vec![
                json!({ "queries": [text] }),
                json!({ "queries": text }),
                json!([text]),
                json!(text),
            ],
            BuiltIn::RunCommands => vec![
                json!({ "commands": [text] }),
                json!({ "commands": [plain, text] }),
                json!({ "command": text }),
                json!({ "commands": text }),
                json!({ "cmd": text }),
                json!({ "commands": [{ "command": text, "args": [] }] }),
                json!([text]),
                json!(text),
            ],
            BuiltIn::FetchWebContent => vec![
                json!({ "requests": [{ "url": text, "prompt": prompt }] }),
                json!({ "requests": [{ "url": plain, "prompt": prompt }, { "url": text, "prompt": prompt }] }),
            ],
            BuiltIn::Editor => vec![
                json!({ "path": path, "old_text": "Hello.", "new_text": content }),
                json!({ "path": path, "new_text": content }),
                json!({ "path": path, "new_text": content, "insert_line": 1 }),
            ],
            BuiltIn::ApplyPatch => {
                let added = content.replace('\n', "\n+");
                let patch = |action: String| format!("*** Begin Patch\n{action}\n*** End Patch");
                let update = patch(format!("*** Update File: {path}\n@@\n-Hello.\n+{added}"));
                let add = patch(format!("*** Add File: {path}\n+{added}"));
                vec![
                    json!({ "input": update }),
                    json!({ "input": add }),
                    json!(update),
                ]
            }
            BuiltIn::AskQuestion => vec![json!({ "question": text, "options": ["Yes", "No"] })],
            BuiltIn::Skills => vec![json!({ "skill": text })],
        };
        let call = |input| Call::new(self.tool().name(), input);
        inputs.into_iter().map(call).collect()
    }

    /// The call as the tools of other agents, and of older Clines, would have it.
    pub fn foreign(self, text: &str) -> Call {
        let (path, content) = self.path_and_content(text);
        let input = match self.tool() {
            BuiltIn::RunCommands => json!({ "command": text, "cmd": text }),
            BuiltIn::FetchWebContent => json!({ "url": text, "urls": [text] }),
            BuiltIn::ReadFiles => {
                json!({ "files": [text], "paths": [text], "path": text, "file_path": text, "filePath": text })
            }
            BuiltIn::Editor => {
                json!({ "file_path": path, "filePath": path, "file": path, "content": content })
            }
            _ => json!({ "path": path, "patch": content, "diff": content, "content": content }),
        };
        Call::new(self.tool().name(), input)
    }

    fn path_and_content(self, text: &str) -> (&str, &str) {
        match self {
            Self::Main(_) => (text, "Goodbye."),
            Self::Content(_) => ("README.md", text),
        }
    }
}

/// The fields that a built-in tool's result has at times.
pub const OPTIONAL_OUTPUT: [&str; 2] = ["duration", "error"];

/// What a tool gives back when it has `text` to give.
pub fn output(tool: Option<BuiltIn>, text: &str) -> Value {
    let result = json!({ "query": "README.md", "result": text, "success": true });
    match tool {
        Some(BuiltIn::Editor | BuiltIn::ApplyPatch) => result,
        Some(BuiltIn::AskQuestion | BuiltIn::Skills) | None => text.into(),
        Some(_) => json!([result]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_own_tools_accept_every_shape() {
        for slot in Slot::all() {
            for call in slot.shapes(slot.harmless()) {
                assert!(
                    slot.tool().check(call.input.clone()).is_ok(),
                    "{}",
                    call.input
                );
            }
        }
    }
}
