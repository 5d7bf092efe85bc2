//! The flags that let a debugger attach.

use std::net::SocketAddr;

use clinch_host::Debugging;
use clinch_sandbox::plan::Inspector;

use super::values::address;
use crate::output::terminal;

#[derive(clap::Args)]
pub struct DebugArgs {
    /// Let Chrome DevTools or VS Code attach to each plugin, and lift the time limits [default: 127.0.0.1:9229]
    #[arg(long, value_name = "HOST:PORT", require_equals = true, num_args = 0..=1, default_missing_value = "9229", value_parser = address)]
    inspect: Option<SocketAddr>,
    /// As --inspect, but wait for the debugger, and pause at the plugin's first statement
    #[arg(long, value_name = "HOST:PORT", require_equals = true, num_args = 0..=1, default_missing_value = "9229", value_parser = address, conflicts_with = "inspect")]
    inspect_brk: Option<SocketAddr>,
}

impl DebugArgs {
    pub fn debugging(&self) -> Option<Debugging> {
        let inspector = Inspector {
            address: self.inspect.or(self.inspect_brk)?,
            breaks: self.inspect_brk.is_some(),
        };
        // Editors look for Node's words.
        let announce = |plugin: &str, url: &str| {
            terminal::eprint(&terminal::line(&format!(
                "[{plugin}] Debugger listening on {url}"
            )))
        };
        Some(Debugging {
            inspector,
            announce,
        })
    }
}
