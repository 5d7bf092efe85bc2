//! Answers the hook events of other coding agents from a session's plugins.
//!
//! An [`Event`] is put into Cline's terms (`call`, `output`) and taken down the session's one path
//! of a call (`tool_use`). What comes of it is a `Verdict`, which a [`Reply`] spells for the agent.

mod agent;
mod attendance;
mod backlog;
mod call;
mod event;
mod operands;
mod output;
mod patch;
mod paths;
mod question;
mod reads;
mod recording;
mod reply;
mod responder;
mod rewrite;
mod run;
mod shell;
mod tool_use;
mod twins;

use std::time::Duration;

pub use self::agent::Agent;
pub use self::event::Event;
pub use self::recording::record_failure;
pub use self::reply::Reply;
pub use self::responder::Responder;

/// clinch answers within this, if only with a denial. An agent runs the tool when its hook is late,
/// so its own limit has to be longer.
pub const ANSWER_TIME: Duration = Duration::from_secs(25);

/// It shortens [`ANSWER_TIME`], in seconds.
pub const TIMEOUT_VARIABLE: &str = "CLINCH_HOOK_TIMEOUT";

/// The name of `clinch serve` among an agent's MCP servers.
pub const SERVER_NAME: &str = "clinch";

/// `serve` puts this into the error of a call at which a plugin has stopped the run, and the hook
/// after the call acts on it. It is text, since that is all of a result that every agent passes on.
pub(crate) const STOP_MARK: &str = "[clinch: a plugin has stopped the run]";
