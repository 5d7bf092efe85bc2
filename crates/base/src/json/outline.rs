//! Finds the line of each value in a JSON text, and the keys that are repeated.

use std::collections::HashMap;

use jsonc_parser::ast::Value as Node;
use jsonc_parser::common::Ranged;

#[derive(Default)]
pub struct Outline {
    line: usize,
    members: HashMap<String, Outline>,
    /// The line of the first key that hides an earlier one, at any depth.
    pub repeated_key: Option<usize>,
}

impl Outline {
    /// Outlines a text that has no byte order mark. One that does not parse has an empty outline.
    pub fn of(text: &str) -> Self {
        let newlines: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
        let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
        let root = parsed.ok().and_then(|parsed| parsed.value);
        root.map_or_else(Self::default, |root| {
            Self::of_node(&root, root.start(), &newlines)
        })
    }

    /// Returns the line that these keys lead to, or else that of the last one that exists.
    pub fn line_of(&self, keys: &[&str]) -> usize {
        let member = keys
            .split_first()
            .and_then(|(key, rest)| self.members.get(*key).map(|member| member.line_of(rest)));
        member.unwrap_or(self.line.max(1))
    }

    /// `start` is the offset of the node's key, if it has one.
    fn of_node(node: &Node, start: usize, newlines: &[usize]) -> Self {
        let members: Vec<_> = match node {
            Node::Object(object) => (object.properties.iter())
                .map(|field| (field.name.as_str().to_owned(), field.start(), &field.value))
                .collect(),
            Node::Array(array) => (array.elements.iter().enumerate())
                .map(|(index, item)| (index.to_string(), item.start(), item))
                .collect(),
            _ => Vec::new(),
        };
        let mut outline = Self {
            line: newlines.partition_point(|newline| *newline < start) + 1,
            ..Self::default()
        };
        for (key, start, member) in members {
            let member = Self::of_node(member, start, newlines);
            let (line, further_in) = (member.line, member.repeated_key);
            let here = outline.members.insert(key, member).map(|_| line);
            outline.repeated_key = outline.repeated_key.or(here).or(further_in);
        }
        outline
    }
}
