//! Reads a plugin's source for `plugin validate`, before any of it runs.
//!
//! It is done in the worker because the source is a stranger's: confinement decides which of the
//! files that it names can be read and quoted, and a parser that it overwhelms costs one result.

mod exports;
mod handlers;
mod literals;
mod loose_specifiers;
mod marks;
mod rules;
mod scope;
mod sites;
mod syntax;
mod uses;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use clinch_base::protocol::Location;
use clinch_base::protocol::code::Code;
use clinch_base::protocol::facts::{Finding, Import, SourceFile, Survey, Target};
use clinch_base::resolve::{HOST_SCHEME, Resolver};
use deno_ast::MediaType;
use deno_ast::swc::common::Span;
use node_resolver::errors::NodeJsErrorCode;
use url::Url;

use self::sites::{How, Site, What, When};
use super::compile::SyntaxError;
use super::sources::Sources;
use super::{compile, host_modules, sources, trace};

/// Past this, no more imports are followed.
const MAX_FILES: usize = 5000;

/// One of the plugin's own files.
struct Unit {
    file: SourceFile,
    sites: Vec<Site>,
    /// Where each specifier leads, or why it leads nowhere.
    targets: HashMap<String, Result<Url, String>>,
    fault: Option<SyntaxError>,
    /// It is sure to run while the plugin loads.
    is_certain: bool,
    /// Node loads it unaided, so Cline's loader leaves it as it is.
    is_native: bool,
}

struct Surveyor<'a> {
    sources: &'a Sources,
    resolver: &'a Resolver,
    /// The host exports that are no stand-ins.
    provided: &'a [String],
    units: Vec<Unit>,
    indexes: HashMap<PathBuf, usize>,
}

pub fn survey(sources: &Sources, resolver: &Resolver, entry: &Path, provided: &[String]) -> Survey {
    let mut surveyor = Surveyor {
        sources,
        resolver,
        provided,
        units: Vec::new(),
        indexes: HashMap::new(),
    };
    surveyor.gather(entry);
    surveyor.settle();
    let mut survey = Survey {
        findings: surveyor.loose_specifiers(),
        ..Default::default()
    };
    let mut exports = HashMap::new();
    for unit in &surveyor.units {
        survey.findings.extend(unit.syntax_error());
        survey.findings.extend(surveyor.check(unit, &mut exports));
        survey
            .imports
            .extend(unit.sites.iter().filter_map(|site| unit.import(site)));
    }
    survey.files = surveyor.units.into_iter().map(|unit| unit.file).collect();
    survey
}

impl Surveyor<'_> {
    fn gather(&mut self, entry: &Path) {
        let mut queue = vec![entry.to_owned()];
        while let Some(path) = queue.pop() {
            if self.indexes.contains_key(&path) || self.units.len() == MAX_FILES {
                continue;
            }
            // The load says why a file cannot be read.
            let (Ok(url), Ok(text)) = (sources::url(&path), sources::read(&path)) else {
                continue;
            };
            let unit = self.read(&url, path.clone(), text);
            let files = unit
                .imports()
                .filter_map(|(_, specifier, _)| unit.path_of(specifier));
            queue.extend(
                files
                    .filter(|file| self.sources.is_own(file) && is_code(file))
                    .rev(),
            );
            self.indexes.insert(path, self.units.len());
            self.units.push(unit);
        }
    }

    fn read(&self, url: &Url, path: PathBuf, text: String) -> Unit {
        let mut file = SourceFile {
            path,
            text,
            ..Default::default()
        };
        let sites = compile::parse(url, &file.text).and_then(|parsed| {
            compile::analyse(&parsed, |module, unresolved| {
                (file.marks, file.export) = marks::of(module);
                let mut sites = uses::of(module, unresolved);
                sites.extend(handlers::of(module));
                sites.extend(syntax::of(&parsed));
                sites
            })
        });
        let (sites, fault) =
            sites.map_or_else(|fault| (Vec::new(), Some(fault)), |sites| (sites, None));
        let mut unit = Unit {
            file,
            sites,
            targets: HashMap::new(),
            fault,
            is_certain: self.units.is_empty(),
            is_native: false,
        };
        let resolve = |specifier: &str| match self.resolver.resolve(specifier, url) {
            Ok(url)
                if url.scheme() == HOST_SCHEME && host_modules::names(url.path()).is_empty() =>
            {
                Err("the built-in package has no such path".to_owned())
            }
            Ok(url) if sources::path(&url).is_ok_and(|path| !path.is_file()) => {
                Err("there is no such file".to_owned())
            }
            Ok(url) => Ok(url),
            Err(error)
                if error.as_kind().maybe_code() == Some(NodeJsErrorCode::ERR_MODULE_NOT_FOUND) =>
            {
                Err("it is not there".to_owned())
            }
            Err(error) => Err(error.to_string()),
        };
        unit.targets = unit
            .imports()
            .map(|(_, specifier, _)| (specifier.to_owned(), resolve(specifier)))
            .collect();
        unit.is_native = self.could_be_native(&unit);
        unit
    }

    /// Going by the file alone; `settle` looks at the files that it imports.
    fn could_be_native(&self, unit: &Unit) -> bool {
        let path = &unit.file.path;
        let is_strict = |(_, specifier, how): (&Site, &str, &How)| {
            let How::Static { kind } = how else {
                return true;
            };
            match (&unit.targets[specifier], unit.path_of(specifier)) {
                (Ok(url), None) => url.scheme() != HOST_SCHEME,
                (Ok(_), Some(file)) => {
                    let media_type = MediaType::from_path(&file);
                    (!specifier.starts_with('.') || path.with_file_name(specifier).is_file())
                        && !media_type.is_emittable()
                        && (media_type != MediaType::Json || kind.is_some())
                }
                (Err(_), _) => false,
            }
        };
        let needs_commonjs =
            |site: &Site| matches!(site.what, What::CommonJsGlobal(_)) && site.when == When::Import;
        !MediaType::from_path(path).is_emittable()
            && self.sources.is_declared_esm(path).unwrap_or(false)
            && unit.imports().all(is_strict)
            && !unit.sites.iter().any(needs_commonjs)
    }

    /// Certainty passes down the imports, and the need for Cline's loader passes up them.
    fn settle(&mut self) {
        let mut edges = Vec::new();
        for (from, unit) in self.units.iter().enumerate() {
            for (site, specifier, how) in unit.imports() {
                if let Some(&to) = unit
                    .path_of(specifier)
                    .and_then(|path| self.indexes.get(&path))
                {
                    let is_esm = self
                        .sources
                        .is_declared_esm(&self.units[to].file.path)
                        .unwrap_or(false);
                    let is_linked = is_esm && matches!(how, How::Static { .. });
                    edges.push((from, to, site.when != When::Perhaps, is_linked));
                }
            }
        }
        let (units, mut has_changed) = (&mut self.units, true);
        while std::mem::take(&mut has_changed) {
            for &(from, to, is_certain, is_linked) in &edges {
                if is_certain && units[from].is_certain && !units[to].is_certain {
                    (units[to].is_certain, has_changed) = (true, true);
                }
                if is_linked && units[from].is_native && !units[to].is_native {
                    (units[from].is_native, has_changed) = (false, true);
                }
            }
        }
    }

    fn unit(&self, path: &Path) -> Option<&Unit> {
        Some(&self.units[*self.indexes.get(path)?])
    }
}

impl Unit {
    fn syntax_error(&self) -> Option<Finding> {
        let (error, path) = (self.fault.as_ref()?, &self.file.path);
        let help = if MediaType::from_path(path).is_typed() {
            "correct the code there"
        } else {
            "correct the code there; types need a .ts file"
        };
        Some(Finding {
            location: error
                .position
                .map(|(line, column)| trace::location(path.clone(), line, column)),
            is_mild: !self.is_certain,
            ..Finding::new(Code::SyntaxError, &error.description, help)
        })
    }

    fn imports(&self) -> impl DoubleEndedIterator<Item = (&Site, &str, &How)> {
        self.sites.iter().filter_map(|site| match &site.what {
            What::Import { specifier, how } => Some((site, specifier.as_str(), how)),
            _ => None,
        })
    }

    fn path_of(&self, specifier: &str) -> Option<PathBuf> {
        sources::path(self.targets.get(specifier)?.as_ref().ok()?).ok()
    }

    fn location(&self, span: Span) -> Location {
        Location::at(self.file.path.clone(), &self.file.text, offsets(span).start)
    }

    fn is_certain(&self, site: &Site) -> bool {
        self.is_certain && site.when != When::Perhaps
    }

    fn import(&self, site: &Site) -> Option<Import> {
        let What::Import { specifier, .. } = &site.what else {
            return None;
        };
        let target = match &self.targets[specifier] {
            Ok(url) if url.scheme() == HOST_SCHEME => Target::Host,
            Ok(url) => Target::File(sources::path(url).ok()?),
            // The plugin is ready for it to be missing.
            Err(_) if site.is_caught => return None,
            Err(cause) => Target::Missing(cause.clone()),
        };
        Some(Import {
            specifier: specifier.clone(),
            target,
            location: self.location(site.span),
            is_certain: self.is_certain(site),
        })
    }
}

fn is_code(path: &Path) -> bool {
    MediaType::from_path(path).is_emittable() || sources::is_javascript(path)
}

/// swc counts bytes from 1.
fn offsets(span: Span) -> std::ops::Range<usize> {
    (span.lo.0 as usize).saturating_sub(1)..(span.hi.0 as usize).saturating_sub(1)
}
