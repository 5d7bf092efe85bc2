//! Flushes a whole file system, where that is as safe as flushing many files and is quicker.

use std::fs::{self, File};
use std::io;

use rustix::fs::{fstatfs, syncfs};

/// Fewer files than this are quick to flush one by one.
const MANY_FILES: usize = 256;
/// Flushing one file takes about as long as writing this much.
const KIB_PER_FLUSH: usize = 64;
/// ext4, XFS and Btrfs. On others, such as FUSE, `syncfs` may return before the disk has the data.
const LOCAL: [u32; 3] = [0xEF53, 0x5846_5342, 0x9123_683E];
/// Earlier kernels do not tell `syncfs` of a write that failed.
const FIRST_KERNEL: (u32, u32) = (5, 8);

/// Flushes the file system of `folder`, or gives `None` if its `files` are better flushed singly.
pub(super) fn sync_if_quicker(folder: &File, files: usize) -> Option<io::Result<()>> {
    if files < MANY_FILES || !LOCAL.contains(&(fstatfs(folder).ok()?.f_type as u32)) {
        return None;
    }
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").ok()?;
    let memory = fs::read_to_string("/proc/meminfo").ok()?;
    // It waits for other programs' writes too.
    if version(&release)? < FIRST_KERNEL || unwritten_kib(&memory)? > files * KIB_PER_FLUSH {
        return None;
    }
    // Without a journal, ext4 writes some blocks after it has emptied the disk's own cache.
    let synced = syncfs(folder).map_err(io::Error::from);
    Some(synced.and_then(|()| folder.sync_all()))
}

fn version(release: &str) -> Option<(u32, u32)> {
    let mut numbers = release.split(|it: char| !it.is_ascii_digit());
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

fn unwritten_kib(meminfo: &str) -> Option<usize> {
    let field = |name: &str| {
        let value = meminfo.lines().find_map(|line| line.strip_prefix(name))?;
        value.split_whitespace().next()?.parse::<usize>().ok()
    };
    Some(field("Dirty:")? + field("Writeback:")?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_are_compared_by_number() {
        assert!(version("5.4.0-216-generic\n").unwrap() < FIRST_KERNEL);
        assert!(version("5.15-rc1\n").unwrap() > FIRST_KERNEL);
        assert_eq!(version("unknown"), None);
    }

    #[test]
    fn what_waits_and_what_is_being_written_both_count() {
        let meminfo = "Cached: 9000 kB\nDirty:   120 kB\nWritebackTmp: 7 kB\nWriteback:  30 kB\n";
        assert_eq!(unwritten_kib(meminfo), Some(150));
        assert_eq!(unwritten_kib("Cached: 9000 kB\n"), None);
    }
}
