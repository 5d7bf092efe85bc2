//! The thread that is waiting in a system call: its memory, its folders and its descriptors.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rustix::fs::{Mode, readlink};
use rustix::io::Errno;
use rustix::process::{Pid, umask};

use super::Result;
use crate::os::linux::procfs;
use crate::os::linux::syscall::{errno, syscall_result};

/// No page is smaller, so a read that stays within this cannot run off the end of a mapping.
const PAGE: u64 = 4096;
/// Most paths are shorter.
const FIRST_READ: u64 = 256;

#[derive(Clone, Copy)]
pub struct Caller {
    pub thread: Pid,
    /// The notification's.
    pub id: u64,
}

impl Caller {
    pub fn bytes(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let local = libc::iovec {
            iov_base: bytes.as_mut_ptr().cast(),
            iov_len: length,
        };
        let remote = libc::iovec {
            iov_base: address as _,
            iov_len: length,
        };
        // SAFETY: the local buffer has that length.
        let count =
            unsafe { libc::process_vm_readv(self.thread.as_raw_pid(), &local, 1, &remote, 1, 0) };
        match syscall_result(count as i64) {
            Ok(count) if count as usize == length => {}
            // Some containers refuse that call, and allow the slower way.
            Err(Errno::PERM | Errno::NOSYS) => {
                let memory = File::open(self.entry("mem")).map_err(errno)?;
                memory
                    .read_exact_at(&mut bytes, address)
                    .map_err(|_| Errno::FAULT)?;
            }
            _ => return Err(Errno::FAULT),
        }
        Ok(bytes)
    }

    pub fn array<const N: usize>(&self, address: u64) -> Result<[u8; N]> {
        self.bytes(address, N)?.try_into().map_err(|_| Errno::FAULT)
    }

    /// Reads `N` fields of 64 bits.
    pub fn words<const N: usize>(&self, address: u64) -> Result<[u64; N]> {
        let bytes = self.bytes(address, N * 8)?;
        Ok(std::array::from_fn(|index| {
            u64::from_ne_bytes(bytes.as_chunks().0[index])
        }))
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        let local = libc::iovec {
            iov_base: bytes.as_ptr() as _,
            iov_len: bytes.len(),
        };
        let remote = libc::iovec {
            iov_base: address as _,
            iov_len: bytes.len(),
        };
        // SAFETY: the local buffer has that length, and is only read.
        let count =
            unsafe { libc::process_vm_writev(self.thread.as_raw_pid(), &local, 1, &remote, 1, 0) };
        match syscall_result(count as i64) {
            Err(Errno::PERM | Errno::NOSYS) => File::options()
                .write(true)
                .open(self.entry("mem"))
                .and_then(|memory| memory.write_all_at(bytes, address))
                .map_err(|_| Errno::FAULT),
            result => result.map(drop),
        }
    }

    /// Reads a C string that is no longer than a path may be.
    pub fn text(&self, address: u64) -> Result<OsString> {
        let mut text = Vec::new();
        while text.len() < libc::PATH_MAX as usize {
            let next = address.wrapping_add(text.len() as u64);
            let most = if text.is_empty() { FIRST_READ } else { PAGE };
            let piece = self.bytes(next, most.min(PAGE - next % PAGE) as usize)?;
            let end = memchr::memchr(0, &piece);
            text.extend(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() {
                return Ok(OsString::from_vec(text));
            }
        }
        Err(Errno::NAMETOOLONG)
    }

    /// The link in `/proc` to one of its descriptors, or to its current folder.
    pub fn descriptor(&self, number: i32) -> PathBuf {
        match number {
            libc::AT_FDCWD => self.entry("cwd"),
            _ => self.entry(&format!("fd/{number}")),
        }
    }

    /// The path of the folder that a descriptor stands for.
    pub fn folder(&self, number: i32) -> Result<PathBuf> {
        let path = readlink(self.descriptor(number), Vec::new()).map_err(|_| Errno::BADF)?;
        let path = PathBuf::from(OsString::from_vec(path.into_bytes()));
        if path.is_absolute() {
            Ok(path)
        } else {
            Err(Errno::NOTDIR)
        }
    }

    pub fn process(&self) -> Result<Pid> {
        procfs::pid_field(&self.status()?, "Tgid:").ok_or(Errno::SRCH)
    }

    /// Takes on its `umask`, before making a file for it. Only the broker's own thread makes any.
    pub fn lend_umask(&self) -> Result<()> {
        let mask: String = procfs::field(&self.status()?, "Umask:").ok_or(Errno::SRCH)?;
        // The owner's own rights are kept, for the reason in `folder_mode`.
        umask(Mode::from_raw_mode(
            u32::from_str_radix(&mask, 8).unwrap_or(0o077) & 0o277,
        ));
        Ok(())
    }

    fn status(&self) -> Result<String> {
        procfs::read(self.thread, "status").ok_or(Errno::SRCH)
    }

    fn entry(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.thread).into()
    }
}
