//! What our HTTP clients have in common: certificates, the proxy and the rules for redirects.

use std::error::Error as _;
use std::path::PathBuf;
use std::{env, fs};

use reqwest::{Certificate, Client, ClientBuilder, NoProxy, Proxy, redirect};
use url::Url;

use crate::Error;
use crate::files::At;
use crate::redact::failure;

pub const CERTIFICATE_ADVICE: &str = "to trust another authority, set NODE_EXTRA_CA_CERTS";

/// The settings in `.npmrc` that concern connections.
#[derive(Clone, Default)]
pub struct Network {
    pub ca_file: Option<PathBuf>,
    pub proxy: Option<String>,
    pub no_proxy: Option<String>,
    pub accept_any_certificate: bool,
    /// A rule beyond the usual ones, which `.npmrc` never sets.
    pub check_redirect: Option<UrlCheck>,
}

type UrlCheck = fn(&Url) -> Result<(), String>;

impl Network {
    pub fn ca_files(&self) -> impl Iterator<Item = PathBuf> {
        let extra = env::var_os("NODE_EXTRA_CA_CERTS").filter(|path| !path.is_empty());
        self.ca_file
            .clone()
            .into_iter()
            .chain(extra.map(PathBuf::from))
    }

    /// Adds what every client has: our name and the certificates.
    pub fn prepare(&self, builder: ClientBuilder) -> Result<ClientBuilder, Error> {
        let mut builder = builder
            .user_agent(concat!("clinch/", env!("CARGO_PKG_VERSION")))
            .referer(false)
            .tls_danger_accept_invalid_certs(self.accept_any_certificate);
        for file in self.ca_files() {
            let certificates = Certificate::from_pem_bundle(&fs::read(&file).at(&file)?);
            builder = builder.tls_certs_merge(
                certificates.map_err(|error| invalid(&file.to_string_lossy(), error))?,
            );
        }
        Ok(builder)
    }

    /// Adds the proxy and the rules for redirects too. It reads every root certificate.
    pub fn client(&self, builder: ClientBuilder) -> Result<Client, Error> {
        let check = self.check_redirect;
        let redirects = redirect::Policy::custom(move |attempt| follow(attempt, check));
        let mut builder = self.prepare(builder)?.redirect(redirects);
        if let Some(proxy) = &self.proxy {
            let proxy = Proxy::all(proxy).map_err(|error| invalid("the proxy in .npmrc", error))?;
            let exempt = self.no_proxy.as_deref().and_then(NoProxy::from_string);
            builder = builder.proxy(proxy.no_proxy(exempt.or_else(NoProxy::from_env)));
        }
        builder
            .build()
            .map_err(|error| invalid("cannot set up TLS", error))
    }
}

fn invalid(what: &str, error: reqwest::Error) -> Error {
    failure(format!("{what}: {}", describe(error)))
}

fn follow(attempt: redirect::Attempt, check: Option<UrlCheck>) -> redirect::Action {
    let was_secure = attempt.previous().iter().any(|url| url.scheme() == "https");
    if was_secure && attempt.url().scheme() != "https" {
        attempt.error("it redirects from https to plain http")
    } else if attempt.previous().len() > 10 {
        attempt.error("it redirects more than 10 times")
    } else if let Some(Err(cause)) = check.map(|check| check(attempt.url())) {
        attempt.error(cause)
    } else {
        attempt.follow()
    }
}

/// The innermost cause, which is the one that says something.
pub fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes
        .last()
        .map_or_else(|| error.to_string(), ToString::to_string)
}
