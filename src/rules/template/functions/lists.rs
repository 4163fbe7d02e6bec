//! Lists. A function and its `must` twin fail alike, since sprig's plain one panics.

use super::{ANY, Call, Function, Result, Value, ok, text};

pub const FUNCTIONS: &[Function] = &[
    ("list tuple", 0..=ANY, |call| list(call.values)),
    ("append push mustAppend mustPush", 2..=2, |call| {
        list(call.list(0)?.iter().chain([call.any(1)]))
    }),
    ("prepend mustPrepend", 2..=2, |call| list([call.any(1)].into_iter().chain(call.list(0)?))),
    ("first mustFirst", 1..=1, |call| Ok(call.list(0)?.first().cloned().unwrap_or(Value::Nil))),
    ("last mustLast", 1..=1, |call| Ok(call.list(0)?.last().cloned().unwrap_or(Value::Nil))),
    ("rest mustRest", 1..=1, |call| list(call.list(0)?.iter().skip(1))),
    ("initial mustInitial", 1..=1, |call| list(call.list(0)?.iter().rev().skip(1).rev())),
    ("reverse mustReverse", 1..=1, |call| list(call.list(0)?.iter().rev())),
    ("compact mustCompact", 1..=1, |call| list(call.list(0)?.iter().filter(|item| item.is_true()))),
    ("uniq mustUniq", 1..=1, |call| {
        let mut kept = Vec::new();
        for item in call.list(0)? {
            call.budget.spend(kept.len())?;
            if !kept.contains(&item) {
                kept.push(item);
            }
        }
        list(kept)
    }),
    ("without mustWithout", 1..=ANY, |call| {
        call.budget.spend(call.list(0)?.len() * call.values.len())?;
        list(call.list(0)?.iter().filter(|item| !call.values[1..].contains(item)))
    }),
    ("has mustHas", 2..=2, |call| {
        ok(*call.any(1) != Value::Nil && call.list(1)?.contains(call.any(0)))
    }),
    ("slice mustSlice", 1..=3, slice),
    ("concat", 0..=ANY, |call| {
        let lists = (0..call.values.len()).map(|index| call.list(index));
        list(lists.collect::<Result<Vec<_>>>()?.into_iter().flatten())
    }),
    ("chunk mustChunk", 2..=2, |call| match call.count(0)? {
        0 => Err("the size is zero".into()),
        size => call.list(1)?.chunks(size).map(list).collect(),
    }),
    ("sortAlpha", 1..=1, |call| {
        let mut texts = text::strings(call.any(0));
        texts.sort();
        Ok(texts.into_iter().collect())
    }),
];

fn list<'a>(items: impl IntoIterator<Item = &'a Value>) -> Result<Value> {
    Ok(items.into_iter().cloned().collect())
}

fn slice(call: &mut Call) -> Result<Value> {
    let items = call.list(0)?;
    if items.is_empty() {
        return Ok(Value::Nil);
    }
    let bound = |index| call.values.get(index).map(|value| super::numbers::to_int(value) as usize);
    let range = bound(1).unwrap_or(0)..bound(2).unwrap_or(items.len());
    list(items.get(range).ok_or("the range is outside the list")?)
}
