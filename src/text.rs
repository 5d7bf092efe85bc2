//! Keeps a stranger's text from acting on whatever shows it.

/// Whether a terminal would act on the character, or reorder the text around it.
fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes what `keep` does not allow as `\uXXXX`, which is also valid inside a JSON string.
pub fn escape(text: &str, keep: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut copied = 0;
    for (index, found) in text.match_indices(|c| is_unsafe(c) && !keep.contains(&c)) {
        escaped.push_str(&text[copied..index]);
        escaped.extend(found.chars().map(|c| format!("\\u{:04x}", c as u32)));
        copied = index + found.len();
    }
    escaped += &text[copied..];
    // GitHub's and Azure's runners obey these anywhere in a line.
    match escaped.contains("##") {
        true => escaped
            .replace("##[", "##\\u005b")
            .replace("##vso[", "##vso\\u005b"),
        false => escaped,
    }
}

/// Text that must stay on one line.
pub fn line(text: &str) -> String {
    escape(text, &['\t'])
}

pub fn lines(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), &['\t', '\n'])
}

/// The end of a text that more text could make into something that [`lines`] changes.
pub fn undecided_end(text: &str) -> &'static str {
    let starts = ["##vso", "##vs", "##v", "##", "#", "\r"];
    let found = starts.into_iter().find(|start| text.ends_with(start));
    found.unwrap_or_default()
}
