//! Checks that taking a grant back has the effect that the user expects.

use clinch_base::{Error, ErrorKind};
use clinch_sandbox::{Grants, Permission};

use crate::output::report;

/// Fails if a wider grant would still allow what is being revoked.
pub fn check_revocable(before: &Grants, unwanted: &Grants) -> Result<(), Error> {
    let mut kept = before.clone();
    kept.retain(|granted| !unwanted.includes(granted));
    for permission in unwanted.iter() {
        // Taking back the variable is how a user moves on to a tied secret.
        let is_wider = |it: &&Permission| {
            it.covers(permission) && (it.includes(permission) || !before.includes(permission))
        };
        if let Some(wider) = kept.iter().find(is_wider) {
            let cause = format!(
                "it could still {permission}, by its grant to {wider}; revoke that, and allow what it should keep"
            );
            return Err(Error::new(ErrorKind::Configuration, cause));
        }
        if !before.iter().any(|granted| permission.includes(granted)) {
            report::note(&format!("it had no grant to {permission}"));
        }
    }
    Ok(())
}
