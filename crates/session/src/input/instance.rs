//! Lets the `jsonschema` crate read an input in place, and bounds what that may cost.
//!
//! A schema comes from a plugin and an input from a model. Choices within choices can take time,
//! and their errors memory, that grow exponentially with either.

use std::borrow::Cow;
use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::iter::Map;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::OnceLock;

use clinch_base::json::{Kind, Members, Parts, Text, View};
use jsonschema::JsonType;
use jsonschema::json::{Array, Json, Node, NodeIdentity, Object, cmp};
use jsonschema_value::LazyInstance;
use serde_json::{Number, Value};

/// A step is a byte that is read. An input gets this many, and more for each of its bytes.
const BASE_STEPS: usize = 20_000_000;
const STEPS_PER_BYTE: usize = 1000;
/// What any look at a value costs.
const LOOK_STEPS: usize = 16;
const MAX_ERRORS: usize = 1000;
/// The crate remembers its verdicts on containers. For small ones that costs more than it saves.
const MIN_REMEMBERED_BYTES: usize = 32;

thread_local! {
    static STEPS_LEFT: Cell<usize> = const { Cell::new(0) };
    static ERRORS: Cell<usize> = const { Cell::new(0) };
}

pub struct OutOfSteps;

/// Runs a check of `input`.
pub fn within_budget<T>(input: &Text, check: impl FnOnce(Instance) -> T) -> Result<T, OutOfSteps> {
    STEPS_LEFT.set(BASE_STEPS + STEPS_PER_BYTE * input.as_str().len());
    ERRORS.set(0);
    let outcome = catch_unwind(AssertUnwindSafe(|| check(Instance(input.view()))));
    outcome.map_err(|cause| match cause.downcast() {
        Ok(out_of_steps) => *out_of_steps,
        Err(panic) => resume_unwind(panic),
    })
}

/// Once this is so, every container looks empty, and so only the first error can be believed.
pub fn has_too_many_errors() -> bool {
    ERRORS.get() > MAX_ERRORS
}

/// The crate has no way to stop a check, so this unwinds out of it.
fn spend(steps: usize) {
    match STEPS_LEFT.get().checked_sub(LOOK_STEPS + steps) {
        Some(left) => STEPS_LEFT.set(left),
        None => resume_unwind(Box::new(OutOfSteps)),
    }
}

pub struct InPlace;

#[derive(Clone, Copy)]
pub struct Instance<'a>(View<'a>);

/// The parts of a container, for as long as errors are wanted.
pub struct WhileWanted<I>(I);

impl<I: Iterator> Iterator for WhileWanted<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        (!has_too_many_errors()).then(|| self.0.next())?
    }
}

impl<'a> Instance<'a> {
    fn found(view: View<'a>) -> Self {
        spend(view.source().len());
        Self(view)
    }

    fn kind(self) -> Kind {
        spend(0);
        self.0.kind()
    }

    fn read(self, kind: Kind) -> Option<View<'a>> {
        (self.kind() == kind).then(|| Self::found(self.0).0)
    }
}

impl Json for InPlace {
    type Node<'a> = Instance<'a>;
    type PreparedKey = String;
    type StringBuffer = ();

    // Finding one member takes a pass over them all.
    const KEYS_PER_LOOKUP: usize = 1 << 30;
    const MEMBERS_PER_PROPERTY: usize = 1 << 30;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    fn with_string_node<T>((): &mut (), string: &str, f: impl FnOnce(Instance) -> T) -> T {
        f(Instance(Text::of(string).view()))
    }
}

impl<'a> Node<'a, InPlace> for Instance<'a> {
    type Object = Self;
    type Array = Self;
    type Number = Number;

    fn as_object(&self) -> Option<Self> {
        (self.kind() == Kind::Object).then_some(*self)
    }

    fn as_array(&self) -> Option<Self> {
        (self.kind() == Kind::Array).then_some(*self)
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        self.read(Kind::String)?.as_string()
    }

    fn as_number(&self) -> Option<Number> {
        self.read(Kind::Number)?.source().parse().ok()
    }

    fn as_boolean(&self) -> Option<bool> {
        self.read(Kind::Boolean).map(View::is_truthy)
    }

    fn is_null(&self) -> bool {
        self.kind() == Kind::Null
    }

    fn is_number(&self) -> bool {
        self.kind() == Kind::Number
    }

    fn json_type(&self) -> JsonType {
        match self.kind() {
            Kind::Null => JsonType::Null,
            Kind::Boolean => JsonType::Boolean,
            Kind::Number => JsonType::Number,
            Kind::String => JsonType::String,
            Kind::Array => JsonType::Array,
            Kind::Object => JsonType::Object,
        }
    }

    fn equals_value(&self, expected: &Value) -> bool {
        self.json_type() == JsonType::from(expected) && cmp::equal(&self.to_value(), expected)
    }

    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Owned(Self::found(self.0).0.to_value())
    }

    /// The crate calls this for each error that it makes.
    fn lazy_value(&self) -> LazyInstance<'a> {
        spend(0);
        ERRORS.set(ERRORS.get() + 1);
        LazyInstance::Deferred {
            bytes: self.0.source().as_bytes(),
            tag: 0,
            make: |bytes, _| serde_json::from_slice(bytes).unwrap_or_default(),
            cell: OnceLock::new(),
        }
    }

    fn identity(&self) -> Option<NodeIdentity> {
        spend(0);
        Some(NodeIdentity::new(self.0.source().as_ptr().addr()))
    }

    fn container_identity(&self) -> Option<NodeIdentity> {
        let is_container = matches!(self.kind(), Kind::Array | Kind::Object);
        (self.identity()).filter(|_| is_container && self.0.source().len() >= MIN_REMEMBERED_BYTES)
    }
}

type Member<'a, T> = (Cow<'a, str>, T);

impl<'a> Object<'a, InPlace> for Instance<'a> {
    type Node = Self;
    type MemberName = Cow<'a, str>;
    type MembersIter =
        Map<WhileWanted<Members<'a>>, fn(Member<'a, View<'a>>) -> Member<'a, Instance<'a>>>;

    fn len(&self) -> usize {
        self.members().count()
    }

    fn get(&self, key: &String) -> Option<Self> {
        let found = self.members().filter(|(name, _)| name == key).last();
        found.map(|(_, value)| value)
    }

    fn members(&self) -> Self::MembersIter {
        WhileWanted(self.0.members()).map(|(name, value)| (name, Self::found(value)))
    }
}

impl<'a> Array<'a, InPlace> for Instance<'a> {
    type Node = Self;
    type ElementsIter = Map<WhileWanted<Parts<'a>>, fn(View<'a>) -> Self>;

    fn len(&self) -> usize {
        self.elements().count()
    }

    fn elements(&self) -> Self::ElementsIter {
        WhileWanted(self.0.items()).map(Self::found)
    }

    /// The crate's own way parses every item. This compares their digests.
    fn is_unique(&self) -> bool {
        let are_distinct = |digests: &mut Vec<u64>| {
            digests.sort_unstable();
            digests.windows(2).all(|pair| pair[0] != pair[1])
        };
        let (keys, mut digests) = (RandomState::new(), Vec::new());
        self.elements().all(|item| {
            digests.push(digest(item.0, &keys));
            !digests.len().is_power_of_two() || are_distinct(&mut digests)
        }) && are_distinct(&mut digests)
    }
}

/// The same for values that JavaScript would read alike, whatever the order of their keys.
fn digest(value: View, keys: &RandomState) -> u64 {
    let inner = match value.kind() {
        Kind::Number => {
            // Adding zero turns -0 into 0.
            (value.source().parse()).map_or(0, |number: f64| (number + 0.0).to_bits())
        }
        Kind::Array => (value.items()).fold(0, |all, it| keys.hash_one((all, digest(it, keys)))),
        Kind::Object => (value.members())
            .map(|(name, it)| keys.hash_one((name, digest(it, keys))))
            .fold(0, u64::wrapping_add),
        Kind::Null | Kind::Boolean | Kind::String => keys.hash_one(value.source()),
    };
    keys.hash_one((value.kind() as u8, inner))
}
