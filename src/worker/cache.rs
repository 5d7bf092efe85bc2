//! The entries in one plugin's cache folder: compiled source, export names and V8 bytecode.
//!
//! An entry is the data and then a checksum. The checksum is seeded with the hash of the source,
//! so a stale entry and a damaged one both miss, and both are overwritten.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use deno_runtime::code_cache::{CodeCache, CodeCacheType};
use serde::Serialize;
use serde::de::DeserializeOwned;
use twox_hash::XxHash3_128;
use url::Url;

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
        let mut data = fs::read(self.folder.as_ref()?.join(file_name(kind, url))).ok()?;
        let (body, stored) = data.split_last_chunk()?;
        if *stored != checksum(source_hash, body) {
            return None;
        }
        data.truncate(body.len());
        Some(data)
    }

    /// Best effort: a cache that cannot be written only costs time.
    pub fn put(&self, kind: &str, url: &Url, source_hash: u64, data: &[u8]) {
        let Some(folder) = &self.folder else { return };
        let write = || -> io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(data)?;
            file.write_all(&checksum(source_hash, data))?;
            file.persist(folder.join(file_name(kind, url)))?;
            Ok(())
        };
        let _ = write();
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

fn checksum(source_hash: u64, data: &[u8]) -> [u8; 16] {
    XxHash3_128::oneshot_with_seed(source_hash, data).to_le_bytes()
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
