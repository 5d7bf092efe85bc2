//! Lists what is in `<cline dir>/clinch/cache`, and keeps it within its size limit.
//!
//! ```text
//! v1/<plugin>/<contents>/<grants>/  compiled source and bytecode
//! v1/<plugin>/load-<number>         what a load registered, and what that depended on
//! origins/<plugin>                  the build and the entry that those are for
//! downloads-v1/<hash>               a registry's document, or an archive
//! ```

use std::env;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use clinch_base::files::{At, children, create_private, name_of};
use clinch_base::{Error, files};

use super::digest;

const LIMIT_VARIABLE: &str = "CLINCH_CACHE_MIB";
const DEFAULT_LIMIT_MIB: u64 = 1024;
const MAX_UNUSED: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub struct Cache(PathBuf);

/// One download, or everything that was compiled for one plugin.
pub struct Item {
    path: PathBuf,
    pub bytes: u64,
    last_used: SystemTime,
}

impl Cache {
    pub fn of(cline: &Path) -> Self {
        Self::within(&cline.join("clinch"))
    }

    pub(super) fn within(state: &Path) -> Self {
        Self(state.join("cache"))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn compiled(&self) -> PathBuf {
        self.0.join("v1")
    }

    pub fn downloads(&self) -> PathBuf {
        self.0.join("downloads-v1")
    }

    /// Lists the items, the least recently used first.
    pub fn items(&self) -> Vec<Item> {
        let downloads = children(&self.downloads()).into_iter();
        let paths = downloads.filter(|path| path.is_file());
        let paths = paths.chain(children(&self.compiled()));
        let mut items: Vec<_> = paths.filter_map(Item::read).collect();
        items.sort_by_key(|item| item.last_used);
        items
    }

    /// Removes the least recently used items until the rest is within the limit.
    pub fn trim(&self) {
        let (items, limit) = (self.items(), limit());
        let mut total = size(&items);
        for item in items {
            if total > limit && item.remove().is_ok() {
                total -= item.bytes;
            }
        }
    }
}

impl Item {
    fn read(path: PathBuf) -> Option<Self> {
        let files = digest::walk(&path).filter_map(|(_, metadata)| metadata.ok());
        Some(Self {
            bytes: files.map(|file| file.blocks() * 512).sum(),
            last_used: path.symlink_metadata().ok()?.modified().ok()?,
            path,
        })
    }

    /// Whether the item has gone unused for a month, or is for another build or a plugin that is
    /// gone.
    pub fn is_stale(&self, build: &str) -> bool {
        let is_current = || {
            let origin = fs::read_to_string(origin_of(&self.path)).unwrap_or_default();
            let origin = origin.split_once('\n');
            origin.is_some_and(|(made_by, entry)| made_by == build && Path::new(entry).exists())
        };
        self.last_used.elapsed().is_ok_and(|age| age > MAX_UNUSED)
            || self.path.is_dir() && !is_current()
    }

    pub fn remove(&self) -> Result<(), Error> {
        files::remove(&self.path).at(&self.path)?;
        let _ = fs::remove_file(origin_of(&self.path));
        Ok(())
    }
}

pub fn size<'a>(items: impl IntoIterator<Item = &'a Item>) -> u64 {
    items.into_iter().map(|item| item.bytes).sum()
}

/// The cache's size limit in bytes.
pub fn limit() -> u64 {
    let stated = env::var(LIMIT_VARIABLE).ok();
    let mib = stated.and_then(|text| text.trim().parse::<u64>().ok());
    mib.unwrap_or(DEFAULT_LIMIT_MIB).saturating_mul(1 << 20)
}

/// Marks an item as used now.
pub fn touch(path: &Path) {
    let _ = File::open(path).and_then(|item| item.set_modified(SystemTime::now()));
}

/// Records which build and which entry a plugin's `compiled` folder is for.
pub(super) fn note_origin(compiled: &Path, build: &str, entry: &Path) {
    let origin = origin_of(compiled);
    let _ = origin.parent().map(create_private);
    let _ = fs::write(origin, format!("{build}\n{}", entry.display()));
}

fn origin_of(compiled: &Path) -> PathBuf {
    let cache = compiled.ancestors().nth(2).unwrap_or(compiled);
    cache.join("origins").join(name_of(compiled))
}
