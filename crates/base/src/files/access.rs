//! Gives a new file the owner, mode, ACL and extended attributes of the one that it replaces.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;

use xattr::FileExt;

/// These vouch for the old contents, and a write in place would void them too.
const OF_CONTENTS: [&str; 3] = ["security.capability", "security.evm", "security.ima"];

/// Does nothing if there is no file at `from`.
pub fn copy(from: &Path, to: &File) -> io::Result<()> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let from = match File::options().read(true).custom_flags(flags).open(from) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    let metadata = from.metadata()?;
    // Only root may give a file away, and only a member may give it to a group.
    let _ = fchown(to, Some(metadata.uid()), Some(metadata.gid()))
        .or_else(|_| fchown(to, None, Some(metadata.gid())));
    copy_attributes(&from, to)?;
    to.set_permissions(metadata.permissions())
}

fn copy_attributes(from: &File, to: &File) -> io::Result<()> {
    let (wanted, present) = (attributes(from)?, attributes(to)?);
    // A new file inherits its folder's default ACL, which the old one may not have had.
    let unwanted = present.keys().filter(|name| !wanted.contains_key(*name));
    // In reverse, `user.*` comes before the ACL, which can take away the right to set them.
    for name in wanted.keys().rev().chain(unwanted) {
        let outcome = match wanted.get(name) {
            value if value == present.get(name) => Ok(()),
            Some(value) => to.set_xattr(name, value),
            None => to.remove_xattr(name),
        };
        // The rest are the system's own labels, which it may let nobody set.
        let name = name.to_string_lossy();
        if name.starts_with("system.") || name.starts_with("user.") {
            let explain = |error| format!("its attribute {name} cannot be kept: {error}");
            outcome.map_err(|error| io::Error::new(error.kind(), explain(error)))?;
        }
    }
    Ok(())
}

fn attributes(file: &File) -> io::Result<BTreeMap<OsString, Vec<u8>>> {
    let names = match file.list_xattr() {
        Err(error) if error.raw_os_error() == Some(libc::ENOTSUP) => return Ok(BTreeMap::new()),
        names => names?,
    };
    let mut attributes = BTreeMap::new();
    for name in names.filter(|name| OF_CONTENTS.iter().all(|other| name != other)) {
        attributes.extend(file.get_xattr(&name)?.map(|value| (name, value)));
    }
    Ok(attributes)
}
