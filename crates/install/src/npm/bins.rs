//! Links packages' programs into `node_modules/.bin`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use clinch_base::files::{At, children, contained, name_of, relative};
use serde_json::Value;

use crate::result::Result;

/// If two packages have a program of the same name, the first to be linked keeps it.
pub fn link(package: &Path, manifest: &Value) -> Result<()> {
    let Some(modules) = package
        .ancestors()
        .find(|folder| folder.ends_with("node_modules"))
    else {
        return Ok(());
    };
    let folder = modules.join(".bin");
    for (name, file) in programs(package, manifest) {
        let (Some(name), Some(file)) = (name.file_name(), contained(&file)) else {
            continue;
        };
        let (link, file) = (folder.join(name), package.join(file));
        let Ok(metadata) = file.metadata() else {
            continue;
        };
        if metadata.is_file() && link.symlink_metadata().is_err() {
            let mode = metadata.permissions().mode();
            fs::set_permissions(&file, PermissionsExt::from_mode(mode | (mode & 0o444) >> 2))
                .at(&file)?;
            fs::create_dir_all(&folder)
                .and_then(|()| symlink(relative(&folder, &file), &link))
                .at(&link)?;
        }
    }
    Ok(())
}

fn programs(package: &Path, manifest: &Value) -> Vec<(PathBuf, PathBuf)> {
    match (
        &manifest["bin"],
        manifest["directories"]["bin"]
            .as_str()
            .map(Path::new)
            .and_then(contained),
    ) {
        (Value::String(file), _) => vec![(
            manifest["name"].as_str().unwrap_or_default().into(),
            file.into(),
        )],
        (Value::Object(map), _) => map
            .iter()
            .filter_map(|(name, file)| Some((name.into(), file.as_str()?.into())))
            .collect(),
        (_, Some(folder)) => {
            let names = children(&package.join(&folder))
                .into_iter()
                .map(|file| name_of(&file));
            names
                .map(|name| (PathBuf::from(&name), folder.join(name)))
                .collect()
        }
        _ => Vec::new(),
    }
}
