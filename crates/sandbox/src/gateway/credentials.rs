//! What a keeper is told and its program must never learn: the tied secrets and the proxies' passwords.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use serde::{Deserialize, Serialize};

use crate::{Grants, HostPattern, TiedSecret};

/// Where distributions keep the authorities that they trust.
const SYSTEM_BUNDLES: [&str; 3] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/cert.pem",
];

/// The variables in which OpenSSL, curl, git and Python's requests take a whole list of authorities.
const BUNDLE_VARIABLES: [&str; 4] = [
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];

#[derive(Default, Serialize, Deserialize)]
pub struct Credentials {
    pub(super) secrets: Vec<(TiedSecret, String)>,
    pub(super) http_proxy: String,
    pub(super) https_proxy: String,
    pub(super) no_proxy: String,
    /// The private key of an authority that only this one process trusts.
    authority: String,
}

impl Credentials {
    /// Takes what those grants need from the user's variables.
    pub fn for_grants(grants: &Grants) -> Self {
        if grants.is_all() || grants.hosts().next().is_none() {
            return Self::default();
        }
        let value = |name: &str| env::var(name).ok().filter(|value| !value.trim().is_empty());
        let either = |name: &str| {
            value(name)
                .or_else(|| value(&name.to_lowercase()))
                .unwrap_or_default()
        };
        let secret = |it: &TiedSecret| Some((it.clone(), value(&it.variable)?.trim().to_owned()));
        Self {
            secrets: grants.secrets().filter_map(secret).collect(),
            http_proxy: either("HTTP_PROXY"),
            https_proxy: either("HTTPS_PROXY"),
            no_proxy: either("NO_PROXY"),
            authority: String::new(),
        }
    }

    /// A secret can be put only into a request that the keeper can read, so it has to stand in for
    /// the host. This makes an authority for that, and returns the variables that have programs
    /// trust it. `folder` is one that they can read and cannot write.
    pub fn add_authority(&mut self, folder: &Path) -> io::Result<Vec<(OsString, OsString)>> {
        if self.secrets.is_empty() {
            return Ok(Vec::new());
        }
        let key = KeyPair::generate().map_err(io::Error::other)?;
        let certificate = authority()
            .self_signed(&key)
            .map_err(io::Error::other)?
            .pem();
        self.authority = key.serialize_pem();

        let save_with = |sources: &[Option<PathBuf>]| {
            let mut file = tempfile::Builder::new()
                .suffix(".pem")
                .tempfile_in(folder)?;
            for text in sources
                .iter()
                .flatten()
                .filter_map(|it| fs::read_to_string(it).ok())
            {
                // Such a file may hold a key too.
                let blocks = text.split_inclusive("-----END CERTIFICATE-----");
                for block in
                    blocks.filter_map(|it| Some(&it[it.find("-----BEGIN CERTIFICATE-----")?..]))
                {
                    writeln!(file, "{block}")?;
                }
            }
            file.write_all(certificate.as_bytes())?;
            io::Result::Ok(OsString::from(file.keep()?.1))
        };
        let named = |name| env::var_os(name).map(PathBuf::from);
        let system = || {
            SYSTEM_BUNDLES
                .into_iter()
                .map(PathBuf::from)
                .find(|it| it.exists())
        };
        let all = save_with(&[named("SSL_CERT_FILE").or_else(system)])?;
        let mut variables = BUNDLE_VARIABLES
            .map(|name| (name.into(), all.clone()))
            .to_vec();
        variables.push((
            "NODE_EXTRA_CA_CERTS".into(),
            save_with(&[named("NODE_EXTRA_CA_CERTS")])?,
        ));
        Ok(variables)
    }

    pub(super) fn has_secret_for(&self, host: &HostPattern) -> bool {
        self.secrets
            .iter()
            .any(|(secret, _)| secret.host.covers(host))
    }

    /// The settings for a TLS server that passes for `host`.
    pub(super) fn server_for(
        &self,
        host: &HostPattern,
    ) -> Result<Arc<ServerConfig>, Box<dyn std::error::Error + Send + Sync>> {
        let issuer = Issuer::new(authority(), KeyPair::from_pem(&self.authority)?);
        let name = host.name().trim_matches(['[', ']']);
        let (mut params, key) = (
            CertificateParams::new([name.to_owned()])?,
            KeyPair::generate()?,
        );
        params
            .distinguished_name
            .push(DnType::CommonName, "clinch relay");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python insists on it.
        params.use_authority_key_identifier_extension = true;
        let chain = vec![params.signed_by(&key, &issuer)?.into()];
        let mut config =
            ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_single_cert(chain, key.into())?;
        config.alpn_protocols = vec![b"http/1.1".to_vec(), b"http/1.0".to_vec()];
        Ok(Arc::new(config))
    }
}

fn authority() -> CertificateParams {
    let mut params = CertificateParams::default();
    params
        .distinguished_name
        .push(DnType::CommonName, "clinch, for one plugin's process");
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}
