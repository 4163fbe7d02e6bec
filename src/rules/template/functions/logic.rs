//! Defaults, tests and types.

use super::{ANY, Function, Value, ok};

pub const FUNCTIONS: &[Function] = &[
    ("default", 1..=ANY, |call| {
        Ok(call.values.get(1).filter(|given| given.is_true()).unwrap_or(call.any(0)).clone())
    }),
    ("empty", 1..=1, |call| ok(!call.any(0).is_true())),
    ("coalesce", 0..=ANY, |call| {
        Ok(call.values.iter().find(|value| value.is_true()).cloned().unwrap_or(Value::Nil))
    }),
    ("all", 0..=ANY, |call| ok(call.values.iter().all(Value::is_true))),
    ("any", 0..=ANY, |call| ok(call.values.iter().any(Value::is_true))),
    ("ternary", 3..=3, |call| match call.any(2) {
        Value::Bool(condition) => Ok(call.any(usize::from(!condition)).clone()),
        _ => call.mismatch(2, "bool"),
    }),
    ("fail", 1..=1, |call| Err(crate::message::shorten(call.text(0)?, 200))),
    ("deepEqual", 2..=2, |call| ok(call.any(0) == call.any(1))),
    ("kindOf", 1..=1, |call| ok(call.any(0).kind())),
    ("kindIs", 2..=2, |call| ok(call.text(0)? == call.any(1).kind())),
    ("typeOf", 1..=1, |call| ok(type_of(call.any(0)))),
    ("typeIs", 2..=2, |call| ok(call.text(0)? == type_of(call.any(1)))),
    ("typeIsLike", 2..=2, |call| {
        let actual = type_of(call.any(1));
        ok([actual, actual.trim_start_matches('*')].contains(&call.text(0)?))
    }),
];

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Nil => "<nil>",
        Value::List(_) => "[]interface {}",
        Value::Map(map) if map.zero == "".into() => "map[string]string",
        Value::Map(_) => "map[string]interface {}",
        Value::Version(_) => "*semver.Version",
        scalar => scalar.kind(),
    }
}
