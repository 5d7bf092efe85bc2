//! A package as a user would get it: what `plugin pack` lists, and what `plugin test` runs.

use std::path::{Path, PathBuf};

use clinch_base::Error;
use clinch_base::files::{absolute, relative};
use clinch_base::protocol::Reason;
use clinch_base::protocol::facts::package_name;
use clinch_install::Installer;
use clinch_store::digest;
use serde::Serialize;

use crate::isolation::Isolation;
use crate::validate::Diagnostic;
use crate::validate::packed_plugin::PackedPlugin;
use crate::validate::targets::Kind;

/// A temporary install of a working folder, less the files that would not be shipped.
pub struct Shipment {
    pub(crate) packed: PackedPlugin,
    /// Why no user could load it: an entry is missing, or would not be shipped.
    pub faults: Vec<Error>,
}

/// Its paths are relative to the package, and sorted.
#[derive(Serialize)]
pub struct Listing {
    pub name: Option<String>,
    pub version: Option<String>,
    pub entries: Vec<PathBuf>,
    pub files: Vec<ShippedFile>,
    pub omitted: Vec<OmittedFile>,
    pub bytes: u64,
}

#[derive(Serialize)]
pub struct ShippedFile {
    pub path: String,
    pub bytes: u64,
}

#[derive(Serialize)]
pub struct OmittedFile {
    pub path: String,
    pub reason: String,
}

impl Shipment {
    pub async fn of(folder: &Path, installer: &Installer) -> Result<Self, Error> {
        let error = |found: Diagnostic| {
            let error = Error::file(folder, found.message);
            error.with_help(found.help)
        };
        let kind = Kind::Package(folder.to_owned(), None);
        let packed = PackedPlugin::of(&kind, installer).await;
        let mut packed = packed.map_err(|found| error(*found))?;
        let faults = packed.pack(None).into_iter().map(error).collect();
        Ok(Self { packed, faults })
    }

    /// These keep it from being published, though it installs from its folder.
    pub fn outside_dependencies(&self) -> Vec<Error> {
        let manifest = self.packed.manifest.iter();
        let found = manifest.flat_map(|it| it.outside_dependencies());
        let error = |found: Diagnostic| {
            Error::file(Path::new("package.json"), found.message).with_help(found.help)
        };
        found.map(error).collect()
    }

    /// The first fault of the source that only Cline would stumble over.
    pub(crate) async fn fault_in_cline(
        &self,
        isolation: &Isolation,
    ) -> Result<Option<Diagnostic>, Error> {
        for entry in &self.packed.entries {
            let found = self.packed.errors_in_cline(entry, isolation).await?;
            if let Some(first) = found.into_iter().next() {
                return Ok(Some(first));
            }
        }
        Ok(None)
    }

    pub fn listing(&self) -> Listing {
        let PackedPlugin { folder, .. } = &self.packed;
        let inside = |file: &Path| relative(folder, file);
        let shown = |file: &Path| inside(file).to_string_lossy().into_owned();
        let mut files: Vec<_> = digest::walk(folder)
            .filter(|(file, _)| !inside(file).iter().any(|name| name == "node_modules"))
            .map(|(file, metadata)| ShippedFile {
                path: shown(&file),
                bytes: metadata.map_or(0, |it| it.len()),
            })
            .collect();
        files.sort_by(|a, b| a.path.cmp(&b.path));
        let omitted = (self.packed.omitted.iter()).map(|(file, reason)| OmittedFile {
            path: shown(file),
            reason: reason.clone(),
        });
        let field = |key| {
            Some(
                self.packed.manifest.as_ref()?.json[key]
                    .as_str()?
                    .to_owned(),
            )
        };
        Listing {
            name: field("name"),
            version: field("version"),
            entries: self.packed.entries.iter().map(|it| inside(it)).collect(),
            bytes: files.iter().map(|file| file.bytes).sum(),
            files,
            omitted: omitted.collect(),
        }
    }

    /// Says so if the plugin failed for want of something that its author has, and a user would not.
    pub(crate) fn explain(&self, error: &Error) -> Option<String> {
        let packed = &self.packed;
        let file = match error.details().diagnosis.reason.as_ref()? {
            Reason::MissingFile { path } => absolute(path),
            Reason::UnresolvedImport {
                specifier,
                importer: Some(importer),
            } if specifier.starts_with('.') => {
                packed.find_in_original(&absolute(&importer.with_file_name(specifier)))?
            }
            Reason::UnresolvedImport { specifier, .. } => {
                let name = package_name(specifier);
                let is_shipped = packed.manifest.as_ref()?.lists("dependencies", name);
                return (!is_shipped)
                    .then(|| format!("a user gets only the `dependencies`; add {name} to those"));
            }
            _ => return None,
        };
        let reason = packed.omitted.get(&file)?;
        let file = relative(&packed.folder, &file);
        Some(format!("{} would not be shipped: {reason}", file.display()))
    }
}
