//! The names of the built-in tools.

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

    /// Returns the tool's other names: those in Cline's user guide, and those of its earlier
    /// versions.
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

    /// Finds a tool by its own name or an alias.
    pub fn named(name: &str) -> Option<Self> {
        let mut all = Self::ALL.into_iter();
        all.find(|tool| tool.name() == name || tool.aliases().contains(&name))
    }
}
