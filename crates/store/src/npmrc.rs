//! Reads npm's settings: registries, credentials, proxies and certificates.

use std::env;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use clinch_base::Error;
use clinch_base::files::{expand_home, read_text};
use clinch_base::network::Network;
use clinch_base::redact::failure;
use deno_npmrc::{NpmRc, NpmRegistryUrl, RegistryConfig, ResolvedNpmRc};
use sys_traits::impls::RealSys;
use url::Url;

/// The lines of every `.npmrc` that applies. A later line wins.
#[derive(Clone)]
pub struct Npmrc(String);

impl Npmrc {
    /// As in npm, a global install reads no project's file.
    pub fn of_user(project: Option<&Path>) -> Result<Self, Error> {
        let user = variable("userconfig")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".npmrc")));
        let mut npmrc = Self(String::new());
        for path in user
            .into_iter()
            .chain(project.map(|project| project.join(".npmrc")))
        {
            npmrc.add(&path, |_| true)?;
        }
        Ok(npmrc)
    }

    /// Adds a plugin's own file. It may name registries, but it is a stranger's: it cannot weaken
    /// TLS, nor read a variable, which it could then send to a server of its own.
    pub fn with_package(mut self, package: &Path) -> Result<Self, Error> {
        let is_harmless = |line: &str| {
            !line.contains("${")
                && ["registry", "@", "//"]
                    .iter()
                    .any(|key| line.starts_with(key))
        };
        self.add(&package.join(".npmrc"), is_harmless)?;
        Ok(self)
    }

    pub fn registries(&self) -> Result<ResolvedNpmRc, Error> {
        let invalid = |error: &dyn std::fmt::Display| {
            failure(format!(
                "a registry in .npmrc or NPM_CONFIG_REGISTRY is not a URL: {error}"
            ))
        };
        let from_env = variable("registry");
        let default = from_env
            .as_deref()
            .unwrap_or("https://registry.npmjs.org")
            .trim_end_matches('/');
        let url = Url::parse(&format!("{default}/")).map_err(|error| invalid(&error))?;
        let npmrc = NpmRc::parse(&RealSys, &self.0).map_err(|error| invalid(&error))?;
        npmrc
            .as_resolved(&NpmRegistryUrl {
                url,
                from_env: from_env.is_some(),
            })
            .map_err(|error| invalid(&error))
    }

    pub fn network(&self) -> Network {
        Network {
            check_redirect: None,
            ca_files: Vec::from_iter(
                self.get("cafile")
                    .map(|path| expand_home(path.as_ref()).unwrap_or_else(|_| path.into())),
            ),
            proxy: self.get("https-proxy").or_else(|| self.get("proxy")),
            no_proxy: self.get("noproxy"),
            accept_any_certificate: self.get("strict-ssl").is_some_and(|value| value == "false"),
        }
    }

    fn add(&mut self, path: &Path, keep: impl Fn(&str) -> bool) -> Result<(), Error> {
        let text = read_text(path)?.unwrap_or_default();
        let lines = text.lines().map(str::trim).enumerate();
        // As in npm, a line with no `=` sets nothing that we read, and a section ends the top level.
        for (index, line) in lines.take_while(|(_, line)| !line.starts_with('[')) {
            if !line.contains('=') || !keep(line) {
                continue;
            }
            // The parser's own error would quote the line, which may hold a token.
            if NpmRc::parse(&RealSys, line).is_err() {
                return Err(Error::file(
                    path,
                    format!("line {} is not `key=value`; correct it", index + 1),
                ));
            }
            self.0.extend([line, "\n"]);
        }
        Ok(())
    }

    /// Looks up one of the plain settings that `deno_npmrc` does not read.
    fn get(&self, key: &str) -> Option<String> {
        let in_file = || {
            let mut settings = self.0.lines().filter_map(|line| line.split_once('='));
            let value = settings.rfind(|(name, _)| name.trim() == key)?.1;
            let value = value
                .split([';', '#'])
                .next()?
                .trim()
                .trim_matches(['"', '\'']);
            Some(expand(value))
        };
        let value = variable(key).or_else(in_file)?;
        (!matches!(value.as_str(), "" | "null") && (value != "false" || key == "strict-ssl"))
            .then_some(value)
    }
}

fn variable(key: &str) -> Option<String> {
    let name = format!("npm_config_{}", key.replace('-', "_"));
    [name.to_uppercase(), name]
        .iter()
        .find_map(|name| env::var(name).ok().filter(|value| !value.is_empty()))
}

/// Replaces each `${NAME}` with the variable's value.
fn expand(value: &str) -> String {
    let mut parts = value.split("${");
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for (name, rest) in parts.map(|part| part.split_once('}').unwrap_or((part, ""))) {
        expanded.extend([env::var(name).unwrap_or_default().as_str(), rest]);
    }
    expanded
}

pub fn authorization(config: &RegistryConfig) -> Option<String> {
    if let Some(token) = &config.auth_token {
        return Some(format!("Bearer {token}"));
    }
    let from_parts = || {
        let password = BASE64_STANDARD.decode(config.password.as_ref()?).ok()?;
        Some(
            BASE64_STANDARD
                .encode([config.username.as_ref()?.as_bytes(), b":", &password].concat()),
        )
    };
    Some(format!(
        "Basic {}",
        config.auth.clone().or_else(from_parts)?
    ))
}
