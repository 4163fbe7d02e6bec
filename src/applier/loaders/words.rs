//! Arguments as the words of a boot loader's line.

use std::ops::Range;

use crate::applier::error::{Error, Result};
use crate::applier::running::unquoted;
use crate::model::cgroups;

const PLAIN_MARKS: &str = "_-.,:=/+@";
/// The end of a trial's command line. The kubelet sets the same `panic`, so it can stay.
pub const TRIAL_ARGUMENTS: &str = " panic=10 systemd.wants=nodesmith-trial.timer";

/// Before those, where dracut makes the initramfs. It ignores `panic`, and would wait for a lost disk for ever.
pub const DRACUT_ARGUMENTS: &str = " rd.shell=0 rd.emergency=reboot rd.timeout=180";

/// The line without what a trial boot has added to it.
pub fn without_trial(line: &str) -> String {
    line.replace(&[DRACUT_ARGUMENTS, TRIAL_ARGUMENTS].concat(), "").replace(TRIAL_ARGUMENTS, "")
}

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
    // A new kernel's entry may have been made of the command line of a trial boot.
    let mut line = without_trial(line);
    match find_last(&line, &joined(ours)) {
        Some(place) => line.replace_range(place, ""),
        // Someone may have taken one of ours out. The others are still at the end.
        None => unquoted(ours).iter().rev().for_each(|word| {
            find_last(&line, word)
                .filter(|place| place.end == line.len())
                .inspect(|place| line.truncate(place.start));
        }),
    }
    let gap = if line.is_empty() || arguments.is_empty() { "" } else { " " };
    [&line, gap, &joined(arguments)].concat()
}

pub fn holds(line: &str, arguments: &[String]) -> bool {
    !line.contains(TRIAL_ARGUMENTS)
        && (arguments.is_empty() || find_last(line, &joined(arguments)).is_some())
}

/// Fails if a command that was to take some of `earlier` out of its file has left that file as it was.
pub fn check_removed(
    command: &str,
    [before, after]: [&str; 2],
    earlier: &[String],
    arguments: &[String],
) -> Result {
    let had_more = earlier.iter().any(|one| !arguments.contains(one))
        && find_last(before, &joined(earlier)).is_some();
    match had_more && before == after {
        true => Err(Error::NotInEffect(format!(
            "{command} has left the earlier arguments in place; check that it is turned on"
        ))),
        false => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::cmdline::split;

    #[test]
    fn what_is_left_of_ours_goes_and_the_hosts_own_stays() {
        for (line, expected) in [
            ("ro a b", "ro c"),
            ("ro a", "ro c"),
            ("ro b", "ro c"),
            ("a ro", "a ro c"),
            (&format!("ro a b{TRIAL_ARGUMENTS}"), "ro c"),
            (&format!("ro a b{DRACUT_ARGUMENTS}{TRIAL_ARGUMENTS}"), "ro c"),
        ] {
            assert_eq!(replaced(line, &split("a b"), &split("c")), expected);
        }
        assert!(!holds(&format!("ro a{TRIAL_ARGUMENTS}"), &split("a")));
    }

    #[test]
    fn a_removal_that_changes_nothing_has_failed() {
        let check = |after, wanted| {
            check_removed("update", ["ro a b", after], &split("a b"), &split(wanted)).is_ok()
        };
        assert_eq!(
            [check("ro a b", "a"), check("ro a", "a"), check("ro a b", "a b")],
            [false, true, true]
        );
    }
}
