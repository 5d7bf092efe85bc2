//! The real file system, behind the checker. Deno's own checks do not follow links, and would refuse
//! to `stat` what Landlock lets any program `stat`.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use deno_runtime::deno_fs::{FileSystem, FsDirEntry, FsFileType, FsReadDirRc, OpenOptions, RealFs};
use deno_runtime::deno_io::fs::{File, FsResult, FsStat, FsStatFs};
use deno_runtime::deno_permissions::{CheckedPath, CheckedPathBuf};

use super::checker::Use::{MakeFolder, Name, Read, Write};
use super::checker::{file, look};

#[derive(Debug)]
pub struct CheckedFs;

fn open(path: &Path, options: OpenOptions) -> io::Result<()> {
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
    file(path, if changes { Write } else { Read })
}

/// What is not there cannot be removed, whoever asks.
fn remove(path: &Path) -> io::Result<()> {
    path.symlink_metadata().map_or(Ok(()), |_| file(path, Name))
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
                look(path).is_ok() && RealFs.exists_sync(path)
            }

            async fn exists_async(&self, path: CheckedPathBuf) -> FsResult<bool> {
                look(&path)?;
                RealFs.exists_async(path).await
            }

            fn read_dir_sync(&self, path: &CheckedPath) -> FsResult<Vec<FsDirEntry>> {
                file(path, Read)?;
                RealFs.read_dir_sync(path)
            }

            async fn read_dir_async(&self, path: CheckedPathBuf) -> FsResult<FsReadDirRc> {
                file(&path, Read)?;
                RealFs.read_dir_async(path).await
            }

            fn write_file_sync(&self, path: &CheckedPath, options: OpenOptions, data: &[u8]) -> FsResult<()> {
                file(path, Write)?;
                RealFs.write_file_sync(path, options, data)
            }

            async fn write_file_async<'a>(&'a self, path: CheckedPathBuf, options: OpenOptions, data: Box<[u8]>) -> FsResult<()> {
                file(&path, Write)?;
                RealFs.write_file_async(path, options, data).await
            }
        }
    };
}

operations! {
    stat_sync stat_async (path;) -> FsStat { look(path.as_ref()) }
    lstat_sync lstat_async (path;) -> FsStat { look(path.as_ref()) }
    statfs_sync statfs_async (path; bigint: bool) -> FsStatFs {}
    realpath_sync realpath_async (path;) -> PathBuf {}
    read_link_sync read_link_async (path;) -> PathBuf {}

    open_sync open_async (path; options: OpenOptions) -> Rc<dyn File> { open(path.as_ref(), options) }
    read_file_sync read_file_async (path; options: OpenOptions) -> Cow<'static, [u8]> { open(path.as_ref(), options) }
    truncate_sync truncate_async (path; length: u64) -> () { file(path.as_ref(), Write) }
    mkdir_sync mkdir_async (path; recursive: bool, mode: Option<u32>) -> () { file(path.as_ref(), MakeFolder) }
    remove_sync remove_async (path; recursive: bool) -> () { remove(path.as_ref()) }
    rmdir_sync rmdir_async (path;) -> () { remove(path.as_ref()) }

    copy_file_sync copy_file_async (from, to;) -> () { file(from.as_ref(), Read), file(to.as_ref(), Write) }
    cp_sync cp_async (from, to;) -> () { file(from.as_ref(), Read), file(to.as_ref(), Name) }
    rename_sync rename_async (from, to;) -> () { remove(from.as_ref()), file(to.as_ref(), Name) }
    link_sync link_async (from, to;) -> () { file(from.as_ref(), Write), file(to.as_ref(), Name) }
    symlink_sync symlink_async (target, path; kind: Option<FsFileType>) -> () { file(path.as_ref(), Name) }

    chmod_sync chmod_async (path; mode: u32) -> () { file(path.as_ref(), Write) }
    lchmod_sync lchmod_async (path; mode: u32) -> () { file(path.as_ref(), Name) }
    chown_sync chown_async (path; user: Option<u32>, group: Option<u32>) -> () { file(path.as_ref(), Write) }
    lchown_sync lchown_async (path; user: Option<u32>, group: Option<u32>) -> () { file(path.as_ref(), Name) }
    utime_sync utime_async (path; used: i64, used_ns: u32, changed: i64, changed_ns: u32) -> () { file(path.as_ref(), Write) }
    lutime_sync lutime_async (path; used: i64, used_ns: u32, changed: i64, changed_ns: u32) -> () { file(path.as_ref(), Name) }
}
