//! What Deno's `require` needs from an embedder, and the export names of CommonJS files.

use std::borrow::Cow;
use std::path::Path;

use clinch_base::footprint;
use deno_ast::MediaType;
use deno_core::FastString;
use deno_error::JsErrorBox;
use deno_runtime::deno_node::NodeRequireLoader;
use deno_runtime::deno_permissions::PermissionsContainer;
use node_resolver::analyze::{CjsAnalysis, CjsAnalysisExports, CjsCodeAnalyzer, EsmAnalysisMode};
use node_resolver::errors::PackageJsonLoadError;
use url::Url;

use super::cache::EXPORT_NAMES;
use super::compile;
use super::sources::Sources;

impl NodeRequireLoader for Sources {
    fn ensure_read_permission<'a>(
        &self,
        _permissions: &mut PermissionsContainer,
        path: Cow<'a, Path>,
    ) -> Result<Cow<'a, Path>, JsErrorBox> {
        footprint::note_path(&path);
        Ok(path)
    }

    fn load_text_file_lossy(&self, path: &Path) -> Result<FastString, JsErrorBox> {
        Ok(self.text(path)?.into())
    }

    fn is_maybe_cjs(&self, url: &Url) -> Result<bool, PackageJsonLoadError> {
        match url.to_file_path() {
            Ok(path) => Ok(!self.is_declared_esm(&path)?),
            Err(()) => Ok(false),
        }
    }

    fn is_maybe_cjs_from_require(&self, url: &Url) -> Result<bool, PackageJsonLoadError> {
        self.is_maybe_cjs(url)
    }
}

/// Deno asks this when a native ES module imports a file that may be CommonJS.
#[async_trait::async_trait(?Send)]
impl CjsCodeAnalyzer for Sources {
    async fn analyze_cjs<'a>(
        &self,
        url: &Url,
        source: Option<Cow<'a, str>>,
        _mode: EsmAnalysisMode,
    ) -> Result<CjsAnalysis<'a>, JsErrorBox> {
        let mut names = CjsAnalysisExports {
            exports: Vec::new(),
            reexports: Vec::new(),
            member_reexports: Vec::new(),
        };
        if url.path().ends_with(".json") || url.path().ends_with(".node") {
            return Ok(CjsAnalysis::Cjs(names));
        }
        let source = match source {
            Some(source) => source,
            None => Cow::Owned(self.javascript(url)?),
        };
        let is_script;
        (is_script, names.exports, names.reexports) =
            self.cache.derived(EXPORT_NAMES, url, &source, || {
                let parsed = compile::parse(url, &source)?;
                // `require` compiles `.cts`, whichever syntax it has.
                let is_script =
                    parsed.media_type() == MediaType::Cts || compile::is_script(&parsed);
                let found = compile::exports(&parsed, is_script);
                Ok::<_, JsErrorBox>((is_script, found.exports, found.reexports))
            })?;
        Ok(if is_script {
            CjsAnalysis::Cjs(names)
        } else {
            CjsAnalysis::Esm(source, Some(names))
        })
    }

    /// Deno never calls this, since `member_reexports` is always empty.
    async fn analyze_cjs_member_props<'a>(
        &self,
        _url: &Url,
        _source: Option<Cow<'a, str>>,
        _member: &str,
    ) -> Result<Option<Vec<String>>, JsErrorBox> {
        Ok(None)
    }
}
