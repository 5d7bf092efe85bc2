//! Expands `${env:NAME}` in the texts of a server's entry.

const OPENING: &str = "${env:";

/// Replaces each reference, or else gives the first name that has no value. What a variable holds
/// is not looked into, and any other `${...}` stays, since a shell may be meant to read it.
pub fn expand(text: &str, value_of: impl Fn(&str) -> Option<String>) -> Result<String, &str> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, name, after)) = first(rest) {
        expanded += before;
        expanded += value_of(name).ok_or(name)?.as_str();
        rest = after;
    }
    Ok(expanded + rest)
}

/// Returns the variables that the text refers to.
pub fn names(text: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(first(text), |(_, _, rest)| first(rest)).map(|(_, name, _)| name)
}

pub fn occur_in(text: &str) -> bool {
    first(text).is_some()
}

/// Returns what precedes the first reference, its name, and what follows it.
fn first(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices(OPENING).find_map(|(start, _)| {
        let rest = &text[start + OPENING.len()..];
        let length = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?;
        let after = rest[length..].strip_prefix('}').filter(|_| length > 0)?;
        Some((&text[..start], &rest[..length], after))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_references_are_replaced_and_only_once() {
        let pieces = [
            ("${env:A}", "${env:B}"),
            ("${env:B}", ""),
            ("${A}", "${A}"),
            ("${env:}", "${env:}"),
            ("${env:A ", "${env:A "),
            ("$", "$"),
            ("é}", "é}"),
        ];
        let value_of = |name: &str| match name {
            "A" => Some("${env:B}".to_owned()),
            "B" => Some(String::new()),
            _ => None,
        };
        let mut rng = fastrand::Rng::with_seed(6);
        for _ in 0..500 {
            let (text, expected): (String, String) = (0..rng.usize(..6))
                .map(|_| rng.choice(pieces).unwrap())
                .unzip();
            assert_eq!(expand(&text, value_of), Ok(expected));
            assert_eq!(expand(&(text + "${env:C}"), value_of), Err("C"));
        }
    }
}
