//! Gives a plugin the packages that Cline would supply, and says how to get one that is missing.

use std::path::Path;

use clinch_base::Error;
use clinch_base::files::RealPath;
use clinch_base::imports::is_installed;
use clinch_base::protocol::Reason;
use clinch_base::protocol::facts::package_name;
use clinch_sandbox::advice::quoted;
use clinch_store::package::manifest_in;
use clinch_store::supplied::{self, PACKAGES};

use crate::config::Purpose;
use crate::host::Host;

impl Host {
    /// A check installs these packages with the plugin, so its outcome does not depend on the machine.
    fn supplies(&self, entry: &Path) -> bool {
        matches!(self.purpose, Purpose::Live) && supplied::applies_to(entry)
    }

    pub(crate) fn supplied_packages(&self, entry: &Path) -> Vec<RealPath> {
        let project = self.opens_workspace().then(|| self.workspace());
        match self.supplies(entry) {
            true => supplied::find(&self.dirs.cline, project),
            false => Vec::new(),
        }
    }

    /// The entry's package, if that lists the dependency and was not put there by an install.
    fn working_folder_that_lacks<'a>(&self, entry: &'a Path, name: &str) -> Option<&'a Path> {
        let mut folders = entry.ancestors();
        let package = folders.find(|folder| folder.join("package.json").is_file())?;
        let is_lacking = matches!(self.purpose, Purpose::Live)
            && manifest_in(package)["dependencies"].get(name).is_some()
            && !is_installed(name, entry)
            && !entry.iter().any(|folder| folder == "_installed");
        is_lacking.then_some(package)
    }

    /// Rewords the failure to import a package of which the machine has no copy.
    pub(crate) fn explain_unsupplied(&self, entry: &Path, error: Error) -> Error {
        let Some(Reason::UnresolvedImport { specifier, .. }) = &error.details().diagnosis.reason
        else {
            return error;
        };
        let name = package_name(specifier);
        if let Some(package) = self.working_folder_that_lacks(entry, name) {
            let folder = quoted(&package.to_string_lossy());
            let cause = format!(
                "its dependency {name:?} is not installed; run `clinch plugin deps {folder}`"
            );
            return error.with_cause(cause);
        }
        let is_missing = PACKAGES.iter().any(|(it, _)| *it == name)
            && self.supplies(entry)
            && !is_installed(name, entry)
            && !self
                .supplied_packages(entry)
                .iter()
                .any(|it| it.ends_with(name));
        if !is_missing {
            return error;
        }
        let cause = format!(
            "it imports {name:?}, which Cline would supply; fetch that once with `clinch plugin supply`"
        );
        error.with_cause(cause)
    }
}
