//! What a plugin touched, or tried to, while it was loading.

use std::path::Path;

use clinch_base::files::name_of;
use clinch_base::protocol::facts::Survey;
use clinch_sandbox::{Access, Permission, Verdict};

use super::{Code, Diagnostic};

/// How many accesses of each kind are reported for one plugin.
const MAX_REPORTED: usize = 10;

pub fn check(accesses: &[Access], survey: &Survey) -> Vec<Diagnostic> {
    let mut found: Vec<Diagnostic> = Vec::new();
    // Making a folder looks at each one above it.
    let is_incidental = |access: &&Access| {
        let Permission::Read(path) = &access.permission else {
            return false;
        };
        accesses.iter().any(|other| matches!(&other.permission, Permission::Write(written) if written.starts_with(path)))
    };
    for access in accesses.iter().filter(|access| !is_incidental(access)) {
        let Some((code, what, mentions)) = describe(access) else {
            continue;
        };
        let message = format!("it tries to {what} while it loads");
        let same_kind = || found.iter().filter(|other| other.code == code);
        if same_kind().count() < MAX_REPORTED && same_kind().all(|other| other.message != message) {
            let place = survey
                .literal(|it| it.text.contains(&mentions[0]))
                .unwrap_or_else(|| survey.export());
            let help =
                "do that when a tool or a hook needs it, since every session loads every plugin";
            found.push(Diagnostic::new(code, place, message, help));
        }
    }
    found
}

/// Gives the code and the wording for an access, and texts by which to find its line in the source.
fn describe(access: &Access) -> Option<(Code, String, [String; 2])> {
    let permission = &access.permission;
    match permission {
        Permission::Net(host) => {
            let address = host.to_string();
            let name = address
                .rsplit_once(':')
                .map_or(&*address, |(name, _)| name)
                .to_owned();
            Some((
                Code::LoadNetwork,
                permission.to_string(),
                [name, "fetch(".to_owned()],
            ))
        }
        Permission::Read(path) | Permission::Write(path)
            if access.verdict != Verdict::Allowed || access.is_in_scratch_home() =>
        {
            Some((
                Code::LoadFile,
                permission.to_string(),
                [path.display().to_string(), name_of(path)],
            ))
        }
        Permission::Run => {
            let program = access.program.as_deref().unwrap_or("a program");
            let command = program
                .split_once(" -c ")
                .map_or(program, |(_, command)| command);
            Some((
                Code::LoadProgram,
                format!("run `{command}`"),
                [
                    command.to_owned(),
                    format!("{}\"", name_of(Path::new(command))),
                ],
            ))
        }
        _ => None,
    }
}

/// The variables that the plugin's own code read and did not find.
pub fn missing_variables<'a>(accesses: &'a [Access], survey: &Survey) -> Vec<&'a str> {
    let missing = accesses
        .iter()
        .filter_map(|access| match (&access.permission, access.verdict) {
            (Permission::Env(name), Verdict::Unset | Verdict::Denied) => Some(name.as_str()),
            _ => None,
        });
    missing
        .filter(|name| survey.files.iter().any(|file| file.text.contains(name)))
        .collect()
}
