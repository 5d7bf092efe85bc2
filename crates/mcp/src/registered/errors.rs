//! Errors about a server that a plugin registers.

use clinch_base::error::{Origin, Phase};
use clinch_base::{Error, ErrorKind};
use clinch_store::owner::Owner;
use clinch_store::permissions::Needs;

/// `predicate` completes "it ...".
pub fn error(origin: &Origin, server: &str, predicate: &str) -> Error {
    about(origin, server, ErrorKind::Configuration, predicate)
}

pub fn refusal(origin: &Origin, owner: &Owner, server: &str, missing: &Needs) -> Error {
    let predicate = format!(
        "may not {}",
        Vec::from_iter(missing.phrases()).join(", or ")
    );
    let command = missing.command(&owner.argument(), server);
    about(origin, server, ErrorKind::Denied, &predicate)
        .with_help(format!("grant it with: {command}"))
}

fn about(origin: &Origin, server: &str, kind: ErrorKind, predicate: &str) -> Error {
    Error::new(kind, format!("it {predicate}")).with_origin(Origin {
        phase: Phase::Server(server.to_owned()),
        ..origin.clone()
    })
}
