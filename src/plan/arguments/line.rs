//! Mistakes that show in the arguments alone.

use super::{Mistake, RolledOutBy};
use crate::applier::loaders;
use crate::message::near_miss;
use crate::model::ignition::vital;
use crate::syntax::cmdline::{self, without_quotes};
use crate::syntax::reservations::{Reservations, is_cpu_list, page_count, page_size};

/// Arguments that tuning often sets. A word that is nearly one of them is taken for a typo.
#[rustfmt::skip]
const USUAL_KEYS: &[&str] = &[
    "default_hugepagesz", "hugepages", "hugepagesz", "intel_iommu", "amd_iommu", "intel_pstate", "amd_pstate",
    "iommu", "irqaffinity", "isolcpus", "mitigations", "nmi_watchdog", "nohz_full", "nosmt", "nosmp",
    "nosoftlockup", "rcu_nocbs", "rcu_nocb_poll", "skew_tick", "transparent_hugepage", "crashkernel",
];
#[rustfmt::skip]
const CHOICES: [(&str, &[&str]); 4] = [
    ("intel_iommu", &["on", "off", "igfx_off", "strict", "forcedac", "sp_off", "sm_on", "sm_off", "tboot_noforce"]),
    ("transparent_hugepage", &["always", "madvise", "never"]),
    ("nohz", &["on", "off"]),
    ("idle", &["poll", "halt", "nomwait"]),
];
/// The kernel hands what it does not know to init, and panics when that is more than this.
const MAX_FOR_INIT: usize = 30;

pub fn check(
    arguments: &[String],
    reservations: &Reservations,
    by: RolledOutBy,
) -> Vec<Mistake<'static>> {
    let mut all = Vec::from_iter(reservations.dropped.iter().map(|repeat| {
        let problem = format!(
            "the kernel ignores it, since it keeps the earlier {}; keep one",
            repeat.first_text
        );
        Mistake::warning(repeat.index, &repeat.text, problem)
    }));
    let plain = Vec::from_iter(arguments.iter().map(|argument| without_quotes(argument)));
    let mut for_init = 0;
    for (index, (written, argument)) in arguments.iter().zip(&plain).enumerate() {
        let (key, value) = argument.split_once('=').unwrap_or((argument, ""));
        let key = &*key.replace('-', "_");
        let mut warn = |problem: String| all.push(Mistake::warning(index, written, problem));
        if let Some(meant) = near_miss(key, USUAL_KEYS) {
            warn(format!("did you mean {meant}?"));
        }
        let choices = CHOICES.iter().find(|(known, _)| *known == key).map(|(_, choices)| *choices);
        if let Some(choices) = choices.filter(|all| !value.split(',').all(|one| all.contains(&one)))
        {
            warn(format!("the kernel ignores that value; it takes {}", choices.join(", ")));
        }
        let is_single = USUAL_KEYS.contains(&key)
            && !["crashkernel", "intel_iommu", "isolcpus", "nohz_full"].contains(&key)
            && !key.contains("hugepages");
        let overrides = |earlier: &&String| cmdline::key(earlier) == key && *earlier != argument;
        if let Some(earlier) = plain[..index].iter().rfind(overrides).filter(|_| is_single) {
            warn(format!("it repeats the earlier {earlier} with another value; keep one"));
        }
        let opposite = [("on", "intel_iommu=off"), ("off", "intel_iommu=on")]
            .into_iter()
            .find(|(own, _)| key == "intel_iommu" && value == *own);
        if let Some((_, earlier)) =
            opposite.filter(|(_, other)| plain[..index].iter().any(|earlier| earlier == other))
        {
            warn(format!("it repeats the earlier {earlier} with another value; keep one"));
        }
        let next = plain.get(index + 1).map_or("", |next| next);
        if matches!(key, "isolcpus" | "nohz_full")
            && value.ends_with(',')
            && next.starts_with(|c: char| c.is_ascii_digit())
        {
            warn(format!("the space ends the list, so {next} is no part of it"));
        }
        if key == "hugepagesz"
            && !plain[index..].iter().any(|later| later.starts_with("hugepages="))
            && plain[..index].iter().any(|one| one.starts_with("hugepages="))
            && !plain[..index].iter().any(|one| one.contains("hugepagesz="))
        {
            warn("a count belongs to the size before it; put hugepages= after this".into());
        }

        for_init += usize::from(!key.contains('.') && !USUAL_KEYS.contains(&key));
        if for_init == MAX_FOR_INIT + 1 && !key.contains('.') && !USUAL_KEYS.contains(&key) {
            warn(format!(
                "the kernel panics at more than {MAX_FOR_INIT} arguments that it does not know; check them"
            ));
        }
        if let Some(refusal) =
            loaders::refused_by_all(written).filter(|_| by == RolledOutBy::Applier)
        {
            warn(refusal.to_string());
        }
        let error = match key {
            "__" if index + 1 < arguments.len() => {
                "the kernel gives all that follows to init, where it has no effect; take it out"
            }
            "hugepagesz" | "default_hugepagesz" if page_size(value).is_none() => {
                "there is no such page size; use one such as 2M or 1G"
            }
            "hugepages" if page_count(value).is_none() => {
                "the kernel takes a number of pages, such as 512"
            }
            "isolcpus" | "nohz_full" if !is_cpu_list(key, value) => {
                "the kernel cannot read that; it takes CPUs such as 2-7,10, in isolcpus after nohz, domain or managed_irq"
            }
            "isolcpus"
                if ["all", "0-N", "domain,all", "domain,0-N"]
                    .iter()
                    .any(|all| value == *all || all.contains(',') && value.ends_with(all)) =>
            {
                "it leaves no CPU for housekeeping; take out CPU 0"
            }
            "systemd.mask" if let Some(why) = vital::refusal_of_unit(value) => why,
            "systemd.unit" if let Some(why) = vital::refusal_of_boot_target(value) => why,
            "init" if ["/sh", "/bash", "/dash"].iter().any(|shell| value.ends_with(shell)) => {
                vital::STARTS_NO_KUBELET
            }
            "single" | "rescue" | "emergency" | "_b" | "s" | "S" | "1" if written == key => {
                vital::STARTS_NO_KUBELET
            }
            _ if by == RolledOutBy::Mco && argument.contains(' ') => {
                "the Machine Config Operator degrades a node whose argument has a space; leave it out"
            }
            _ => continue,
        };
        all.push(Mistake::error(index, written, error));
    }
    all
}
