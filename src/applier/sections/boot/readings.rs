//! The arguments, files and units that are not in effect in this boot.

use super::assess::in_effect;
use super::files::Difference;
use crate::api::{BootSpec, HostReportSpec, Reading, ReadingState};
use crate::model::readings::reading;
use crate::model::sections::files_digest;
use crate::syntax::cmdline::without_quotes;

/// `shortfall` starts with the arguments that the kernel has not granted.
pub fn of(
    host: &HostReportSpec,
    spec: &BootSpec,
    shortfall: Option<&str>,
    differences: &[Difference],
) -> Vec<Reading> {
    let differs = |name: &str, found: &str| reading(name, ReadingState::Differs, found);
    let has_all = in_effect(host, &spec.kernel_arguments).is_some();
    let (short, granted) = shortfall
        .and_then(|text| text.split_once(" is on its command line, but "))
        .unwrap_or_default();
    let of_argument = |argument: &String| {
        let plain = without_quotes(argument);
        match () {
            () if short.split(' ').any(|one| one == plain) => Some(differs(argument, granted)),
            () if has_all
                || host.managed_arguments.contains(&plain)
                || host.original_arguments.contains(&plain) =>
            {
                None
            }
            () => Some(differs(argument, "not on the command line")),
        }
    };
    let mut all = Vec::from_iter(spec.kernel_arguments.iter().filter_map(of_argument));
    if host.host_files == files_digest(spec) || host.rebooting_into.is_none() {
        all.extend(differences.iter().map(|one| differs(&one.name, one.found)));
    } else {
        let names = spec.host_files.iter().flat_map(|set| set.files.keys().chain(set.units.keys()));
        all.extend(
            names.map(|name| {
                reading(name, ReadingState::NotRead, "the host has yet to boot with it")
            }),
        );
    }
    all
}
