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
}

/// Go's `%v`.
impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nil => out.write_str("<nil>"),
            Self::Bool(value) => value.fmt(out),
            Self::Int(number) | Self::Int64(number) => number.fmt(out),
            Self::Float(number) => out.write_str(&float_as_go_prints_it(*number)),
            Self::Text(text) => out.write_str(text),
            Self::Version(version) => version.parsed.fmt(out),
            Self::List(items) => {
                write!(out, "[{}]", Vec::from_iter(items.iter().map(Self::to_string)).join(" "))
            }
            Self::Map(map) => {
                let entries = map.entries.borrow();
                let entries = entries.iter().map(|(key, value)| format!("{key}:{value}"));
                write!(out, "map[{}]", Vec::from_iter(entries).join(" "))
            }
        }
    }
}

fn float_as_go_prints_it(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((_, -4..6)) => number.to_string(),
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => format!("{number:+}").replace("inf", "Inf"),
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
