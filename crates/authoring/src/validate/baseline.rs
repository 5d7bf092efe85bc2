//! What a plugin's users would lose, or be asked for, since an earlier version.

use std::mem::discriminant;

use super::report::Report;
use super::surface::Offering;
use super::{Code, Diagnostic, narrowing};

pub fn compare(old: &Report, new: &Report, label: &str) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    let is_read = !old.is_partial || old.request_place.is_some();
    let wider = new.requested.beyond(&old.requested);
    for permission in wider.iter().filter(|_| is_read) {
        let message = format!("it asks to {permission}, which {label} did not");
        let help = "do without it, or accept the change with --ignore wider-permissions";
        found.push(Diagnostic::new(
            Code::WiderPermissions,
            new.request_place.clone(),
            message,
            help,
        ));
    }
    if old.is_partial {
        let cause = old
            .diagnostics
            .iter()
            .find(|found| found.is_error() || found.code == Code::NotChecked);
        let message = format!(
            "the baseline {label} does not load: {}",
            cause.map_or("", |found| &found.message)
        );
        found.push(Diagnostic::new(
            Code::InvalidBaseline,
            new.export.clone(),
            message,
            "name a version that does",
        ));
    }
    // What they offer cannot be compared unless both versions load.
    if old.is_partial || new.is_partial {
        return found;
    }
    let help = "go on accepting the old form, or accept the change with --ignore breaking-change";
    // A plugin's name is no part of what it does, and a rule's id or a builder's name is shown to nobody.
    let count = |report: &Report, kind| {
        report
            .surface
            .keys()
            .filter(|it| discriminant(*it) == kind)
            .count()
    };
    for offering in old
        .surface
        .keys()
        .filter(|it| !new.surface.contains_key(it))
    {
        let kind = discriminant(offering);
        let is_renamed = matches!(
            offering,
            Offering::Plugin(_) | Offering::Rule(_) | Offering::MessageBuilder(_)
        ) && count(new, kind) >= count(old, kind);
        if !is_renamed {
            let message = format!("{offering} is gone since {label}");
            let help = "keep it, or accept the change with --ignore breaking-change";
            found.push(Diagnostic::new(
                Code::BreakingChange,
                new.export.clone(),
                message,
                help,
            ));
        }
    }
    for (name, before) in &old.tools {
        let Some(tool) = new.tools.get(name) else {
            continue;
        };
        for (pointer, change) in narrowing::between(&before.schema, &tool.schema) {
            let message =
                format!("the tool {name:?} has changed since {label}, at {pointer}: {change}");
            found.push(Diagnostic {
                pointer: Some(pointer),
                ..Diagnostic::new(Code::BreakingChange, tool.location.clone(), message, help)
            });
        }
    }
    found
}
