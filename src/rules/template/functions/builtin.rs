//! Go's own template functions. `and` and `or` are lazy, so the executor has them.

use std::cmp::Ordering;
use std::sync::LazyLock;

use regex::Regex;

use super::super::budget::check_size;
use super::{ANY, Call, Function, Result, Value, ok};
use crate::syntax::pattern;

pub const FUNCTIONS: &[Function] = &[
    ("not", 1..=1, |call| ok(!call.any(0).is_true())),
    ("len", 1..=1, |call| match call.any(0).length() {
        Some(length) => Ok(Value::Int(length as i64)),
        None => Err(format!("a {} has no length", call.any(0).kind())),
    }),
    ("index", 1..=ANY, |call| call.values[1..].iter().try_fold(call.any(0).clone(), index)),
    ("eq", 2..=ANY, |call| {
        let mut results = call.values[1..].iter().map(|other| equal(call.any(0), other));
        results.find(|result| *result != Ok(false)).unwrap_or(Ok(false)).map(Value::Bool)
    }),
    ("ne", 2..=2, |call| ok(!equal(call.any(0), call.any(1))?)),
    ("lt", 2..=2, |call| ok(compare(call)? == Some(Ordering::Less))),
    ("le", 2..=2, |call| ok(compare(call)?.is_some_and(Ordering::is_le))),
    ("gt", 2..=2, |call| ok(compare(call)?.is_none_or(Ordering::is_gt))),
    ("ge", 2..=2, |call| ok(compare(call)? != Some(Ordering::Less))),
    ("print", 0..=ANY, |call| ok(print(call.values))),
    ("println", 0..=ANY, |call| {
        ok(Vec::from_iter(call.values.iter().map(Value::to_string)).join(" ") + "\n")
    }),
    ("printf", 1..=ANY, |call| printf(call.text(0)?, &call.values[1..]).map(Value::from)),
    ("html", 0..=ANY, |call| ok(gotmpl::html_escape(&print(call.values)))),
    ("js", 0..=ANY, |call| ok(gotmpl::js_escape(&print(call.values)))),
    ("urlquery", 0..=ANY, |call| ok(gotmpl::url_encode(&print(call.values)))),
];

fn index(owner: Value, key: &Value) -> Result<Value> {
    let found = match (&owner, key) {
        (Value::Map(map), Value::Text(key)) => {
            Some(map.entries.borrow().get(key).unwrap_or(&map.zero).clone())
        }
        (Value::List(items), Value::Int(at) | Value::Int64(at)) => items.get(*at as usize).cloned(),
        (Value::Text(text), Value::Int(at) | Value::Int64(at)) => {
            text.as_bytes().get(*at as usize).map(|byte| Value::Int((*byte).into()))
        }
        _ => return Err(format!("a {} has no index of kind {}", owner.kind(), key.kind())),
    };
    found.ok_or_else(|| format!("{key} is out of range"))
}

fn equal(a: &Value, b: &Value) -> Result<bool> {
    match (a, b) {
        (Value::Nil, _) | (_, Value::Nil) | (Value::Bool(_), Value::Bool(_)) => Ok(a == b),
        _ => Ok(order(a, b)? == Some(Ordering::Equal)),
    }
}

fn compare(call: &Call) -> Result<Option<Ordering>> {
    order(call.any(0), call.any(1))
}

fn order(a: &Value, b: &Value) -> Result<Option<Ordering>> {
    match (a, b) {
        (Value::Int(a) | Value::Int64(a), Value::Int(b) | Value::Int64(b)) => Ok(Some(a.cmp(b))),
        (Value::Float(a), Value::Float(b)) => Ok(a.partial_cmp(b)),
        (Value::Text(a), Value::Text(b)) => Ok(Some(a.cmp(b))),
        _ => Err(format!("cannot compare {} with {}", a.kind(), b.kind())),
    }
}

/// A space goes between two operands only if neither is text.
fn print(values: &[Value]) -> String {
    let is_text = |value: &Value| matches!(value, Value::Text(_));
    let runs = values.chunk_by(|a, b| !is_text(a) && !is_text(b));
    runs.map(|run| Vec::from_iter(run.iter().map(Value::to_string)).join(" ")).collect()
}

static VERB: LazyLock<Result<Regex>> =
    LazyLock::new(|| pattern::compile(r"%([^a-zA-Z%]*)([a-zA-Z%])"));

/// `gotmpl` formats, but `%v` is ours: it gets that wrong for floats and ignores its precision.
pub fn printf(format: &str, values: &[Value]) -> Result<String> {
    let verb = VERB.as_ref()?;
    let verbs: Vec<_> = verb
        .captures_iter(format)
        .map(|found| found.extract().1)
        .filter(|[_, letter]| *letter != "%")
        .collect();
    // Each verb can repeat the largest argument, padded to its width.
    let largest = values.iter().map(|value| value.to_string().len()).max().unwrap_or(0);
    let width = |options: &str| {
        let numbers =
            options.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        if options.contains('*') { usize::MAX } else { numbers.max().unwrap_or(0) }
            .min(u16::MAX.into())
    };
    check_size(verbs.iter().map(|[options, _]| largest + width(options)).sum())?;

    let in_order = !verbs.iter().any(|[options, _]| options.contains(['[', '*']));
    let mut operands = Vec::new();
    for (at, value) in values.iter().enumerate() {
        let as_text = in_order && verbs.get(at).is_some_and(|[_, letter]| *letter == "v");
        operands.push(match value {
            Value::Bool(value) if !as_text => gotmpl::Value::Bool(*value),
            Value::Int(number) | Value::Int64(number) if !as_text => gotmpl::Value::Int(*number),
            Value::Float(number) if !as_text => gotmpl::Value::Float(*number),
            other => other.to_string().into(),
        });
    }
    let as_strings = verb.replace_all(format, |found: &regex::Captures| match &found[2] {
        "v" if in_order => format!("%{}s", &found[1]),
        _ => found[0].to_owned(),
    });
    operands.insert(0, (*as_strings).into());
    // The crate offers its printf only through a template.
    let arguments: String = (0..operands.len()).map(|at| format!(" (index . {at})")).collect();
    gotmpl::execute(&["{{printf", &arguments, "}}"].concat(), &operands.into())
        .map_err(|error| error.to_string())
}
