//! What npm needs in order to work confined, as when a server is run with `npx`.

use std::ffi::OsString;

use clinch_base::redact::redact;
use clinch_sandbox::Grants;
use clinch_store::npmrc::Npmrc;

/// npm cannot read `~/.npmrc`, which may hold tokens.
pub fn variables(grants: &Grants) -> Vec<(String, OsString)> {
    if grants.is_all() {
        return Vec::new();
    }
    let registries = registries().into_iter();
    let mut settings: Vec<(_, OsString)> = registries.map(|(key, url)| (key, url.into())).collect();

    // It would otherwise keep trying for over a minute.
    if grants.hosts().next().is_none() {
        settings.push(("fetch_retries".into(), "0".into()));
    }
    let variable = |(key, value)| (format!("npm_config_{key}"), value);
    settings.into_iter().map(variable).collect()
}

/// The user's registries, by npm's keys for them and with no credentials. The default one is first.
fn registries() -> Vec<(String, String)> {
    let Ok(npmrc) = Npmrc::of_user(None).and_then(|npmrc| npmrc.registries()) else {
        return Vec::new();
    };
    let scopes = npmrc.scopes.iter();
    let scopes = scopes.map(|(scope, config)| (format!("@{scope}:registry"), config));
    let all = [("registry".to_owned(), &npmrc.default_config)].into_iter();
    all.chain(scopes)
        .map(|(key, config)| (key, redact(config.registry_url.as_str())))
        .collect()
}
