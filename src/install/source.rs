//! Where a plugin or a dependency comes from, and how that is spelled.

use std::path::{Path, PathBuf};

use deno_semver::VersionReq;
use percent_encoding::percent_decode_str;
use url::Url;

use super::{Result, failure, redact};
use crate::files::relative;
use crate::store::dirs::absolute;

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// One `.ts` or `.js` file, over https.
    File(Url),
    Git(Repository),
    /// A folder of Cline's own collection.
    Official(String),
    /// `range` may also be a tag, or empty.
    Npm {
        name: String,
        range: String,
    },
    TarballUrl {
        url: Url,
        name: Option<String>,
    },
    TarballPath(PathBuf),
    Local(PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Repository {
    /// As git takes it.
    pub url: String,
    pub host: String,
    /// Without `.git`.
    pub path: String,
    pub reference: Option<String>,
    /// Whether `reference` may go on into a sub-folder, as in GitHub's tree URLs. Only the list of
    /// refs tells where one ends and the other begins.
    pub is_tree: bool,
}

/// What `--npm` or `--git` says that a source is.
#[derive(Clone, Copy)]
pub enum Kind {
    Npm,
    Git,
}

impl Source {
    /// `base` is what a relative path starts from.
    pub fn parse(text: &str, kind: Option<Kind>, base: &Path) -> Result<Self> {
        let text = text.trim();
        let is_http = text.starts_with("https://") || text.starts_with("http://");
        match kind {
            _ if text.is_empty() => Err(failure(
                "the source is empty; give a path, a URL or npm:<name>",
            )),
            _ if has_raw_password(text) => Err(failure(
                "the source's password has a space or a quotation mark; write them as %20 and %22",
            )),
            Some(Kind::Npm) => npm(text.strip_prefix("npm:").unwrap_or(text), base),
            Some(Kind::Git) => git(text, base),
            None if text.starts_with("npm:") => npm(&text[4..], base),
            None if is_path(text) || text.starts_with("file:") => local(text, base),
            None if is_http => http(text, base),
            None if is_git(text) => git(text, base),
            None if is_slug(text) => Ok(Self::Official(text.to_owned())),
            None if text.contains("://") => Err(failure(format!(
                "{text} has a scheme that clinch cannot fetch; use https, ssh or git"
            ))),
            None if looks_like_a_host(text) && !base.join(text).exists() => Err(failure(format!(
                "{text} is not a file or folder; if it is a repository, add --git or https://"
            ))),
            None => local(text, base),
        }
    }

    /// A dependency's specifier in `package.json`. `None` for one that the registry resolves.
    pub fn of_dependency(specifier: &str, base: &Path) -> Option<Result<Self>> {
        let text = specifier.trim();
        if let Some(path) = local_dependency(text) {
            return Some(local(path, base));
        }
        let hosted = |host: &str, rest: &str| git(&format!("https://{host}/{rest}"), base);
        let address = text.split('#').next().unwrap_or_default();
        Some(
            match text
                .split_once(':')
                .filter(|(scheme, _)| !scheme.contains('#'))
            {
                Some(("npm", _)) => return None,
                Some(("github", rest)) => hosted("github.com", rest),
                Some(("gitlab", rest)) => hosted("gitlab.com", rest),
                Some(("bitbucket", rest)) => hosted("bitbucket.org", rest),
                Some(("http" | "https", rest)) => {
                    let is_project_page =
                        rest.starts_with("//github.com/") && address.matches('/').count() == 4;
                    if address.ends_with(".git") || is_project_page {
                        git(text, base)
                    } else {
                        parse_url(text).map(|url| Self::TarballUrl { url, name: None })
                    }
                }
                Some(_) if is_git(text) => git(text, base),
                Some(_) => Err(failure(format!(
                    "the specifier {text:?} is not one that npm can install; use a version, a URL or file:"
                ))),
                None if address.contains('/') => hosted("github.com", text),
                None => return None,
            },
        )
    }

    /// A spelling that parses back to this source, less its credentials. With `project`, a path is
    /// relative to that, so that it holds in another checkout.
    pub fn spelling(&self, project: Option<&Path>) -> String {
        let path = |path: &Path| match project.map(|project| relative(project, path)) {
            Some(path) if path.starts_with("..") || path == Path::new(".") => {
                path.display().to_string()
            }
            Some(path) => format!("./{}", path.display()),
            None => path.display().to_string(),
        };
        redact(&match self {
            Self::File(url) => url.to_string(),
            Self::Git(repository) => repository.spelling(),
            Self::Official(slug) => slug.clone(),
            Self::Npm { name, range } if range.is_empty() => format!("npm:{name}"),
            Self::Npm { name, range } => format!("npm:{name}@{range}"),
            Self::TarballUrl {
                url,
                name: Some(name),
            } => format!("npm:{name}@{url}"),
            Self::TarballUrl { url, name: None } => format!("npm:{url}"),
            Self::TarballPath(file) => path(file),
            Self::Local(folder) => path(folder),
        })
    }

    /// Whether it is a working folder, as opposed to a package that has been built and packed.
    pub fn is_unpacked(&self) -> bool {
        matches!(self, Self::Git(_) | Self::Official(_) | Self::Local(_))
    }

    /// Whether the same spelling may give other content tomorrow, with no version to tell by.
    pub fn is_mutable(&self) -> bool {
        !matches!(self, Self::Git(_) | Self::Official(_) | Self::Npm { .. })
    }

    pub fn is_on_this_machine(&self) -> bool {
        match self {
            Self::Local(_) | Self::TarballPath(_) => true,
            Self::Git(repository) => repository.url.starts_with("file:"),
            _ => false,
        }
    }
}

impl Repository {
    fn spelling(&self) -> String {
        let url = &self.url;
        let text = match &self.reference {
            Some(tree) if self.is_tree => format!("{url}/tree/{tree}"),
            Some(reference) => format!("{url}@{reference}"),
            None => url.clone(),
        };
        match Source::parse(&text, None, Path::new("/")) {
            Ok(Source::Git(_)) => text,
            _ => format!("git:{text}"),
        }
    }
}

/// The path in a dependency's specifier, if it is one.
pub fn local_dependency(specifier: &str) -> Option<&str> {
    let path = specifier
        .strip_prefix("file:")
        .or(specifier.strip_prefix("link:"));
    path.or(is_path(specifier).then_some(specifier))
}

/// By npm's rules, near enough, and never a path that climbs.
pub fn is_package_name(name: &str) -> bool {
    let is_part = |part: &str| {
        let is_safe = |c: char| c.is_ascii_alphanumeric() || "-._~!*'()".contains(c);
        !part.is_empty()
            && !part.starts_with('.')
            && part != "node_modules"
            && part.chars().all(is_safe)
    };
    match name.strip_prefix('@').map(|scoped| scoped.split_once('/')) {
        Some(parts) => parts.is_some_and(|(scope, name)| is_part(scope) && is_part(name)),
        None => is_part(name),
    }
}

/// Splits `name@rest`, where the name may have a scope.
pub fn split_name(spec: &str) -> (&str, &str) {
    match spec.match_indices('@').find(|(index, _)| *index > 0) {
        Some((index, _)) => (&spec[..index], &spec[index + 1..]),
        None => (spec, ""),
    }
}

pub fn file_name(url: &Url) -> String {
    let last = url.path().rsplit('/').next().unwrap_or_default();
    percent_decode_str(last).decode_utf8_lossy().into_owned()
}

fn is_path(text: &str) -> bool {
    text.starts_with(['.', '/']) || text.starts_with("~/") || text == "~"
}

/// One that could not be told from the words around it, and so would show in a message.
fn has_raw_password(text: &str) -> bool {
    let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
    let authority = rest.split('/').next().unwrap_or_default();
    let user = authority.rsplit_once('@').unwrap_or_default().0;
    user.contains(':') && user.contains([' ', '"', '\n'])
}

fn is_git(text: &str) -> bool {
    ["git:", "git+", "ssh://"]
        .iter()
        .any(|prefix| text.starts_with(prefix))
        || scp_parts(text).is_some()
}

fn is_slug(text: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty()
            && word
                .bytes()
                .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'))
    };
    text.split('-').all(is_word)
}

fn is_tarball(name: &str) -> bool {
    [".tgz", ".tar.gz", ".tar"]
        .iter()
        .any(|ending| name.ends_with(ending))
}

fn looks_like_a_host(text: &str) -> bool {
    text.split('/').count() >= 3
        && text
            .split('/')
            .next()
            .is_some_and(|first| first.contains('.'))
}

/// `user@host` and the rest, of `user@host:path`.
fn scp_parts(text: &str) -> Option<(&str, &str)> {
    let (address, path) = text.split_once(':')?;
    (address.contains('@') && !address.contains('/') && !address.starts_with('-'))
        .then_some((address, path))
}

/// Does not quote the text: one that fails to parse cannot be redacted.
fn parse_url(text: &str) -> Result<Url> {
    Url::parse(text).map_err(|error| failure(format!("the source is not a valid URL: {error}")))
}

fn local(text: &str, base: &Path) -> Result<Source> {
    let path = if text.starts_with("file://") {
        parse_url(text)?
            .to_file_path()
            .map_err(|()| failure(format!("{text} is not a path on this machine")))?
    } else if let Ok(rest) = Path::new(text).strip_prefix("~") {
        std::env::home_dir()
            .ok_or_else(|| failure("there is no home folder; set HOME"))?
            .join(rest)
    } else {
        base.join(text.strip_prefix("file:").unwrap_or(text))
    };
    let path = absolute(&path);
    Ok(if is_tarball(text) && !path.is_dir() {
        Source::TarballPath(path)
    } else {
        Source::Local(path)
    })
}

fn npm(spec: &str, base: &Path) -> Result<Source> {
    let is_location = |text: &str| {
        is_path(text)
            || ["file:", "http://", "https://"]
                .iter()
                .any(|scheme| text.starts_with(scheme))
    };
    let (name, rest) = match split_name(spec) {
        _ if is_location(spec) || is_tarball(spec) && base.join(spec).is_file() => (None, spec),
        (name, rest) if is_package_name(name) => (Some(name.to_owned()), rest),
        _ => {
            return Err(failure(format!(
                "{spec:?} is not an npm package; write npm:name or npm:@scope/name@range"
            )));
        }
    };
    match name {
        Some(name) if !is_location(rest) => match VersionReq::parse_from_npm(rest) {
            Ok(_) => Ok(Source::Npm {
                name,
                range: rest.to_owned(),
            }),
            Err(_) => Err(failure(format!(
                "{rest:?} is neither a version range nor a tag"
            ))),
        },
        name if rest.starts_with("http") && rest.contains("://") => Ok(Source::TarballUrl {
            url: parse_url(rest)?,
            name,
        }),
        _ => local(rest, base),
    }
}

fn http(text: &str, base: &Path) -> Result<Source> {
    let mut url = parse_url(text)?;
    let name = file_name(&url);
    let segments: Vec<_> = url.path().split('/').skip(1).collect();
    let is_github = matches!(url.host_str(), Some("github.com" | "www.github.com"));
    let raw = match segments.as_slice() {
        [owner, repository, "blob" | "raw", rest @ ..] if is_github && rest.len() >= 2 => {
            Some(format!(
                "https://raw.githubusercontent.com/{owner}/{repository}/{}",
                rest.join("/")
            ))
        }
        _ => None,
    };
    // A ref such as `feature/next.js` does not make a repository a file.
    let has_reference = url.path().contains(".git@");
    let is_code = (name.ends_with(".ts") || name.ends_with(".js")) && !has_reference;
    if is_tarball(&name) && !has_reference {
        return Ok(Source::TarballUrl { url, name: None });
    }
    if !is_code && (raw.is_some() || url.host_str() == Some("raw.githubusercontent.com")) {
        return Err(failure(format!(
            "{url} is not a .ts or .js file; to install its repository, give that URL"
        )));
    }
    if !is_code || is_github && raw.is_none() {
        return git(text, base);
    }
    if url.scheme() != "https" {
        return Err(failure(format!(
            "{url} is not encrypted; a plugin file must come over https"
        )));
    }
    url.set_fragment(None);
    Ok(Source::File(raw.map_or(Ok(url), |raw| parse_url(&raw))?))
}

fn git(text: &str, base: &Path) -> Result<Source> {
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
    let (prefix, rest) = match (scp_parts(scp), text.split_once("://")) {
        (Some((address, path)), _) => (format!("{address}:"), path.to_owned()),
        (None, Some((scheme @ ("http" | "https" | "ssh" | "git" | "file"), rest))) => {
            let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
            (format!("{scheme}://{authority}/"), path.to_owned())
        }
        (None, Some((scheme, _))) => {
            return Err(failure(format!(
                "git cannot fetch over {scheme:?}; use https or ssh"
            )));
        }
        (None, None) if is_path(text) => {
            return git(
                &format!("file://{}", absolute(&base.join(text)).display()),
                base,
            );
        }
        (None, None) => return git(&format!("https://{text}"), base),
    };
    let host = match scp_parts(&prefix) {
        Some((address, _)) => address
            .rsplit('@')
            .next()
            .unwrap_or_default()
            .to_lowercase(),
        None => parse_url(&prefix)?
            .host_str()
            .unwrap_or("localhost")
            .to_owned(),
    };

    let (mut path, mut reference) = match rest.split_once('#').or(rest.split_once('@')) {
        Some((path, reference)) => (path.trim_end_matches('/'), Some(reference.to_owned())),
        None => (rest.as_str(), None),
    };
    let tree = rest
        .split(['?', '#'])
        .next()
        .and_then(|path| path.split_once("/tree/"));
    let tree = tree.filter(|(path, _)| {
        host.ends_with("github.com") && path.matches('/').count() == 1 && !path.contains('@')
    });
    if let Some((repository, tree)) = tree {
        path = repository;
        reference = Some(
            percent_decode_str(tree.trim_end_matches('/'))
                .decode_utf8_lossy()
                .into_owned(),
        );
    }
    let url = format!("{prefix}{path}");
    if path.contains('@') {
        return Err(failure(format!(
            "{url} has two refs; give one, after @ or #"
        )));
    }
    let path = path.trim_matches('/');
    if path.is_empty() {
        return Err(failure(format!(
            "{url} names no repository; write it as host/owner/repository"
        )));
    }
    if reference
        .as_ref()
        .is_some_and(|name| name.is_empty() || name.starts_with('-') || name.contains('#'))
    {
        return Err(failure(format!(
            "{url} is followed by something that is not a branch, tag or commit"
        )));
    }
    let path = path.strip_suffix(".git").unwrap_or(path).to_owned();
    Ok(Source::Git(Repository {
        url,
        host,
        path,
        reference,
        is_tree: tree.is_some(),
    }))
}

#[cfg(test)]
mod tests;
