//! What one path is to hold, and which part of what it holds is the host's own. Nothing here touches a host.

use std::collections::HashSet;

use crate::api::HostFile;
use crate::applier::host::{Content, Entry};
use crate::applier::settings::irqbalance;

const MASK: &str = "/dev/null";

/// The numbers of a file's user and group, where it names them.
pub type Owners = (Option<u32>, Option<u32>);

/// Whether what it comes to depends on the host's own entry.
pub fn builds_on_own(file: &HostFile) -> bool {
    file.append || file.unmask || file.directory
}

fn is_mask(entry: &Entry) -> bool {
    entry.content == Content::Link(MASK.into())
}

/// What the path is to hold, or why the host's own entry is in the way.
pub fn wanted(
    file: &HostFile,
    own: Option<&Entry>,
    (user, group): Owners,
) -> Result<Option<Entry>, &'static str> {
    let mode = file.mode.map(|mode| mode as u32);
    let over_own = |content, usual| Entry {
        mode: mode.or(own.and_then(|own| own.mode)).or(Some(usual)),
        user: user.or(own.and_then(|own| own.user)),
        group: group.or(own.and_then(|own| own.group)),
        ..Entry::of(content, None)
    };
    Ok(Some(match (own.map(|own| &own.content), &file.link) {
        _ if file.unmask => return Ok(own.filter(|own| !is_mask(own)).cloned()),
        _ if file.mask => Entry::link(MASK),
        (_, Some(target)) => Entry { user, group, ..Entry::link(target) },
        (None | Some(Content::Folder), _) if file.directory => over_own(Content::Folder, 0o755),
        _ if file.directory => return Err("is not a directory on this host"),
        _ if !file.append => {
            Entry { user, group, ..Entry::of(Content::File(file.bytes()), mode.or(Some(0o644))) }
        }
        (Some(Content::Link(_)), _) => {
            return Err("is a link; append to the file that it leads to instead");
        }
        _ => {
            let (own, ours) = (own.and_then(Entry::bytes).unwrap_or_default(), file.bytes());
            let added = if places(own, &ours, own).is_empty() { &ours[..] } else { &[] };
            over_own(Content::File([own, added].concat()), 0o644)
        }
    }))
}

/// Where `text` has `ours`: from the start of a line, or at the end of what was the last line of `own`
/// and had no newline.
fn places(text: &[u8], ours: &[u8], own: &[u8]) -> Vec<usize> {
    let count = |all: &[u8], line: &[u8]| lines(all).filter(|one| *one == line).count();
    let is_place = |at: &usize| {
        let (before, after) = (&text[..*at], &text[at + ours.len()..]);
        let line = lines(before).next_back().unwrap_or_default();
        line.is_empty()
            || own.strip_prefix(before).is_some_and(|rest| after.starts_with(rest))
            || count(own, line) > count(text, line)
            || ours.starts_with(b"\n") && count(own, line) > 0
    };
    let found = (0..text.len()).filter(|at| !ours.is_empty() && text[*at..].starts_with(ours));
    found.filter(is_place).collect()
}

fn lines(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split(|byte| *byte == b'\n')
}

/// `text` without what was appended to `own`.
fn without_ours(text: &[u8], ours: &[u8], own: &[u8]) -> Vec<u8> {
    let found = places(text, ours, own);
    let Some(at) = found.last().filter(|_| found.len() > places(own, ours, own).len()) else {
        return text.into();
    };
    let (before, after) = (&text[..*at], &text[at + ours.len()..]);
    // A line that someone has added since must not join the host's own last one.
    let keeps_newline = ours.ends_with(b"\n")
        && before.last().is_some_and(|byte| *byte != b'\n')
        && !after.is_empty();
    [before, if keeps_newline { b"\n" } else { b"" }, after].concat()
}

/// Whether `found` needs no write to be `wanted`. Appended text may have others' lines after it.
pub fn fits(
    found: Option<&Entry>,
    wanted: Option<&Entry>,
    appended: Option<(&HostFile, Option<&Entry>)>,
) -> bool {
    let Some((found, wanted)) = found.zip(wanted) else {
        return found.is_none() && wanted.is_none();
    };
    let has_appended = || {
        let (file, own) = appended.filter(|(file, _)| file.append)?;
        let (text, ours, own) =
            (found.bytes()?, file.bytes(), own.and_then(Entry::bytes).unwrap_or_default());
        Some(!places(text, &ours, own).is_empty() && without_ours(text, &ours, own) == own)
    };
    let agrees = |found: Option<u32>, wanted: Option<u32>| {
        found.zip(wanted).is_none_or(|(found, wanted)| found == wanted)
    };
    (has_content(found, &wanted.content) || has_appended() == Some(true))
        && agrees(found.mode, wanted.mode)
        && agrees(found.user, wanted.user)
        && agrees(found.group, wanted.group)
}

/// A profile's `[irqbalance]` may have added its line.
pub fn has_content(found: &Entry, wanted: &Content) -> bool {
    found.content == *wanted
        || matches!((found.bytes(), wanted), (Some(found), Content::File(wanted))
            if irqbalance::without_ours(&String::from_utf8_lossy(found)).as_bytes() == wanted)
}

/// The host's own entry as it is now, for a path that has had `file` since `copy` was made. While that is
/// on trial, whatever has replaced it may be its own doing.
pub fn own(
    file: &HostFile,
    found: Option<Entry>,
    copy: Option<Entry>,
    is_on_trial: bool,
) -> Option<Entry> {
    if file.unmask {
        return found.or(copy.filter(is_mask));
    }
    let Some(found) = found else { return copy };
    let earlier = copy.as_ref().and_then(Entry::bytes).unwrap_or_default();
    if let (Some(text), true) = (found.bytes(), file.append) {
        let rest = without_ours(text, &file.bytes(), earlier);
        let pick = |is_ours: bool, part: fn(&Entry) -> Option<u32>| {
            copy.as_ref().filter(|_| is_ours).map_or(part(&found), part)
        };
        return (copy.is_some() || !rest.is_empty()).then(|| Entry {
            content: Content::File(rest),
            mode: pick(file.mode.is_some(), |one| one.mode),
            user: pick(file.user.is_some(), |one| one.user),
            group: pick(file.group.is_some(), |one| one.group),
            attributes: copy
                .as_ref()
                .and_then(|copy| copy.attributes.clone())
                .or(found.attributes.clone()),
        });
    }
    let Ok(Some(ours)) = wanted(file, None, (None, None)) else { return copy };
    let is_edit_of_ours = found
        .bytes()
        .zip(ours.bytes())
        .is_some_and(|(text, ours)| shared_lines(text, ours) > shared_lines(text, earlier));
    if is_on_trial
        || is_edit_of_ours
        || has_content(&found, &ours.content)
        || found.content == Content::Folder
    {
        return copy;
    }
    // A package has brought a newer one.
    Some(found)
}

/// Whether two files have a line in common, as two versions of a package's file do.
pub fn are_alike(first: Option<&Entry>, second: Option<&Entry>) -> bool {
    let texts = first.and_then(Entry::bytes).zip(second.and_then(Entry::bytes));
    texts.is_some_and(|(first, second)| shared_lines(first, second) > 0)
}

fn shared_lines(first: &[u8], second: &[u8]) -> usize {
    let [first, second] = [first, second]
        .map(|text| HashSet::<&[u8]>::from_iter(lines(text).filter(|line| !line.is_empty())));
    first.intersection(&second).count()
}

/// The lines of a unit's file that say which links it has.
pub fn install_section(entry: Option<&Entry>) -> String {
    let text = String::from_utf8_lossy(entry.and_then(Entry::bytes).unwrap_or_default());
    let sections = text.split("[Install]").skip(1);
    sections
        .flat_map(|section| {
            section.lines().map(str::trim).take_while(|line| !line.starts_with('['))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text_of(entry: Option<Entry>) -> Option<String> {
        Some(String::from_utf8(entry?.bytes()?.into()).unwrap())
    }

    #[test]
    fn the_hosts_own_part_of_a_file_is_told_from_ours() {
        for (case, ours, append, copy, found, expected) in [
            ("a line after ours", "b\n", true, Some("a\n"), "a\nb\nc\n", Some("a\nc\n")),
            ("a line before ours", "b\n", true, Some("a\n"), "z\na\nb\n", Some("z\na\n")),
            ("no newline of its own", "b\n", true, Some("a"), "ab\n", Some("a")),
            ("that, and a later line", "b\n", true, Some("a"), "ab\nc\n", Some("a\nc\n")),
            (
                "that, once it is on record",
                "b\n",
                true,
                Some("a\nc\n"),
                "ab\nc\nd\n",
                Some("a\nc\nd\n"),
            ),
            ("that, and an earlier line", "b\n", true, Some("a"), "z\nab\n", Some("z\na")),
            (
                "ours starts its own line",
                "\nb\n",
                true,
                Some("a\nc\n"),
                "a\nb\nc\n",
                Some("a\nc\n"),
            ),
            ("no newline at all", " b", true, Some("ac\n"), "a bc\nd\n", Some("ac\nd\n")),
            ("another's line ends alike", "b\n", true, Some("a\n"), "a\nab\n", Some("a\nab\n")),
            ("it had our line", "b\n", true, Some("b\na\n"), "b\na\n", Some("b\na\n")),
            ("our line is a comment", "b\n", true, Some("a\n"), "a\n#b\n", Some("a\n#b\n")),
            ("all of it is ours", "b\n", true, None, "b\n", None),
            ("as we wrote it", "ours\n", false, Some("v1\n"), "ours\n", Some("v1\n")),
            ("a package's newer copy", "ours\n", false, Some("v1\n"), "v2\n", Some("v2\n")),
            ("a package that came later", "ours\n", false, None, "v1\n", Some("v1\n")),
            ("ours, edited", "ours\n", false, Some("v1\n"), "ours\nmore\n", Some("v1\n")),
        ] {
            let file = HostFile { append, ..HostFile::with(ours.as_bytes()) };
            let own = own(&file, Some(Entry::text(found)), copy.map(Entry::text), false);
            assert_eq!(text_of(own).as_deref(), expected, "{case}");
        }
    }

    #[test]
    fn appended_text_is_added_once_and_may_stand_anywhere() {
        let file = HostFile { append: true, ..HostFile::with(b"b\n") };
        let wanted = |own: &Entry| wanted(&file, Some(own), (None, None)).unwrap();
        assert_eq!(text_of(wanted(&Entry::text("b\na\n"))).unwrap(), "b\na\n");
        let own = Entry::text("a\nc\n");
        let fits = |found| {
            fits(Some(&Entry::text(found)), wanted(&own).as_ref(), Some((&file, Some(&own))))
        };
        assert_eq!(["a\nb\nc\n", "a\nc\n", "a\nb\nold\nc\n"].map(fits), [true, false, false]);
    }

    #[test]
    fn a_disk_without_modes_differs_in_none() {
        let on_fat = Entry { mode: None, ..Entry::text("a") };
        let with_another = Entry { mode: Some(0o755), ..Entry::text("a") };
        assert_eq!(
            [on_fat, with_another].map(|found| fits(Some(&found), Some(&Entry::text("a")), None)),
            [true, false]
        );
    }
}
