//! Regular expressions.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use regex::{Match, NoExpand, Regex};

use super::super::budget::check_size;
use super::{Call, Function, Result, Value, ok};
use crate::syntax::pattern::{self, Measured};

const MAX_REMEMBERED_BYTES: usize = 16 << 20;

pub const FUNCTIONS: &[Function] = &[
    ("regexMatch", 2..=2, |call| {
        let text = call.text(1)?;
        ok(pay_and_compile(call)?.regex.as_ref().is_ok_and(|regex| regex.is_match(text)))
    }),
    ("mustRegexMatch", 2..=2, |call| ok(regex(call)?.is_match(call.text(1)?))),
    ("regexFind mustRegexFind", 2..=2, |call| {
        ok(regex(call)?.find(call.text(1)?).map_or("", |found| found.as_str()))
    }),
    ("regexFindAll mustRegexFindAll", 3..=3, |call| {
        let (_, matches) = all_matches(call)?;
        Ok(matches.into_iter().take(call.limit(2)?).map(|found| found.as_str()).collect())
    }),
    ("regexReplaceAll mustRegexReplaceAll", 3..=3, |call| {
        ok(&*replacing(call)?.replace_all(call.text(1)?, call.text(2)?))
    }),
    ("regexReplaceAllLiteral mustRegexReplaceAllLiteral", 3..=3, |call| {
        ok(&*replacing(call)?.replace_all(call.text(1)?, NoExpand(call.text(2)?)))
    }),
    ("regexSplit mustRegexSplit", 3..=3, split),
    ("regexQuoteMeta", 1..=1, |call| {
        let quoted = |c| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c]);
        ok(String::from_iter(call.text(0)?.chars().flat_map(quoted)))
    }),
];

fn regex(call: &mut Call) -> Result<Regex> {
    pay_and_compile(call)?.regex.clone()
}

/// Each distinct pattern is paid for once in a run, whether or not it is still compiled.
fn pay_and_compile(call: &mut Call) -> Result<Arc<Measured>> {
    static COMPILED: Mutex<BTreeMap<String, Arc<Measured>>> = Mutex::new(BTreeMap::new());
    let (source, mut compiled) = (call.text(0)?, COMPILED.lock());
    let known = compiled.get(source).cloned();
    let pattern = known.unwrap_or_else(|| {
        if compiled.iter().map(|(source, one)| source.len() + one.bytes).sum::<usize>()
            > MAX_REMEMBERED_BYTES
        {
            compiled.clear();
        }
        compiled.entry(source.to_owned()).or_insert(pattern::measure(source).into()).clone()
    });
    call.budget.spend_once(source, pattern.bytes / 4)?;
    call.budget.spend(pattern.steps_to_search(call.text(1)?))?;
    Ok(pattern)
}

/// Each search may read to the end of the text, so each match is paid for as if it had.
fn all_matches<'a>(call: &mut Call<'a>) -> Result<(Arc<Measured>, Vec<Match<'a>>)> {
    let (pattern, text) = (pay_and_compile(call)?, call.text(1)?);
    let paid = |found: Match<'a>| {
        call.budget.spend(pattern.steps_to_search(&text[found.start()..]) / 16).map(|()| found)
    };
    let matches = pattern.regex.as_ref()?.find_iter(text).map(paid).collect::<Result<_>>()?;
    Ok((pattern, matches))
}

fn replacing(call: &mut Call) -> Result<Regex> {
    let ((pattern, matches), text, replacement) =
        (all_matches(call)?, call.text(1)?, call.text(2)?);
    let copies = replacement.matches('$').count() * text.len();
    check_size(matches.len() * replacement.len() + copies)?;
    pattern.regex.clone()
}

/// In Go, an empty match at either end of the text splits nothing off.
fn split(call: &mut Call) -> Result<Value> {
    let ((_, matches), text, limit) = (all_matches(call)?, call.text(1)?, call.limit(2)?);
    let inside = |found: &Match| found.end() > 0 && found.start() < text.len();
    let (mut parts, mut start) = (Vec::new(), 0);
    for found in matches.into_iter().filter(inside).take(limit.saturating_sub(1)) {
        parts.push(&text[start..found.start()]);
        start = found.end();
    }
    Ok(parts.into_iter().chain([&text[start..]]).take(limit).collect())
}
