//! The bearer token of `serve --http`. Without one, any local program could call every tool.

use std::env;
use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use clinch_base::dirs::Dirs;
use clinch_base::files::{read_text, replace_private};
use clinch_base::{Error, ErrorKind, bom};
use clinch_store::state;
use serde_json::json;
use uuid::Uuid;

use crate::output::terminal;

pub const VARIABLE: &str = "CLINCH_SERVE_TOKEN";

pub struct Token {
    pub text: String,
    /// Where clinch keeps it, unless the user gave it.
    kept_in: Option<PathBuf>,
}

impl Token {
    pub fn find(address: SocketAddr, file: Option<&Path>) -> Result<Self, Error> {
        let given = match file {
            Some(file) => {
                let missing = || Error::file(file, "it is missing or empty; write the token in it");
                Some(read_text(file)?.and_then(trimmed).ok_or_else(missing)?)
            }
            None => env::var(VARIABLE)
                .ok()
                .map(bom::strip_owned)
                .and_then(trimmed),
        };
        let invalid = |cause: String| Err(Error::new(ErrorKind::Configuration, cause));
        let token = match given {
            Some(text) => Self {
                text,
                kept_in: None,
            },
            None if address.ip().is_loopback() => Self::kept()?,
            None => {
                return invalid(format!(
                    "{address} can be reached from other machines, so it needs a bearer token; set {VARIABLE} or --token-file, or listen on 127.0.0.1"
                ));
            }
        };
        match token.text.bytes().all(|byte| byte.is_ascii_graphic()) {
            true => Ok(token),
            false => invalid("the token must be one word of ASCII, to fit in a header".to_owned()),
        }
    }

    /// The same token serves every start, so that a client is set up once.
    fn kept() -> Result<Self, Error> {
        let cline = Dirs::from_environment()?.cline;
        let (_lock, file) = (state::lock(&cline)?, cline.join("clinch/serve-token"));
        let text = match read_text(&file)?.and_then(trimmed) {
            Some(text) => text,
            None => {
                let text = Uuid::new_v4().simple().to_string();
                replace_private(&file, &text)?;
                text
            }
        };
        Ok(Self {
            text,
            kept_in: Some(file),
        })
    }

    /// Shows how a client connects. The token itself is shown to a person, and kept out of logs.
    pub fn explain(&self, url: &str) {
        let Some(file) = &self.kept_in else { return };
        let shown = if io::stderr().is_terminal() {
            &self.text
        } else {
            "<token>"
        };
        let server = json!({ "type": "http", "url": url, "headers": { "Authorization": format!("Bearer {shown}") } });
        let place = terminal::line(&format!(
            "The token is in {}. Give a client these settings:",
            file.display()
        ));
        terminal::eprint(&format!(
            "{place}\n  {}",
            json!({ "mcpServers": { "clinch": server } })
        ));
    }
}

fn trimmed(text: String) -> Option<String> {
    Some(text.trim().to_owned()).filter(|token| !token.is_empty())
}
