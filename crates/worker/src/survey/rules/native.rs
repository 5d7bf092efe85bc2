//! Cline's loader has the runtime import an ES module as it is, and compiles it only if that fails.
//! Bun can import more than Node can, so a file may be native in the CLI alone.

use std::collections::HashSet;

use clinch_base::protocol::facts::ClineRuntime;
use clinch_base::resolve::HOST_SCHEME;

use super::formats::Format;
use crate::modules::is_built_into_bun;
use crate::sources;
use crate::survey::file::SurveyedFile;
use crate::survey::sites::ImportKind;
use crate::survey::surveyor::Surveyor;

impl Surveyor<'_> {
    pub(super) fn is_native(&self, surveyed: &SurveyedFile, runtime: ClineRuntime) -> bool {
        let path = &surveyed.file.path;
        surveyed.is_native
            || runtime == ClineRuntime::Cli
                && sources::is_javascript(path)
                && self.sources.is_declared_esm(path).unwrap_or(false)
                && self.bun_can_link(surveyed)
    }

    fn bun_can_link(&self, start: &SurveyedFile) -> bool {
        let (mut queue, mut seen) = (vec![start], HashSet::new());
        while let Some(surveyed) = queue.pop() {
            for (_, specifier, how) in surveyed.imports() {
                let ImportKind::Static { kind } = how else {
                    continue;
                };
                let can_link = match (&surveyed.targets[specifier], surveyed.path_of(specifier)) {
                    (Err(_), _) => is_built_into_bun(specifier),
                    (Ok(url), None) => url.scheme() != HOST_SCHEME,
                    (Ok(_), Some(file)) => {
                        queue.extend(self.surveyed(&file).filter(|_| seen.insert(file.clone())));
                        kind.is_some() || Format::of(&file) != Format::Unknown
                    }
                };
                if !can_link {
                    return false;
                }
            }
        }
        true
    }
}
