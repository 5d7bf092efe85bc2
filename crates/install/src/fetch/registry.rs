//! Asks an npm registry for a package's versions and tarballs.

use std::collections::{BTreeMap, HashMap};

use clinch_base::blocking::blocking;
use clinch_base::redact::{failure, redact};
use clinch_store::record::Pin;
use deno_npm::registry::{NpmPackageInfo, NpmPackageVersionDistInfo, NpmPackageVersionInfo};
use deno_npm::resolution::NpmVersionResolver;
use deno_npmrc::ResolvedNpmRc;
use deno_semver::{Version, VersionReq};
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, IF_NONE_MATCH};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::Url;

use crate::fetch::cache::{DownloadCache, not_cached};
use crate::fetch::http::{Http, Request, Response};
use crate::fetch::integrity;
use crate::fetch::manifest::narrow;
use crate::result::Result;
use crate::source::package_name::is_package_name;

/// This asks for the abbreviated document, if the registry has one.
const DOCUMENT_TYPES: &str =
    "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8, */*";

pub struct Registry {
    pub http: Http,
    pub downloads: DownloadCache,
    pub npmrc: ResolvedNpmRc,
    pub offline: bool,
}

impl Registry {
    /// Returns the package's versions, with only the fields that an install needs. The cached copy
    /// is used if the registry says that it is current.
    pub async fn package(&self, name: &str) -> Result<NpmPackageInfo> {
        let registry = self.npmrc.get_registry_url(name);
        let url = self.address(name, &name.replace('/', "%2f"))?;
        let key = format!("versions {}", redact(url.as_str()));
        let cached = self
            .downloads
            .get(&key)
            .and_then(|data| String::from_utf8(data).ok());
        let cached = cached.as_ref().and_then(|text| text.split_once('\n'));
        let parse = |document: &str| {
            NpmPackageInfo::from_packument_slice(document.as_bytes()).map_err(failure)
        };
        if self.offline {
            return parse(cached.ok_or_else(|| not_cached(name))?.1);
        }

        let mut request = Request::new(&url, Some(self.npmrc.get_registry_config(name)));
        request.headers.push((ACCEPT, DOCUMENT_TYPES.to_owned()));
        request.headers.push((ACCEPT_ENCODING, "gzip".to_owned()));
        if let Some((etag, _)) = cached.filter(|(etag, _)| !etag.is_empty()) {
            request.headers.push((IF_NONE_MATCH, etag.to_owned()));
        }
        let response = self.http.get(&request).await?;
        match (response, cached) {
            (Response::NotModified, Some((_, document))) => parse(document),
            (Response::Body { bytes, etag }, _) => {
                let (name, downloads) = (name.to_owned(), self.downloads.clone());
                blocking(move || {
                    let unreadable = |error| {
                        failure(format!(
                            "{url} is not a package's registry document: {error}"
                        ))
                    };
                    let document = narrow_document(&name, &bytes).map_err(unreadable)?;
                    downloads.put(
                        &key,
                        format!("{}\n{document}", etag.unwrap_or_default()).as_bytes(),
                    );
                    parse(&document)
                })
                .await
            }
            _ => Err(failure(format!(
                "there is no package {name} at {registry} (404 Not Found); check its name, and the token in .npmrc if it is private"
            ))),
        }
    }

    /// Picks the version that npm would choose.
    pub fn choose<'a>(info: &'a NpmPackageInfo, range: &str) -> Result<&'a NpmPackageVersionInfo> {
        let wanted = VersionReq::parse_from_npm(if range.is_empty() { "latest" } else { range });
        let wanted = wanted.map_err(|error| failure(error.to_string()))?;
        let resolver = NpmVersionResolver::default();
        let best = resolver
            .get_for_package(info)
            .resolve_best_package_version_info(&wanted, [].iter())
            .ok();
        best.and_then(|best| info.versions.get(&best.version))
            .ok_or_else(|| {
                let latest = info
                    .dist_tags
                    .get("latest")
                    .map(|latest| format!("; the latest is {latest}"));
                failure(format!(
                    "{} has no version that matches {wanted}{}",
                    info.name,
                    latest.unwrap_or_default()
                ))
            })
    }

    /// Pins a version. If the registry gives no hash, the tarball is fetched to compute one.
    pub async fn pin(
        &self,
        name: &str,
        version: &Version,
        dist: Option<&NpmPackageVersionDistInfo>,
    ) -> Result<Pin> {
        let (version, dist) = (version.to_string(), json!(dist));
        let text = |key: &str| dist[key].as_str().filter(|text| !text.is_empty());
        let usual = self.usual_tarball(name, &version)?;
        let url = text("tarball").and_then(|url| usual.join(url).ok());
        let url = url.map(|url| self.npmrc.replace_tarball_url(url, name));
        let mut pin = Pin {
            tarball: url
                .filter(|url| redact(url.as_str()) != redact(usual.as_str()))
                .map(String::from),
            integrity: text("integrity")
                .map(str::to_owned)
                .or_else(|| integrity::from_shasum(text("shasum")?)),
            ..Default::default()
        };
        if pin.integrity.is_none() {
            pin.integrity = Some(integrity::of_bytes(
                &self.tarball(name, &version, &pin).await?,
            ));
        }
        Ok(pin)
    }

    pub async fn tarball(&self, name: &str, version: &str, pin: &Pin) -> Result<Vec<u8>> {
        let mut url = match &pin.tarball {
            Some(url) => Url::parse(url).map_err(|error| {
                failure(format!("the tarball of {name} has a bad URL: {error}"))
            })?,
            None => self.usual_tarball(name, version)?,
        };
        // A password in the registry's own URL serves for its tarballs too.
        let registry = self.npmrc.get_registry_url(name);
        if url.origin() == registry.origin() && url.username().is_empty() {
            let _ = url.set_username(registry.username());
            let _ = url.set_password(registry.password());
        }
        let request = Request::new(&url, self.npmrc.tarball_config_for_package(&url, name));
        let what = format!("{name}@{version}");
        self.download(&request, pin.integrity.as_deref(), &what)
            .await
    }

    /// Downloads any URL. With an `expected` hash the result is checked, and comes from the cache
    /// if it can. Without one it may have changed, so the cache serves it only when offline.
    pub async fn download(
        &self,
        request: &Request<'_>,
        expected: Option<&str>,
        what: &str,
    ) -> Result<Vec<u8>> {
        let alias = format!("url {}", redact(request.url.as_str()));
        let last_seen = || String::from_utf8(self.downloads.get(&alias)?).ok();
        let known = expected
            .map(str::to_owned)
            .or_else(|| self.offline.then(last_seen)?);
        if let Some(bytes) = known.and_then(|hash| self.downloads.get(&format!("bytes {hash}"))) {
            return Ok(bytes);
        }
        if self.offline {
            return Err(not_cached(what));
        }
        let bytes = self.http.download(request).await?;
        let (expected, what) = (expected.map(str::to_owned), what.to_owned());
        let downloads = self.downloads.clone();
        blocking(move || {
            let hash = match expected {
                Some(expected) => integrity::verify(&bytes, &expected, &what).map(|()| expected)?,
                None => {
                    let hash = integrity::of_bytes(&bytes);
                    downloads.put(&alias, hash.as_bytes());
                    hash
                }
            };
            downloads.put(&format!("bytes {hash}"), &bytes);
            Ok(bytes)
        })
        .await
    }

    fn usual_tarball(&self, name: &str, version: &str) -> Result<Url> {
        let base = name.rsplit('/').next().unwrap_or(name);
        self.address(name, &format!("{name}/-/{base}-{version}.tgz"))
    }

    fn address(&self, name: &str, path: &str) -> Result<Url> {
        let url = self
            .npmrc
            .get_registry_url(name)
            .join(&format!("./{path}"))
            .ok();
        url.filter(|_| is_package_name(name))
            .ok_or_else(|| failure(format!("{name:?} is not a valid package name")))
    }
}

/// Drops most of a document's bulk, and any version that cannot be read.
fn narrow_document(name: &str, bytes: &[u8]) -> serde_json::Result<String> {
    #[derive(Deserialize)]
    struct Document<'a> {
        #[serde(borrow, default)]
        versions: BTreeMap<String, &'a RawValue>,
        #[serde(default, rename = "dist-tags")]
        tags: HashMap<String, Value>,
    }
    let Document { versions, mut tags } = serde_json::from_slice(bytes)?;
    let versions = versions
        .values()
        .filter_map(|text| serde_json::from_str(text.get()).ok());
    let versions = versions.map(|manifest| narrow(manifest, None));
    let versions: BTreeMap<_, _> = versions
        .map(|manifest| (manifest.version.to_string(), manifest))
        .collect();
    tags.retain(|_, version| {
        version
            .as_str()
            .is_some_and(|version| versions.contains_key(version))
    });
    let versions = serde_json::to_string(&versions)?;
    let tags = serde_json::to_string(&tags)?;
    Ok(format!(
        r#"{{"name":{},"versions":{versions},"dist-tags":{tags}}}"#,
        json!(name)
    ))
}
