//! Packages to install. A tree is a JSON object from path to contents: text, or else JSON.

use std::fs;
use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tar::{Builder, EntryType, Header};

use crate::support::{plugin, walk};

/// `base`, with the keys of `more` put over it.
pub fn with(mut base: Value, more: Value) -> Value {
    for (key, value) in more.as_object().unwrap() {
        base[key] = value.clone();
    }
    base
}

/// A package from `name@version` and the rest of its manifest.
pub fn library(id: &str, manifest: Value) -> Value {
    let (name, version) = id.rsplit_once('@').unwrap();
    json!({
        "package.json": with(json!({ "name": name, "version": version }), manifest),
        "index.js": format!("module.exports = {id:?};"),
    })
}

/// The source of a plugin whose tool `who` returns `answer`.
pub fn answering(name: &str, answer: &str) -> String {
    plugin(name, "who", &format!("{answer:?}"))
}

/// A plugin package whose tool `who` returns `id`, which is `name@version`.
pub fn package(id: &str, manifest: Value) -> Value {
    let (name, _) = id.rsplit_once('@').unwrap();
    let entry = json!({ "type": "module", "cline": { "plugins": [{ "paths": ["./index.js"] }] } });
    let library = library(id, with(entry, manifest));
    with(library, json!({ "index.js": answering(name, id) }))
}

pub fn plain(id: &str) -> Value {
    package(id, json!({}))
}

/// A plugin package whose tool `who` returns what `dependency` exports.
pub fn using(id: &str, dependency: &str, range: &str) -> Value {
    let (name, _) = id.rsplit_once('@').unwrap();
    let plugin = plugin(name, "who", "used");
    with(
        package(id, json!({ "dependencies": { dependency: range } })),
        json!({ "index.js": format!("import used from {dependency:?};\n{plugin}") }),
    )
}

fn files(tree: &Value) -> impl Iterator<Item = (&String, String)> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let files = tree.as_object().unwrap().iter();
    files.map(move |(path, contents)| (path, text(contents)))
}

/// Makes `folder` hold the tree and, but for `.git`, nothing else.
pub fn write_tree(folder: &Path, tree: &Value) {
    for path in walk(folder) {
        if !path.starts_with(folder.join(".git")) {
            fs::remove_file(path).unwrap();
        }
    }
    for (path, contents) in files(tree) {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
}

/// A tarball in the making, which checks none of its paths.
pub struct Tarball(Builder<Vec<u8>>);

impl Tarball {
    pub fn of(tree: &Value) -> Self {
        files(tree).fold(Self(Builder::new(Vec::new())), |tarball, (path, text)| {
            tarball.file(&format!("package/{path}"), &text)
        })
    }

    pub fn file(mut self, path: &str, text: &str) -> Self {
        let header = header(EntryType::Regular, path, "", text.len() as u64);
        self.0.append(&header, text.as_bytes()).unwrap();
        self
    }

    pub fn link(mut self, kind: EntryType, path: &str, target: &str) -> Self {
        let header = header(kind, path, target, 0);
        self.0.append(&header, &[][..]).unwrap();
        self
    }

    /// Adds the header of a file and leaves out its contents.
    pub fn claim(mut self, path: &str, size: u64) -> Self {
        let header = header(EntryType::Regular, path, "", size);
        self.0.append(&header, &[][..]).unwrap();
        self
    }

    pub fn bytes(self) -> Vec<u8> {
        gzip(&self.0.into_inner().unwrap())
    }

    pub fn unfinished(self) -> Vec<u8> {
        gzip(self.0.get_ref())
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn header(kind: EntryType, path: &str, target: &str, size: u64) -> Header {
    let mut header = Header::new_gnu();
    let raw = header.as_old_mut();
    raw.name[..path.len()].copy_from_slice(path.as_bytes());
    raw.linkname[..target.len()].copy_from_slice(target.as_bytes());
    header.set_entry_type(kind);
    header.set_mode(0o644);
    header.set_size(size);
    header.set_cksum();
    header
}
