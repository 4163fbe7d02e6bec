//! A YAML document as a tree whose scalars stay as they were typed: a PCI class `0200` is no number.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, Spanned};

pub fn parse(text: &str) -> Result<Value, String> {
    let text = text.trim_start_matches('\u{feff}');
    let mut options = crate::syntax::yaml::options();
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    options.non_finite_float_policy = NonFiniteFloatPolicy::AsString;
    let documents: Vec<Spanned<Node>> =
        serde_saphyr::from_str_multiple_with_options(text, options).map_err(|e| e.to_string())?;
    let trees = documents.into_iter().map(|document| as_typed(document, text));
    let mut trees: Vec<_> = trees.filter(|tree| !tree.is_null()).collect();
    match trees.len() {
        0 | 1 => Ok(trees.pop().unwrap_or_default()),
        count => Err(format!("it holds {count} YAML documents, where one is expected")),
    }
}

/// Maps merge key by key, in any case. Lists and scalars are replaced, and null changes nothing.
pub fn overlay(base: &mut Value, over: Value) {
    match over {
        Value::Null => {}
        Value::Object(over) => {
            let mut merged = base.as_object_mut().map(std::mem::take).unwrap_or_default();
            for (key, value) in over {
                overlay(merged.entry(spelling(&merged, &key)).or_insert(Value::Null), value);
            }
            *base = merged.into();
        }
        over => *base = over,
    }
}

/// Moves `section.old` to `section.new`, and says whether it was there.
pub fn rename(tree: &mut Value, section: &str, old: &str, new: &str) -> bool {
    let section = tree.as_object_mut().and_then(|top| top.get_mut(&spelling(top, section)));
    let Some(section) = section.and_then(Value::as_object_mut) else { return false };
    let value = section.remove(&spelling(section, old)).filter(|value| !value.is_null());
    value.map(|value| section.insert(spelling(section, new), value)).is_some()
}

fn spelling(map: &Map<String, Value>, key: &str) -> String {
    map.keys().find(|known| known.eq_ignore_ascii_case(key)).map_or(key, |known| known).to_owned()
}

enum Node {
    Null,
    Text(String),
    /// Something that YAML reads as a number or a boolean.
    Converted,
    List(Vec<Spanned<Node>>),
    Map(Vec<(String, Spanned<Node>)>),
}

fn as_typed(node: Spanned<Node>, text: &str) -> Value {
    match node.value {
        Node::Null => Value::Null,
        Node::Text(text) => text.into(),
        Node::Converted => {
            let span = node.defined.span();
            let bytes = span.byte_offset().zip(span.byte_len());
            bytes
                .and_then(|(start, length)| text.get(start as usize..(start + length) as usize))
                .into()
        }
        Node::List(items) => items.into_iter().map(|item| as_typed(item, text)).collect(),
        Node::Map(entries) => {
            entries.into_iter().map(|(key, value)| (key, as_typed(value, text))).collect()
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(AnyNode)
    }
}

struct AnyNode;

impl<'de> Visitor<'de> for AnyNode {
    type Value = Node;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a YAML value")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        Ok(Node::Text(text.to_owned()))
    }

    fn visit_bool<E>(self, _: bool) -> Result<Node, E> {
        Ok(Node::Converted)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Node, E> {
        Ok(Node::Converted)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Node, E> {
        Ok(Node::Converted)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Node, E> {
        Ok(Node::Converted)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Map)
    }
}
