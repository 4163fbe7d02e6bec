//! Arguments for a boot loader that leaves out each one that the line has already, and later removes
//! every copy of it. `own` are the host's own arguments.

use crate::syntax::cmdline::{key, without_quotes};

/// Each count belongs to the size before it, so none of these can be left out.
const BY_POSITION: [&str; 2] = ["hugepagesz", "hugepages"];

/// `wanted` without the repeats that change nothing.
pub fn without_idle(own: &[String], wanted: &[String]) -> Vec<String> {
    let mut kept = Vec::<String>::new();
    for argument in wanted {
        let last = own.iter().chain(&kept).rfind(|earlier| key(earlier) == key(argument));
        if last != Some(&without_quotes(argument)) || BY_POSITION.contains(&key(argument)) {
            kept.push(argument.clone());
        }
    }
    kept
}

/// The first repeat without which the line would mean something else.
pub fn first_needed(own: &[String], wanted: &[String]) -> Option<String> {
    let all = [own, &without_idle(own, wanted)].concat();
    (own.len()..all.len()).find(|at| all[..*at].contains(&all[*at])).map(|at| all[at].clone())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::cmdline::split;

    #[test]
    fn a_repeat_goes_only_if_it_changes_nothing() {
        let own = split("ro console=tty0 console=ttyS0");
        for (wanted, kept, needed) in [
            ("tsc=reliable a tsc=reliable console=ttyS0", "tsc=reliable a", None),
            ("console=tty0", "console=tty0", Some("console=tty0")),
            ("a=1 a=2 a=1", "a=1 a=2 a=1", Some("a=1")),
            (
                "hugepages=4 hugepagesz=1G hugepages=4",
                "hugepages=4 hugepagesz=1G hugepages=4",
                Some("hugepages=4"),
            ),
        ] {
            assert_eq!(without_idle(&own, &split(wanted)).join(" "), kept);
            assert_eq!(first_needed(&own, &split(wanted)).as_deref(), needed);
        }
    }
}
