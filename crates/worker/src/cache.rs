//! The entries in one plugin's cache folder: compiled source, export names and V8 bytecode.
//!
//! An entry's checksum is seeded with the hash of its source, so a stale entry and a damaged one
//! both miss, and both are overwritten.

use std::path::PathBuf;
use std::sync::Arc;

use clinch_base::checked_file;
use serde::Serialize;
use serde::de::DeserializeOwned;
use twox_hash::XxHash3_128;
use url::Url;

pub const EXPORT_NAMES: &str = "exports";

pub fn hash(text: impl AsRef<[u8]>) -> u64 {
    XxHash3_128::oneshot(text.as_ref()) as u64
}

#[derive(Clone, Default)]
pub struct Cache(Option<Arc<CacheFolder>>);

struct CacheFolder {
    folder: PathBuf,
    /// Modules are named relative to this, so that a cache still serves a plugin that has moved.
    entry: Url,
}

impl CacheFolder {
    fn path(&self, kind: &str, url: &Url) -> PathBuf {
        let name = self
            .entry
            .make_relative(url)
            .unwrap_or_else(|| url.to_string());
        self.folder.join(format!("{:016x}.{kind}", hash(&name)))
    }
}

impl Cache {
    /// With no folder, as by default, every lookup misses and nothing is kept.
    pub fn new(folder: Option<PathBuf>, entry: Url) -> Self {
        Self(folder.map(|folder| Arc::new(CacheFolder { folder, entry })))
    }

    pub fn is_enabled(&self) -> bool {
        self.0.is_some()
    }

    pub fn get(&self, kind: &str, url: &Url, source_hash: u64) -> Option<Vec<u8>> {
        checked_file::read(&self.0.as_ref()?.path(kind, url), source_hash)
    }

    /// Ignores errors, since a cache that cannot be written only costs time.
    pub fn put(&self, kind: &str, url: &Url, source_hash: u64, data: &[u8]) {
        if let Some(cache) = &self.0 {
            let _ = checked_file::write(&cache.path(kind, url), &cache.folder, source_hash, data);
        }
    }

    /// Gives what `derive` makes of `source`, from the cache if it is there.
    pub fn derived<T: Serialize + DeserializeOwned, E>(
        &self,
        kind: &str,
        url: &Url,
        source: &str,
        derive: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        // Compiled code holds its own URL, so it is stale if the file moves. A list of names is
        // not.
        let source_hash = hash(source)
            ^ if kind == EXPORT_NAMES {
                0
            } else {
                hash(url.as_str())
            };
        let cached = self.get(kind, url, source_hash);
        if let Some(value) = cached.and_then(|data| serde_json::from_slice(&data).ok()) {
            return Ok(value);
        }
        let value = derive()?;
        if let Ok(data) = serde_json::to_vec(&value) {
            self.put(kind, url, source_hash, &data);
        }
        Ok(value)
    }
}
