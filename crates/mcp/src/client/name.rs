//! What a server's tool is called among all the others.

use std::sync::LazyLock;

use regex::Regex;
use sha1::{Digest, Sha1};

/// Model APIs accept no longer name, and none with a forbidden character.
const MAX_LENGTH: usize = 64;
static FORBIDDEN: LazyLock<Regex> = LazyLock::new(|| Regex::new("[^A-Za-z0-9_-]+").unwrap());

/// Names a tool as Cline does. A name that has to be altered ends in a hash, which keeps it
/// distinct.
pub fn tool_name(server: &str, tool: &str) -> String {
    let name = format!("{server}__{tool}");
    if name.len() <= MAX_LENGTH && !FORBIDDEN.is_match(&name) {
        return name;
    }
    let plain = FORBIDDEN.replace_all(&name, "_");
    format!("{plain:.55}_{:.8x}", Sha1::digest(&name))
}

/// Whether the name may be that of an MCP tool. Only a name that was cut short has no separator.
pub fn may_be_tool_name(name: &str) -> bool {
    name.contains("__") || name.len() >= MAX_LENGTH
}

/// Whether the name, altered or not, may be that of a tool of this server.
pub fn may_be_tool_of(server: &str, name: &str) -> bool {
    let altered = tool_name(server, ".");
    let prefix = &altered[..altered.len() - "__01234567".len()];
    name.starts_with(prefix) || name.starts_with(&format!("{server}__"))
}
