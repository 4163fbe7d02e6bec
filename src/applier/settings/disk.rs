//! `[disk]`: how fixed disks queue and read ahead.

use super::look::{invalid, missing};
use super::{Look, Targets};
use crate::applier::error::Result;

pub fn targets(look: &Look) -> Result<Targets> {
    let is_fixed = |name: &String| {
        !["loop", "ram", "zram", "nbd", "rbd"].iter().any(|kind| name.starts_with(kind))
            && look.text(&format!("/sys/block/{name}/removable")) != "1"
    };
    let properties = |name: &str| {
        look.udev_properties(
            &format!("/sys/block/{name}"),
            &format!("b{}", look.text(&format!("/sys/block/{name}/dev"))),
        )
    };
    let mut disks =
        look.select(look.host.list("/sys/block").into_iter().filter(is_fixed), properties)?;
    let (file, value) = match look.key {
        "elevator" => {
            // Of the devices that are stacked on others, only a multipath one has schedulers to choose from.
            disks.retain(|disk| {
                let choices = look.text(&format!("/sys/block/{disk}/queue/scheduler"));
                look.host.list(&format!("/sys/block/{disk}/slaves")).is_empty()
                    || !["", "none", "[none]"].contains(&&*choices)
            });
            ("scheduler", look.value.into())
        }
        "scheduler_quantum" => ("iosched/quantum", look.value.into()),
        "readahead" => ("read_ahead_kb", kibibytes(look.value)?),
        "readahead_multiply" => {
            ("read_ahead_kb", format!("*{}", look.value.parse::<f64>().map_err(invalid)?))
        }
        _ => return Err(missing()),
    };
    look.for_each(&disks, |disk| format!("/sys/block/{disk}/queue/{file}"), &value)
}

/// A number that ends in `s` counts sectors.
fn kibibytes(value: &str) -> Result<String> {
    let (bound, rest) = value.split_at(usize::from(value.starts_with(['>', '<'])));
    let number: u64 = rest
        .trim_end_matches('s')
        .trim()
        .parse()
        .map_err(|_| invalid(format!("{value} is not a number")))?;
    Ok(format!("{bound}{}", if rest.ends_with('s') { number / 2 } else { number }))
}
