//! Dicts. `set`, `unset` and the merges change their first argument, as in sprig. Unlike sprig's,
//! these also take matched elements, and list keys and values in key order.

use std::rc::Rc;

use super::super::budget::MAX_DEPTH;
use super::{ANY, Call, Function, Map, Result, Value, ok};

pub const FUNCTIONS: &[Function] = &[
    ("dict", 0..=ANY, |call| {
        let entry =
            |pair: &[Value]| (pair[0].to_string(), pair.get(1).cloned().unwrap_or("".into()));
        Ok(Value::dict(call.values.chunks(2).map(entry)))
    }),
    ("get", 2..=2, |call| Ok(get(call.dict(0)?, call.text(1)?).unwrap_or("".into()))),
    ("hasKey", 2..=2, |call| ok(get(call.dict(0)?, call.text(1)?).is_some())),
    ("set", 3..=3, |call| {
        call.changed_dicts.push(call.dict(0)?.clone());
        call.dict(0)?.entries.borrow_mut().insert(call.text(1)?.into(), call.any(2).clone());
        Ok(call.any(0).clone())
    }),
    ("unset", 2..=2, |call| {
        call.dict(0)?.entries.borrow_mut().remove(call.text(1)?);
        Ok(call.any(0).clone())
    }),
    ("pluck", 1..=ANY, |call| {
        let key = call.text(0)?;
        Ok(dicts(call, 1)?.into_iter().filter_map(|dict| get(dict, key)).collect())
    }),
    ("keys", 0..=ANY, |call| {
        Ok(dicts(call, 0)?.into_iter().flat_map(entries).map(|(key, _)| Value::Text(key)).collect())
    }),
    ("values", 1..=1, |call| Ok(entries(call.dict(0)?).map(|(_, value)| value).collect())),
    ("pick", 1..=ANY, |call| filter(call, true)),
    ("omit", 1..=ANY, |call| filter(call, false)),
    ("merge mustMerge", 1..=ANY, |call| merge_all(call, false)),
    ("mergeOverwrite mustMergeOverwrite", 1..=ANY, |call| merge_all(call, true)),
    ("deepCopy mustDeepCopy", 1..=1, |call| Ok(deep_copy(call.any(0)))),
    ("dig", 3..=ANY, |call| {
        let last = call.values.len() - 1;
        let mut found = call.any(last).clone();
        for key in call.texts(0..last - 1)? {
            let Value::Map(dict) = &found else { return Err(format!("{key:?} is not in a dict")) };
            let Some(inner) = get(dict, key) else { return Ok(call.any(last - 1).clone()) };
            found = inner;
        }
        Ok(found)
    }),
];

fn get(dict: &Map, key: &str) -> Option<Value> {
    dict.entries.borrow().get(key).cloned()
}

fn entries(dict: &Rc<Map>) -> impl Iterator<Item = (Rc<str>, Value)> + use<> {
    dict.entries.borrow().clone().into_iter()
}

fn dicts<'a>(call: &Call<'a>, from: usize) -> Result<Vec<&'a Rc<Map>>> {
    (from..call.values.len()).map(|index| call.dict(index)).collect()
}

fn filter(call: &Call, keep_named: bool) -> Result<Value> {
    let named: std::collections::HashSet<_> =
        call.texts(1..call.values.len())?.into_iter().collect();
    Ok(Value::dict(entries(call.dict(0)?).filter(|(key, _)| named.contains(&**key) == keep_named)))
}

fn merge_all(call: &mut Call, overwrite: bool) -> Result<Value> {
    for source in dicts(call, 1)? {
        merge(call, call.dict(0)?, source, overwrite, 0)?;
    }
    Ok(call.any(0).clone())
}

/// Dicts merge at every depth. Otherwise an empty value gives way.
fn merge(
    call: &mut Call,
    into: &Rc<Map>,
    from: &Rc<Map>,
    overwrite: bool,
    depth: usize,
) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err("a dict holds itself".into());
    }
    call.changed_dicts.push(into.clone());
    for (key, value) in entries(from) {
        call.budget.spend(1)?;
        match (get(into, &key), &value) {
            (Some(Value::Map(inner)), Value::Map(other)) => {
                merge(call, &inner, other, overwrite, depth + 1)?
            }
            (Some(kept), _) if kept.is_true() && !overwrite => {}
            _ => drop(into.entries.borrow_mut().insert(key, value)),
        }
    }
    Ok(())
}

fn deep_copy(value: &Value) -> Value {
    match value {
        Value::List(items) => items.iter().map(deep_copy).collect(),
        Value::Map(map) => {
            Value::map(entries(map).map(|(key, value)| (key, deep_copy(&value))), map.zero.clone())
        }
        other => other.clone(),
    }
}
