//! What our HTTP clients have in common: certificates, the proxy and the rules for redirects.

use std::error::Error as StdError;
use std::path::PathBuf;
use std::{env, io, iter};

use reqwest::{Client, ClientBuilder, NoProxy, Proxy, redirect};
use url::Url;

use crate::redact::failure;
use crate::{Error, tls};

pub const CERTIFICATE_ADVICE: &str = "to trust another authority, set NODE_EXTRA_CA_CERTS";

/// The settings in `.npmrc` that concern connections.
#[derive(Clone, Default)]
pub struct Network {
    /// Files of certificates to trust, besides the system's and `NODE_EXTRA_CA_CERTS`.
    pub ca_files: Vec<PathBuf>,
    pub proxy: Option<String>,
    pub no_proxy: Option<String>,
    pub accept_any_certificate: bool,
    /// An extra check of each redirect, which `.npmrc` never sets.
    pub check_redirect: Option<UrlCheck>,
}

type UrlCheck = fn(&Url) -> Result<(), String>;

impl Network {
    /// Adds what every client has: our name and the certificates.
    pub fn prepare(&self, builder: ClientBuilder) -> Result<ClientBuilder, Error> {
        let mut builder = builder
            .user_agent(concat!("clinch/", env!("CARGO_PKG_VERSION")))
            .referer(false)
            .tls_danger_accept_invalid_certs(self.accept_any_certificate);
        let extra = env::var_os("NODE_EXTRA_CA_CERTS").filter(|path| !path.is_empty());
        let mut listed = Vec::new();
        for file in self.ca_files.iter().chain(&extra.map(PathBuf::from)) {
            listed.extend(tls::certificates(file)?);
        }
        if !listed.is_empty() && !self.accept_any_certificate {
            let config = tls::trusting(listed)
                .map_err(|error| failure(format!("cannot set up TLS: {error}")))?;
            builder = builder.tls_backend_preconfigured(config);
        }
        Ok(builder)
    }

    /// Builds a client with the proxy and the rules for redirects too. It blocks while it reads
    /// every root certificate.
    pub fn client(&self, builder: ClientBuilder) -> Result<Client, Error> {
        let check = self.check_redirect;
        let redirects = redirect::Policy::custom(move |attempt| follow(attempt, check));
        let mut builder = self.prepare(builder)?.redirect(redirects);
        if let Some(proxy) = &self.proxy {
            let proxy = Proxy::all(proxy)
                .map_err(|error| invalid("the proxy in .npmrc or in git's settings", error))?;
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

/// Gives the innermost cause, which is the most specific, and the remedy if one is known.
pub fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let cause = causes(&error).last().unwrap_or(&error);
    if is_bad_certificate(&error) {
        format!("{cause}; {CERTIFICATE_ADVICE}")
    } else {
        cause.to_string()
    }
}

/// Whether the request failed because the server's certificate was not accepted.
pub fn is_bad_certificate(error: &reqwest::Error) -> bool {
    causes(error).any(|cause| {
        matches!(
            cause.downcast_ref(),
            Some(rustls::Error::InvalidCertificate(_))
        )
    })
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    // The `source` of an I/O error skips the error that it wraps.
    iter::successors(error.source(), |&cause| {
        match cause.downcast_ref::<io::Error>() {
            Some(wrapper) => Some(wrapper.get_ref()?),
            None => cause.source(),
        }
    })
}
