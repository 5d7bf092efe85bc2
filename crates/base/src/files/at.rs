//! Adds a path to I/O errors.

use std::io;
use std::path::Path;

use crate::Error;

/// Names the file in an I/O error.
pub trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|error| Error::io(path, error))
    }
}
