//! The entries in one plugin's cache folder: compiled source, export names and V8 bytecode.
//!
//! An entry's checksum is seeded with the hash of its source, so a stale entry and a damaged one
//! both miss, and both are overwritten.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use deno_runtime::code_cache::{CodeCache, CodeCacheType};
use serde::Serialize;
use serde::de::DeserializeOwned;
use twox_hash::XxHash3_128;
use url::Url;

use crate::store::checked_file;

pub fn hash(text: &str) -> u64 {
    XxHash3_128::oneshot(text.as_bytes()) as u64
}

#[derive(Clone)]
pub struct Cache {
    folder: Option<Arc<Path>>,
}

impl Cache {
    /// With no folder, every lookup misses and nothing is kept.
    pub fn new(folder: Option<PathBuf>) -> Self {
        let folder = folder.map(Arc::from);
        Self { folder }
    }

    pub fn is_enabled(&self) -> bool {
        self.folder.is_some()
    }

    pub fn get(&self, kind: &str, url: &Url, source_hash: u64) -> Option<Vec<u8>> {
        checked_file::read(
            &self.folder.as_ref()?.join(file_name(kind, url)),
            source_hash,
        )
    }

    /// Best effort: a cache that cannot be written only costs time.
    pub fn put(&self, kind: &str, url: &Url, source_hash: u64, data: &[u8]) {
        if let Some(folder) = &self.folder {
            let _ = checked_file::write(
                &folder.join(file_name(kind, url)),
                folder,
                source_hash,
                data,
            );
        }
    }

    /// What `derive` makes of `source`, from the cache if it is there.
    pub fn derived<T: Serialize + DeserializeOwned, E>(
        &self,
        kind: &str,
        url: &Url,
        source: &str,
        derive: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let source_hash = hash(source);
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

fn file_name(kind: &str, url: &Url) -> String {
    format!("{:016x}.{kind}", hash(url.as_str()))
}

/// The bytecode of what `require` loads.
impl CodeCache for Cache {
    fn get_sync(&self, url: &Url, _: CodeCacheType, source_hash: u64) -> Option<Vec<u8>> {
        self.get("cjs", url, source_hash)
    }

    fn set_sync(&self, url: Url, _: CodeCacheType, source_hash: u64, data: &[u8]) {
        self.put("cjs", &url, source_hash, data);
    }
}
