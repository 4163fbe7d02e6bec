//! Regular expressions.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use regex::{Match, NoExpand, Regex};

use super::super::budget::check_size;
use super::{Call, Function, Result, Value, ok};
use crate::syntax::pattern;

const MAX_REMEMBERED: usize = 128;
/// Charged once for each distinct pattern in a run, whether or not it is still compiled.
const STEPS_TO_COMPILE: usize = 20_000;

pub const FUNCTIONS: &[Function] = &[
    ("regexMatch", 2..=2, |call| {
        let text = call.text(1)?;
        ok(pay_and_compile(call)?.is_ok_and(|regex| regex.is_match(text)))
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

fn regex(call: &mut Call) -> Result<Arc<Regex>> {
    pay_and_compile(call)?
}

/// The outer error is about the budget, the inner about the pattern.
fn pay_and_compile(call: &mut Call) -> Result<Result<Arc<Regex>>> {
    static COMPILED: Mutex<BTreeMap<String, Result<Arc<Regex>>>> = Mutex::new(BTreeMap::new());
    let source = call.text(0)?;
    call.budget.spend_once(source, STEPS_TO_COMPILE)?;
    call.budget.spend(call.text(1)?.len())?;
    let mut compiled = COMPILED.lock();
    if compiled.len() > MAX_REMEMBERED {
        compiled.clear();
    }
    let entry = compiled.entry(source.to_owned());
    Ok(entry.or_insert_with(|| pattern::compile(source).map(Arc::new)).clone())
}

/// Each search may read to the end of the text, so each match is paid for as if it had.
fn all_matches<'a>(call: &mut Call<'a>) -> Result<(Arc<Regex>, Vec<Match<'a>>)> {
    let (regex, text) = (regex(call)?, call.text(1)?);
    let paid =
        |found: Match<'a>| call.budget.spend((text.len() - found.start()) / 16).map(|()| found);
    let matches = regex.find_iter(text).map(paid).collect::<Result<_>>()?;
    Ok((regex, matches))
}

fn replacing(call: &mut Call) -> Result<Arc<Regex>> {
    let ((regex, matches), text, replacement) = (all_matches(call)?, call.text(1)?, call.text(2)?);
    let copies = replacement.matches('$').count() * text.len();
    check_size(matches.len() * replacement.len() + copies)?;
    Ok(regex)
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
