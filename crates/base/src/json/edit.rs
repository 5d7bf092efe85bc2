//! What parsing JSON into a value leaves behind: lines, comments and repeated keys.

use std::collections::HashMap;
use std::iter::Peekable;
use std::ops::Range;

use jsonc_parser::ast::Value as Node;
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, CommentCollectionStrategy};
use serde_json::Value;

#[derive(Default)]
pub struct Outline {
    /// Of its key, if it has one.
    line: usize,
    /// By key, or by index.
    children: HashMap<String, Outline>,
    /// The line of a key that hides an earlier one, here or further in.
    pub repeated_key: Option<usize>,
    above: Vec<String>,
    /// After its last child.
    closing: Vec<String>,
    /// After it, on the same line.
    beside: Vec<String>,
}

struct Reader<'a> {
    text: &'a str,
    newlines: Vec<usize>,
    comments: Peekable<std::vec::IntoIter<Range<usize>>>,
}

impl Outline {
    /// `text` is known to parse, and has no byte order mark.
    pub fn of(text: &str) -> Self {
        let collect = CollectOptions {
            comments: CommentCollectionStrategy::AsTokens,
            tokens: true,
        };
        let Ok(parsed) = jsonc_parser::parse_to_ast(text, &collect, &Default::default()) else {
            return Self::default();
        };
        let comments = parsed.tokens.iter().flatten().filter_map(|found| {
            matches!(found.token, Token::CommentLine(_) | Token::CommentBlock(_))
                .then_some(found.range.start..found.range.end)
        });
        let mut reader = Reader {
            text,
            newlines: text.match_indices('\n').map(|(at, _)| at).collect(),
            comments: comments.collect::<Vec<_>>().into_iter().peekable(),
        };
        let Some(root) = &parsed.value else {
            return Self {
                above: reader.comments_before(text.len()),
                ..Self::default()
            };
        };
        let mut outline = reader.outline(root.start(), root, text.len());
        outline.closing.extend(reader.comments_before(text.len()));
        outline
    }

    /// The line of what these keys lead to, or of the last on the way that there is.
    pub fn line_of(&self, keys: &[&str]) -> usize {
        let child = keys
            .split_first()
            .and_then(|(key, rest)| self.children.get(*key).map(|child| child.line_of(rest)));
        child.unwrap_or(self.line.max(1))
    }

    /// Lays out a later state of the value as Cline does, with every comment kept. One whose subject
    /// is gone moves to the end of what enclosed it.
    pub fn print(&self, value: &Value) -> String {
        let mut text = String::new();
        self.print_member(&mut text, "", "", value, "");
        text
    }

    fn print_member(
        &self,
        text: &mut String,
        indent: &str,
        label: &str,
        value: &Value,
        comma: &str,
    ) {
        let labelled = |key: &String| format!("{}: ", Value::from(key.as_str()));
        let (members, brackets): (Vec<_>, _) = match value {
            Value::Object(fields) => {
                let members = fields
                    .iter()
                    .map(|(key, field)| (key.clone(), labelled(key), field));
                (members.collect(), Some(('{', '}')))
            }
            Value::Array(items) => {
                let members = items.iter().enumerate();
                let members = members.map(|(index, item)| (index.to_string(), String::new(), item));
                (members.collect(), Some(('[', ']')))
            }
            _ => (Vec::new(), None),
        };
        let is_kept = |key: &str| match value {
            Value::Array(items) => key.parse().is_ok_and(|index: usize| index < items.len()),
            _ => value.get(key).is_some(),
        };
        let mut closing = self.comments_of(|key| !is_kept(key));
        closing.extend(&self.closing);

        let stranded = closing.iter().copied().filter(|_| brackets.is_none());
        for comment in self.above.iter().chain(stranded) {
            *text += format!("{indent}{comment}\n").as_str();
        }
        *text += format!("{indent}{label}").as_str();
        match brackets {
            Some((open, close)) if !members.is_empty() || !closing.is_empty() => {
                let (inner, new) = (format!("{indent}  "), Self::default());
                text.extend([open, '\n']);
                for (index, (key, label, member)) in members.iter().enumerate() {
                    let comma = if index + 1 < members.len() { "," } else { "" };
                    let outline = self.children.get(key).unwrap_or(&new);
                    outline.print_member(text, &inner, label, member, comma);
                }
                text.extend(closing.iter().map(|comment| format!("{inner}{comment}\n")));
                *text += format!("{indent}{close}").as_str();
            }
            _ => *text += value.to_string().as_str(),
        }
        *text += comma;
        text.extend(self.beside.iter().map(|comment| format!(" {comment}")));
        text.push('\n');
    }

    /// All the comments on and in the chosen children, in order.
    fn comments_of(&self, is_chosen: impl Fn(&str) -> bool) -> Vec<&String> {
        let mut chosen: Vec<_> = self
            .children
            .iter()
            .filter(|(key, _)| is_chosen(key))
            .collect();
        chosen.sort_by_key(|(key, child)| (child.line, *key));
        chosen
            .iter()
            .flat_map(|(_, child)| child.comments())
            .collect()
    }

    pub fn comments(&self) -> Vec<&String> {
        let inner = self.above.iter().chain(self.comments_of(|_| true));
        inner.chain(&self.closing).chain(&self.beside).collect()
    }
}

impl Reader<'_> {
    /// `start` is where its key is, and `limit` where the next value or closing bracket is.
    fn outline(&mut self, start: usize, node: &Node, limit: usize) -> Outline {
        let members: Vec<_> = match node {
            Node::Object(object) => (object.properties.iter())
                .map(|field| (field.name.as_str().to_owned(), field.start(), &field.value))
                .collect(),
            Node::Array(array) => (array.elements.iter().enumerate())
                .map(|(index, item)| (index.to_string(), item.start(), item))
                .collect(),
            _ => Vec::new(),
        };
        let mut outline = Outline {
            line: self.line_at(start),
            above: self.comments_before(node.start()),
            ..Outline::default()
        };
        let mut members = members.into_iter().peekable();
        while let Some((key, start, member)) = members.next() {
            let limit = members.peek().map_or(node.end(), |(_, next, _)| *next);
            let child = self.outline(start, member, limit);
            let (line, further_in) = (child.line, child.repeated_key);
            let here = outline.children.insert(key, child).map(|_| line);
            outline.repeated_key = outline.repeated_key.or(here).or(further_in);
        }
        outline.closing = self.comments_before(node.end());
        let line_end = self.newlines.get(self.line_at(node.end()) - 1);
        outline.beside = self.comments_before(line_end.map_or(limit, |end| limit.min(*end)));
        outline
    }

    fn comments_before(&mut self, end: usize) -> Vec<String> {
        std::iter::from_fn(|| self.comments.next_if(|comment| comment.start < end))
            .map(|comment| self.text[comment].trim_end().replace("\r\n", "\n"))
            .collect()
    }

    fn line_at(&self, offset: usize) -> usize {
        self.newlines.partition_point(|newline| *newline < offset) + 1
    }
}

#[cfg(test)]
mod tests {
    use clinch_base::json;
    use serde_json::json;

    use super::*;

    #[test]
    fn no_comment_is_lost_wherever_it_is_and_whatever_changes() {
        let tokens = r#"{ "a" : { "b" : [ 1 , { } , "//" , ] , "c" : null } , "d" : [ ] }"#;
        let changed = [
            json!({ "a": { "b": [1, {}, "//"], "c": null }, "d": [] }),
            json!({ "d": [1], "a": { "b": [2], "new": {} } }),
            json!({ "a": 1 }),
            json!({}),
        ];
        let mut rng = fastrand::Rng::with_seed(6);
        for _ in 0..300 {
            let (mut text, mut comments) = (String::new(), Vec::new());
            for (index, token) in tokens.split(' ').chain([""]).enumerate() {
                let gaps = [
                    " ",
                    "\n",
                    "// #N#\n",
                    "/* #N#\n*/",
                    "/* #N# */",
                    "\n// #N#\r\n",
                ];
                let gap = rng.choice(gaps).unwrap();
                comments.extend(gap.contains('#').then(|| format!("#{index}#")));
                text.extend([&*gap.replace('N', &index.to_string()), token]);
            }
            for value in &changed {
                let printed = Outline::of(&text).print(value);
                assert_eq!(
                    json::parse(&printed).ok().as_ref(),
                    Some(value),
                    "{printed}"
                );
                let is_kept = |comment: &String| printed.matches(comment).count() == 1;
                assert!(comments.iter().all(is_kept), "{text}\n{printed}");
                assert_eq!(Outline::default().print(value), format!("{value:#}\n"));
            }
        }
    }
}
