//! Turns Deno's descriptions of its permission checks into types.
//!
//! Deno's prompter and audit hook are given only strings, and the prompter finds its target only
//! inside a sentence meant for a person. This is the one place that reads them.

use std::path::Path;

/// What Deno is checking.
#[derive(Clone, Copy)]
pub enum Check<'a> {
    Read(&'a Path),
    Write(&'a Path),
    /// The target is a host, perhaps with a port, or a URL.
    Net(&'a str),
    UnixSocket(&'a Path),
    Env(&'a str),
    /// The plugin wants to start a program or load native code.
    Run,
}

impl<'a> Check<'a> {
    /// Reads the arguments of the audit hook.
    pub fn audited(kind: &str, target: &'a str) -> Option<Self> {
        // Deno writes "null" when the whole environment is read.
        Self::new(
            kind,
            Some(target).filter(|target| (kind, *target) != ("env", "null")),
        )
    }

    /// Reads a prompt, which is `<kind> access to "<target>"`, or has no target if it asks for all.
    pub fn prompted(kind: &str, message: &'a str) -> Option<Self> {
        let quoted = message.split_once('"');
        Self::new(kind, quoted.and_then(|(_, rest)| rest.strip_suffix('"')))
    }

    fn new(kind: &str, target: Option<&'a str>) -> Option<Self> {
        Some(match kind {
            "read" => Self::Read(Path::new(target?)),
            "write" => Self::Write(Path::new(target?)),
            "net" => match target?.strip_prefix("unix:") {
                Some(path) => Self::UnixSocket(Path::new(path)),
                None => Self::Net(target?),
            },
            "env" => Self::Env(target?),
            "run" | "ffi" => Self::Run,
            _ => return None,
        })
    }
}

/// The API that a check is made for, as far as that changes the answer.
#[derive(Clone, Copy, PartialEq)]
pub enum Api {
    DnsLookup,
    MakeFolder,
    /// It asks about a file without opening it.
    Metadata,
    Sqlite,
    Other,
}

impl Api {
    /// Takes a name such as `Deno.mkdirSync()` or `node:fs.statfs`.
    pub fn named(name: Option<&str>) -> Self {
        let name = name.unwrap_or_default();
        match name.trim_end_matches("()").trim_end_matches("Sync") {
            "node:dns.lookup" | "node:dns.lookupService" => Self::DnsLookup,
            "Deno.mkdir" => Self::MakeFolder,
            "Deno.stat"
            | "Deno.lstat"
            | "Deno.realPath"
            | "Deno.FsFile.prototype.stat"
            | "node:fs.exists"
            | "node:fs.statfs" => Self::Metadata,
            "node:sqlite" | "node:sqlite.backup" => Self::Sqlite,
            _ => Self::Other,
        }
    }
}
