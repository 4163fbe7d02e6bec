//! Helpers for unit tests.

mod fuzz;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

pub use fuzz::fuzz;
use proptest::test_runner::{Config, RngSeed};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::machine_configs::MachineConfigApi;
use crate::model::object::{self, Objects};
use crate::model::views::View;

/// The seed that the variable `SEED` chooses. It is printed, so a test that fails shows it.
pub fn seed() -> u64 {
    static SEED: LazyLock<u64> = LazyLock::new(|| {
        let text = std::env::var("SEED").unwrap_or_default();
        parse_seed(&text).unwrap_or_else(|| panic!("SEED must be a number or random, not {text:?}"))
    });
    eprintln!("repeat this run with SEED={}", *SEED);
    *SEED
}

fn parse_seed(text: &str) -> Option<u64> {
    match text {
        "" => Some(1),
        // fastrand would follow the thread's generator, which a test may have seeded.
        "random" => Some(RandomState::new().hash_one(())),
        number => number.parse().ok(),
    }
}

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(seed()), failure_persistence: None, ..Config::default() }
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
pub fn of_kind<T: View>(objects: &[Value]) -> Objects<T> {
    let mut all = Vec::new();
    for object in objects.iter().filter(|object| object["kind"] == *T::kind(&())) {
        let mut view: T = decode(object.clone());
        view.trim();
        object::put(&mut all, view);
    }
    all
}

/// The pools and MachineConfigs among `objects`.
pub fn machine_config_api(objects: &[Value]) -> MachineConfigApi<'static> {
    MachineConfigApi::new(of_kind(objects).leak(), of_kind(objects).leak())
}

#[test]
fn the_seed_is_fixed_unless_another_is_asked_for() {
    assert_eq!(["", "42", "randon"].map(parse_seed), [Some(1), Some(42), None]);
    assert_ne!(parse_seed("random"), parse_seed("random"));
}
