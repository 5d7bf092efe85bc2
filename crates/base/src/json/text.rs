//! JSON that is kept as text. A tool's input and output take this form on their way through the
//! host, since a parsed value can be forty times their size.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use serde_transcode::{Transcoder, transcode};

/// The most values in an update, an event or a built-in tool's input, which have to be parsed.
const MAX_PARSED_VALUES: usize = 100_000;

/// One value, spelled as `serde_json` writes it: valid, and with no spaces. Cloning it is cheap.
#[derive(Clone, Serialize)]
#[serde(transparent)]
pub struct Text(Arc<Box<RawValue>>);

/// A value in a [`Text`]. Its parts are found by reading it, each time that they are asked for.
#[derive(Clone, Copy, PartialEq)]
pub struct View<'a>(&'a str);

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

/// An array's items, or an object's keys and values in turn.
pub struct Parts<'a>(&'a str);

pub struct Members<'a>(Parts<'a>);

impl Text {
    /// # Panics
    /// If [`try_of`](Self::try_of) fails.
    pub fn of(value: &(impl Serialize + ?Sized)) -> Self {
        Self::try_of(value).expect("it has a JSON form")
    }

    /// For a map from outside, which may start with a key that `serde_json` keeps for itself.
    pub fn try_of(value: &(impl Serialize + ?Sized)) -> serde_json::Result<Self> {
        to_raw_value(value).map(|raw| Self(Arc::new(raw)))
    }

    pub fn view(&self) -> View<'_> {
        View(self.0.get())
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    pub fn to_value(&self) -> Value {
        self.view().to_value()
    }

    /// Parses it, unless it has too many values.
    pub fn to_bounded_value(&self) -> serde_json::Result<Value> {
        let mut left = MAX_PARSED_VALUES;
        if self.as_str().len() > left && self.view().count_down(&mut left).is_none() {
            let cause = format!("it has over {MAX_PARSED_VALUES} values, which is the limit");
            return Err(serde_json::Error::custom(cause));
        }
        Ok(self.to_value())
    }

    /// The same memory, as bytes.
    pub fn to_bytes(&self) -> Bytes {
        Bytes::from_owner(self.clone())
    }

    /// Writes it with line breaks and indentation.
    pub fn write_pretty(&self, writer: impl std::io::Write) -> serde_json::Result<()> {
        let mut reader = serde_json::Deserializer::from_str(self.as_str());
        serde_json::to_writer_pretty(writer, &Transcoder::new(&mut reader))
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut bytes = Vec::new();
        transcode(deserializer, &mut serde_json::Serializer::new(&mut bytes))
            .map_err(D::Error::custom)?;
        let text = String::from_utf8(bytes).map_err(D::Error::custom)?;
        let raw = RawValue::from_string(text).map_err(D::Error::custom)?;
        Ok(Self(Arc::new(raw)))
    }
}

impl From<Value> for Text {
    fn from(value: Value) -> Self {
        Self::of(&value)
    }
}

impl From<View<'_>> for Text {
    fn from(view: View) -> Self {
        Self::of(&view)
    }
}

impl AsRef<[u8]> for Text {
    fn as_ref(&self) -> &[u8] {
        self.as_str().as_bytes()
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl<'a> View<'a> {
    pub fn source(self) -> &'a str {
        self.0
    }

    pub fn kind(self) -> Kind {
        match self.0.as_bytes()[0] {
            b'n' => Kind::Null,
            b't' | b'f' => Kind::Boolean,
            b'"' => Kind::String,
            b'[' => Kind::Array,
            b'{' => Kind::Object,
            _ => Kind::Number,
        }
    }

    pub fn as_string(self) -> Option<Cow<'a, str>> {
        let inner = self.0.strip_prefix('"')?.strip_suffix('"')?;
        match inner.contains('\\') {
            true => serde_json::from_str(self.0).ok().map(Cow::Owned),
            false => Some(Cow::Borrowed(inner)),
        }
    }

    /// Nothing, unless it is an array.
    pub fn items(self) -> Parts<'a> {
        Parts(self.0.strip_prefix('[').unwrap_or_default())
    }

    /// Nothing, unless it is an object.
    pub fn members(self) -> Members<'a> {
        Members(Parts(self.0.strip_prefix('{').unwrap_or_default()))
    }

    /// Of members with the same key, the last counts, as in JavaScript.
    pub fn get(self, key: &str) -> Option<Self> {
        let found = self.members().filter(|(name, _)| name == key).last();
        found.map(|(_, value)| value)
    }

    /// What JavaScript's `if` would make of it.
    pub fn is_truthy(self) -> bool {
        !matches!(self.0, "null" | "false" | "\"\"" | "0" | "0.0" | "-0.0")
    }

    pub fn to_value(self) -> Value {
        serde_json::from_str(self.0).unwrap_or_default()
    }

    fn count_down(self, left: &mut usize) -> Option<()> {
        *left = left.checked_sub(1)?;
        let mut parts = self.items().chain(self.members().map(|(_, value)| value));
        parts.try_for_each(|part| part.count_down(left))
    }
}

impl Serialize for View<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue = serde_json::from_str(self.0).map_err(serde::ser::Error::custom)?;
        raw.serialize(serializer)
    }
}

impl<'a> Iterator for Parts<'a> {
    type Item = View<'a>;

    fn next(&mut self) -> Option<View<'a>> {
        let part = match self.0.as_bytes().first()? {
            b']' | b'}' => return None,
            b'"' | b'[' | b'{' => {
                let mut reader = serde_json::Deserializer::from_str(self.0);
                <&RawValue>::deserialize(&mut reader).ok()?.get()
            }
            _ => {
                &self.0[..self
                    .0
                    .bytes()
                    .position(|it| matches!(it, b',' | b']' | b'}'))?]
            }
        };
        // A comma, a colon or the closing bracket follows.
        self.0 = &self.0[part.len() + 1..];
        Some(View(part))
    }
}

impl<'a> Iterator for Members<'a> {
    type Item = (Cow<'a, str>, View<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        Some((self.0.next()?.as_string()?, self.0.next()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::read::tests::random_value;

    fn rebuilt(view: View) -> Value {
        match view.kind() {
            Kind::Array => view.items().map(rebuilt).collect(),
            Kind::Object => view.members().map(|(key, it)| (key, rebuilt(it))).collect(),
            Kind::String => view.as_string().into(),
            _ => view.to_value(),
        }
    }

    #[test]
    fn a_text_has_the_parts_of_its_value() {
        let mut rng = fastrand::Rng::with_seed(15);
        for _ in 0..2000 {
            let value = random_value(&mut rng, 4);
            let text: Text = serde_json::from_str(&format!("{value:#}")).unwrap();
            assert_eq!(text.as_str(), value.to_string());
            assert_eq!(rebuilt(text.view()), value);
            let mut pretty = Vec::new();
            text.write_pretty(&mut pretty).unwrap();
            assert_eq!(pretty, format!("{value:#}").as_bytes());
        }
    }
}
