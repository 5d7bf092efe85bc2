//! What the plugins of one folder would take from each other if a user installed them all.

use std::collections::HashMap;

use super::surface::Offering;
use super::targets::Target;
use super::{Code, Diagnostic, Outcome};

/// `outcomes` are those of `targets`. Plugins that were named one by one form no collection.
pub fn check(targets: &[Target], outcomes: &mut [Outcome]) {
    let mut firsts = HashMap::new();
    for (target, outcome) in targets.iter().zip(outcomes) {
        let Some(member) = &target.member else {
            continue;
        };
        let collection = target.label.strip_suffix(&*member.to_string_lossy());
        let mut found = Vec::new();
        for (offering, place) in &outcome.surface {
            let (code, effect) = match offering {
                Offering::Plugin(_) => (Code::DuplicatePlugin, "only one of them is loaded"),
                Offering::Tool(_) => (Code::DuplicateTool, "one hides the other"),
                Offering::Command(_) => (Code::DuplicateCommand, "one hides the other"),
                _ => continue,
            };
            let key = (collection, offering.clone());
            let first = *firsts.entry(key).or_insert(&target.label);
            if *first != target.label {
                let message =
                    format!("{first} has {offering} too, and {effect} if both are installed");
                let help = "give each a name of its own";
                found.push(Diagnostic::new(code, place.clone(), message, help));
            }
        }
        outcome.add(found);
    }
}
