//! The secret files that a package would take along.

use clinch_base::files::relative;
use clinch_base::protocol::Location;
use clinch_sandbox::{Content, SecretFiles};
use clinch_store::digest;

use super::packed_plugin::PackedPlugin;
use super::{Code, Diagnostic};

const MAX_REPORTED: usize = 10;

pub fn check(packed: &PackedPlugin) -> Vec<Diagnostic> {
    let secrets = SecretFiles::default();
    let files = digest::walk(&packed.folder).map(|(file, _)| file);
    let shipped = files.filter(|file| {
        // The package may itself lie in a `node_modules`, where nothing counts as a secret.
        let inside = relative(&packed.folder, file);
        Content::of(file, |content| secrets.contains(&inside, content))
    });
    let report = |file: std::path::PathBuf| {
        let name = relative(&packed.folder, &file);
        let message = format!("{} would be shipped, and holds secrets", name.display());
        let help = "leave it out with `files` in package.json or with .gitignore, and replace any key that has been published";
        // Its text is not quoted.
        Diagnostic::new(
            Code::ShippedSecret,
            Location::new(file, "", 1, 1),
            message,
            help,
        )
    };
    let mut shipped = Vec::from_iter(shipped);
    shipped.sort();
    shipped.into_iter().take(MAX_REPORTED).map(report).collect()
}
