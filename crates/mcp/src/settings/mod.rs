//! The files that configure MCP servers. `docs/reference/mcp.md` has their format and precedence.

mod change;
mod cline;
mod document;
mod entry;
mod lock;
mod manage;
mod notes;
pub mod project;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use clinch_base::dirs::Dirs;
use clinch_base::files::real_path;
use clinch_base::{Error, ErrorKind};
use clinch_store::permissions::PermissionStore;
use clinch_store::trust::REMEDY;
use serde_json::Value;

pub use self::change::Change;
pub use self::document::edit;
use self::document::{Document, SERVERS};
pub use self::entry::{Kind, TIMEOUT_SECONDS, URL_KEYS, seconds_json, transport_json, url_of};
pub use self::manage::Target;
use super::{Server, Source, Transport};

#[derive(Default)]
pub struct Configured {
    /// One for each name, disabled ones too. An untrusted project's are left out.
    pub servers: Vec<Server>,
    /// Bad files and entries, and a project's file that is not trusted. None stops the other servers.
    pub problems: Vec<Error>,
    /// Those that exist, by precedence.
    pub files: Vec<File>,
}

pub struct File {
    pub path: PathBuf,
    pub source: Source,
    pub entries: Vec<Entry>,
    /// Why it has no entries, if it could not be read.
    pub failure: Option<Error>,
    document: Document,
}

pub struct Entry {
    pub name: String,
    pub line: usize,
    pub server: Result<Server, Error>,
    pub standing: Standing,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    InForce,
    /// Another file's entry has the name.
    Shadowed,
    Untrusted,
}

pub fn read(dirs: &Dirs, workspace: &Path, permissions: &PermissionStore) -> Configured {
    let sources = [Source::Project(project::path(workspace))].into_iter();
    let mut files: Vec<_> = (sources.chain(own_sources(dirs)))
        .filter(|source| first_name_for(source.clone(), dirs) == *source)
        .filter_map(File::read)
        .collect();

    let mut configured = Configured::default();
    if let [first, own @ ..] = &mut files[..]
        && first.is_project()
    {
        configured.problems = project::hold_back(first, own, permissions);
    }
    let mut taken = HashSet::new();
    for file in &mut files {
        configured.problems.extend(file.failure.clone());
        if let Some(line) = file.document.outline.repeated_key {
            let cause = "this key repeats an earlier one, which is ignored; remove one of them";
            configured.problems.push(at_line(&file.path, line, cause));
        }
        let entries = file.entries.iter_mut();
        for entry in entries.filter(|entry| entry.standing == Standing::InForce) {
            // A bad entry holds its name too, or a slip would bring up another server in its place.
            match (taken.insert(entry.name.clone()), &entry.server) {
                (false, _) => entry.standing = Standing::Shadowed,
                (true, Ok(server)) => configured.servers.push(server.clone()),
                (true, Err(error)) => configured.problems.push(error.clone()),
            }
        }
    }
    configured.files = files;
    configured
}

/// The user's own files, by precedence.
fn own_sources(dirs: &Dirs) -> [Source; 2] {
    [
        Source::Cline(dirs.mcp_settings.clone()),
        Source::User(dirs.user_mcp()),
    ]
}

/// One file may go by two names: in the home folder, for one, the project's is the user's.
pub fn first_name_for(source: Source, dirs: &Dirs) -> Source {
    let real = source.path().map(real_path);
    own_sources(dirs)
        .into_iter()
        .find(|other| other.path().map(real_path) == real)
        .unwrap_or(source)
}

impl Configured {
    /// The server of that name, disabled or not. The error says why there is none.
    pub fn server(&self, name: &str) -> Result<&Server, Error> {
        match self.find(name)? {
            (file, entry) if entry.standing == Standing::Untrusted => {
                let cause = format!("MCP server {name:?} is not trusted; {REMEDY}");
                Err(project::untrusted(&file.path, &cause))
            }
            (_, entry) => entry.server.as_ref().map_err(Error::clone),
        }
    }

    /// The entry that the name means: the one in force, or else any.
    pub fn find(&self, name: &str) -> Result<(&File, &Entry), Error> {
        let named = self.entries().filter(|(_, entry)| entry.name == name);
        let found = named.min_by_key(|(_, entry)| entry.standing != Standing::InForce);
        found.ok_or_else(|| {
            // It may well be in a file that cannot be read.
            let failure = self.files.iter().find_map(|file| file.failure.clone());
            let known = self.entries().map(|(_, entry)| entry.name.as_str());
            failure.unwrap_or_else(|| {
                Error::not_found(format!("there is no MCP server {name:?}"), name, known)
            })
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = (&File, &Entry)> {
        self.files
            .iter()
            .flat_map(|file| file.entries.iter().map(move |entry| (file, entry)))
    }
}

impl File {
    fn read(source: Source) -> Option<Self> {
        let path = source.path()?.to_owned();
        let (document, failure) = match Document::read(&path) {
            Ok(document) => (document?, None),
            Err(error) => (Document::default(), Some(error)),
        };
        let entries = document.entries.iter().map(|(name, value)| {
            let line_of = |keys: &[&str]| {
                document
                    .outline
                    .line_of(&[&[SERVERS, name.as_str()], keys].concat())
            };
            Entry {
                name: name.clone(),
                line: line_of(&[]),
                server: entry::parse(name, value, &source).map_err(|fault| {
                    at_line(
                        &path,
                        line_of(&fault.keys),
                        &format!("MCP server {name:?}: {}", fault.cause),
                    )
                }),
                standing: Standing::InForce,
            }
        });
        Some(Self {
            entries: entries.collect(),
            path,
            source,
            failure,
            document,
        })
    }

    pub fn is_project(&self) -> bool {
        matches!(self.source, Source::Project(_))
    }

    /// Not as it is reached, if it goes through the `mcp-remote` bridge.
    pub fn written_transport(&self, entry: &Entry) -> Option<Transport> {
        entry::transport(self.raw(entry)).ok()
    }

    /// An entry as it is written.
    pub fn raw(&self, entry: &Entry) -> &Value {
        &self.document.entries[&entry.name]
    }
}

fn at_line(path: &Path, line: usize, cause: &str) -> Error {
    Error::new(
        ErrorKind::Configuration,
        format!("{}:{line}: {cause}", path.display()),
    )
}
