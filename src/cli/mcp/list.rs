//! `clinch mcp list`

use std::process::ExitCode;

use super::CommonArgs;
use crate::cli::{report, terminal};

pub fn run(args: CommonArgs) -> ExitCode {
    args.run(|context| {
        let configured = context.read()?;
        report::warnings(&configured.problems, false);
        let rows = configured.servers.iter().map(|server| {
            let path = server.source.path().unwrap_or("".as_ref());
            [
                server.name.clone(),
                server.transport.type_name().to_owned(),
                path.display().to_string(),
            ]
        });
        Ok(terminal::print_table(["NAME", "TRANSPORT", "FILE"], rows))
    })
}
