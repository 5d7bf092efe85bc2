//! Follows a plugin's imports through its own files, and gathers what the rules find in them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use clinch_base::protocol::facts::{SourceFile, Survey};
use clinch_base::resolve::{HOST_SCHEME, Resolver};
use deno_ast::MediaType;
use node_resolver::errors::NodeJsErrorCode;
use url::Url;

use super::declarations::Declarations;
use super::file::{SurveyedFile, is_code};
use super::sites::{ImportKind, Site, SiteKind, Timing};
use super::{api_calls, handlers, marks, promises, syntax, uses, vocabulary};
use crate::sources::Sources;
use crate::{compile, host_modules, sources};

pub struct Surveyor<'a> {
    pub sources: &'a Sources,
    pub resolver: &'a Resolver,
    /// The `@cline/*` exports that clinch implements.
    pub provided: &'a [String],
    pub files: Vec<SurveyedFile>,
    indexes: HashMap<PathBuf, usize>,
}

pub fn survey(sources: &Sources, resolver: &Resolver, entry: &Path, provided: &[String]) -> Survey {
    let mut surveyor = Surveyor {
        sources,
        resolver,
        provided,
        files: Vec::new(),
        indexes: HashMap::new(),
    };
    surveyor.gather(entry);
    surveyor.propagate();
    let mut survey = Survey {
        findings: surveyor.phantom_imports(),
        ..Default::default()
    };
    let mut exports = HashMap::new();
    for surveyed in &surveyor.files {
        survey.findings.extend(surveyed.syntax_finding());
        survey
            .findings
            .extend(surveyor.check(surveyed, &mut exports));
        survey.imports.extend(
            surveyed
                .sites
                .iter()
                .filter_map(|site| surveyed.import(site)),
        );
    }
    survey.files = surveyor
        .files
        .into_iter()
        .map(|surveyed| surveyed.file)
        .collect();
    survey
}

impl Surveyor<'_> {
    fn gather(&mut self, entry: &Path) {
        let mut queue = vec![entry.to_owned()];
        while let Some(path) = queue.pop() {
            if self.indexes.contains_key(&path) {
                continue;
            }
            // A file that cannot be read is reported when the plugin is loaded.
            let (Ok(url), Ok(bytes)) = (sources::url(&path), sources::read_bytes(&path)) else {
                continue;
            };
            let surveyed = self.read(&url, path.clone(), bytes);
            let files = surveyed
                .imports()
                .filter_map(|(_, specifier, _)| surveyed.path_of(specifier));
            queue.extend(
                files
                    .filter(|file| self.sources.is_own(file) && is_code(file))
                    .rev(),
            );
            self.indexes.insert(path, self.files.len());
            self.files.push(surveyed);
        }
    }

    fn read(&self, url: &Url, path: PathBuf, bytes: Vec<u8>) -> SurveyedFile {
        let mut file = SourceFile {
            path,
            ..Default::default()
        };
        let decoded = sources::decode(url, bytes).map(|text| file.text = text);
        let parsed = decoded.and_then(|()| compile::parse(url, &file.text));
        let mut async_names = HashSet::new();
        let sites = parsed.and_then(|parsed| {
            compile::analyse(&parsed, |module, unresolved| {
                let declared = Declarations::of(module);
                async_names = declared.async_names();
                (file.marks, file.export) = marks::of(module, &declared);
                file.vocabulary = vocabulary::of(module, unresolved);
                let mut sites = uses::of(module, unresolved);
                sites.extend(handlers::of(module, &declared));
                sites.extend(promises::of(module, &declared));
                sites.extend(api_calls::of(module));
                sites.extend(syntax::of(&parsed));
                sites
            })
        });
        let (sites, syntax_error) = sites.map_or_else(
            |syntax_error| (Vec::new(), Some(syntax_error)),
            |sites| (sites, None),
        );
        let mut surveyed = SurveyedFile {
            file,
            sites,
            async_names,
            targets: HashMap::new(),
            syntax_error,
            is_certain: self.files.is_empty(),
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
        surveyed.targets = surveyed
            .imports()
            .map(|(_, specifier, _)| (specifier.to_owned(), resolve(specifier)))
            .collect();
        surveyed.is_native = self.could_be_native(&surveyed);
        surveyed
    }

    /// Judges by the file alone. `propagate` then takes account of the files that it imports.
    fn could_be_native(&self, surveyed: &SurveyedFile) -> bool {
        let path = &surveyed.file.path;
        let is_strict = |(_, specifier, how): (&Site, &str, &ImportKind)| {
            let ImportKind::Static { kind } = how else {
                return true;
            };
            match (&surveyed.targets[specifier], surveyed.path_of(specifier)) {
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
        let needs_commonjs = |site: &Site| {
            matches!(site.kind, SiteKind::CommonJsGlobal(_)) && site.when == Timing::Import
        };
        !MediaType::from_path(path).is_emittable()
            && self.sources.is_declared_esm(path).unwrap_or(false)
            && surveyed.imports().all(is_strict)
            && !surveyed.sites.iter().any(needs_commonjs)
    }

    /// Passes `is_certain` on to imported files, and the need for Cline's loader back to their
    /// importers.
    fn propagate(&mut self) {
        let mut edges = Vec::new();
        for (from, surveyed) in self.files.iter().enumerate() {
            for (site, specifier, how) in surveyed.imports() {
                if let Some(&to) = surveyed
                    .path_of(specifier)
                    .and_then(|path| self.indexes.get(&path))
                {
                    let is_esm = self
                        .sources
                        .is_declared_esm(&self.files[to].file.path)
                        .unwrap_or(false);
                    let is_linked = is_esm && matches!(how, ImportKind::Static { .. });
                    edges.push((from, to, site.when != Timing::Perhaps, is_linked));
                }
            }
        }
        let (files, mut has_changed) = (&mut self.files, true);
        while std::mem::take(&mut has_changed) {
            for &(from, to, is_certain, is_linked) in &edges {
                if is_certain && files[from].is_certain && !files[to].is_certain {
                    (files[to].is_certain, has_changed) = (true, true);
                }
                if is_linked && files[from].is_native && !files[to].is_native {
                    (files[from].is_native, has_changed) = (false, true);
                }
            }
        }
    }

    pub fn surveyed(&self, path: &Path) -> Option<&SurveyedFile> {
        Some(&self.files[*self.indexes.get(path)?])
    }
}
