//! Takes credentials out of URLs, for messages and for the lock file.

const SECRET_WORDS: [&str; 7] = [
    "auth",
    "credential",
    "key",
    "pass",
    "secret",
    "sig",
    "token",
];

/// The text, with every URL in it stripped of its password and of query parameters that look secret.
pub fn redact(text: &str) -> String {
    text.split_inclusive([' ', '"', '\n'])
        .map(redact_word)
        .collect()
}

fn redact_word(word: &str) -> String {
    let Some((scheme, rest)) = word.split_once("://") else {
        return word.to_owned();
    };
    let (authority, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let authority = match authority.rsplit_once('@') {
        // Over SSH the user is part of the address. Elsewhere a token often stands in for it.
        Some((user, host)) if scheme.ends_with("ssh") => {
            format!("{}@{host}", user.split(':').next().unwrap_or_default())
        }
        Some((_, host)) => host.to_owned(),
        None => authority.to_owned(),
    };
    let (address, tail) = rest.split_at(rest.find(['#', ' ', '"', '\n']).unwrap_or(rest.len()));
    let Some((path, query)) = address.split_once('?') else {
        return format!("{scheme}://{authority}{rest}");
    };
    let is_secret = |parameter: &str| {
        let name = parameter
            .split('=')
            .next()
            .unwrap_or_default()
            .to_lowercase();
        SECRET_WORDS.iter().any(|word| name.contains(word))
    };
    let kept: Vec<_> = query
        .split('&')
        .filter(|parameter| !is_secret(parameter))
        .collect();
    let mark = if kept.is_empty() { "" } else { "?" };
    format!("{scheme}://{authority}{path}{mark}{}{tail}", kept.join("&"))
}

#[cfg(test)]
mod tests {
    use super::redact;

    #[test]
    fn credentials_go_and_the_rest_stays() {
        for (text, expected) in [
            (
                "at https://u:p@ss@h/o/r.git@v1 failed",
                "at https://h/o/r.git@v1 failed",
            ),
            (
                "\"https://token@h/p.ts?raw=1&X-Amz-Signature=s#L1\"",
                "\"https://h/p.ts?raw=1#L1\"",
            ),
            ("https://h/p.ts?token=s: 404", "https://h/p.ts 404"),
            ("git+ssh://git:p@h:22/o/r", "git+ssh://git@h:22/o/r"),
            ("npm:@scope/name@1 git@h:o/r", "npm:@scope/name@1 git@h:o/r"),
        ] {
            assert_eq!(redact(text), expected);
        }
    }
}
