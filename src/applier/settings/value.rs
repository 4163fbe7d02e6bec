//! Reads and writes the value of one target.

use tracing::info;

use super::knob;
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;

/// Setting one of a pair makes the other read 0, and 0 cannot be written back.
const EXCLUSIVE: [[&str; 2]; 2] =
    [["dirty_bytes", "dirty_ratio"], ["dirty_background_bytes", "dirty_background_ratio"]];

/// Files that count things, of which the kernel may grant fewer. Other numbers it only rounds.
const COUNTS: [&str; 2] = ["hugepages", "sriov_numvfs"];

/// Whether transparent huge pages are used.
pub const HUGE_PAGES: &str = "/sys/kernel/mm/transparent_hugepage/enabled";
/// The kernel raises this whenever those are turned on.
pub const FREE_MEMORY: &str = "/proc/sys/vm/min_free_kbytes";

/// The file that a write to `path` sets to 0.
pub fn partner(path: &str) -> Option<String> {
    let name = path.strip_prefix("/proc/sys/vm/")?;
    let pair = EXCLUSIVE.iter().find(|pair| pair.contains(&name))?;
    Some(format!("/proc/sys/vm/{}", pair[usize::from(pair[0] == name)]))
}

/// The path and value that would undo a write to `path`.
pub fn way_back(host: &dyn Host, path: &str) -> Option<(String, String)> {
    let value = read(host, path)?;
    let partner = partner(path).filter(|_| value == "0");
    let partner = partner.and_then(|other| Some((other.clone(), read(host, &other)?)));
    partner.or(Some((path.into(), value)))
}

/// `>N` only raises the original value, `<N` only lowers it, and `*N` multiplies it. A row of numbers is
/// raised or lowered one by one.
pub fn bound(value: &str, original: Option<&str>) -> Result<String> {
    if let Some((factor, original)) = value
        .strip_prefix('*')
        .and_then(|factor| factor.parse::<f64>().ok().zip(original?.parse::<f64>().ok()))
    {
        return Ok((factor * original).floor().to_string());
    }
    let Some(limit) = value.strip_prefix(['>', '<']).map(str::trim) else {
        return Ok(value.into());
    };
    let Some(original) = original else { return Ok(limit.into()) };
    let Some((own, limits)) =
        numbers(original).zip(numbers(limit)).filter(|(own, limits)| own.len() == limits.len())
    else {
        return Err(Error::Unsupported(format!(
            "{value} compares numbers, and cannot be compared with {original:?}"
        )));
    };
    let choose = if value.starts_with('>') { i128::max } else { i128::min };
    let bounded = Vec::from_iter(own.iter().zip(limits).map(|(own, limit)| choose(*own, limit)));
    let text = Vec::from_iter(bounded.iter().map(i128::to_string)).join("\t");
    Ok(if bounded == own { original.into() } else { text })
}

/// `None` unless the text is one or more numbers.
pub fn numbers(text: &str) -> Option<Vec<i128>> {
    let all: Option<Vec<_>> = text.split_whitespace().map(|word| word.parse().ok()).collect();
    all.filter(|all| !all.is_empty())
}

/// Of a choice such as `always [madvise] never`, the chosen word.
pub fn read(host: &dyn Host, path: &str) -> Option<String> {
    if let Some((knob, name)) = knob::of(path) {
        return (knob.read)(host, name);
    }
    let text = host.read(path).ok()?;
    let chosen = text.split_once('[').and_then(|(_, rest)| rest.split_once(']'));
    Some(chosen.map_or(text.trim(), |(chosen, _)| chosen).to_owned())
}

pub fn write(host: &dyn Host, path: &str, value: &str) -> Result {
    if read(host, path).as_deref() == Some(value) {
        return Ok(());
    }
    if let Some((knob, name)) = knob::of(path) {
        return (knob.write)(host, name, value).inspect(|()| info!(path, value, "set"));
    }
    host.set(path, value)?;
    info!(path, value, "set");
    if !COUNTS.iter().any(|name| path.contains(name)) {
        return Ok(());
    }
    match (read(host, path).and_then(|now| now.parse::<i128>().ok()), value.parse::<i128>()) {
        (Some(now), Ok(asked)) if now != asked => {
            Err(Error::NotInEffect(format!("it is {now} after {asked} was written")))
        }
        _ => Ok(()),
    }
}

pub fn exists(host: &dyn Host, path: &str) -> bool {
    knob::of(path).map_or_else(|| host.has(path), |(knob, name)| (knob.read)(host, name).is_some())
}
