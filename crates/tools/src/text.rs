//! Text measured as JavaScript does, in UTF-16 units, since Cline's limits are. No cut splits a
//! character.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// The length limit for a file that is read, a query's hits and a command's output.
pub const MAX_OUTPUT: usize = 48_000;
pub const MAX_LINE: usize = 2000;

pub fn length(text: &str) -> usize {
    text.chars().map(char::len_utf16).sum()
}

pub fn head(text: &str, limit: usize) -> &str {
    &text[..bytes_within(text.chars(), limit)]
}

pub fn tail(text: &str, limit: usize) -> &str {
    &text[text.len() - bytes_within(text.chars().rev(), limit)..]
}

fn bytes_within(characters: impl Iterator<Item = char>, limit: usize) -> usize {
    let mut units = 0;
    let fitting = characters.take_while(|character| {
        units += character.len_utf16();
        units <= limit
    });
    fitting.map(char::len_utf8).sum()
}

/// Puts the notice in place of the middle of a text that is too long.
pub fn truncate_middle(text: String, notice: &str) -> String {
    if length(&text) <= MAX_OUTPUT {
        return text;
    }
    let (head, tail) = (head(&text, MAX_OUTPUT / 2), tail(&text, MAX_OUTPUT / 2));
    format!("{head}\n[... {notice} ...]\n{tail}")
}

/// Undoes what models get wrong when they copy a text: accents composed another way, and
/// typographic dashes, quotes and spaces.
pub fn fold_typography(text: &str) -> Cow<'_, str> {
    let plain = |character| match character {
        '\u{2010}'..='\u{2014}' | '\u{2212}' => '-',
        '“' | '”' | '„' | '«' | '»' => '"',
        '‘' | '’' | '‛' => '\'',
        '\u{a0}' | '\u{202f}' => ' ',
        other => other,
    };
    match text.is_ascii() {
        true => text.into(),
        false => text.nfc().map(plain).collect(),
    }
}
