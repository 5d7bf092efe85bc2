//! A server's transport as it may be printed.

use std::collections::BTreeMap;

use super::{Transport, variables};
use crate::redact::{is_secret_name, redact};

pub const MASK: &str = "***";

impl Transport {
    /// Without the values of variables and headers, credentials in URLs, and arguments whose names
    /// say that they are secret.
    pub fn masked(&self) -> Self {
        let mut masked = self.clone();
        match &mut masked {
            Self::Stdio(stdio) => {
                stdio.command =
                    mask_words(std::slice::from_ref(&stdio.command), &mut Vec::new()).concat();
                stdio.args = mask_words(&stdio.args, &mut Vec::new());
                mask_values(&mut stdio.env);
            }
            Self::Sse { remote, .. } | Self::StreamableHttp(remote) => {
                remote.url = redact(&remote.url);
                mask_values(&mut remote.headers);
            }
        }
        masked
    }

    /// What [`masked`](Self::masked) takes out of the command and its arguments.
    pub fn secret_arguments(&self) -> Vec<String> {
        let mut hidden = Vec::new();
        if let Self::Stdio(stdio) = self {
            mask_words(std::slice::from_ref(&stdio.command), &mut hidden);
            mask_words(&stdio.args, &mut hidden);
        }
        hidden
    }
}

fn mask_values(table: &mut BTreeMap<String, String>) {
    table.values_mut().for_each(|value| *value = mask(value));
}

/// A bare `${env:NAME}` gives nothing away.
fn mask(value: &str) -> String {
    let is_reference =
        variables::expand(value, |_| Some(String::new())).is_ok_and(|rest| rest.is_empty());
    if is_reference { value } else { MASK }.to_owned()
}

/// Only as far as a shell would take for the value: the rest may be a command that the user is about
/// to trust.
fn mask_start(text: &str, more_ends: &str, hidden: &mut Vec<String>) -> String {
    let end = text.find(|c| ";|&()<>`\n".contains(c) || more_ends.contains(c));
    let (value, rest) = text.split_at(end.unwrap_or(text.len()));
    hidden.push(value.to_owned());
    let words: Vec<_> = rest.split(' ').map(str::to_owned).collect();
    let rest = if rest.is_empty() {
        words
    } else {
        mask_words(&words, hidden)
    };
    mask(value) + rest.join(" ").as_str()
}

/// Finds `--token X`, `--token=X`, `TOKEN=X` and `Authorization: X`, also within a shell's script.
fn mask_words(words: &[String], hidden: &mut Vec<String>) -> Vec<String> {
    let mut is_value = false;
    let masked = words.iter().map(|word| {
        let follows_flag = std::mem::replace(&mut is_value, false);
        let name = word.split(['=', ':']).next().unwrap_or_default();
        let is_secret = !name.contains([' ', '/', '@']) && is_secret_name(name);
        match word[name.len()..].split_at_checked(1) {
            _ if follows_flag && !word.starts_with("--") => mask_start(word, "", hidden),
            Some((separator, value)) if is_secret => {
                let ends = if separator == "=" && !name.starts_with('-') {
                    " \t"
                } else {
                    ""
                };
                format!("{name}{separator}{}", mask_start(value, ends, hidden))
            }
            _ if word.contains(' ') => mask_words(
                &word.split(' ').map(str::to_owned).collect::<Vec<_>>(),
                hidden,
            )
            .join(" "),
            _ => {
                is_value = is_secret && word.starts_with('-') || word == "Bearer";
                redact(word)
            }
        }
    });
    masked.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_lose_their_secrets_and_nothing_else() {
        for (line, expected) in [
            (
                "-y @scope/token-server@1 secrets.js --port 1",
                "-y @scope/token-server@1 secrets.js --port 1",
            ),
            (
                "--api-key s --token=s -e GH_TOKEN=s x",
                "--api-key *** --token=*** -e GH_TOKEN=*** x",
            ),
            (
                "--no-auth --port 1 --key ${env:K}",
                "--no-auth --port 1 --key ${env:K}",
            ),
            (
                "--header 'Authorization: Bearer s'",
                "--header Authorization:***",
            ),
            (
                "postgres://u:s@h/db -c 'run --password s now'",
                "postgres://h/db -c run --password *** now",
            ),
            (
                "'TOKEN=s; touch a' 'API_KEY=s node b' TOKEN=s|c",
                "TOKEN=***; touch a API_KEY=*** node b TOKEN=***|c",
            ),
        ] {
            assert_eq!(
                mask_words(&shlex::split(line).unwrap(), &mut Vec::new()).join(" "),
                expected
            );
        }
    }
}
