//! The byte order mark that some editors put in front of UTF-8 text.
//!
//! [`read_text`](crate::files::read_text) removes it from files. These functions are for text that
//! arrives in another way, and for editors that put the mark back.

const MARK: &str = "\u{feff}";

/// Splits a text into its mark, which is usually empty, and the rest.
pub fn split(text: &str) -> (&str, &str) {
    text.split_at(length(text.as_bytes()))
}

pub fn strip(text: &str) -> &str {
    split(text).1
}

pub fn strip_owned(mut text: String) -> String {
    text.drain(..length(text.as_bytes()));
    text
}

pub fn strip_bytes(bytes: &[u8]) -> &[u8] {
    &bytes[length(bytes)..]
}

/// A file has several marks if a tool has added one without looking.
fn length(bytes: &[u8]) -> usize {
    let chunks = bytes.chunks(MARK.len());
    chunks.take_while(|chunk| *chunk == MARK.as_bytes()).count() * MARK.len()
}
