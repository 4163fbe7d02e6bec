//! Helpers for unit tests.

use std::collections::BTreeMap;

use proptest::test_runner::{Config, RngSeed};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Reads `a=1 b=2`.
pub fn map(text: &str) -> BTreeMap<String, String> {
    let entry = |entry: &str| {
        let (key, value) = entry.split_once('=').unwrap_or((entry, ""));
        (key.to_owned(), value.to_owned())
    };
    text.split_whitespace().map(entry).collect()
}

/// Decodes an object from text, as if it came from the API server.
pub fn decode<T: DeserializeOwned>(object: Value) -> T {
    serde_json::from_str(&object.to_string()).unwrap()
}

/// The objects of one kind, as a cache would hold them.
pub fn of_kind<T: DeserializeOwned>(objects: &[Value], kind: &str) -> Vec<std::sync::Arc<T>> {
    objects
        .iter()
        .filter(|object| object["kind"] == kind)
        .map(|object| decode::<T>(object.clone()).into())
        .collect()
}
