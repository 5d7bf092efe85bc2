//! Keeps one broker's rename from landing in the middle of another's work.
//!
//! A plugin can have two keepers at once, such as a job's and a session's. Only a rename can change
//! where a folder that has been judged lies, so brokers share a lock that a rename takes alone.

use std::fs::File;
use std::path::Path;

pub struct Turns(Option<File>);

pub struct Turn<'a>(Option<&'a File>);

impl Turns {
    /// No plugin can open `folder`, and so none can hold the others up.
    pub fn new(folder: Option<&Path>) -> Self {
        Self(folder.and_then(|folder| File::open(folder).ok()))
    }

    pub fn shared(&self) -> Turn<'_> {
        Turn(self.0.as_ref().filter(|file| file.lock_shared().is_ok()))
    }

    pub fn alone(&self) -> Turn<'_> {
        Turn(self.0.as_ref().filter(|file| file.lock().is_ok()))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let _ = self.0.map(File::unlock);
    }
}
