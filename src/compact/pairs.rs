use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};

use super::Interner;

static ALL: Interner<Packed> = Interner::new();

/// Up to this many entries, as a device has, a scan beats a search: most keys differ in length.
const SHORT: usize = 8;

/// An immutable map of strings, packed into one buffer that all equal maps share.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Pairs(Arc<Packed>);

#[derive(Default, PartialEq, Eq, Hash)]
struct Packed {
    /// Keys and values in turn, sorted by key.
    text: String,
    /// Where each key and its value end in `text`.
    ends: Vec<[u32; 2]>,
}

impl Packed {
    /// With room for a device's attributes, since growing in steps is much of the cost of parsing.
    fn new() -> Self {
        Self { text: String::with_capacity(256), ends: Vec::with_capacity(SHORT) }
    }

    #[inline(always)]
    fn entry(&self, index: usize) -> (&str, &str) {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before][1] as usize);
        let (key_end, end) = (self.ends[index][0] as usize, self.ends[index][1] as usize);
        (&self.text[start..key_end], &self.text[key_end..end])
    }

    fn iter(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        (0..self.ends.len()).map(|index| self.entry(index))
    }

    fn append(&mut self, text: &str) -> u32 {
        self.text.push_str(text);
        self.text.len() as u32
    }

    fn share(mut self) -> Pairs {
        // Most maps are known already, and a known one is sorted.
        if let Some(known) = ALL.find(&self) {
            return Pairs(known);
        }
        if !self.iter().is_sorted_by(|(a, _), (b, _)| a < b) {
            return self.iter().collect::<BTreeMap<_, _>>().into_iter().collect();
        }
        self.text.shrink_to_fit();
        self.ends.shrink_to_fit();
        Pairs(ALL.share(self))
    }
}

impl Pairs {
    pub fn get(&self, key: &str) -> Option<&str> {
        let Packed { text, ends } = &*self.0;
        if ends.len() <= SHORT {
            let mut start = 0;
            for [key_end, end] in ends.iter().map(|ends| [ends[0] as usize, ends[1] as usize]) {
                if text.as_bytes()[start..key_end] == *key.as_bytes() {
                    return Some(&text[key_end..end]);
                }
                start = end;
            }
            return None;
        }
        let (mut low, mut high) = (0, ends.len());
        while low < high {
            let middle = low.midpoint(high);
            let (found, value) = self.0.entry(middle);
            match found.cmp(key) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Equal => return Some(value),
                std::cmp::Ordering::Greater => high = middle,
            }
        }
        None
    }

    pub fn is_empty(&self) -> bool {
        self.0.ends.is_empty()
    }

    /// The entries, sorted by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.0.iter()
    }

    /// Reads only the keys of a map, giving each an empty value.
    pub fn deserialize_keys<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Entries { with_values: false })
    }
}

impl Default for Pairs {
    fn default() -> Self {
        Packed::default().share()
    }
}

/// Of two entries with one key, the later wins.
impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Pairs {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut packed = Packed::new();
        for (key, value) in entries {
            let ends = [packed.append(key.as_ref()), packed.append(value.as_ref())];
            packed.ends.push(ends);
        }
        packed.share()
    }
}

impl fmt::Debug for Pairs {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_map().entries(self.iter()).finish()
    }
}

impl<'de> Deserialize<'de> for Pairs {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Entries { with_values: true })
    }
}

/// Packs a map as it is parsed, with no allocation for each string.
struct Entries {
    with_values: bool,
}

impl<'de> Visitor<'de> for Entries {
    type Value = Pairs;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Pairs, A::Error> {
        let mut packed = Packed::new();
        while let Some(key_end) = map.next_key_seed(&mut packed)? {
            let end = if self.with_values {
                map.next_value_seed(&mut packed)?
            } else {
                map.next_value::<IgnoredAny>()?;
                key_end
            };
            packed.ends.push([key_end, end]);
        }
        Ok(packed.share())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Packed {
    type Value = u32;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<u32, D::Error> {
        input.deserialize_str(self)
    }
}

impl Visitor<'_> for &mut Packed {
    type Value = u32;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a string")
    }

    fn visit_str<E>(self, text: &str) -> Result<u32, E> {
        Ok(self.append(text))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn behaves_as_a_sorted_map_and_is_stored_once(
            entries in prop::collection::vec(("[aé\"]{0,2}", ".{0,3}"), 0..30),
        ) {
            let map: BTreeMap<String, String> = entries.iter().cloned().collect();
            let pairs: Pairs = entries.into_iter().collect();
            prop_assert!(pairs.iter().eq(map.iter().map(|(key, value)| (&**key, &**value))));
            for key in ["", "a", "é", "aé", "\"", "z"] {
                prop_assert_eq!(pairs.get(key), map.get(key).map(String::as_str));
            }
            let parsed: Pairs = serde_json::from_str(&serde_json::to_string(&map)?)?;
            prop_assert!(Arc::ptr_eq(&pairs.0, &parsed.0));
        }
    }
}
