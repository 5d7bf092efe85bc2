//! What a session lends to a tool for one call.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clinch_base::skill::Skill;
use futures::future::BoxFuture;
use serde_json::Value;

#[derive(Clone)]
pub struct Context {
    /// The workspace's real path.
    pub workspace: PathBuf,
    /// If two skills have one name, the first is used.
    pub skills: Vec<Skill>,
    /// This receives a command's output as it comes.
    pub on_update: Option<Arc<dyn Fn(Value) + Send + Sync>>,
    pub ask: Option<Ask>,
    pub is_secret: IsSecret,
}

/// Says whether the file at a real path is a secret. It blocks.
pub type IsSecret = Arc<dyn Fn(&Path) -> bool + Send + Sync>;

/// Puts a question and its options to the user.
pub type Ask = Arc<dyn Fn(String, Vec<String>) -> BoxFuture<'static, Option<String>> + Send + Sync>;
