//! Finds reliance on the working directory, which Cline's worker threads do not have to themselves.

use clinch_base::protocol::code::Code;
use clinch_base::protocol::facts::Finding;

use crate::survey::sites::{Reference, Usage};

const SPAWNERS: [&str; 6] = [
    "exec",
    "execFile",
    "execFileSync",
    "execSync",
    "spawn",
    "spawnSync",
];

pub fn check(reference: &Reference, usage: Usage) -> Option<Finding> {
    let (Usage::Called(arguments), name) = (usage, reference.name()?) else {
        return None;
    };
    let elsewhere = "the folder that Cline was started in, which may not be the workspace";
    let takes_relative_path = || {
        (
            format!("`{name}` takes a relative path from {elsewhere}"),
            "resolve it against `process.cwd()` or `import.meta.dirname`",
        )
    };
    let (message, help) = match (reference.module(), name) {
        ("process", "chdir") => {
            return Some(Finding::new(
                Code::WorkingDirectory,
                "`process.chdir` throws under Cline",
                "use absolute paths, and give programs a `cwd`",
            ));
        }
        // A link's target is relative to the link.
        (_, "symlink" | "symlinkSync") => return None,
        (_, "glob" | "globSync" | "fork") if arguments.may_have_cwd => return None,
        ("fs" | "fs/promises", _) | ("child_process", "fork")
            if arguments.starts_with_relative_path =>
        {
            takes_relative_path()
        }
        ("child_process", _)
            if SPAWNERS.contains(&name)
                && arguments.is_command_for_folder
                && !arguments.may_have_cwd =>
        {
            (
                format!("`{name}` runs its program in {elsewhere}"),
                "pass `{ cwd: process.cwd() }`",
            )
        }
        _ => return None,
    };
    Some(Finding::new(Code::WorkingDirectory, message, help).mild())
}
