//! Which labels a rule may give, told from its text alone.

use crate::api;

/// A template may give any name that starts as one of its lines does.
pub fn may_give(rule: &api::Rule, key: &str, full_name: impl Fn(&str) -> String) -> bool {
    let pieces = rule
        .labels_template
        .split("}}")
        .filter_map(|piece| piece.split("{{").next())
        .flat_map(str::lines);
    let mut starts = pieces.map(str::trim).filter(|piece| !piece.is_empty());
    let fits = |start: &str| match start.split_once('=') {
        Some((name, _)) => full_name(name) == key,
        None => key.starts_with(&full_name(start)),
    };
    rule.labels.keys().any(|name| full_name(name) == key) || starts.any(fits)
}
