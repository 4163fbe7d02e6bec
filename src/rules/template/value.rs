//! The values that a template works on, with as much of Go's typing as templates can observe.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

#[derive(Clone, PartialEq)]
pub enum Value {
    Nil,
    Bool(bool),
    Int(i64),
    /// What sprig's arithmetic gives. Go does not take it where an `int` is wanted.
    Int64(i64),
    Float(f64),
    Text(Rc<str>),
    List(Rc<[Value]>),
    Map(Rc<Map>),
    Version(Rc<Version>),
}

#[derive(PartialEq)]
pub struct Map {
    pub entries: RefCell<BTreeMap<Rc<str>, Value>>,
    /// What `index` gives for an absent key.
    pub zero: Value,
}

#[derive(PartialEq)]
pub struct Version {
    pub parsed: semver::Version,
    pub original: String,
}

impl Value {
    pub fn map<K: Into<Rc<str>>>(
        entries: impl IntoIterator<Item = (K, Value)>,
        zero: Value,
    ) -> Self {
        let entries = entries.into_iter().map(|(key, value)| (key.into(), value)).collect();
        Self::Map(Rc::new(Map { entries: RefCell::new(entries), zero }))
    }

    pub fn dict<K: Into<Rc<str>>>(entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        Self::map(entries, Self::Nil)
    }

    pub fn text_map<'a, K: Into<Rc<str>>>(entries: impl IntoIterator<Item = (K, &'a str)>) -> Self {
        Self::map(entries.into_iter().map(|(key, value)| (key, value.into())), "".into())
    }

    pub fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(value) => *value,
            Self::Int(value) | Self::Int64(value) => *value != 0,
            Self::Float(value) => *value != 0.0,
            Self::Version(_) => true,
            Self::Text(_) | Self::List(_) | Self::Map(_) => self.length() != Some(0),
        }
    }

    pub fn length(&self) -> Option<usize> {
        match self {
            Self::Text(text) => Some(text.len()),
            Self::List(items) => Some(items.len()),
            Self::Map(map) => Some(map.entries.borrow().len()),
            _ => None,
        }
    }

    /// The name of Go's `reflect.Kind`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Nil => "invalid",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Int64(_) => "int64",
            Self::Float(_) => "float64",
            Self::Text(_) => "string",
            Self::List(_) => "slice",
            Self::Map(_) => "map",
            Self::Version(_) => "ptr",
        }
    }

    /// The same value for `gotmpl`, which knows Go's formatting.
    pub fn printable(&self) -> gotmpl::Value {
        match self {
            Self::Nil => gotmpl::Value::Nil,
            Self::Bool(value) => gotmpl::Value::Bool(*value),
            Self::Int(value) | Self::Int64(value) => gotmpl::Value::Int(*value),
            Self::Float(value) => gotmpl::Value::Float(*value),
            Self::Text(text) => (**text).into(),
            Self::Version(version) => version.parsed.to_string().into(),
            Self::List(items) => gotmpl::Value::List(items.iter().map(Self::printable).collect()),
            Self::Map(map) => {
                let entries = map.entries.borrow();
                let entries =
                    entries.iter().map(|(key, value)| (key.to_string(), value.printable()));
                entries.collect::<BTreeMap<_, _>>().into()
            }
        }
    }
}

/// Go's `%v`.
impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => out.write_str(text),
            other => other.printable().fmt(out),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
