//! Checks that taking a grant back has the effect that the user expects.

use clinch_base::{Error, ErrorKind};
use clinch_sandbox::Grants;

use crate::output::report;

/// Fails if a wider grant would still allow what is being revoked.
pub fn check_revocable(before: &Grants, unwanted: &Grants) -> Result<(), Error> {
    let kept = before.beyond(unwanted);
    for permission in unwanted.iter() {
        if let Some(wider) = kept.iter().find(|granted| granted.covers(permission)) {
            let cause = format!(
                "it could still {permission}, by its grant to {wider}; revoke that, and allow what it should keep"
            );
            return Err(Error::new(ErrorKind::Configuration, cause));
        }
        if !before.iter().any(|granted| permission.covers(granted)) {
            report::note(&format!("it had no grant to {permission}"));
        }
    }
    Ok(())
}
