//! Rewrites untrusted text, above all so that it cannot act on whatever shows it.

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

/// Escapes text that must stay on one line.
pub fn line(text: &str) -> String {
    escape(text, &['\t'])
}

pub fn lines(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), &['\t', '\n'])
}

/// Returns the end of a text that more text could make into something that [`lines`] changes.
pub fn undecided_end(text: &str) -> &'static str {
    let starts = ["##vso", "##vs", "##v", "##", "#", "\r"];
    let found = starts.into_iter().find(|start| text.ends_with(start));
    found.unwrap_or_default()
}

/// Replaces each whole occurrence of a path. `/app` is no part of `/application`, nor of `src/app`.
pub fn replace_path(text: &str, path: &str, with: &str) -> String {
    let is_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
    let (mut replaced, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(path) {
        let (before, after) = (&text[..start], &text[start + path.len()..]);
        // In JSON inside a text, a line starts after `\n`.
        let is_continued = before.ends_with(|c| is_name(c) || c == '.') && !before.ends_with("\\n");
        if !is_continued
            && !after
                .strip_prefix('.')
                .unwrap_or(after)
                .starts_with(is_name)
        {
            replaced.extend([&text[copied..start], with]);
            copied = start + path.len();
        }
    }
    replaced + &text[copied..]
}

/// Normalizes a slash command's or a skill's name, as Cline lists it and compares it.
pub fn command_name(name: &str) -> String {
    name.trim().trim_start_matches('/').to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_path_is_replaced() {
        let others = "/application src/app/x ./app /app.old /app-2";
        assert_eq!(replace_path(others, "/app", "W"), others);
        let replaced = replace_path(r"/app/x, file:///app\n/app.", "/app", "W");
        assert_eq!(replaced, r"W/x, file://W\nW.");
    }
}
