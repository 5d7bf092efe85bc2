//! Saves the snapshots that a test file has taken, since it may not write its package itself.

use std::fs;
use std::path::Path;

use clinch_base::files::{At, Replacement, WriteOptions, name_of, real_path};
use clinch_base::{Error, imports};

use super::project::Project;

/// A test names the file, so that must be no setting, code or file of another's.
pub fn save(project: &Project, named: &Path, text: &str) -> Result<(), Error> {
    let file = project.original_of(named).map(|file| real_path(&file));
    let is_plain = |inside: &Path| {
        let is_special = |name: &str| name.starts_with('.') || name == "node_modules";
        let is_manifest = matches!(&*name_of(inside), "package.json" | "package-lock.json");
        !inside.iter().any(|it| is_special(&it.to_string_lossy()))
            && !imports::is_code(inside)
            && !is_manifest
    };
    let Some(file) = file.filter(|it| it.strip_prefix(&project.original).is_ok_and(is_plain))
    else {
        let cause =
            "a snapshot must lie in the package, and cannot be a hidden file, code or a manifest";
        return Err(Error::file(named, cause));
    };
    // Under --watch, a write would start the next run.
    if fs::read(&file).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    fs::create_dir_all(file.parent().unwrap_or(&file)).at(&file)?;
    let options = WriteOptions {
        like: file.exists().then_some(&*file),
        ..Default::default()
    };
    Replacement::new(&file, text.as_bytes(), options)?.commit()
}
