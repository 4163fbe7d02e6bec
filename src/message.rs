//! Keeps messages short and on one line, whatever users' text they quote.

use std::error::Error;
use std::fmt::Display;

/// An error with its causes, on one line.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let mut text = String::new();
    for cause in std::iter::successors(Some(error), |error| (*error).source()) {
        let answer = match cause.downcast_ref() {
            Some(kube::Error::Api(status)) => Some(format!("{} ({})", status.message, status.code)),
            _ => None,
        };
        let own = answer.clone().unwrap_or_else(|| cause.to_string());
        // Many errors already print their source.
        if !text.contains(&own) {
            text += if text.is_empty() { "" } else { ": " };
            text += &own;
        }
        if answer.is_some() {
            break;
        }
    }
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// At most `limit` bytes of `text`.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}...", &text[..text.floor_char_boundary(limit - 3)])
}

/// The first ten items, and how many more there are.
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    join_some(items, ", ")
}

/// As [`some_of`], for items that hold commas themselves.
pub fn some_sentences<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    join_some(items, ". ")
}

fn join_some<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    let mut items = items.into_iter();
    let shown =
        Vec::from_iter(items.by_ref().take(10).map(|item| item.to_string())).join(separator);
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// The known word that `word` is a slip of the pen for.
pub fn near_miss<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let candidates = known.iter().filter(|_| !known.contains(&word) && word.len() < 64);
    let distances = candidates.map(|one| (strsim::osa_distance(&word.to_lowercase(), one), *one));
    distances.filter(|(distance, one)| *distance <= one.len() / 9 + 1).min().map(|(_, one)| one)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_texts_and_lists_are_cut() {
        assert_eq!(shorten("ééééé", 8), "éé...");
        assert_eq!(shorten("éééé", 8), "éééé");
        assert_eq!(some_of(1..=2), "1, 2");
        assert_eq!(some_of(1..=12), "1, 2, 3, 4, 5, 6, 7, 8, 9, 10 and 2 more");
    }
}
