//! Finds the specifiers in source text by looking at its quoted strings. That finds somewhat more
//! than the imports, and costs far less than a parse.

use std::collections::BTreeSet;

use memchr::{memchr2, memchr3_iter, memmem, memrchr};

/// No file's path is longer.
const MAX_LENGTH: usize = 4096;

/// Each string is compared with every alias of `require`, so only this many are kept.
const MAX_ALIASES: usize = 16;

/// What the words before a string say about its use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    /// It follows `import`, `import(` or `from`.
    Import,
    /// It is the argument of `require`, or of something that may be `require` by another name.
    Require,
    /// It is any other relative path or `#import`, such as a thread's script or a file of data.
    Mention,
}

pub fn specifiers(text: &[u8]) -> BTreeSet<(&str, Usage)> {
    let aliases = require_aliases(text);
    let quotes = memchr3_iter(b'"', b'\'', b'`', text);
    quotes
        .filter_map(|at| specifier_at(text, at, &aliases))
        .collect()
}

/// The names that are given to `require`, as in `const load = module.createRequire(url)`.
fn require_aliases(text: &[u8]) -> Vec<&[u8]> {
    let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$".contains(byte);
    let alias = |at: usize| {
        let near = &text[at.saturating_sub(MAX_LENGTH)..at];
        let target = near[..near.iter().rposition(|byte| *byte == b'=')?].trim_ascii_end();
        target
            .rsplit(|byte| !is_name(byte))
            .next()
            .filter(|name| !name.is_empty())
    };
    let aliases = memmem::find_iter(text, b"createRequire(").filter_map(alias);
    aliases.take(MAX_ALIASES).collect()
}

fn specifier_at<'a>(text: &'a [u8], quote: usize, aliases: &[&[u8]]) -> Option<(&'a str, Usage)> {
    let (before, rest) = (&text[..quote], &text[quote + 1..]);
    let is_mention = [&b"./"[..], b"../", b"#"]
        .iter()
        .any(|start| rest.starts_with(start));
    let usage = usage_after(before, aliases)
        .or_else(|| usage_after(without_line_comments(before)?, aliases))
        .or(is_mention.then_some(Usage::Mention))?;
    let end = memchr2(text[quote], b'\n', &rest[..rest.len().min(MAX_LENGTH)])?;
    let specifier = str::from_utf8(&rest[..end]).ok()?;
    (rest[end] != b'\n').then_some((specifier, usage))
}

fn usage_after(before: &[u8], aliases: &[&[u8]]) -> Option<Usage> {
    let before = trim_end(before);
    let Some(callee) = before.strip_suffix(b"(").map(trim_end) else {
        return (before.ends_with(b"from") || before.ends_with(b"import")).then_some(Usage::Import);
    };
    if callee.ends_with(b"import") {
        return Some(Usage::Import);
    }
    // These also match `__require(`, `nodeRequire(` and `createRequire(import.meta.url)(`.
    let ends: [&[u8]; 3] = [b"require", b"Require", b")"];
    (ends.iter().chain(aliases).any(|end| callee.ends_with(end))).then_some(Usage::Require)
}

/// Removes white space and a block comment, such as a hint for a bundler, from the end.
fn trim_end(text: &[u8]) -> &[u8] {
    let text = text.trim_ascii_end();
    let comment = text.strip_suffix(b"*/").and_then(|inside| {
        let near = inside.len().saturating_sub(MAX_LENGTH);
        Some(near + memmem::rfind(&inside[near..], b"/*")?)
    });
    comment.map_or(text, |start| text[..start].trim_ascii_end())
}

/// Removes the `//` comments that end just before a string. `None` if there are none.
fn without_line_comments(before: &[u8]) -> Option<&[u8]> {
    let (mut text, mut found) = (&before[before.len().saturating_sub(MAX_LENGTH)..], None);
    while text[text.trim_ascii_end().len()..].contains(&b'\n') {
        text = text.trim_ascii_end();
        let line = memrchr(b'\n', text).unwrap_or(0);
        let Some(comment) = memmem::find(&text[line..], b"//") else {
            break;
        };
        text = &text[..line + comment];
        found = Some(text);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_is_told_by_the_words_before_it() {
        for (text, expected) in [
            ("import a from'.'", Some((".", Usage::Import))),
            ("import \"./it's\"", Some(("./it's", Usage::Import))),
            ("import(/* hint */ `#a`)", Some(("#a", Usage::Import))),
            ("__require (\n'..')", Some(("..", Usage::Require))),
            ("createRequire(url)('/a')", Some(("/a", Usage::Require))),
            ("new URL('../a', url)", Some(("../a", Usage::Mention))),
            ("import( // a\n // b\n '/a')", Some(("/a", Usage::Import))),
            (
                "const load = m.createRequire(u); load('a')",
                Some(("a", Usage::Require)),
            ),
            ("anything('#a')", Some(("#a", Usage::Mention))),
            ("name.split('.')", None),
            ("Buffer.from('/a')", None),
            ("// from './a\n'", None),
        ] {
            assert_eq!(
                specifiers(text.as_bytes()),
                expected.into_iter().collect(),
                "{text}"
            );
        }
    }
}
