//! The syntax of a profile, which is that of Python's `configparser` as TuneD sets it up.

use super::{Error, Place};

const MAX_PROFILE_BYTES: usize = 256 * 1024;

/// Sections and keys in their order, repeats included.
#[derive(Debug, PartialEq)]
pub struct Document(pub Vec<Section>);

#[derive(Debug, PartialEq)]
pub struct Section {
    pub name: String,
    pub line: usize,
    pub entries: Vec<Entry>,
}

#[derive(Debug, PartialEq)]
pub struct Entry {
    pub key: String,
    pub value: String,
    pub line: usize,
}

pub fn parse(profile: &str, text: &str) -> Result<Document, Error> {
    if text.len() > MAX_PROFILE_BYTES {
        let place = Place { profile, line: 1 };
        return Err(place.error(format!("it is over the limit of {MAX_PROFILE_BYTES} bytes")));
    }
    let mut sections = Vec::<Section>::new();
    // The indentation of the key whose value may go on.
    let mut open_key = None;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    for (line, raw) in (1..).zip(text.split(['\n', '\r'])) {
        let content = without_comment(raw).trim();
        if content.is_empty() {
            continue;
        }
        let place = Place { profile, line };
        let indentation = raw.chars().take_while(|c| c.is_whitespace()).count();
        let last_entry = sections.last_mut().and_then(|section| section.entries.last_mut());
        if let Some(entry) = last_entry.filter(|_| open_key.is_some_and(|key| indentation > key)) {
            entry.value += if entry.value.is_empty() { "" } else { "\n" };
            entry.value += content;
        } else if let Some((name, _)) =
            content.strip_prefix('[').and_then(|rest| rest.rsplit_once(']'))
        {
            sections.push(Section { name: name.trim().to_owned(), line, entries: Vec::new() });
            open_key = None;
        } else {
            let entry = content.split_once('=').filter(|(key, _)| !key.is_empty());
            let (key, value) =
                entry.ok_or_else(|| place.error("it is not [section] or key=value"))?;
            let section =
                sections.last_mut().ok_or_else(|| place.error("it comes before any [section]"))?;
            section.entries.push(Entry {
                key: key.trim().into(),
                value: value.trim().into(),
                line,
            });
            open_key = Some(indentation);
        }
    }
    Ok(Document(sections))
}

fn without_comment(line: &str) -> &str {
    if line.trim_start().starts_with(';') {
        return "";
    }
    let mut hashes = line.match_indices('#').map(|(at, _)| &line[..at]);
    hashes.find(|before| before.is_empty() || before.ends_with(char::is_whitespace)).unwrap_or(line)
}
