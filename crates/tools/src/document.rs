//! A text file as lines, so that an edit leaves the byte order mark and the other lines' endings
//! as they were.

use std::path::Path;

use clinch_base::bom;
use similar::{Algorithm, capture_diff_slices};

pub struct Document<'a> {
    bom: &'a str,
    /// The last item is what follows the last line ending, and so is usually empty.
    pub lines: Vec<Line<'a>>,
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a str,
    /// This is `None` for a new line, which ends as the line before it does.
    ending: Option<&'static str>,
}

impl<'a> Line<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, ending: None }
    }

    /// Returns `texts` as lines, each with the ending of the old line whose place it takes.
    pub fn in_place_of(old: &[Self], texts: &[&'a str]) -> Vec<Self> {
        let old_texts: Vec<_> = old.iter().map(|line| line.text).collect();
        let mut lines: Vec<_> = texts.iter().copied().map(Self::new).collect();
        for step in capture_diff_slices(Algorithm::Myers, &old_texts, texts) {
            let pairs = step.old_range().zip(step.new_range());
            // The last ending was never part of what is replaced, however many lines there now are.
            let last = step.old_range().last().zip(step.new_range().last());
            for (from, to) in pairs.chain(last) {
                lines[to].ending = old[from].ending;
            }
        }
        lines
    }
}

impl<'a> Document<'a> {
    pub fn parse(bytes: &'a [u8], path: &Path) -> Result<Self, String> {
        let whole = str::from_utf8(bytes).map_err(|_| {
            let path = path.display();
            format!("{path} is not UTF-8 text, and editing could damage it; convert it first")
        })?;
        let (bom, text) = bom::split(whole);
        let line = |line: &'a str| {
            let ending = ["\r\n", "\n"].into_iter().find(|end| line.ends_with(end));
            let text = &line[..line.len() - ending.map_or(0, str::len)];
            Line { text, ending }
        };
        let last = (text.is_empty() || text.ends_with('\n')).then_some("");
        Ok(Self {
            bom,
            lines: text.split_inclusive('\n').chain(last).map(line).collect(),
        })
    }

    pub fn texts(&self) -> Vec<&'a str> {
        self.lines.iter().map(|line| line.text).collect()
    }

    /// Returns the file's bytes with `lines` in place of its own.
    pub fn render_with(&self, lines: &[Line<'_>]) -> Vec<u8> {
        let mut whole = self.bom.to_owned();
        let mut ending = self.lines[0].ending.unwrap_or("\n");
        for (index, line) in lines.iter().enumerate() {
            ending = line.ending.unwrap_or(ending);
            whole.push_str(line.text);
            if index + 1 < lines.len() {
                whole.push_str(ending);
            }
        }
        whole.into_bytes()
    }
}
