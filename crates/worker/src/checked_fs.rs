//! The real file system, behind the checker. Deno's own checks do not follow links, and would refuse
//! to `stat` what Landlock lets any program `stat`.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use clinch_base::files::children;
use clinch_base::footprint;
use deno_runtime::deno_fs::{FileSystem, FsDirEntry, FsFileType, FsReadDirRc, OpenOptions, RealFs};
use deno_runtime::deno_io::fs::{File, FsResult, FsStat, FsStatFs};
use deno_runtime::deno_permissions::{CheckedPath, CheckedPathBuf};

use clinch_sandbox::FileUse::{ChangeTree, MakeFolder, Read, Write};

use super::checker::{self, check_file, check_name, check_redirection, note_lookup};

#[derive(Debug)]
pub struct CheckedFs;

fn check_open(path: &Path, options: OpenOptions) -> io::Result<()> {
    let OpenOptions {
        write,
        create,
        truncate,
        append,
        create_new,
        custom_flags,
        ..
    } = options;
    let changing = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;
    let changes = write
        || create
        || truncate
        || append
        || create_new
        || custom_flags.is_some_and(|flags| flags & changing != 0);
    check_file(path, if changes { Write } else { Read })
}

/// Removing a file that does not exist fails by itself, so that needs no check.
fn check_remove(path: &Path) -> io::Result<()> {
    path.symlink_metadata()
        .map_or(Ok(()), |_| check_name(path, path))
}

/// Where no broker sees each step of a recursive removal, all that it would remove is checked first.
fn check_removal(path: &Path, is_recursive: bool) -> io::Result<()> {
    check_remove(path)?;
    let is_unseen = is_recursive && checker::get().is_some_and(|it| !it.is_kernel_enforced);
    let inside = (is_unseen && !path.is_symlink()).then(|| children(path));
    inside
        .iter()
        .flatten()
        .try_for_each(|path| check_removal(path, true))
}

/// Whatever is not a plain file takes all the paths through it along.
fn check_whole(path: &Path) -> io::Result<()> {
    match path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        true => check_redirection(),
        false => Ok(()),
    }
}

/// Each row is an operation's two names, its paths, its other arguments, and what is checked first.
macro_rules! operations {
    ($($blocking:ident $awaited:ident ($($path:ident),+; $($name:ident: $kind:ty),*) -> $output:ty { $($check:expr),* })*) => {
        #[async_trait::async_trait(?Send)]
        impl FileSystem for CheckedFs {
            $(
                fn $blocking(&self, $($path: &CheckedPath,)+ $($name: $kind),*) -> FsResult<$output> {
                    $($check?;)*
                    RealFs.$blocking($($path,)+ $($name),*)
                }

                async fn $awaited(&self, $($path: CheckedPathBuf,)+ $($name: $kind),*) -> FsResult<$output> {
                    $($check?;)*
                    RealFs.$awaited($($path,)+ $($name),*).await
                }
            )*

            fn cwd(&self) -> FsResult<PathBuf> {
                RealFs.cwd()
            }

            fn tmp_dir(&self) -> FsResult<PathBuf> {
                RealFs.tmp_dir()
            }

            fn chdir(&self, path: &CheckedPath) -> FsResult<()> {
                RealFs.chdir(path)
            }

            fn umask(&self, mask: Option<u32>) -> FsResult<u32> {
                RealFs.umask(mask)
            }

            fn exists_sync(&self, path: &CheckedPath) -> bool {
                footprint::note_path(path);
                note_lookup(path).is_ok() && RealFs.exists_sync(path)
            }

            async fn exists_async(&self, path: CheckedPathBuf) -> FsResult<bool> {
                note_lookup(&path)?;
                RealFs.exists_async(path).await
            }

            fn read_dir_sync(&self, path: &CheckedPath) -> FsResult<Vec<FsDirEntry>> {
                check_file(path, Read)?;
                RealFs.read_dir_sync(path)
            }

            async fn read_dir_async(&self, path: CheckedPathBuf) -> FsResult<FsReadDirRc> {
                check_file(&path, Read)?;
                RealFs.read_dir_async(path).await
            }

            fn write_file_sync(&self, path: &CheckedPath, options: OpenOptions, data: &[u8]) -> FsResult<()> {
                check_file(path, Write)?;
                RealFs.write_file_sync(path, options, data)
            }

            async fn write_file_async<'a>(&'a self, path: CheckedPathBuf, options: OpenOptions, data: Box<[u8]>) -> FsResult<()> {
                check_file(&path, Write)?;
                RealFs.write_file_async(path, options, data).await
            }
        }
    };
}

operations! {
    stat_sync stat_async (path;) -> FsStat { note_lookup(path.as_ref()) }
    lstat_sync lstat_async (path;) -> FsStat { note_lookup(path.as_ref()) }
    statfs_sync statfs_async (path; bigint: bool) -> FsStatFs {}
    realpath_sync realpath_async (path;) -> PathBuf {}
    read_link_sync read_link_async (path;) -> PathBuf {}

    open_sync open_async (path; options: OpenOptions) -> Rc<dyn File> { check_open(path.as_ref(), options) }
    read_file_sync read_file_async (path; options: OpenOptions) -> Cow<'static, [u8]> { check_open(path.as_ref(), options) }
    truncate_sync truncate_async (path; length: u64) -> () { check_file(path.as_ref(), Write) }
    mkdir_sync mkdir_async (path; recursive: bool, mode: Option<u32>) -> () { check_file(path.as_ref(), MakeFolder) }
    remove_sync remove_async (path; recursive: bool) -> () { check_removal(path.as_ref(), recursive) }
    rmdir_sync rmdir_async (path;) -> () { check_remove(path.as_ref()) }

    copy_file_sync copy_file_async (from, to;) -> () { check_file(from.as_ref(), Read), check_file(to.as_ref(), Write) }
    cp_sync cp_async (from, to;) -> () { check_file(from.as_ref(), Read), check_name(to.as_ref(), from.as_ref()), check_whole(from.as_ref()) }
    rename_sync rename_async (from, to;) -> () { check_remove(from.as_ref()), check_name(to.as_ref(), from.as_ref()), check_whole(from.as_ref()) }
    link_sync link_async (from, to;) -> () { check_file(from.as_ref(), Write), check_name(to.as_ref(), from.as_ref()), check_whole(from.as_ref()) }
    symlink_sync symlink_async (target, path; kind: Option<FsFileType>) -> () { check_file(path.as_ref(), ChangeTree) }

    chmod_sync chmod_async (path; mode: u32) -> () { check_file(path.as_ref(), Write) }
    lchmod_sync lchmod_async (path; mode: u32) -> () { check_name(path.as_ref(), path.as_ref()) }
    chown_sync chown_async (path; user: Option<u32>, group: Option<u32>) -> () { check_file(path.as_ref(), Write) }
    lchown_sync lchown_async (path; user: Option<u32>, group: Option<u32>) -> () { check_name(path.as_ref(), path.as_ref()) }
    utime_sync utime_async (path; used: i64, used_ns: u32, changed: i64, changed_ns: u32) -> () { check_file(path.as_ref(), Write) }
    lutime_sync lutime_async (path; used: i64, used_ns: u32, changed: i64, changed_ns: u32) -> () { check_name(path.as_ref(), path.as_ref()) }
}
