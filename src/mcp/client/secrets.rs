//! The values that no message may show, however a server or a library comes to repeat them.

use std::collections::BTreeSet;
use std::env;
use std::sync::Mutex;

use serde_json::Value;
use url::form_urlencoded::byte_serialize;

use crate::mcp::{Server, Transport};

/// To hide anything shorter would only garble a message.
const MIN_LENGTH: usize = 4;
/// In the name of a variable whose value is written out in the settings.
const SECRET_NAMES: [&str; 4] = ["KEY", "PASS", "SECRET", "TOKEN"];

#[derive(Default)]
pub struct Secrets(Mutex<BTreeSet<String>>);

impl Secrets {
    /// `server` is not yet expanded.
    pub fn of(server: &Server) -> Self {
        let secrets = Self::default();
        match &server.transport {
            Transport::Stdio(stdio) => {
                for (name, value) in &stdio.env {
                    let name = name.to_uppercase();
                    if SECRET_NAMES.iter().any(|part| name.contains(part)) {
                        secrets.add(value);
                    }
                }
            }
            Transport::Sse { remote, .. } | Transport::StreamableHttp(remote) => {
                for value in remote.headers.values() {
                    secrets.add(value);
                    // What follows a scheme, such as `Bearer`.
                    secrets.add(value.split_once(' ').map_or("", |(_, rest)| rest));
                }
            }
        }
        let variables = server.transport.variables();
        (variables.iter().flat_map(env::var)).for_each(|value| secrets.add(&value));
        secrets
    }

    /// Line by line, and also as JSON and as a URL would spell it.
    pub fn add(&self, secret: &str) {
        let lines = secret.lines().map(str::trim);
        for line in lines.filter(|line| line.len() >= MIN_LENGTH) {
            let json = Value::from(line).to_string();
            let encoded: String = byte_serialize(line.as_bytes()).collect();
            self.0.lock().unwrap().extend([
                line.to_owned(),
                json[1..json.len() - 1].to_owned(),
                encoded.replace('+', "%20"),
                encoded,
            ]);
        }
    }

    pub fn mask(&self, text: &str) -> String {
        // Marked first and replaced after, since one secret may overlap another.
        let mut is_hidden = vec![false; text.len()];
        for secret in self.0.lock().unwrap().iter() {
            for (start, _) in text.match_indices(secret) {
                is_hidden[start..start + secret.len()].fill(true);
            }
        }
        let mut masked = String::new();
        for (index, character) in text.char_indices() {
            if !is_hidden[index] {
                masked.push(character);
            } else if index == 0 || !is_hidden[index - 1] {
                masked.push_str("***");
            }
        }
        masked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_in_every_spelling() {
        let secrets = Secrets::default();
        for secret in ["abcd", "cdef", "p\"ä s/s", "first\r\nsecond", "on"] {
            secrets.add(secret);
        }
        assert_eq!(
            secrets.mask(r#"on abcdef, "p\"ä s/s", ?k=p%22%C3%A4%20s%2Fs, second"#),
            r#"on ***, "***", ?k=***, ***"#
        );
    }
}
