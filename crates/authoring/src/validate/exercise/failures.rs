//! Decides whether a call that threw, crashed or hung shows a fault in the plugin.

use clinch_base::files::absolute;
use clinch_base::protocol::trial::{Cause, Observation, Outcome};
use clinch_base::protocol::{Failure, Location, Reason};
use clinch_base::{Error, ErrorKind};

use super::run::{CALL_LIMIT, PATIENCE, Run, Target};
use crate::validate::{Code, Diagnostic};

/// A throw that our confinement does not explain.
pub struct Throw<'a> {
    pub cause: Cause,
    pub name: &'a str,
    pub failure: &'a Failure,
    /// Whether a program that it ran may have given it less than it would get in a real workspace.
    ran_program: bool,
    /// It is for want of a file that the package leaves out.
    unshipped: Option<Diagnostic>,
}

impl Throw<'_> {
    /// Whether no input could excuse it.
    pub fn is_fault(&self) -> bool {
        self.cause == Cause::Bug || self.is_failed_import() || self.unshipped.is_some()
    }

    fn is_failed_import(&self) -> bool {
        matches!(
            self.failure.diagnosis.reason,
            Some(Reason::SyntaxError { .. } | Reason::UnresolvedImport { .. })
        )
    }

    fn is_of_undefined_name(&self) -> bool {
        self.cause == Cause::Bug && self.name == "ReferenceError"
    }

    pub fn place(&self, target: &Target) -> Location {
        (self.failure.location.clone()).unwrap_or_else(|| target.place.clone())
    }
}

impl Run<'_> {
    pub fn throw_in<'s>(&self, seen: &'s Observation) -> Option<Throw<'s>> {
        let Outcome::Threw {
            failure,
            name,
            cause,
        } = &seen.outcome
        else {
            return None;
        };
        let throw = Throw {
            cause: *cause,
            name,
            failure,
            ran_program: seen.ran_program,
            unshipped: match (&failure.diagnosis.reason, &failure.location) {
                (Some(Reason::MissingFile { path }), Some(place)) => self
                    .subject
                    .packed
                    .unshipped(&absolute(path), place.clone()),
                _ => None,
            },
        };
        let is_own =
            |file: &std::path::PathBuf| self.subject.survey.files.iter().any(|it| it.path == *file);
        let is_excused = match &failure.diagnosis.reason {
            Some(Reason::SyntaxError { .. }) => false,
            // A dependency may lack what its install script would have built.
            Some(Reason::UnresolvedImport { importer, .. }) => {
                !importer.as_ref().is_none_or(is_own)
            }
            None if throw.is_of_undefined_name() => false,
            None | Some(Reason::MissingFile { .. }) => {
                seen.was_refused || self.is_impaired || seen.ran_program && self.was_ever_refused()
            }
            // It has lost a race, or lacks something that clinch lacks, which the survey reports.
            Some(_) => true,
        };
        (!is_excused).then_some(throw)
    }

    /// `occasion` completes "throws ...", and `sequel` is added to the remedy. Only a fault on a
    /// `is_usual` call is an error.
    pub fn judge_throw(
        &mut self,
        target: &Target,
        throw: &Throw,
        (occasion, sequel): (&str, &str),
        is_usual: bool,
    ) {
        let Throw { name, failure, .. } = throw;
        if let Some(mut found) = throw.unshipped.clone() {
            found.help += sequel;
            return self.add(found);
        }
        let (code, help) = match &failure.diagnosis.reason {
            Some(Reason::SyntaxError { .. }) => (Code::SyntaxError, "correct the code there"),
            Some(Reason::UnresolvedImport { .. }) => (
                Code::UnresolvedImport,
                "see that it is in the package, or among its `dependencies`",
            ),
            _ if throw.is_of_undefined_name() => (Code::HandlerFailed, "define or import the name"),
            _ if throw.is_fault() => (Code::HandlerFailed, "have the code allow for that"),
            _ => (
                Code::HandlerFailed,
                "catch the error, and say what is to happen then",
            ),
        };
        let colon = if name.is_empty() { "" } else { ": " };
        let message = format!(
            "{} throws {occasion}: {name}{colon}{}",
            target.label, failure.message
        );
        let found = Diagnostic::new(
            code,
            throw.place(target),
            message,
            format!("{help}{sequel}"),
        );
        if throw.is_of_undefined_name() || throw.is_failed_import() {
            return self.add(found);
        }
        self.add_doubtful(found.warning_if(!is_usual || !throw.is_fault() || throw.ran_program));
    }

    /// `is_open_ended` says that the call may be meant to take long.
    pub fn judge_loss(
        &mut self,
        target: &Target,
        error: &Error,
        (occasion, sequel): (&str, &str),
        is_open_ended: bool,
    ) {
        self.give_up();
        let (label, limit) = (&target.label, target.limit.as_secs_f64());
        if error.kind() != ErrorKind::TimedOut {
            return self.judge_crash(label, &target.place, error, sequel);
        }
        let ran_program = self.has_run_program();
        if ran_program && self.was_ever_refused() || target.limit > CALL_LIMIT {
            return;
        }
        let (message, help) = match target.limit > PATIENCE {
            true => (
                format!(
                    "{label} gives no answer in {} s {occasion}, and Cline would stop it after {limit} s",
                    PATIENCE.as_secs()
                ),
                "see that every path settles its promise and that every loop ends",
            ),
            false => (
                format!(
                    "{label} runs past its limit of {limit} s {occasion}, so Cline restarts the plugin and goes on without the answer"
                ),
                "do the slow work ahead of time or in the background; a tool can also ask for more with `timeoutMs`",
            ),
        };
        let help = format!("{help}{sequel}");
        let found = Diagnostic::new(Code::SlowHandler, target.place.clone(), message, help);
        self.add(found.warning_if(target.limit > PATIENCE && (is_open_ended || ran_program)));
    }

    pub fn judge_crash(&mut self, label: &str, place: &Location, error: &Error, sequel: &str) {
        let details = error.details();
        // A broken pipe is a race, which the next run may win.
        if self.was_ever_refused() || matches!(details.diagnosis.reason, Some(Reason::BrokenPipe)) {
            return;
        }
        let place = details.location.as_ref().unwrap_or(place).clone();
        let message = format!(
            "{label} ends the plugin, which Cline then switches off: {}",
            details.cause
        );
        let help = format!(
            "await or catch every promise, listen for `error` events, and throw in place of `process.exit`{sequel}"
        );
        let found = Diagnostic::new(Code::HandlerFailed, place, message, help);
        self.add_doubtful(found.warning_if(self.has_run_program()));
    }

    fn has_run_program(&self) -> bool {
        let accesses = self.rig.accesses();
        accesses.iter().any(|access| access.program.is_some())
    }
}
