//! Cutting, joining and padding text. As in sprig, positions count bytes.

use super::super::budget::check_size;
use super::{ANY, Call, Function, Result, Value, builtin, ok};
use crate::syntax::names;

pub const FUNCTIONS: &[Function] = &[
    ("asLabelValue", 1..=1, |call| ok(as_label_value(&call.any(0).to_string()))),
    ("hello", 0..=0, |_| ok("Hello!")),
    ("toString", 1..=1, |call| ok(call.any(0).to_string())),
    ("toStrings", 1..=1, |call| Ok(strings(call.any(0)).into_iter().collect())),
    ("trim", 1..=1, |call| ok(call.text(0)?.trim())),
    ("trimAll trimall", 2..=2, |call| {
        let cut: std::collections::HashSet<_> = call.text(0)?.chars().collect();
        ok(call.text(1)?.trim_matches(|c| cut.contains(&c)))
    }),
    ("trimPrefix", 2..=2, |call| {
        ok(call.text(1)?.strip_prefix(call.text(0)?).unwrap_or(call.text(1)?))
    }),
    ("trimSuffix", 2..=2, |call| {
        ok(call.text(1)?.strip_suffix(call.text(0)?).unwrap_or(call.text(1)?))
    }),
    ("nospace", 1..=1, |call| ok(call.text(0)?.replace(char::is_whitespace, ""))),
    ("contains", 2..=2, |call| ok(call.text(1)?.contains(call.text(0)?))),
    ("hasPrefix", 2..=2, |call| ok(call.text(1)?.starts_with(call.text(0)?))),
    ("hasSuffix", 2..=2, |call| ok(call.text(1)?.ends_with(call.text(0)?))),
    ("trunc", 2..=2, |call| {
        let (count, text) = (call.int(0)?, call.text(1)?);
        let kept = text.len().min(count.unsigned_abs() as usize);
        ok(if count < 0 {
            bytes(text, text.len() - kept, text.len())?
        } else {
            bytes(text, 0, kept)?
        })
    }),
    ("substr", 3..=3, |call| {
        let text = call.text(2)?;
        ok(match call.int(0)? {
            ..0 => bytes(text, 0, call.count(1)?)?,
            _ => bytes(text, call.count(0)?, call.limit(1)?.min(text.len()))?,
        })
    }),
    ("abbrev", 2..=2, |call| ok(abbreviate(call.text(1)?, 0, call.int(0)?)?)),
    ("abbrevboth", 3..=3, |call| ok(abbreviate(call.text(2)?, call.int(0)?, call.int(1)?)?)),
    ("initials", 1..=1, |call| {
        ok(String::from_iter(call.text(0)?.split_whitespace().flat_map(|word| word.chars().next())))
    }),
    ("repeat", 2..=2, |call| ok(repeat(call.text(1)?, call.count(0)?)?)),
    ("replace", 3..=3, |call| ok(replace(call.text(2)?, call.text(0)?, call.text(1)?)?)),
    ("indent", 2..=2, |call| ok(indent(call)?)),
    ("nindent", 2..=2, |call| ok(format!("\n{}", indent(call)?))),
    ("wrap", 2..=2, |call| ok(wrap(call.text(1)?, call.int(0)?, "\n", false)?)),
    ("wrapWith", 3..=3, |call| ok(wrap(call.text(2)?, call.int(0)?, call.text(1)?, true)?)),
    ("plural", 3..=3, |call| ok(call.texts(0..2)?[usize::from(call.int(2)? != 1)])),
    ("cat", 0..=ANY, |call| each_joined(call, Ok)),
    ("squote", 0..=ANY, |call| each_joined(call, |text| Ok(format!("'{text}'")))),
    ("quote", 0..=ANY, |call| each_joined(call, |text| builtin::printf("%q", &[text.into()]))),
    ("join", 2..=2, |call| ok(join(&strings(call.any(1)), call.text(0)?)?)),
    ("splitList", 2..=2, |call| Ok(split(call.text(1)?, call.text(0)?, ANY).into_iter().collect())),
    ("split", 2..=2, |call| Ok(numbered(split(call.text(1)?, call.text(0)?, ANY)))),
    ("splitn", 3..=3, |call| Ok(numbered(split(call.text(2)?, call.text(0)?, call.limit(1)?)))),
];

/// Each run of characters that a label value cannot hold becomes one `_`.
fn as_label_value(text: &str) -> String {
    let words = text.split(|c| !names::is_value_char(c)).filter(|word| !word.is_empty());
    let joined = words.collect::<Vec<_>>().join("_");
    let trimmed = names::trim_to_alphanumeric(&joined);
    names::trim_to_alphanumeric(&trimmed[..trimmed.len().min(names::MAX_VALUE_LENGTH)]).to_owned()
}

/// A list's items as text, without nils. Anything else counts as a list of one.
pub fn strings(value: &Value) -> Vec<String> {
    let items = if let Value::List(items) = value { items } else { std::slice::from_ref(value) };
    items.iter().filter(|item| **item != Value::Nil).map(Value::to_string).collect()
}

fn bytes(text: &str, start: usize, end: usize) -> Result<String> {
    let part = text.as_bytes().get(start..end).ok_or("the range is outside the text")?;
    Ok(String::from_utf8_lossy(part).into_owned())
}

fn repeat(text: &str, count: usize) -> Result<String> {
    check_size(text.len().saturating_mul(count)).map(|()| text.repeat(count))
}

fn replace(text: &str, old: &str, new: &str) -> Result<String> {
    check_size(text.matches(old).count() * new.len()).map(|()| text.replace(old, new))
}

fn join(parts: &[String], separator: &str) -> Result<String> {
    check_size(parts.len() * separator.len()).map(|()| parts.join(separator))
}

fn indent(call: &Call) -> Result<String> {
    let padding = repeat(" ", call.count(0)?)?;
    Ok(padding.clone() + &replace(call.text(1)?, "\n", &format!("\n{padding}"))?)
}

fn each_joined(call: &Call, convert: fn(String) -> Result<String>) -> Result<Value> {
    let texts = strings(&Value::List(call.values.into()));
    ok(texts.into_iter().map(convert).collect::<Result<Vec<_>>>()?.join(" "))
}

/// An empty separator splits between characters.
fn split<'a>(text: &'a str, separator: &str, limit: usize) -> Vec<&'a str> {
    if !separator.is_empty() {
        return text.splitn(limit, separator).collect();
    }
    let starts: Vec<_> = text.char_indices().map(|(start, _)| start).take(limit).collect();
    let ends = starts.iter().copied().skip(1).chain([text.len()]);
    starts.iter().zip(ends).map(|(start, end)| &text[*start..end]).collect()
}

fn numbered(parts: Vec<&str>) -> Value {
    Value::text_map(parts.into_iter().enumerate().map(|(index, part)| (format!("_{index}"), part)))
}

/// At most `width` bytes that show position `offset`, with dots where text is left out.
fn abbreviate(text: &str, offset: i64, width: i64) -> Result<String> {
    if width < if offset > 0 { 7 } else { 4 } || text.len() as i64 <= width {
        return Ok(text.to_owned());
    }
    let room = width as usize - 3;
    match (offset.max(0) as usize).min(text.len() - room) {
        0..=4 => Ok(bytes(text, 0, room)? + "..."),
        start if start + room < text.len() => {
            Ok(format!("...{}...", bytes(text, start, start + room - 3)?))
        }
        start => Ok(format!("...{}", bytes(text, start, text.len())?)),
    }
}

fn wrap(text: &str, width: i64, newline: &str, break_words: bool) -> Result<String> {
    let width = width.max(1) as usize;
    let is_space = |byte: &u8| *byte == b' ';
    let (mut rest, mut lines) = (text.as_bytes(), Vec::new());
    while rest.len() > width {
        let last_fitting = rest[..=width].iter().rposition(is_space);
        let next = || rest.iter().position(is_space);
        let (end, skipped) = match last_fitting {
            _ if is_space(&rest[0]) => {
                rest = &rest[1..];
                continue;
            }
            Some(space) => (space, 1),
            None if break_words => (width, 0),
            None => match next() {
                Some(space) => (space, 1),
                None => break,
            },
        };
        lines.push(String::from_utf8_lossy(&rest[..end]).into_owned());
        rest = &rest[end + skipped..];
    }
    lines.push(String::from_utf8_lossy(rest).into_owned());
    join(&lines, if newline.is_empty() { "\n" } else { newline })
}
