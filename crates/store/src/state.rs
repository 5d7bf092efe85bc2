//! The folders that plugins' processes are given under `<cline dir>/clinch`.
//!
//! ```text
//! bin/<binary>/node                        a link to the worker binary: `process.execPath`
//! cache/                                   compiled code, and downloads
//! changes/<plugin folder>.json             the journal of an unfinished change
//! data/<plugin>/                           whatever the plugin keeps
//! data/<plugin>.servers/<server>/          the same for its MCP servers, and their npm caches
//! jobs/<plugin><random>.json               the record of each keeper that is running
//! ```

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, io};

use clinch_base::files::{At, RealPath, children, create_private, real_path};
use clinch_base::{Error, files};
use clinch_sandbox::jobs::Registration;
use serde::Serialize;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::cache;
use super::cache::Cache;
use crate::jobs;
use crate::owner::{Owner, OwnerId};

const SERVERS: &str = "servers";
/// How many records of its loads one plugin may have.
const LOAD_RECORDS: u8 = 64;

pub struct State {
    root: PathBuf,
    node_link: PathBuf,
    build: String,
    has_added_to_cache: AtomicBool,
    _temporary: Option<TempDir>,
}

impl State {
    /// Uses a temporary folder if Cline's cannot be written, as in a read-only container.
    pub fn open(cline: &Path, binary: &Path) -> Result<Self, Error> {
        let build = build_of(binary)?;
        let mut root = cline.join("clinch");
        let mut temporary = None;
        let node_link = link_node(&root, binary).or_else(|_| {
            root = temporary
                .insert(TempDir::with_prefix("clinch-")?)
                .path()
                .to_owned();
            link_node(&root, binary)
        });
        let node_link = node_link.map_err(|error| {
            let cause = format!("neither this nor a temporary folder can be written: {error}");
            Error::file(cline, cause)
        })?;
        Ok(Self {
            root,
            node_link,
            build,
            has_added_to_cache: AtomicBool::new(false),
            _temporary: temporary,
        })
    }

    pub fn node_link(&self) -> &Path {
        &self.node_link
    }

    /// The user's `PATH`, and last our `node`: it is found on a machine without one, and a real one
    /// still wins.
    pub fn search_path(&self) -> OsString {
        let inherited = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let own = self.node_link.parent().map(Path::to_owned);
        env::join_paths(env::split_paths(&inherited).chain(own)).unwrap_or(inherited.clone())
    }

    /// A plugin's lasting folder. `None` if it cannot be made.
    pub fn data_folder(&self, owner: &OwnerId) -> Option<RealPath> {
        real_folder(&data(&self.root, owner))
    }

    /// The lasting folder of one of a plugin's MCP servers. It is not inside the plugin's, where a link could be
    /// put in its place.
    pub fn server_folder(&self, owner: &OwnerId, server: &str) -> Option<RealPath> {
        let servers = data(&self.root, owner).with_extension(SERVERS);
        real_folder(&servers.join(name_for(Path::new(server))))
    }

    /// The folder of the keepers' records. `None` if it cannot be made.
    pub fn jobs_folder(&self) -> Option<PathBuf> {
        real_folder(&jobs::folder(&self.root)).map(PathBuf::from)
    }

    /// What a keeper needs in order to keep a record. `None` if the folder cannot be made.
    pub fn registration(&self, owner: &Owner, workspace: &Path) -> Option<Registration> {
        Some(Registration {
            folder: self.jobs_folder()?,
            owner: name_of_owner(&owner.id),
            plugin: owner.name(),
            workspace: workspace.to_string_lossy().into_owned(),
        })
    }

    /// Where the host keeps what the plugin at this real path registered in some `setting`. It lies
    /// beside the folders that the plugin can write, and goes when they do.
    pub fn load_record(&self, entry: &Path, setting: u8) -> PathBuf {
        let plugin = Cache::within(&self.root).compiled().join(name_for(entry));
        plugin.join(format!("load-{}", setting % LOAD_RECORDS))
    }

    /// Tells this build of the worker from others.
    pub fn build(&self) -> &str {
        &self.build
    }

    /// The cache folder for this plugin as it is now. Bytecode is trusted input, and the
    /// plugin can write it; so no other plugin, other `contents`, other build or other `grants` get
    /// the same folder. `None` if it cannot be made.
    ///
    /// `lasting` is the entry's lasting path, which is `entry` unless that is still in staging.
    pub fn cache_folder(
        &self,
        lasting: &Path,
        entry: &Path,
        contents: &impl Serialize,
        grants: &impl Serialize,
    ) -> Option<RealPath> {
        let plugin = Cache::within(&self.root).compiled().join(name_for(lasting));
        let mut hasher = Sha256::new_with_prefix(&self.build);
        let package = entry
            .ancestors()
            .find(|folder| folder.join("package.json").is_file());
        let manifests = package
            .iter()
            .flat_map(|folder| ["package.json", "package-lock.json"].map(|name| folder.join(name)));
        let manifests =
            manifests.filter_map(|file| Some(files::read_text(&file).ok()??.into_bytes()));
        for bytes in manifests.chain([serde_json::to_vec(contents).ok()?]) {
            hasher.update(bytes.len().to_le_bytes());
            hasher.update(bytes);
        }
        let folder = plugin.join(short(hasher));
        if !folder.is_dir() {
            // Earlier versions go, so that editing a plugin does not fill the disk.
            for path in children(&plugin).iter().filter(|path| **path != folder) {
                let _ = fs::remove_dir_all(path);
            }
            create_private(&folder).ok()?;
            cache::note_origin(&plugin, &self.build, lasting);
            self.has_added_to_cache.store(true, Ordering::Relaxed);
        }
        cache::touch(&plugin);
        real_folder(&folder.join(short(Sha256::new_with_prefix(
            serde_json::to_vec(grants).ok()?,
        ))))
    }
}

impl Drop for State {
    /// Trims the cache now, when the plugins have written their bytecode and nobody waits for a result.
    fn drop(&mut self) {
        if *self.has_added_to_cache.get_mut() {
            Cache::within(&self.root).trim();
        }
    }
}

/// Tells builds apart without reading the binary.
pub fn build_of(binary: &Path) -> Result<String, Error> {
    let unusable = |error| {
        Error::file(
            binary,
            format!("{error}; the worker must be a clinch binary"),
        )
    };
    let file = binary.metadata().map_err(unusable)?;
    Ok(format!(
        "{} {} {}",
        file.size(),
        file.mtime(),
        file.mtime_nsec()
    ))
}

/// Takes the lock that is held while one of clinch's own files is read, changed and replaced.
pub fn lock(cline: &Path) -> Result<File, Error> {
    let path = cline.join("clinch");
    let folder = create_private(&path).and_then(|()| File::open(&path));
    folder
        .and_then(|folder| folder.lock().map(|()| folder))
        .at(&path)
}

pub fn remove_data(cline: &Path, owner: &OwnerId) -> Result<(), Error> {
    let folder = data(&cline.join("clinch"), owner);
    [folder.with_extension(SERVERS), folder]
        .iter()
        .try_for_each(|folder| files::remove(folder).at(folder))
}

fn data(root: &Path, owner: &OwnerId) -> PathBuf {
    root.join("data").join(name_of_owner(owner))
}

pub(crate) fn name_of_owner(owner: &OwnerId) -> String {
    name_for(Path::new(owner.as_str()))
}

fn real_folder(folder: &Path) -> Option<RealPath> {
    (folder.is_dir() || create_private(folder).is_ok()).then(|| real_path(folder))
}

fn link_node(root: &Path, binary: &Path) -> io::Result<PathBuf> {
    let folder = root.join("bin").join(name_for(binary));
    let link = folder.join("node");
    if fs::read_link(&link).is_ok_and(|target| target == binary) {
        return Ok(link);
    }
    create_private(&folder)?;
    // Renamed into place, since another clinch may be doing the same.
    let staged = tempfile::Builder::new().make_in(&folder, |path| symlink(binary, path))?;
    staged.persist(&link)?;
    Ok(link)
}

pub(crate) fn name_for(path: &Path) -> String {
    short(Sha256::new_with_prefix(path.as_os_str().as_encoded_bytes()))
}

fn short(hasher: Sha256) -> String {
    format!("{:.32x}", hasher.finalize())
}
