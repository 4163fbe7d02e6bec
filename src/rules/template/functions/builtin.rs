//! Go's own template functions. `and` and `or` are lazy, so the executor has them.

use std::cmp::Ordering;

use super::super::budget::check_size;
use super::{ANY, Call, Function, Result, Value, ok};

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
    ("print", 0..=ANY, |call| format("print", call.values).map(Value::from)),
    ("println", 0..=ANY, |call| format("println", call.values).map(Value::from)),
    ("printf", 1..=ANY, printf),
    ("html", 0..=ANY, |call| ok(gotmpl::html_escape(&format("print", call.values)?))),
    ("js", 0..=ANY, |call| ok(gotmpl::js_escape(&format("print", call.values)?))),
    ("urlquery", 0..=ANY, |call| ok(gotmpl::url_encode(&format("print", call.values)?))),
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

/// Each verb can repeat the largest argument, padded to its width.
fn printf(call: &mut Call) -> Result<Value> {
    let largest = call.values[1..].iter().map(|value| value.to_string().len()).max().unwrap_or(0);
    let width = |verb: &str| {
        let options = verb.split(|c: char| c.is_ascii_alphabetic()).next().unwrap_or_default();
        let numbers = options.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok());
        let widest = if options.contains('*') { usize::MAX } else { numbers.max().unwrap_or(0) };
        widest.min(u16::MAX.into())
    };
    check_size(call.text(0)?.split('%').skip(1).map(|verb| largest + width(verb)).sum())?;
    format("printf", call.values).map(Value::from)
}

/// Runs one of `gotmpl`'s formatting functions, which it offers only through a template.
pub fn format(function: &str, values: &[Value]) -> Result<String> {
    let arguments: String = (0..values.len()).map(|at| format!(" (index . {at})")).collect();
    let data = gotmpl::Value::List(values.iter().map(Value::printable).collect());
    gotmpl::execute(&["{{", function, &arguments, "}}"].concat(), &data).map_err(|e| e.to_string())
}
