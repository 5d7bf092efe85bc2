//! Stores the OAuth logins that are not kept in Cline's settings, each in a private file.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clinch_base::blocking::blocking;
use clinch_base::files::{At, children, create_private, remove, replace_private};
use clinch_base::{Error, json};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::{Server, Source};

const VERSION: u64 = 1;
const FOLDER: &str = "clinch/logins";
const LOCK_RETRY: Duration = Duration::from_millis(25);

#[derive(Clone)]
pub struct LoginFile {
    pub path: PathBuf,
    /// The server's identity. It is saved with the login, since the server's URL may have changed,
    /// or need a variable that is not set, by the time that the server is removed.
    server: [String; 2],
}

impl LoginFile {
    /// `url` is the server's address with its variables expanded.
    pub fn of(cline_dir: &Path, server: &Server, url: &Url) -> Self {
        let server = identity(&server.source, &server.name);
        let key = Sha256::digest(json!([server[0], server[1], url.as_str()]).to_string());
        let path = cline_dir.join(FOLDER).join(format!("{key:.32x}.json"));
        Self { path, server }
    }

    /// Returns the stored login, or null if there is no such file.
    pub fn read(&self) -> Result<Value, Error> {
        let cause = "it is of an unknown version; delete it, and log in again";
        match json::read_file(&self.path)? {
            Some(mut file) if file["version"] == VERSION => Ok(file["oauth"].take()),
            Some(_) => Err(Error::file(&self.path, cause)),
            None => Ok(Value::Null),
        }
    }

    pub fn write(&self, oauth: &Value) -> Result<(), Error> {
        let contents = json!({ "version": VERSION, "server": self.server, "oauth": oauth });
        self.make_folder()?;
        replace_private(&self.path, &format!("{contents:#}\n"))
    }

    /// Takes the lock that is held during a refresh, since a refresh a token that is used twice may
    /// end the whole login.
    pub async fn lock(&self) -> Result<File, Error> {
        let (this, path) = (self.clone(), lock_of(&self.path));
        let file = blocking(move || this.open_lock()).await?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_RETRY).await,
                Err(TryLockError::Error(error)) => return Err(Error::file(&path, error)),
            }
        }
    }

    fn open_lock(&self) -> Result<File, Error> {
        self.make_folder()?;
        let path = lock_of(&self.path);
        File::create(&path).at(&path)
    }

    fn make_folder(&self) -> Result<(), Error> {
        let folder = self.path.parent().unwrap_or(&self.path);
        create_private(folder).at(folder)
    }
}

/// Deletes a server's logins, for every URL that it has had.
pub fn remove_all(cline_dir: &Path, source: &Source, name: &str) -> Result<(), Error> {
    let server = json!(identity(source, name));
    for path in children(&cline_dir.join(FOLDER)) {
        if matches!(json::read_file(&path), Ok(Some(file)) if file["server"] == server) {
            remove(&path).at(&path)?;
            let _ = remove(&lock_of(&path));
        }
    }
    Ok(())
}

/// Returns the file or the plugin that declares a server, and its name there.
fn identity(source: &Source, name: &str) -> [String; 2] {
    let declarer = match source {
        Source::Cline(path) | Source::User(path) | Source::Project(path) => path.to_string_lossy(),
        Source::Plugin(name) => name.into(),
    };
    [declarer.into_owned(), name.to_owned()]
}

fn lock_of(login: &Path) -> PathBuf {
    login.with_extension("lock")
}
