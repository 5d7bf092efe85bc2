//! The points in an agent's run at which plugins are asked.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    BeforeRun,
    BeforeModel,
    AfterModel,
    BeforeTool,
    AfterTool,
    AfterRun,
    OnEvent,
}

impl Hook {
    pub const ALL: [Self; 7] = [
        Self::BeforeRun,
        Self::BeforeModel,
        Self::AfterModel,
        Self::BeforeTool,
        Self::AfterTool,
        Self::AfterRun,
        Self::OnEvent,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|hook| hook.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::BeforeRun => "beforeRun",
            Self::BeforeModel => "beforeModel",
            Self::AfterModel => "afterModel",
            Self::BeforeTool => "beforeTool",
            Self::AfterTool => "afterTool",
            Self::AfterRun => "afterRun",
            Self::OnEvent => "onEvent",
        }
    }
}
