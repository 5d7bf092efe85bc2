//! The settings of one run of `plugin validate`.

use clinch_install::Installer;

use super::Code;
use super::targets::Target;
use crate::isolation::Isolation;

#[derive(Clone, Copy)]
pub struct Validator<'a> {
    pub installer: &'a Installer,
    pub isolation: &'a Isolation,
    pub baselines: &'a [Target],
    pub ignored: &'a [Code],
    /// Whether a package may switch codes off for itself.
    pub heeds_packages: bool,
    /// Whether tools, hooks and other handlers are called.
    pub exercises: bool,
}
