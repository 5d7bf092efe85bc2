//! Cline's CLI runs plugins on Bun and its SDK on Node, under the same loader.

use clinch_base::protocol::facts::{ClineRuntime, Finding};

pub fn other(runtime: ClineRuntime) -> ClineRuntime {
    match runtime {
        ClineRuntime::Cli => ClineRuntime::Sdk,
        ClineRuntime::Sdk => ClineRuntime::Cli,
    }
}

/// Confines a fault to one runtime, and has its message say in which the code works.
pub fn only_in(runtime: ClineRuntime, finding: Finding) -> Finding {
    let verdict = match runtime {
        ClineRuntime::Sdk => "this works in Cline's CLI, and not in its SDK",
        ClineRuntime::Cli => "this works in Cline's SDK, and not in its CLI",
    };
    Finding {
        message: format!("{}; {verdict}", finding.message),
        only_in: Some(runtime),
        ..finding
    }
}

/// Keeps a finding for the runtimes in which it `holds`.
pub fn wherever(finding: Finding, holds: impl Fn(ClineRuntime) -> bool) -> Option<Finding> {
    match (holds(ClineRuntime::Cli), holds(ClineRuntime::Sdk)) {
        (true, true) => Some(finding),
        (true, false) => Some(only_in(ClineRuntime::Cli, finding)),
        (false, true) => Some(only_in(ClineRuntime::Sdk, finding)),
        (false, false) => None,
    }
}
