//! From the `cmdline*` keys to a list of kernel arguments.

use super::expand::Expander;
use super::merge::{Merged, Section};
use super::{Error, Place};
use crate::syntax::cmdline;

const MAX_KEYS: usize = 1000;

/// What one key adds to the command line.
type Piece<'a> = (String, Place<'a>);

/// Of several sections of type `bootloader`, the last with a command line wins. Gives the arguments,
/// and the line behind each.
pub fn arguments(
    merged: &Merged,
    expander: &mut Expander,
) -> Result<(Vec<String>, Vec<String>), Error> {
    let mut sections: Vec<_> = merged.of_kind("bootloader").collect();
    sections.sort_by_key(|section| section.priority());
    for section in sections.into_iter().rev() {
        let pieces = pieces(section)?;
        if pieces.is_empty() {
            continue;
        }
        if !section.fits(expander)? {
            continue;
        }
        let pieces = expand(pieces, expander)?;
        let arguments =
            cmdline::parse(&line(&pieces)).map_err(|problem| section.place.error(problem))?;
        let origins = pieces
            .iter()
            .flat_map(|(text, place)| vec![place.to_string(); cmdline::split(text).len()]);
        return Ok((arguments, origins.collect()));
    }
    Ok(Default::default())
}

/// Adding and removing work on the text as written, before anything is expanded.
fn pieces<'a>(section: &Section<'a>) -> Result<Vec<Piece<'a>>, Error> {
    let entries: Vec<_> =
        section.options.entries.iter().filter(|entry| entry.key.starts_with("cmdline")).collect();
    if entries.len() > MAX_KEYS {
        return Err(section
            .place
            .error(format!("it is over the limit of {MAX_KEYS} cmdline keys")));
    }
    let mut pieces = Vec::<Piece>::new();
    for entry in entries {
        let protected =
            entry.value.strip_prefix('\\').filter(|rest| rest.starts_with(['\\', '+', '-']));
        if let Some(unwanted) = entry.value.strip_prefix('-') {
            let unwanted: std::collections::HashSet<_> = unwanted.split_whitespace().collect();
            for (text, _) in &mut pieces {
                let words = text.split_inclusive(char::is_whitespace);
                *text = words
                    .filter(|word| !unwanted.contains(word.trim_end()))
                    .collect::<String>()
                    .trim()
                    .into();
            }
        } else {
            let added = protected.or(entry.value.strip_prefix('+')).unwrap_or(entry.value);
            pieces.push((added.trim().to_owned(), entry.place));
        }
    }
    pieces.retain(|(text, _)| !text.is_empty());
    Ok(pieces)
}

/// Expands twice, so that a variable may name a later one. In between, one pair of quotes around
/// the whole line goes.
fn expand<'a>(
    mut pieces: Vec<Piece<'a>>,
    expander: &mut Expander,
) -> Result<Vec<Piece<'a>>, Error> {
    let mut expand_all = |pieces: &mut [Piece]| {
        pieces.iter_mut().try_for_each(|(text, place)| {
            expander.expand(text).map(|expanded| *text = expanded).map_err(|error| error.at(*place))
        })
    };
    expand_all(&mut pieces)?;
    if line(&pieces).strip_prefix('"').is_some_and(|rest| rest.ends_with('"')) {
        pieces[0].0.remove(0);
        pieces.last_mut().and_then(|(text, _)| text.pop());
    }
    expand_all(&mut pieces)?;
    for (text, place) in &pieces {
        if let Some(start) = text.find("${") {
            let reference = text[start..].split_inclusive('}').next().unwrap_or_default();
            let message = format!("{reference:?} is not resolved; define it in [variables]");
            return Err(Error::unknown_name(message).at(*place));
        }
        // A no-break space or a curly quote from a web page would become part of an argument.
        if let Some(odd) = text.chars().find(|c| !c.is_ascii_graphic() && !c.is_ascii_whitespace())
        {
            return Err(place.error(format!(
                "{odd:?} (U+{:04X}) cannot be in a kernel argument",
                u32::from(odd)
            )));
        }
    }
    Ok(pieces)
}

fn line(pieces: &[Piece]) -> String {
    pieces.iter().map(|(text, _)| &**text).collect::<Vec<_>>().join(" ")
}
