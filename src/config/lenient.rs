//! Decodes a tree as Go does: field names in any case, null as "not given", unknown keys ignored.

use std::cell::RefCell;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde_json::Value;

/// The value, and a warning for each unknown key.
pub fn decode<T: DeserializeOwned>(tree: &Value) -> Result<(T, Vec<String>), String> {
    let notes = Notes::default();
    match T::deserialize(Lenient { value: tree, path: String::new(), notes: &notes }) {
        Ok(decoded) => Ok((decoded, notes.warnings.take())),
        Err(error) => Err(match notes.reading.take() {
            path if path.is_empty() => error.to_string(),
            path => format!("{path}: {error}"),
        }),
    }
}

type Error = serde::de::value::Error;

#[derive(Default)]
struct Notes {
    warnings: RefCell<Vec<String>>,
    /// The path of the value read last, which is the one that an error is about.
    reading: RefCell<String>,
}

struct Lenient<'a> {
    value: &'a Value,
    path: String,
    notes: &'a Notes,
}

impl<'a> Lenient<'a> {
    fn child(&self, key: &str, value: &'a Value) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { value, path: format!("{}{dot}{key}", self.path), notes: self.notes }
    }

    fn enter(&self) -> &'a Value {
        self.notes.reading.replace(self.path.clone());
        self.value
    }

    fn fail<T>(&self, problem: impl std::fmt::Display) -> Result<T, Error> {
        self.enter();
        Err(serde::de::Error::custom(problem))
    }

    fn text(&self) -> Result<String, Error> {
        match self.enter() {
            Value::Null => Ok(String::new()),
            Value::String(text) => Ok(text.clone()),
            Value::Array(_) | Value::Object(_) => self.fail("it must be a single value"),
            flag_value => Ok(flag_value.to_string()),
        }
    }

    fn entries(&self) -> Result<Vec<(&'a str, &'a Value)>, Error> {
        match self.enter() {
            Value::Null => Ok(Vec::new()),
            Value::Object(map) => Ok(map.iter().map(|(key, value)| (&**key, value)).collect()),
            _ => self.fail("it must be a map of `key: value` lines"),
        }
    }
}

impl<'de> IntoDeserializer<'de, Error> for Lenient<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Lenient<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.enter().deserialize_any(visitor).or_else(|error| self.fail(error))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_string(self.text()?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.text()?.to_lowercase().as_str() {
            "true" | "yes" | "y" | "on" => visitor.visit_bool(true),
            "false" | "no" | "n" | "off" => visitor.visit_bool(false),
            other => self.fail(format!("{other:?} is not true or false")),
        }
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let text = self.text()?;
        let number = text.parse().or_else(|_| self.fail(format!("{text:?} is not a whole number")));
        visitor.visit_u32(number?)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(self.text()?.into_deserializer())
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = match self.enter() {
            Value::Null => &[][..],
            Value::Array(items) => items,
            _ => return self.fail("it must be a list"),
        };
        let items = items.iter().enumerate().map(|(at, item)| self.child(&at.to_string(), item));
        visitor.visit_seq(SeqDeserializer::new(items))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let entries = self.entries()?.into_iter().map(|(key, value)| (key, self.child(key, value)));
        visitor.visit_map(MapDeserializer::new(entries)).inspect(|_| _ = self.enter())
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let mut known = Vec::<(&str, Self)>::new();
        for (key, value) in self.entries()?.into_iter().filter(|(_, value)| !value.is_null()) {
            match fields.iter().find(|field| field.eq_ignore_ascii_case(key)) {
                Some(field) if known.iter().any(|(seen, _)| seen == field) => {
                    return self.child(field, value).fail("it is given twice, in different case");
                }
                Some(field) => known.push((field, self.child(field, value))),
                None => {
                    let path = self.child(key, value).path;
                    let warning = format!("the key {path:?} is unknown and has no effect");
                    self.notes.warnings.borrow_mut().push(warning);
                }
            }
        }
        visitor.visit_map(MapDeserializer::new(known.into_iter())).inspect(|_| _ = self.enter())
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u64 f32 f64 char str bytes byte_buf unit unit_struct newtype_struct
        tuple tuple_struct identifier ignored_any
    }
}
