//! One of a plugin's own files, and what the survey has found in it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use clinch_base::protocol::Location;
use clinch_base::protocol::code::Code;
use clinch_base::protocol::facts::{Finding, Import, SourceFile, Target};
use clinch_base::resolve::HOST_SCHEME;
use deno_ast::MediaType;
use deno_ast::swc::common::Span;
use url::Url;

use super::sites::{ImportKind, Reference, Site, SiteKind, Timing, Usage, offsets};
use crate::compile::SyntaxError;
use crate::modules::BUN_MODULES;
use crate::{sources, stack_trace};

pub struct SurveyedFile {
    pub file: SourceFile,
    pub sites: Vec<Site>,
    /// Its `async` functions.
    pub async_names: HashSet<String>,
    /// Where each specifier leads, or why it leads nowhere.
    pub targets: HashMap<String, Result<Url, String>>,
    pub syntax_error: Option<SyntaxError>,
    /// Whether the file is sure to run while the plugin loads.
    pub is_certain: bool,
    /// Whether Node can load the file unaided, in which case Cline's loader leaves it as it is.
    pub is_native: bool,
}

impl SurveyedFile {
    pub fn syntax_finding(&self) -> Option<Finding> {
        let (error, path) = (self.syntax_error.as_ref()?, &self.file.path);
        // The text of a file that is not UTF-8 is left empty.
        let help = if self.file.text.is_empty() {
            "choose UTF-8 as the file's encoding in your editor"
        } else if MediaType::from_path(path).is_typed() {
            "correct the code there"
        } else {
            "correct the code there; types need a .ts file"
        };
        Some(Finding {
            location: error
                .position
                .map(|(line, column)| stack_trace::location(path.clone(), line, column)),
            is_mild: !self.is_certain,
            ..Finding::new(Code::SyntaxError, &error.description, help)
        })
    }

    pub fn imports(&self) -> impl DoubleEndedIterator<Item = (&Site, &str, &ImportKind)> {
        self.sites.iter().filter_map(|site| match &site.kind {
            SiteKind::Import { specifier, how } => Some((site, specifier.as_str(), how)),
            _ => None,
        })
    }

    pub fn uses(&self) -> impl Iterator<Item = (&Reference, Usage)> {
        self.sites.iter().filter_map(|site| match &site.kind {
            SiteKind::Use(reference, usage) => Some((reference, *usage)),
            _ => None,
        })
    }

    pub fn path_of(&self, specifier: &str) -> Option<PathBuf> {
        sources::path(self.targets.get(specifier)?.as_ref().ok()?).ok()
    }

    pub fn location(&self, span: Span) -> Location {
        Location::at(self.file.path.clone(), &self.file.text, offsets(span).start)
    }

    pub fn is_certain(&self, site: &Site) -> bool {
        self.is_certain && site.when != Timing::Perhaps
    }

    pub fn import(&self, site: &Site) -> Option<Import> {
        let SiteKind::Import { specifier, .. } = &site.kind else {
            return None;
        };
        let target = match &self.targets[specifier] {
            _ if BUN_MODULES.contains(&specifier.as_str()) => return None,
            Ok(url) if url.scheme() == HOST_SCHEME => Target::Host,
            Ok(url) => Target::File(sources::path(url).ok()?),
            // The plugin catches the failure, so the module is optional.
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

pub fn is_code(path: &Path) -> bool {
    MediaType::from_path(path).is_emittable() || sources::is_javascript(path)
}
