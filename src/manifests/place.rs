//! Where in a file something is. Lines are looked up only when there is something to report.

use std::cell::OnceCell;
use std::fmt;
use std::rc::Rc;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

use super::files::{self, File};

pub struct Source {
    file: File,
    outline: OnceCell<Vec<Spanned<Outline>>>,
}

#[derive(Clone)]
pub struct Place {
    source: Rc<Source>,
    document: usize,
    path: Vec<String>,
    /// How much of the path leads to the object, which a `List` puts below the document's top.
    object_depth: usize,
    /// Lines below the start of a block of text.
    offset: u64,
}

/// The keys or indexes of a value, each with its line.
#[derive(Default)]
struct Outline(Vec<(String, u64, Outline)>);

impl Place {
    pub fn documents(file: File) -> impl Iterator<Item = Self> {
        let source = Rc::new(Source { file, outline: OnceCell::new() });
        (0..).map(move |document| Self {
            source: source.clone(),
            document,
            path: Vec::new(),
            object_depth: 0,
            offset: 0,
        })
    }

    pub fn child(&self, key: impl ToString) -> Self {
        Self { path: [&self.path[..], &[key.to_string()]].concat(), ..self.clone() }
    }

    pub fn item(&self, index: usize) -> Self {
        Self { object_depth: self.path.len() + 2, ..self.child("items").child(index) }
    }

    pub fn lines_below(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    /// Such as `spec.rules[0].name`.
    pub fn field(&self) -> String {
        let step = |key: &String| {
            if key.parse::<usize>().is_ok() { format!("[{key}]") } else { format!(".{key}") }
        };
        self.path[self.object_depth..]
            .iter()
            .map(step)
            .collect::<String>()
            .trim_start_matches('.')
            .into()
    }

    /// Of the deepest part of the path that the file has.
    fn line(&self) -> Option<u64> {
        let Source { file, outline } = &*self.source;
        let parse = || {
            serde_saphyr::from_str_multiple_with_options(&file.as_yaml(), files::options())
                .unwrap_or_default()
        };
        let document = outline.get_or_init(parse).get(self.document)?;
        let (mut line, mut outline) = (document.referenced.line(), &document.value);
        for key in &self.path {
            let Some((_, found, below)) = outline.0.iter().find(|(known, ..)| known == key) else {
                break;
            };
            (line, outline) = (*found, below);
        }
        let opens_block = file
            .text
            .lines()
            .nth(line.saturating_sub(1) as usize)
            .is_some_and(|text| text.contains(": |"));
        Some(line + if opens_block { self.offset } else { 0 })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line() {
            Some(line) => write!(out, "{}:{line}", self.source.file.name),
            None => write!(out, "{}: document {}", self.source.file.name, self.document + 1),
        }
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Self::default())
    }
}

macro_rules! leaves {
    ($($method:ident($($type:ty)?)),+) => {
        $(fn $method<E>(self $(, _: $type)?) -> Result<Self, E> {
            Ok(self)
        })+
    };
}

impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("any value")
    }

    leaves!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Spanned<Self>>()? {
            self.0.push((self.0.len().to_string(), item.referenced.line(), item.value));
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = entries.next_entry::<Spanned<String>, Self>()? {
            self.0.push((key.value, key.referenced.line(), value));
        }
        Ok(self)
    }
}
