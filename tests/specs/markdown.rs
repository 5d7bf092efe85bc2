//! Splits a Markdown file into its fenced blocks and the prose around them.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

static OPENING_FENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^( *)(```+)([^`\s]*)([^`]*)$").unwrap());
static TITLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"\btitle="([^"]+)""#).unwrap());

pub struct Document {
    /// Blocks inside HTML comments are included.
    pub blocks: Vec<Block>,
    /// The lines outside the blocks, each with its index.
    pub prose: Vec<(usize, String)>,
}

pub struct Block {
    pub language: String,
    pub title: Option<String>,
    /// The index in the file of the line after the opening fence.
    pub start: usize,
    /// The spaces before the fence, as in a list item. They are removed from `lines`.
    pub indent: String,
    pub lines: Vec<String>,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, String> {
        let name = path.display();
        let text = fs::read_to_string(path).map_err(|error| format!("{name}: {error}"))?;
        let (mut blocks, mut prose) = (Vec::new(), Vec::new());
        let mut lines = text.lines().enumerate();
        while let Some((index, line)) = lines.next() {
            let Some(opening) = OPENING_FENCE.captures(line) else {
                prose.push((index, line.to_owned()));
                continue;
            };
            let (_, [indent, fence, language, attributes]) = opening.extract();
            let mut body = Vec::new();
            loop {
                let unclosed = || format!("{name}:{}: this block is never closed", index + 1);
                let (_, line) = lines.next().ok_or_else(unclosed)?;
                if line.trim() == fence {
                    break;
                }
                body.push(line.strip_prefix(indent).unwrap_or(line).to_owned());
            }
            blocks.push(Block {
                language: language.to_owned(),
                title: TITLE.captures(attributes).map(|title| title[1].to_owned()),
                start: index + 1,
                indent: indent.to_owned(),
                lines: body,
            });
        }
        Ok(Self { blocks, prose })
    }
}

impl Block {
    pub fn text(&self) -> String {
        self.lines.iter().map(|line| format!("{line}\n")).collect()
    }

    /// The index after the last line of the command that starts at `first`. A trailing backslash
    /// continues a command.
    pub fn end_of_command(&self, first: usize) -> usize {
        let continued = self.lines[first..].iter();
        let continued = continued.take_while(|line| line.ends_with('\\')).count();
        self.lines.len().min(first + continued + 1)
    }
}
