//! A git repository and a ref in it, in each of the spellings that git, npm and GitHub have.

use std::path::Path;

use clinch_base::files::absolute;
use clinch_base::redact::failure;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::result::Result;
use crate::source::text::{is_path, parse_url};

#[derive(Clone, Debug, PartialEq)]
pub struct Repository {
    /// The URL as git takes it.
    pub url: String,
    pub host: String,
    /// The path on the host, without `.git`.
    pub path: String,
    pub reference: Option<String>,
    /// Whether `reference` may go on into a sub-folder, as in GitHub's tree URLs. Only the list of
    /// refs tells where one ends and the other begins.
    pub is_tree: bool,
}

impl Repository {
    /// The repository of Cline's official plugins.
    pub fn official() -> Self {
        Self {
            url: "https://github.com/cline/plugins.git".to_owned(),
            host: "github.com".to_owned(),
            path: "cline/plugins".to_owned(),
            reference: None,
            is_tree: false,
        }
    }

    pub(super) fn parse(text: &str, base: &Path) -> Result<Self> {
        let (origin, rest) = split_origin(text, base)?;
        let host = host_of(&origin)?;
        let tree = split_tree(&rest).filter(|_| host.ends_with("github.com"));
        let (path, reference) = match (tree, rest.split_once('#').or(rest.split_once('@'))) {
            (Some((path, tree)), _) => (path, Some(percent_decode_str(tree).decode_utf8_lossy())),
            (None, Some((path, name))) => (path.trim_end_matches('/'), Some(name.into())),
            (None, None) => (rest.as_str(), None),
        };

        let url = format!("{origin}{path}");
        let path = path.trim_matches('/');
        let is_malformed =
            |name: &str| name.is_empty() || name.starts_with('-') || name.contains('#');
        let fault = if path.contains('@') {
            "has two refs; give one, after @ or #"
        } else if path.is_empty() {
            "names no repository; write it as host/owner/repository"
        } else if reference.as_deref().is_some_and(is_malformed) {
            "is followed by something that is not a branch, tag or commit"
        } else {
            return Ok(Self {
                url,
                host,
                path: path.strip_suffix(".git").unwrap_or(path).to_owned(),
                reference: reference.map(String::from),
                is_tree: tree.is_some(),
            });
        };
        Err(failure(format!("{url} {fault}")))
    }

    pub(super) fn spelling(&self) -> String {
        let url = &self.url;
        match &self.reference {
            Some(tree) if self.is_tree => format!("{url}/tree/{tree}"),
            Some(reference) => format!("{url}@{reference}"),
            None => url.clone(),
        }
    }
}

/// Whether the text can be nothing but a repository.
pub fn is_git(text: &str) -> bool {
    ["git:", "git+", "ssh://"]
        .iter()
        .any(|prefix| text.starts_with(prefix))
        || scp_parts(text).is_some()
}

/// Splits `user@host:path` at the colon.
fn scp_parts(text: &str) -> Option<(&str, &str)> {
    let (address, path) = text.split_once(':')?;
    (address.contains('@') && !address.contains('/') && !address.starts_with('-'))
        .then_some((address, path))
}

/// Splits the text into its origin (`scheme://authority/` or `user@host:`) and the path and ref.
fn split_origin(text: &str, base: &Path) -> Result<(String, String)> {
    let text = text
        .strip_prefix("git:")
        .filter(|rest| !rest.starts_with("//"))
        .unwrap_or(text);
    let text = text.strip_prefix("git+").unwrap_or(text);
    // npm also writes `ssh://git@host:owner/repo`, which is not a URL.
    let scp = text
        .strip_prefix("ssh://")
        .filter(|_| Url::parse(text).is_err())
        .unwrap_or(text);
    match (scp_parts(scp), text.split_once("://")) {
        (Some((address, path)), _) => Ok((format!("{address}:"), path.to_owned())),
        (None, Some((scheme @ ("http" | "https" | "ssh" | "git" | "file"), rest))) => {
            let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
            Ok((format!("{scheme}://{authority}/"), path.to_owned()))
        }
        (None, Some((scheme, _))) => Err(failure(format!(
            "git cannot fetch over {scheme:?}; use https or ssh"
        ))),
        (None, None) if is_path(text) => {
            let folder = absolute(&base.join(text));
            split_origin(&format!("file://{}", folder.display()), base)
        }
        (None, None) => split_origin(&format!("https://{text}"), base),
    }
}

fn host_of(origin: &str) -> Result<String> {
    Ok(match scp_parts(origin) {
        Some((address, _)) => address
            .rsplit('@')
            .next()
            .unwrap_or_default()
            .to_lowercase(),
        None => parse_url(origin)?
            .host_str()
            .unwrap_or("localhost")
            .to_owned(),
    })
}

/// Splits `owner/repository/tree/rest` into `owner/repository` and `rest`.
fn split_tree(path: &str) -> Option<(&str, &str)> {
    let (repository, tree) = path.split(['?', '#']).next()?.split_once("/tree/")?;
    (repository.matches('/').count() == 1 && !repository.contains('@'))
        .then(|| (repository, tree.trim_end_matches('/')))
}
