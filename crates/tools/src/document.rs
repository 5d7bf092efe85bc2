//! A text file as lines, so that an edit leaves the byte order mark and the other lines' endings
//! as they were.

use std::path::Path;

use clinch_base::bom;

pub struct Document<'a> {
    mark: &'a str,
    /// CRLF if any line ends so.
    usual_ending: &'static str,
    /// The last is what follows the last line ending, and so is usually empty.
    pub lines: Vec<Line<'a>>,
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a str,
    /// A new line has none yet.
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
        let (mark, text) = bom::split(whole);
        let line = |line: &'a str| {
            let ending = ["\r\n", "\n"].into_iter().find(|end| line.ends_with(end));
            let text = &line[..line.len() - ending.map_or(0, str::len)];
            Line { text, ending }
        };
        let last = (text.is_empty() || text.ends_with('\n')).then_some("");
        Ok(Self {
            mark,
            usual_ending: if text.contains("\r\n") { "\r\n" } else { "\n" },
            lines: text.split_inclusive('\n').chain(last).map(line).collect(),
        })
    }

    pub fn texts(&self) -> Vec<&'a str> {
        self.lines.iter().map(|line| line.text).collect()
    }

    /// The file with these lines instead.
    pub fn with(&self, lines: &[Line<'_>]) -> Vec<u8> {
        let mut whole = self.mark.to_owned();
        for (index, line) in lines.iter().enumerate() {
            whole.push_str(line.text);
            if index + 1 < lines.len() {
                whole.push_str(line.ending.unwrap_or(self.usual_ending));
            }
        }
        whole.into_bytes()
    }
}
