//! Reads the text files that people write.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::{Error, bom};

const MAX_FILE_MIB: u64 = 16;

/// Reads a UTF-8 file without its byte order mark. Returns `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>, Error> {
    Ok(read_text_with_bom(path)?.map(bom::strip_owned))
}

/// Reads as [`read_text`] does, for a caller that has to know about a byte order mark.
pub fn read_text_with_bom(path: &Path) -> Result<Option<String>, Error> {
    use io::ErrorKind::{InvalidData, NotADirectory, NotFound};
    let limit = MAX_FILE_MIB << 20;
    let read = || {
        // Opening a named pipe would block.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file; move it away"));
        }
        io::read_to_string(File::open(path)?.take(limit + 1))
    };
    match read() {
        Ok(text) if text.len() as u64 > limit => Err(Error::file(
            path,
            format!("it is over the limit of {MAX_FILE_MIB} MiB"),
        )),
        Ok(text) => Ok(Some(text)),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        Err(error) if error.kind() == InvalidData => {
            Err(Error::file(path, "it is not UTF-8 text; save it as UTF-8"))
        }
        Err(error) => Err(Error::file(path, error)),
    }
}
