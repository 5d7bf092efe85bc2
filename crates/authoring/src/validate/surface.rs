//! What a plugin offers its users, by name.

use std::collections::BTreeMap;
use std::fmt;

use clinch_base::protocol::Location;

pub type Surface = BTreeMap<Offering, Location>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Offering {
    Plugin(String),
    Tool(String),
    Hook(String),
    Command(String),
    Rule(String),
    MessageBuilder(String),
    Server(String),
    Skill(String),
}

impl fmt::Display for Offering {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plugin(name) => write!(f, "the plugin {name:?}"),
            Self::Tool(name) => write!(f, "the tool {name:?}"),
            Self::Hook(name) => write!(f, "the hook `{name}`"),
            Self::Command(name) => write!(f, "the command /{name}"),
            Self::Rule(name) => write!(f, "the rule {name:?}"),
            Self::MessageBuilder(name) => write!(f, "the message builder {name:?}"),
            Self::Server(name) => write!(f, "the MCP server {name:?}"),
            Self::Skill(name) => write!(f, "the skill {name:?}"),
        }
    }
}
