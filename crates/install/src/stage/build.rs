//! Gives a fetched package its dependencies and, if that is allowed, runs their scripts and its own.

use std::fs;
use std::path::{Path, PathBuf};

use clinch_base::files::{At, remove};
use clinch_base::json;
use clinch_base::redact::failure;
use clinch_store::record::Graph;
use serde_json::Value;

use crate::fetch::fetcher::Fetcher;
use crate::fetch::unpack::SizeBudget;
use crate::npm::populate::{Unpacked, populate};
use crate::npm::resolve::resolve;
use crate::npm::scripts::Runner;
use crate::npm::{bins, layout, scripts};
use crate::result::Result;
use crate::stage::entries::{Entries, EntryError};
use crate::stage::{SkippedScript, entries};

const INSTALL_EVENTS: [&str; 3] = ["preinstall", "install", "postinstall"];

pub struct Build<'a> {
    pub fetcher: Fetcher<'a>,
    pub budget: SizeBudget,
    /// The folder that holds the highest `node_modules`.
    pub top: PathBuf,
    pub plugin: Unpacked,
    /// Whether it came from git or a local folder, and so may not have been built yet.
    pub is_working_folder: bool,
    /// Whether the graph comes from a lock file, so that even an optional package must be fetched.
    pub is_locked: bool,
    pub allow_scripts: bool,
}

#[derive(Default)]
pub struct Scripts {
    pub any_ran: bool,
    pub skipped: Vec<SkippedScript>,
}

impl Build<'_> {
    pub async fn run(&self, graph: &Graph) -> Result<Scripts> {
        let mut scripts = Scripts::default();
        let mut events = vec!["prepare"];
        match entries::find(&self.plugin.path, &self.plugin.manifest) {
            Err(EntryError::Invalid(error)) if self.is_working_folder => return Err(error),
            Err(EntryError::Missing(_)) if scripts::of(&self.plugin, &events).is_empty() => {
                events = vec!["build"]
            }
            _ => {}
        }
        if self.is_working_folder && !scripts::of(&self.plugin, &events).is_empty() {
            self.build_from_source(&events, &mut scripts).await?;
        }
        self.install(graph, &self.budget, &mut scripts).await?;
        self.run_scripts(&self.plugin, &INSTALL_EVENTS, &mut scripts)
            .await?;
        Ok(scripts)
    }

    pub fn entries(&self, scripts: &Scripts) -> Result<Entries> {
        entries::find(&self.plugin.path, &self.plugin.manifest).map_err(|missing| match missing {
            EntryError::Missing(cause) if !scripts.skipped.is_empty() => failure(format!(
                "{cause}; if it has to be built, add --allow-scripts, which would run: {}",
                SkippedScript::list(&scripts.skipped)
            )),
            EntryError::Missing(cause) => failure(format!("package {:?}: {cause}", self.plugin.id)),
            EntryError::Invalid(error) => error,
        })
    }

    /// A build needs the development dependencies, which are removed again afterwards.
    async fn build_from_source(
        &self,
        events: &[&'static str],
        scripts: &mut Scripts,
    ) -> Result<()> {
        if self.allow_scripts {
            let mut manifest = self.plugin.manifest.clone();
            let maps = ["devDependencies", "dependencies"]
                .into_iter()
                .filter_map(|key| manifest[key].as_object());
            manifest["dependencies"] = Value::Object(maps.flat_map(Clone::clone).collect());
            let graph = resolve(&self.fetcher, &manifest).await?;
            self.install(&graph, &SizeBudget::default(), scripts)
                .await?;
        }
        self.run_scripts(&self.plugin, events, scripts).await?;
        let modules = self.top.join("node_modules");
        remove(&modules).at(&modules)
    }

    async fn install(
        &self,
        graph: &Graph,
        budget: &SizeBudget,
        scripts: &mut Scripts,
    ) -> Result<()> {
        let placements = layout::plan(graph, &self.top, &self.plugin.path)?;
        let mut packages = populate(&self.fetcher, &placements, budget, self.is_locked).await?;
        // An optional package is removed if something that it needs has been left out.
        let missing = placements
            .iter()
            .filter(|placement| placement.is_optional && !placement.path.exists());
        let broken = layout::with_dependents(graph, missing.map(|placement| placement.id));
        for package in packages.extract_if(.., |package| {
            package.is_optional && broken.contains(package.id.as_str())
        }) {
            remove(&package.path).at(&package.path)?;
        }
        let nested = Some(&self.plugin).filter(|plugin| plugin.path != self.top);
        for package in nested.into_iter().chain(&packages) {
            bins::link(&package.path, &package.manifest)?;
        }
        // The packages furthest from the plugin run their scripts first, since the others may use
        // them.
        for package in packages.iter().rev() {
            match self.run_scripts(package, &INSTALL_EVENTS, scripts).await {
                Err(error) if package.is_optional => {
                    self.fetcher
                        .installer
                        .warn(format!("left out an optional dependency: {error}"));
                    remove(&package.path).at(&package.path)?;
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    async fn run_scripts(
        &self,
        package: &Unpacked,
        events: &[&'static str],
        scripts: &mut Scripts,
    ) -> Result<()> {
        for script in scripts::of(package, events) {
            if self.allow_scripts {
                scripts.any_ran = true;
                Runner::new(self.fetcher.installer, self.fetcher.scratch()?)
                    .await?
                    .run(package, &script, &self.top)
                    .await?;
            } else {
                scripts.skipped.push(SkippedScript {
                    package: package.id.clone(),
                    folder: package.path.clone(),
                    event: script.event,
                });
            }
        }
        Ok(())
    }
}

/// Takes `@cline/*` out of `package.json`, as Cline does, and leaves it as JSON that Node can read.
pub fn strip_host_modules_from_manifest(package: &Path) -> Result<()> {
    let path = package.join("package.json");
    let Some(Value::Object(mut manifest)) = json::read_file(&path)? else {
        return Ok(());
    };
    manifest.retain(|key, value| match value.as_object_mut() {
        Some(names)
            if !names.is_empty()
                && (key.to_lowercase().ends_with("dependencies")
                    || key == "peerDependenciesMeta") =>
        {
            names.retain(|name, _| !name.starts_with("@cline/"));
            !names.is_empty()
        }
        _ => true,
    });
    let manifest = Value::Object(manifest);
    if serde_json::from_slice::<Value>(&fs::read(&path).at(&path)?)
        .is_ok_and(|as_it_is| as_it_is == manifest)
    {
        return Ok(());
    }
    fs::write(&path, format!("{manifest:#}\n")).at(&path)
}
