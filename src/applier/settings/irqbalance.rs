//! `[irqbalance]`: the CPUs to which it gives no interrupts. Our line goes last in its file, where it
//! wins, so the host's own lines stay as they are.

use super::knob::{Knob, NONE};
use super::look::invalid;
use super::{Look, Targets};
use crate::applier::error::Result;
use crate::applier::host::Host;
use crate::applier::units;

/// Of the RHEL family and SUSE, and of Debian.
const FILES: [&str; 2] = ["/etc/sysconfig/irqbalance", "/etc/default/irqbalance"];
const MARK: &str = "\n# Added by nodesmith.\nIRQBALANCE_BANNED_CPULIST=";

/// irqbalance ignores our list while the older mask is set, so this follows our line where it is.
const NO_MASK: &str = "IRQBALANCE_BANNED_CPUS=\n";

pub const KNOB: Knob = Knob { prefix: "irqbalance", outlasts_a_boot: true, read, write };

pub fn targets(look: &Look) -> Result<Targets> {
    let file = FILES
        .into_iter()
        .find(|file| look.host.has(file))
        .ok_or_else(|| invalid("irqbalance is not installed"))?;
    Ok(vec![KNOB.target(file, look.cpus()?.packed())])
}

/// The text before our lines, our value, and the text after them.
fn split(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once(MARK)?;
    let (value, after) = rest.split_once('\n').unwrap_or((rest, ""));
    Some((before, value, after.strip_prefix(NO_MASK).unwrap_or(after)))
}

fn has_mask(text: &str) -> bool {
    let last = text.lines().rev().find_map(|line| line.trim().strip_prefix(NO_MASK.trim_end()));
    last.is_some_and(|mask| !mask.trim_matches(['"', '\'']).is_empty())
}

fn read(host: &dyn Host, file: &str) -> Option<String> {
    let text = host.read(file).ok()?;
    Some(match split(&text) {
        Some(_) if has_mask(&text) => "the mask IRQBALANCE_BANNED_CPUS".into(),
        Some((.., after))
            if after.lines().any(|line| line.starts_with("IRQBALANCE_BANNED_CPULIST=")) =>
        {
            "a later line's".into()
        }
        Some((_, value, _)) => value.into(),
        None => NONE.into(),
    })
}

pub fn without_ours(text: &str) -> String {
    split(text).map_or(text.into(), |(before, _, after)| {
        [before, if after.is_empty() || before.ends_with('\n') { "" } else { "\n" }, after].concat()
    })
}

fn write(host: &dyn Host, file: &str, cpus: &str) -> Result {
    let own = without_ours(&host.read(file)?);
    let no_mask = if has_mask(&own) { NO_MASK } else { "" };
    host.write(
        file,
        Some(&if cpus == NONE { own } else { format!("{own}{MARK}{cpus}\n{no_mask}") }),
    )?;
    // Its file outlives an uninstalled package.
    if !units::is_missing(host, "irqbalance") {
        units::tell(host, "try-restart", "irqbalance")?;
    }
    Ok(())
}
