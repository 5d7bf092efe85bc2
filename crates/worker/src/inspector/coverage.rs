//! Turns V8's counts, which are for ranges of the code that ran, into counts for the statements,
//! functions and branches of its source.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clinch_base::files::absolute;
use clinch_base::protocol::coverage::{FileCoverage, Point};
use deno_core::serde_json::{self, Value};
use deno_core::sourcemap::SourceMap;

use super::probes::{Probe, probes};
use crate::cache::Cache;
use crate::ops::{CountedRange, Coverage};
use crate::sources::Sources;
use crate::{compile, sources, stack_trace};

pub struct SourceCoverage;

impl Coverage for SourceCoverage {
    fn cover(&self, path: &Path, ranges: Vec<CountedRange>) -> Value {
        // What does not compile has not run, and its import has said why.
        let files = Script::of(path).and_then(|script| script.cover(&Counts::new(ranges)));
        serde_json::json!(files.unwrap_or_default())
    }
}

/// A file as V8 was given it.
struct Script {
    path: PathBuf,
    code: String,
    /// Leads from `code` to the file, if that had to be compiled.
    own_map: Option<SourceMap>,
    /// Leads from the file to what it was built from, with the place of the map itself.
    build_map: Option<(PathBuf, SourceMap)>,
}

impl Script {
    /// Compiles the file again, which gives the same code.
    fn of(path: &Path) -> Option<Self> {
        let (url, source) = (sources::url(path).ok()?, sources::read(path).ok()?);
        let sources = Sources::new(None, Cache::default());
        let is_native_esm = sources::is_javascript(path) && sources.is_declared_esm(path).ok()?;
        let build_map = stack_trace::source_map(path, &source);
        let (code, own_map) = match compile::lenient(&url, &source, is_native_esm).ok()? {
            Some(compiled) => {
                let map = SourceMap::from_slice(compiled.source_map.as_bytes()).ok()?;
                (compiled.code, Some(map))
            }
            None => (source, None),
        };
        Some(Self {
            path: path.to_owned(),
            code,
            own_map,
            build_map,
        })
    }

    fn cover(&self, counts: &Counts) -> Option<Vec<FileCoverage>> {
        let url = sources::url(&self.path.with_extension("js")).ok()?;
        let text = Utf16::of(&self.code);
        let count_at = |byte| counts.at(text.offset(byte));
        let mut files = BTreeMap::<_, Vec<_>>::new();
        for probe in probes(&compile::parse(&url, &self.code).ok()?) {
            let Probe { kind, place, .. } = probe;
            if let Some((file, line, column)) = self.origin(text.position(place)) {
                let others = probe.less.map_or(0, count_at);
                let count = count_at(probe.counted_at).saturating_sub(others);
                let line = line + 1;
                (files.entry(file).or_default()).push((Point { line, column, kind }, count));
            }
        }
        files.retain(|file, _| !is_foreign(&self.path, file));
        let coverage = |(file, counts)| FileCoverage { file, counts };
        Some(files.into_iter().map(coverage).collect())
    }

    /// Code that a compiler has added has no origin.
    fn origin(&self, mut position: (u32, u32)) -> Option<(PathBuf, u32, u32)> {
        if let Some(map) = &self.own_map {
            let token = map.lookup_token(position.0, position.1)?;
            // The first line is shifted by the header, and has nothing of the source.
            let is_exact = token.get_dst() == position && position.0 > 0 && token.has_source();
            position = is_exact.then(|| token.get_src())?;
        }
        let Some((map_file, map)) = &self.build_map else {
            return Some((self.path.clone(), position.0, position.1));
        };
        let token = map.lookup_token(position.0, position.1);
        let token = token.filter(|token| token.get_dst_line() == position.0)?;
        let file = absolute(&map_file.with_file_name(token.get_source()?));
        Some((file, token.get_src_line(), token.get_src_col()))
    }
}

/// Whether a source is that of a dependency which has been bundled into the script.
fn is_foreign(script: &Path, source: &Path) -> bool {
    let depth = |path: &Path| path.iter().filter(|name| *name == "node_modules").count();
    depth(source) > depth(script)
}

/// V8's ranges, which nest. The innermost one around a place has its count.
struct Counts(Vec<CountedRange>);

impl Counts {
    fn new(mut ranges: Vec<CountedRange>) -> Self {
        ranges.sort_by_key(|range| (range.start_offset, Reverse(range.end_offset)));
        Self(ranges)
    }

    fn at(&self, offset: usize) -> u64 {
        let begun = self.0.partition_point(|it| it.start_offset <= offset);
        let around = self.0[..begun].iter().rfind(|it| offset < it.end_offset);
        around.map_or(0, |range| range.count)
    }
}

/// Converts offsets in bytes, as swc has them, to the UTF-16 units of V8 and of source maps.
struct Utf16 {
    /// The byte at which each line starts.
    lines: Vec<usize>,
    /// The end of each character beyond ASCII, and how many more bytes than units come before it.
    excess: Vec<(usize, usize)>,
}

impl Utf16 {
    fn of(text: &str) -> Self {
        let ends = text.match_indices('\n').map(|(at, _)| at + 1);
        let wide = text.char_indices().filter(|(_, it)| !it.is_ascii());
        let excess = wide.scan(0, |total, (at, it)| {
            *total += it.len_utf8() - it.len_utf16();
            Some((at + it.len_utf8(), *total))
        });
        Self {
            lines: [0].into_iter().chain(ends).collect(),
            excess: excess.collect(),
        }
    }

    fn offset(&self, byte: usize) -> usize {
        let before = self.excess.partition_point(|(end, _)| *end <= byte);
        byte - self.excess[..before].last().map_or(0, |(_, total)| *total)
    }

    /// The line and the column, counted from 0.
    fn position(&self, byte: usize) -> (u32, u32) {
        let line = self.lines.partition_point(|start| *start <= byte) - 1;
        let column = self.offset(byte) - self.offset(self.lines[line]);
        (line as u32, column as u32)
    }
}
