//! Finds the line on which a value that was seen at run time is written.

use std::ops::Range;

use super::Location;
use super::facts::{Mark, SourceFile, Survey};

/// Locates an object in the source. If the object was not found, `within` is `None` and `location`
/// is the registering call or the export.
#[derive(Clone)]
pub struct Place<'a> {
    pub location: Location,
    within: Option<(&'a SourceFile, Range<usize>)>,
}

impl Survey {
    /// Where the entry exports its plugin.
    pub fn export(&self) -> Location {
        match self.files.first() {
            Some(file) => at(file, file.export.unwrap_or(0)),
            None => Location::new("".into(), "", 1, 1),
        }
    }

    /// A property of the plugin, its manifest or its hooks; or else the export.
    pub fn field(&self, key: &str, value: Option<&str>) -> Location {
        let found = self
            .marks(key, value)
            .next()
            .or_else(|| self.marks(key, None).next());
        found.map_or_else(|| self.export(), |(file, mark)| at(file, mark.span.start))
    }

    /// The object whose `key` is `name`, and which was registered by the call at `call`.
    pub fn object(&self, key: &str, name: &str, call: Option<&Location>) -> Place<'_> {
        let marks: Vec<_> = self.marks(key, Some(name)).collect();
        // If several objects match, the first one at or after the call's line is chosen.
        let follows_call = |(file, mark): &&(&SourceFile, &Mark)| {
            call.is_some_and(|call| {
                call.file == file.path && at(file, mark.span.start).line >= call.line
            })
        };
        match marks
            .iter()
            .find(follows_call)
            .or(marks.first().filter(|_| marks.len() == 1))
        {
            Some((file, mark)) => Place {
                location: at(file, mark.span.start),
                within: Some((file, mark.object.clone())),
            },
            None => Place {
                location: call.cloned().unwrap_or_else(|| self.export()),
                within: None,
            },
        }
    }

    /// The first place at which some text is written; or else the export.
    pub fn mention(&self, texts: &[&str]) -> Location {
        let find = |text: &&str| {
            self.files
                .iter()
                .find_map(|file| Some(at(file, file.text.find(text)?)))
        };
        texts
            .iter()
            .filter(|text| !text.is_empty())
            .find_map(find)
            .unwrap_or_else(|| self.export())
    }

    fn marks(&self, key: &str, value: Option<&str>) -> impl Iterator<Item = (&SourceFile, &Mark)> {
        let all = self
            .files
            .iter()
            .flat_map(|file| file.marks.iter().map(move |mark| (file, mark)));
        all.filter(move |(_, mark)| {
            mark.key == key && value.is_none_or(|value| mark.value.as_deref() == Some(value))
        })
    }
}

impl Place<'_> {
    /// Follows the keys into the object, passing over those that are not written there.
    pub fn inner<'k>(&self, keys: impl IntoIterator<Item = &'k str>) -> Location {
        let Some((file, mut range)) = self.within.clone() else {
            return self.location.clone();
        };
        let mut start = None;
        for key in keys {
            let inside = file
                .marks
                .iter()
                .filter(|mark| mark.key == key && range.contains(&mark.object.start));
            // The largest object is the outermost.
            if let Some(mark) = inside.min_by_key(|mark| std::cmp::Reverse(mark.object.len())) {
                (start, range) = (Some(mark.span.start), mark.span.clone());
            }
        }
        start.map_or_else(|| self.location.clone(), |start| at(file, start))
    }
}

fn at(file: &SourceFile, offset: usize) -> Location {
    Location::at(file.path.clone(), &file.text, offset)
}
