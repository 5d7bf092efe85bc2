//! A text file as lines, so that an edit leaves the byte order mark and the other lines' endings
//! as they were.

use std::path::Path;

use clinch_base::bom;

pub struct Document<'a> {
    bom: &'a str,
    /// The ending for new lines, which is CRLF if any line of the file has it.
    usual_ending: &'static str,
    /// The last item is what follows the last line ending, and so is usually empty.
    pub lines: Vec<Line<'a>>,
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a str,
    /// This is `None` for a new line, which gets the file's usual ending.
    ending: Option<&'static str>,
}

impl<'a> Line<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, ending: None }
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
            usual_ending: if text.contains("\r\n") { "\r\n" } else { "\n" },
            lines: text.split_inclusive('\n').chain(last).map(line).collect(),
        })
    }

    pub fn texts(&self) -> Vec<&'a str> {
        self.lines.iter().map(|line| line.text).collect()
    }

    /// Returns the file's bytes with `lines` in place of its own.
    pub fn render_with(&self, lines: &[Line<'_>]) -> Vec<u8> {
        let mut whole = self.bom.to_owned();
        for (index, line) in lines.iter().enumerate() {
            whole.push_str(line.text);
            if index + 1 < lines.len() {
                whole.push_str(line.ending.unwrap_or(self.usual_ending));
            }
        }
        whole.into_bytes()
    }
}
