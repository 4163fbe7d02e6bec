//! Changes of letter case.

use super::{Function, ok};

pub const FUNCTIONS: &[Function] = &[
    ("upper", 1..=1, |call| ok(String::from_iter(call.text(0)?.chars().map(upper)))),
    ("lower", 1..=1, |call| ok(String::from_iter(call.text(0)?.chars().map(lower)))),
    ("title", 1..=1, |call| {
        let separates =
            |c: char| c.is_whitespace() || c.is_ascii() && !c.is_alphanumeric() && c != '_';
        ok(at_word_starts(call.text(0)?, separates, upper))
    }),
    ("untitle", 1..=1, |call| ok(at_word_starts(call.text(0)?, char::is_whitespace, lower))),
    ("swapcase", 1..=1, |call| {
        let swap = |c: char| if c.is_uppercase() { lower(c) } else { upper(c) };
        ok(String::from_iter(call.text(0)?.chars().map(swap)))
    }),
    ("camelcase", 1..=1, |call| ok(pascal_case(call.text(0)?))),
    ("snakecase", 1..=1, |call| ok(lower_words(call.text(0)?, '_'))),
    ("kebabcase", 1..=1, |call| ok(lower_words(call.text(0)?, '-'))),
];

/// Go maps one character to one, so `ß` stays.
fn upper(c: char) -> char {
    let mut mapped = c.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(c) } else { c }
}

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

fn at_word_starts(text: &str, separates: fn(char) -> bool, change: fn(char) -> char) -> String {
    let before = std::iter::once(' ').chain(text.chars());
    before
        .zip(text.chars())
        .map(|(before, c)| if separates(before) { change(c) } else { c })
        .collect()
}

fn is_connector(c: char) -> bool {
    c == '-' || c == '_' || c.is_whitespace()
}

/// The connector before a word goes, unless it leads the text. Capitals at a word's start shrink
/// to one: `HTTP_server` gives `HttpServer`.
fn pascal_case(text: &str) -> String {
    let words = text.trim_start_matches(is_connector);
    let mut out = text[..text.len() - words.len()].to_owned();
    let (mut before, mut in_capitals) = (None, false);
    for c in words.chars() {
        if is_connector(c) {
            out.push(c);
        } else if before.is_none_or(is_connector) {
            if before.is_some() {
                out.pop();
            }
            in_capitals = c.is_uppercase();
            out.push(upper(c));
        } else {
            in_capitals &= c.is_uppercase();
            out.push(if in_capitals { lower(c) } else { c });
        }
        before = Some(c);
    }
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Capital,
    Small,
    Digit,
    Connector,
    Punctuation,
    Other,
}

fn class(c: char) -> Class {
    match c {
        c if is_connector(c) => Class::Connector,
        c if c.is_uppercase() => Class::Capital,
        c if c.is_alphabetic() => Class::Small,
        c if c.is_numeric() => Class::Digit,
        c if c.is_ascii_punctuation() && !"$+<=>^`|~".contains(c) => Class::Punctuation,
        _ => Class::Other,
    }
}

/// Lower case with `connector` between words. A number sticks to the word before it, unless small
/// letters follow it: `Http2Go` gives `http2_go`, and `Http2xx` gives `http_2xx`.
fn lower_words(text: &str, connector: char) -> String {
    use Class::*;
    let classes: Vec<_> = text.chars().map(class).collect();
    let mut out = String::new();
    let mut led_by_number = false;
    for (index, c) in text.chars().enumerate() {
        let before = index.checked_sub(1).map_or(Connector, |before| classes[before]);
        let after_run = || classes[index..].iter().find(|class| **class != classes[index]);
        let starts_word = match (before, classes[index]) {
            (Connector | Punctuation, _) | (_, Connector | Punctuation) => false,
            (Capital, Capital) => classes.get(index + 1) == Some(&Small),
            (Capital | Small | Digit, Small) | (Digit, Digit) | (Other, Other) => false,
            (_, Digit) => !led_by_number && after_run() == Some(&Small),
            _ => true,
        };
        if starts_word || matches!(before, Connector | Punctuation) {
            led_by_number = classes[index] == Digit;
        }
        out.extend(starts_word.then_some(connector));
        out.push(if is_connector(c) { connector } else { lower(c) });
    }
    out
}
