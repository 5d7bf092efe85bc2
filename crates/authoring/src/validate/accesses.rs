//! What a plugin touched, or tried to.

use std::path::Path;

use clinch_base::files::{name_of, relative};
use clinch_base::imports;
use clinch_base::protocol::Location;
use clinch_base::protocol::facts::Survey;
use clinch_sandbox::{Access, Permission, Verdict, has_secret_name, is_harmless};

use super::packed_plugin::PackedPlugin;
use super::{Code, Diagnostic};

/// clinch sets this, and Cline does not.
pub const DATA_VARIABLE: &str = "CLINCH_PLUGIN_DATA";

/// How many accesses of each kind are reported for one plugin.
const MAX_REPORTED: usize = 10;

/// Reports those that were made while the plugin loaded.
pub fn check(accesses: &[Access], survey: &Survey, packed: &PackedPlugin) -> Vec<Diagnostic> {
    let mut found: Vec<Diagnostic> = Vec::new();
    let is_own = |path: &Path| !packed.is_loose && path.starts_with(&packed.folder);
    for access in accesses.iter().filter(|it| !is_incidental(it, accesses)) {
        let permission = &access.permission;
        let (code, what) = match permission {
            Permission::Net(_) => (Code::LoadNetwork, permission.to_string()),
            Permission::Read(path) if is_own(path) => continue,
            Permission::Read(_) | Permission::Write(_)
                if access.verdict != Verdict::Allowed || access.is_in_scratch_home() =>
            {
                (Code::LoadFile, permission.to_string())
            }
            Permission::Run => (Code::LoadProgram, format!("run `{}`", command_of(access))),
            _ => continue,
        };
        let message = format!("it tries to {what} while it loads");
        let same_kind = || found.iter().filter(|other| other.code == code);
        if same_kind().count() < MAX_REPORTED && same_kind().all(|other| other.message != message) {
            let help =
                "do that when a tool or a hook needs it, since every session loads every plugin";
            found.push(Diagnostic::new(code, place(access, survey), message, help));
        }
    }
    found
}

/// Making a folder looks at each one above it, and the broker repeats what the runtime has reported.
pub fn is_incidental(access: &Access, all: &[Access]) -> bool {
    all.iter()
        .any(|other| match (&access.permission, &other.permission) {
            (Permission::Read(path), Permission::Write(written)) => written.starts_with(path),
            (own, others) => own == others && access.caller.is_none() && other.caller.is_some(),
        })
}

/// The line that made the access. The stack has none for one that was made a turn later, as a
/// connection is, so a string that names its target stands in.
pub fn place(access: &Access, survey: &Survey) -> Location {
    let target = match &access.permission {
        Permission::Net(host) => host.name().to_owned(),
        Permission::Run => command_of(access).to_owned(),
        other => other.path().map(name_of).unwrap_or_default(),
    };
    let caller = access.caller.as_deref().filter(|it| survey.contains(it));
    (caller.cloned())
        .or_else(|| survey.literal(|it| !target.is_empty() && it.text.contains(&target)))
        .unwrap_or_else(|| survey.export())
}

fn command_of(access: &Access) -> &str {
    let program = access.program.as_deref().unwrap_or("a program");
    (program.split_once(" -c ")).map_or(program, |(_, command)| command)
}

/// The files of its own that the plugin looked for, and that an install would not have.
pub fn unshipped(accesses: &[Access], survey: &Survey, packed: &PackedPlugin) -> Vec<Diagnostic> {
    let check = |access: &Access| match &access.permission {
        Permission::Read(path) if has_secret_name(path) || imports::is_code(path) => None,
        Permission::Read(path) if !packed.is_loose => packed.unshipped(path, place(access, survey)),
        Permission::Read(path) if path.starts_with(&packed.folder) && path.is_file() => {
            let name = relative(&packed.folder, path);
            // The module loader reads such files too.
            survey.literal(|it| it.text.ends_with(&name_of(path)))?;
            let message = format!("installing a loose file copies it alone, without {name:?}");
            let help = "make the plugin a package, with a package.json";
            Some(Diagnostic::new(
                Code::UnshippedFile,
                place(access, survey),
                message,
                help,
            ))
        }
        _ => None,
    };
    let found = accesses.iter().filter_map(check).take(MAX_REPORTED);
    found.map(|found| found.warning_if(true)).collect()
}

/// The variables that the plugin's own code read, and that take a grant.
pub fn own_variables<'a>(accesses: &'a [Access], survey: &Survey) -> Vec<&'a str> {
    variables(accesses.iter(), survey)
}

/// Those of them that it did not find.
pub fn missing_variables<'a>(accesses: &'a [Access], survey: &Survey) -> Vec<&'a str> {
    let is_missing = |access: &&Access| matches!(access.verdict, Verdict::Unset | Verdict::Denied);
    variables(accesses.iter().filter(is_missing), survey)
}

fn variables<'a>(accesses: impl Iterator<Item = &'a Access>, survey: &Survey) -> Vec<&'a str> {
    let is_named = |name: &str| {
        let is_part = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let mut words = survey
            .files
            .iter()
            .flat_map(|file| file.text.split(|c| !is_part(c)));
        words.any(|word| word == name)
    };
    let mut names = Vec::new();
    for access in accesses {
        if let Permission::Env(name) = &access.permission
            && !(is_harmless(name) || name == DATA_VARIABLE || names.contains(&name.as_str()))
            && is_named(name)
        {
            names.push(name.as_str());
        }
    }
    names
}

/// Reports a read of clinch's data folder that has nothing to fall back on.
pub fn check_data_folder(accesses: &[Access], survey: &Survey) -> Option<Diagnostic> {
    let read = data_folder_read(accesses).filter(|_| !survey.tests(DATA_VARIABLE))?;
    let place = read.caller.as_deref().filter(|it| survey.contains(it))?;
    Some(lacks_data_folder(place.clone()).warning_if(true))
}

pub fn data_folder_read(accesses: &[Access]) -> Option<&Access> {
    let variable = Permission::Env(DATA_VARIABLE.to_owned());
    accesses.iter().find(|it| it.permission == variable)
}

pub fn lacks_data_folder(place: Location) -> Diagnostic {
    let message = format!("it relies on {DATA_VARIABLE}, which only clinch sets");
    let help = format!(
        r#"fall back on another folder, as in `process.env.{DATA_VARIABLE} ?? join(homedir(), ".cline/data/plugins", name)`"#
    );
    Diagnostic::new(Code::AbsentInCline, place, message, help)
}
