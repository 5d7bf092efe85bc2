//! A message that is built around [`Text`]s, and is written without copying them.

use std::cell::RefCell;
use std::io::{self, Write};
use std::{mem, ptr};

use bytes::Bytes;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::ser::Formatter;

use super::Text;

/// A shorter text costs less to copy than to write by itself.
const MIN_SHARED_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub enum Tree {
    Value(Value),
    Text(Text),
    Array(Vec<Tree>),
    Object(Vec<(String, Tree)>),
}

impl Tree {
    pub fn object<const N: usize>(members: [(&str, Self); N]) -> Self {
        Self::Object(members.map(|(key, value)| (key.to_owned(), value)).into())
    }

    /// This object with one more member, or with another value for one.
    pub fn with(mut self, key: &str, value: impl Into<Self>) -> Self {
        self.set(key, value);
        self
    }

    /// It does nothing unless this is an object that was not given as text.
    pub fn set(&mut self, key: &str, value: impl Into<Self>) {
        if let Self::Value(Value::Object(fields)) = self {
            let fields = mem::take(fields).into_iter();
            *self = Self::Object(fields.map(|(key, it)| (key, it.into())).collect());
        }
        if let Self::Object(fields) = self {
            match fields.iter_mut().find(|(name, _)| name == key) {
                Some((_, old)) => *old = value.into(),
                None => fields.push((key.to_owned(), value.into())),
            }
        }
    }

    /// A member that is held as a parsed value.
    pub fn value_mut(&mut self, key: &str) -> Option<&mut Value> {
        match self {
            Self::Value(value) => value.get_mut(key),
            Self::Object(fields) => match fields.iter_mut().find(|(name, _)| name == key)? {
                (_, Self::Value(value)) => Some(value),
                _ => None,
            },
            Self::Text(_) | Self::Array(_) => None,
        }
    }

    pub fn texts(&self) -> Vec<&Text> {
        match self {
            Self::Value(_) => Vec::new(),
            Self::Text(text) => vec![text],
            Self::Array(items) => items.iter().flat_map(Self::texts).collect(),
            Self::Object(fields) => fields.iter().flat_map(|(_, it)| it.texts()).collect(),
        }
    }
}

impl From<Value> for Tree {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl From<Text> for Tree {
    fn from(text: Text) -> Self {
        Self::Text(text)
    }
}

impl Serialize for Tree {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Value(value) => value.serialize(serializer),
            Self::Text(text) => text.serialize(serializer),
            Self::Array(items) => items.serialize(serializer),
            Self::Object(fields) => serializer.collect_map(fields.iter().map(|(k, v)| (k, v))),
        }
    }
}

/// Serialises a message as one line, in pieces. Those of the `texts` in it that are large become
/// pieces as they are.
pub fn to_line(message: &impl Serialize, texts: &[&Text]) -> serde_json::Result<Vec<Bytes>> {
    let line = RefCell::default();
    let writer = LineWriter { line: &line, texts };
    message.serialize(&mut serde_json::Serializer::with_formatter(writer, writer))?;
    let Line {
        mut pieces,
        mut rest,
    } = line.take();
    rest.push(b'\n');
    pieces.push(rest.into());
    Ok(pieces)
}

#[derive(Default)]
struct Line {
    pieces: Vec<Bytes>,
    rest: Vec<u8>,
}

#[derive(Clone, Copy)]
struct LineWriter<'a> {
    line: &'a RefCell<Line>,
    texts: &'a [&'a Text],
}

impl Write for LineWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.line.borrow_mut().rest.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Formatter for LineWriter<'_> {
    fn write_raw_fragment<W: ?Sized + Write>(&mut self, to: &mut W, raw: &str) -> io::Result<()> {
        let is_same = |text: &&&Text| raw.len() >= MIN_SHARED_BYTES && ptr::eq(text.as_str(), raw);
        let Some(text) = self.texts.iter().find(is_same) else {
            return to.write_all(raw.as_bytes());
        };
        let mut line = self.line.borrow_mut();
        let before = mem::take(&mut line.rest);
        line.pieces.extend([before.into(), text.to_bytes()]);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_large_text_is_shared_wherever_it_stands() {
        let (large, small) = (Text::of(&vec![1; MIN_SHARED_BYTES]), Text::of("x"));
        let tree = Tree::from(json!({ "a": 1, "b": 2 }))
            .with("a", large.clone())
            .with("c", Tree::Array(vec![small.into(), large.clone().into()]));
        let pieces = to_line(&tree, &tree.texts()).unwrap();
        let expected = format!("{{\"a\":{large:?},\"b\":2,\"c\":[\"x\",{large:?}]}}\n");
        assert_eq!(pieces.concat(), expected.as_bytes());
        let is_shared = |piece: &&Bytes| piece.as_ptr() == large.as_str().as_ptr();
        assert_eq!(pieces.iter().filter(is_shared).count(), 2);
    }
}
