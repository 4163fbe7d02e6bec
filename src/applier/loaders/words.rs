//! Arguments as the words of a boot loader's line.

use std::ops::Range;

use crate::applier::error::{Error, Result};
use crate::applier::running::unquoted;
use crate::model::cgroups;

const PLAIN_MARKS: &str = "_-.,:=/+@";

/// Whether it needs no quoting in any boot loader.
pub fn is_plain(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || PLAIN_MARKS.contains(c))
}

/// grubby builds `sed` scripts from whole lines, so on its hosts only plain arguments stay as typed.
pub fn check_for_grubby(arguments: &[String]) -> Result {
    check_plain("grubby", arguments)
}

pub fn check_plain(loader: &str, arguments: &[String]) -> Result {
    match cgroups::take_mode(arguments).1.iter().find(|one| !is_plain(one)) {
        Some(odd) => Err(Error::Unsupported(format!(
            "{loader} cannot pass {odd} on as typed; keep to letters, digits and {PLAIN_MARKS}"
        ))),
        None => Ok(()),
    }
}

pub fn joined(arguments: &[String]) -> String {
    unquoted(arguments).join(" ")
}

/// The last place where `text` has `words` as whole words, with the space before them.
pub fn find_last(text: &str, words: &str) -> Option<Range<usize>> {
    let is_edge = |next: Option<char>| {
        next.is_none_or(|c| c.is_ascii_whitespace() || ['"', '\''].contains(&c))
    };
    let mut places = text.rmatch_indices(words).map(|(at, _)| at..at + words.len());
    let place = places.find(|at| {
        !at.is_empty()
            && is_edge(text[..at.start].chars().next_back())
            && is_edge(text[at.end..].chars().next())
    })?;
    Some(place.start - usize::from(text[..place.start].ends_with(' '))..place.end)
}

/// `line` with the last occurrence of `ours` replaced by `arguments` at its end.
pub fn replaced(line: &str, ours: &[String], arguments: &[String]) -> String {
    let mut line = line.to_owned();
    find_last(&line, &joined(ours)).inspect(|place| line.replace_range(place.clone(), ""));
    let gap = if line.is_empty() || arguments.is_empty() { "" } else { " " };
    [&line, gap, &joined(arguments)].concat()
}

pub fn holds(line: &str, arguments: &[String]) -> bool {
    arguments.is_empty() || find_last(line, &joined(arguments)).is_some()
}
