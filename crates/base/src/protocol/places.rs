//! Finds the line on which a value that was seen at run time is written.

use std::ops::Range;

use serde_json::Value;

use super::Location;
use super::facts::{Literal, Mark, Return, SourceFile, Survey};
use super::hook_result::{SPREAD, UNKNOWN};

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

    /// The first string in the source that `matches`.
    pub fn literal(&self, matches: impl Fn(&Literal) -> bool) -> Option<Location> {
        self.files.iter().find_map(|file| {
            let literal = file
                .vocabulary
                .literals
                .iter()
                .find(|literal| matches(literal))?;
            Some(at(file, literal.offset))
        })
    }

    /// A property with that key. One that lies after `start` is preferred.
    pub fn key(&self, key: &str, start: &Location) -> Option<Location> {
        let marks = self.marks(key, None).take(100);
        let places = marks.map(|(file, mark)| at(file, mark.span.start));
        places.min_by_key(|place| place.file != start.file || place.line < start.line)
    }

    /// The `return` that gave `result` in the handler at `handler`, or else `handler`. `None` stands
    /// for an object of which nothing is known.
    pub fn return_of(&self, handler: &Location, result: Option<&Value>) -> Location {
        let find = || {
            let (file, function) = self.mark_at(handler)?;
            let only = |fits: &dyn Fn(&&Return) -> bool| {
                let all = Vec::from_iter(function.returns.iter().filter(fits));
                (all.len() == 1).then(|| at(file, all[0].offset))
            };
            only(&|it| has_form_of(&it.value, result))
                .or_else(|| only(&|it| it.value == UNKNOWN || has_form_of(&it.value, result)))
        };
        find().unwrap_or_else(|| handler.clone())
    }

    /// Whether `place` lies in the text of the property at `property`.
    pub fn lies_in(&self, place: &Location, property: &Location) -> bool {
        self.mark_at(property).is_some_and(|(file, mark)| {
            let lines = property.line..=at(file, mark.span.end).line;
            place.file == file.path && lines.contains(&place.line)
        })
    }

    /// The first string that `matches`. One that lies after `start` is preferred.
    pub fn literal_after(
        &self,
        start: &Location,
        matches: impl Fn(&Literal) -> bool,
    ) -> Option<Location> {
        let own = self.mark_at(start).and_then(|(file, mark)| {
            let mut literals = file.vocabulary.literals.iter();
            let literal = literals.find(|it| it.offset > mark.span.start && matches(it))?;
            Some(at(file, literal.offset))
        });
        own.or_else(|| self.literal(matches))
    }

    /// Where a name that nothing declares is first used.
    pub fn free_name(&self, name: &str) -> Option<Location> {
        let find = |file| Some(at(file, *file.vocabulary.free_names.get(name)?));
        self.files.iter().find_map(find)
    }

    /// Whether the place is in the plugin's own code, or in the source that it was built from.
    pub fn contains(&self, place: &Location) -> bool {
        self.files.iter().any(|file| file.path == place.file)
            || place.file.iter().all(|name| name != "node_modules")
    }

    pub fn has_alternative_to(&self, key: &str) -> bool {
        (self.files.iter()).any(|file| file.vocabulary.alternatives.contains(key))
    }

    pub fn tests(&self, key: &str) -> bool {
        (self.files.iter()).any(|file| file.vocabulary.tested.contains(key))
    }

    fn mark_at(&self, place: &Location) -> Option<(&SourceFile, &Mark)> {
        let file = self.files.iter().find(|file| file.path == place.file)?;
        let lines = file.text.split_inclusive('\n').take(place.line);
        let ends = lines.fold(0..0, |last, line| last.end..last.end + line.len());
        let mut near = file.marks.iter().filter(|it| ends.contains(&it.span.start));
        Some((file, near.find(|it| at(file, it.span.start) == *place)?))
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

fn has_form_of(written: &Value, result: Option<&Value>) -> bool {
    match (written, result) {
        _ if written == UNKNOWN => false,
        (Value::Object(members), Some(Value::Object(seen))) => {
            members.contains_key(SPREAD) || seen.keys().all(|key| members.contains_key(key))
        }
        (_, Some(seen)) => std::mem::discriminant(written) == std::mem::discriminant(seen),
        (_, None) => written.is_object() || written.is_array(),
    }
}

fn at(file: &SourceFile, offset: usize) -> Location {
    Location::at(file.path.clone(), &file.text, offset)
}
