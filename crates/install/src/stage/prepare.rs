//! The two steps of staging: fetch and resolve, and then build and check.

use std::fs;
use std::path::{Path, PathBuf};

use clinch_base::blocking::blocking;
use clinch_base::files::{At, children, relative, sync_tree_ahead};
use clinch_base::json;
use clinch_base::redact::{failure, redact};
use clinch_sandbox::Grants;
use clinch_store::digest;
use clinch_store::discovery::is_entry_name;
use clinch_store::owner::Owner;
use clinch_store::plugin_package::{Fault, layout};
use clinch_store::record::{Locked, Record};
use clinch_store::transaction::Transaction;
use futures::future::join;
use serde_json::{Value, json};

use crate::fetch::fetcher::Fetcher;
use crate::fetch::unpack::SizeBudget;
use crate::installer::Installer;
use crate::npm::platform;
use crate::npm::populate::{Unpacked, strip_bundled_host_modules};
use crate::npm::resolve::{Role, resolve};
use crate::request::PermissionRequest;
use crate::result::Result;
use crate::source::Source;
use crate::source::package_name::is_package_name;
use crate::stage::build::Build;
use crate::stage::package::hide_from_cline;
use crate::stage::{SkippedScript, build, check, entries, implicit_dependencies};

/// A plugin that is fetched and whose dependencies are chosen, which is enough to tell whether
/// anything has changed.
pub struct Resolved<'a> {
    pub locked: Locked,
    source: Source,
    pub(crate) tree: PathBuf,
    /// The plugin's file, if it is a single file and not a package.
    pub(crate) loose_file: Option<PathBuf>,
    /// The packages that were added because it imports them without declaring them.
    pub(crate) supplied: Vec<&'static str>,
    pub(crate) build: Build<'a>,
}

/// An install that is built and checked, and ready to be put in place.
pub struct Staged {
    pub source: Source,
    pub tree: PathBuf,
    pub destination: PathBuf,
    pub record: Record,
    pub guessed_entries: bool,
    pub unused: Vec<String>,
    pub skipped_scripts: Vec<SkippedScript>,
    pub plugins: Vec<Value>,
    pub requested: Grants,
    /// The part of the request that the user has just agreed to.
    pub granted: PermissionRequest,
}

impl Installer {
    /// Fetches the source and chooses its dependencies. With `pinned`, it takes exactly the
    /// versions there.
    pub(crate) async fn fetch_and_resolve(
        &self,
        transaction: &Transaction,
        source: &Source,
        pinned: Option<&Locked>,
    ) -> Result<Resolved<'_>> {
        let is_loose = match source {
            Source::Local(path) if path.is_file() && !is_entry_name(path) => {
                return Err(failure(format!(
                    "{} is not a plugin: give a .ts or .js file, a folder or a tarball",
                    path.display()
                )));
            }
            Source::Local(path) => !path.is_dir(),
            source => matches!(source, Source::File(_)),
        };
        self.status(format!("Fetching {}", source.spelling(None)));
        let tree = transaction.new_tree()?;
        let top = if is_loose {
            tree.clone()
        } else {
            tree.join("package")
        };
        let mut fetcher = Fetcher::new(self, &transaction.root, transaction.scratch()?)?;
        let budget = SizeBudget::default();
        let pin = match pinned {
            Some(locked) => locked.pin.clone(),
            None if transaction.root.project.is_some() => fetcher.pin_file(source).await,
            None => Default::default(),
        };
        let mut pin = fetcher.fetch(source, pin, &top, &budget).await?;

        let loose_file = children(&top).pop().filter(|_| is_loose);
        let mut manifest = match &loose_file {
            Some(_) => json!({}),
            None => read_manifest(&top, source)?,
        };
        let supplied = match &loose_file {
            Some(file) => implicit_dependencies::add(&mut manifest, std::slice::from_ref(file)),
            None => implicit_dependencies::add_to_package(&mut manifest, &top),
        };
        let own_name = manifest["name"]
            .as_str()
            .filter(|name| is_package_name(name))
            .map(str::to_owned);
        // A repository's or a folder's name says less than that of the package in it.
        let is_package =
            entries::find(&top, &manifest).is_ok_and(|it| it.is_package && it.paths.is_empty());
        let of_package = |key| is_package.then(|| layout::field(&top, key))?;
        let is_named = matches!(source, Source::Npm { .. } | Source::Listed { .. });
        let name = of_package("name").filter(|name| !is_named && is_package_name(name));
        let name = name.or(source.name(pin.subfolder.as_deref())).or(own_name);
        let name = name.ok_or_else(|| {
            failure(format!(
                "{} is not an npm package: it has no package.json with a valid `name`",
                source.spelling(None)
            ))
        })?;
        pin.version = pin
            .version
            .or_else(|| of_package("version"))
            .or_else(|| Some(manifest["version"].as_str()?.to_owned()));

        let (package, role) = if is_loose || source.is_working_folder() {
            (top.clone(), Role::Project)
        } else {
            let nested = nest_as_npm_does(&top, &name, pin.version.as_deref(), transaction)?;
            (nested, Role::Published)
        };
        fetcher.set_package(source, &package)?;
        let plugin = Unpacked {
            id: name.clone(),
            path: package,
            manifest,
            is_optional: false,
            checkout_of: None,
        };
        let graph = match pinned {
            Some(locked) => locked.graph.clone(),
            None => resolve(&fetcher, &plugin, role).await?,
        };

        let source_text = source.spelling(transaction.root.project.as_deref());
        Ok(Resolved {
            locked: Locked {
                name,
                source: source_text,
                pin,
                scripts: false,
                graph,
            },
            source: source.clone(),
            tree,
            loose_file,
            supplied,
            build: Build {
                fetcher,
                budget,
                top,
                plugin,
                is_working_folder: source.is_working_folder() && !is_loose,
                is_locked: pinned.is_some(),
                allow_scripts: self.allow_scripts && pinned.is_none_or(|locked| locked.scripts),
                waiting: Vec::new(),
            },
        })
    }

    pub(crate) async fn build_and_check(
        &self,
        transaction: &Transaction,
        resolved: Resolved<'_>,
    ) -> Result<Staged> {
        let Resolved {
            mut locked,
            source,
            tree,
            loose_file,
            build,
            ..
        } = resolved;
        if !build.is_locked {
            platform::check_manifest(&locked.name, &build.plugin.manifest)?;
        }
        let invalid = |cause| failure(format!("{}/package.json: {cause}", source.spelling(None)));
        let mut requested = Grants::requested(&build.plugin.manifest).map_err(invalid)?;
        let scripts = build.run(&locked.graph).await?;
        locked.scripts = scripts.any_ran;

        let mut unused = Vec::new();
        let (entries, guessed_entries) = match loose_file {
            Some(file) => (vec![file], false),
            None => {
                let found = build.entries(&scripts)?;
                let mut entries: Vec<_> = found
                    .paths
                    .iter()
                    .map(|path| build.plugin.path.join(path))
                    .collect();
                if build.is_working_folder {
                    build::strip_host_modules_from_manifest(&build.plugin.path)?;
                }
                let package = found.is_package.then_some(&*build.plugin.path);
                write_wrapper(&tree, &locked.name, &entries, package)?;
                if let Some(folder) = package {
                    let package = self.read_package(folder, &locked.name)?;
                    requested.extend(package.requested().iter().cloned());
                    let faults = package.faults.into_iter().filter(Fault::is_unused_part);
                    unused.extend(faults.map(|fault| fault.problem));
                    entries.push(folder.to_owned());
                }
                (entries, found.are_guessed)
            }
        };
        redact_tarballs(&mut locked);
        let root = &transaction.root;
        let destination = root.installs().join(source.folder(&locked.name));
        let owner = source.grant_key(&locked);
        let mut record = Record::new(locked);
        record.owner = owner;
        let mut plugins = Vec::new();
        if self.check {
            self.status("Loading the plugin".to_owned());
            // The record is part of the key of the caches that the check fills.
            record.write(&tree)?;
            // The disk has nothing else to do meanwhile.
            let written = tree.clone();
            let (synced, report) = join(
                blocking(move || sync_tree_ahead(&written)),
                self.load_check(transaction, &entries, &tree, &destination),
            )
            .await;
            synced?;
            plugins = self.judge(report?, &build.plugin.path, &scripts.skipped)?;
        }
        record.exported_names = plugins
            .iter()
            .filter_map(|plugin| Some(plugin["name"].as_str()?.to_owned()))
            .collect();
        let tools = plugins.iter().filter_map(|it| it["tools"].as_array());
        let names = tools.flatten().filter_map(|tool| tool["name"].as_str());
        record.tools = names.map(str::to_owned).collect();
        let capabilities = plugins
            .iter()
            .filter_map(|it| it["capabilities"].as_array());
        record.uses_mcp = (plugins.len() == entries.len())
            .then(|| capabilities.flatten().any(|name| name == "mcp"));
        record.guard = check::finds_guard(&plugins, &entries, &Owner::plain(&tree));
        record.tree_hash = root
            .project
            .as_ref()
            .map(|_| digest::of_tree(&tree))
            .transpose()?;
        record.write(&tree)?;
        Ok(Staged {
            source,
            destination,
            tree,
            record,
            guessed_entries,
            unused,
            skipped_scripts: scripts.skipped,
            plugins,
            requested,
            granted: PermissionRequest::default(),
        })
    }
}

/// Removes secrets from tarball URLs. A signed URL has served its purpose once the files are there.
pub(crate) fn redact_tarballs(locked: &mut Locked) {
    let packages = locked.graph.packages.values_mut();
    for pin in packages
        .map(|package| &mut package.pin)
        .chain([&mut locked.pin])
    {
        pin.tarball = pin.tarball.as_deref().map(redact);
    }
}

fn read_manifest(package: &Path, source: &Source) -> Result<Value> {
    let path = package.join("package.json");
    // Staging is gone by the time that anyone reads the message.
    let own_path = format!("{}/package.json", source.spelling(None));
    let relocate = |error: clinch_base::Error| {
        failure(
            error
                .to_string()
                .replace(&*path.to_string_lossy(), &own_path),
        )
    };
    match json::read_file(&path).map_err(relocate)? {
        None => Ok(json!({})),
        Some(Value::Null) => Err(failure(format!(
            "{own_path} is empty; restore or delete it"
        ))),
        Some(manifest @ Value::Object(_)) => Ok(manifest),
        Some(_) => Err(failure(format!("{own_path} must hold a JSON object"))),
    }
}

/// Moves a package from `top` to `top/node_modules/<name>`, where Cline's npm leaves it.
fn nest_as_npm_does(
    top: &Path,
    name: &str,
    version: Option<&str>,
    transaction: &Transaction,
) -> Result<PathBuf> {
    strip_bundled_host_modules(top)?;
    let aside = transaction.scratch()?.join("package");
    let package = top.join("node_modules").join(name);
    let manifest = json!({ "name": "cline-plugin-install", "private": true, "dependencies": { name: version.unwrap_or("*") } });
    let nest = || {
        fs::rename(top, &aside)?;
        fs::create_dir_all(package.parent().unwrap_or(top))?;
        fs::rename(&aside, &package)?;
        fs::write(top.join("package.json"), format!("{manifest:#}\n"))
    };
    nest().at(top)?;
    Ok(package)
}

fn write_wrapper(
    tree: &Path,
    name: &str,
    entries: &[PathBuf],
    package: Option<&Path>,
) -> Result<()> {
    let within = |path: &Path| format!("./{}", relative(tree, path).display());
    let paths: Vec<_> = entries.iter().map(|entry| within(entry)).collect();
    let mut wrapper = json!({ "name": name, "private": true });
    match paths.is_empty() {
        true => hide_from_cline(tree, name)?,
        false => wrapper["cline"] = json!({ "plugins": [{ "paths": paths }] }),
    }
    if let Some(package) = package {
        wrapper["clinch"] = json!({ "package": within(package) });
    }
    let path = tree.join("package.json");
    fs::write(&path, format!("{wrapper:#}")).at(&path)
}
