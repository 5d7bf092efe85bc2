//! What a server's tool is called among all the others.

use std::sync::LazyLock;

use regex::Regex;
use sha1::{Digest, Sha1};

/// Model APIs take no longer name, and no other characters.
const MAX_LENGTH: usize = 64;
static OTHERS: LazyLock<Regex> = LazyLock::new(|| Regex::new("[^A-Za-z0-9_-]+").unwrap());

/// Cline's rule. A name that has to be altered ends in a hash, which keeps it distinct.
pub fn tool_name(server: &str, tool: &str) -> String {
    let name = format!("{server}__{tool}");
    if name.len() <= MAX_LENGTH && !OTHERS.is_match(&name) {
        return name;
    }
    let plain = OTHERS.replace_all(&name, "_");
    format!("{plain:.55}_{:.8x}", Sha1::digest(&name))
}
