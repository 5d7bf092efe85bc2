//! Guesses which host a plugin wants a key for. A plugin that lacks its key gives up before it tries
//! the host, so the user would otherwise be asked twice, and would hand over the key itself.

use std::collections::BTreeSet;
use std::slice;

use clinch_base::imports;
use clinch_base::providers::BUILT_IN;
use clinch_sandbox::{HostPattern, TiedSecret, is_credential};

use crate::identity::Identity;

/// The secret to suggest in place of a variable, if the package, a model provider or the source
/// points at one host.
pub fn secret_for(variable: &str, plugin: &Identity) -> Option<TiedSecret> {
    if !is_credential(variable) {
        return None;
    }
    let request = plugin
        .owner
        .request(slice::from_ref(&plugin.entry))
        .unwrap_or_default();
    let mut requested = request.secrets().cloned().chain(request.as_secret());
    if let Some(secret) = requested.find(|secret| secret.variable == variable) {
        return Some(secret);
    }
    let sources = imports::reachable(&plugin.entry);
    let hosts: BTreeSet<_> = sources
        .flat_map(|(_, code)| quoted_hosts(&String::from_utf8_lossy(&code)))
        .collect();
    let word = variable.split('_').next()?.to_lowercase();
    let is_named = |host: &&HostPattern| host.name().split('.').any(|label| label == word);
    let is_api = |host: &&HostPattern| is_named(host) && host.name().starts_with("api.");
    let provider = || {
        let provider = only(
            BUILT_IN
                .values()
                .filter(|it| it.env.iter().any(|name| name == variable)),
        )?;
        quoted_hosts(&provider.base_url).pop()
    };
    let named = only(hosts.iter().filter(is_named)).or(only(hosts.iter().filter(is_api)));
    let host = provider().or_else(|| named.or(only(hosts.iter())).cloned())?;
    TiedSecret::new(variable, host).ok()
}

/// The hosts of the strings that start with a URL.
fn quoted_hosts(code: &str) -> Vec<HostPattern> {
    let strings = code.split(['"', '\'', '`']);
    let urls = strings.filter_map(|text| {
        text.strip_prefix("https://")
            .or(text.strip_prefix("http://"))
    });
    let hosts = urls.filter_map(|url| url.split(['/', '?', '#']).next());
    hosts
        .filter(|host| !host.contains('*'))
        .filter_map(|host| host.parse().ok())
        .collect()
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
