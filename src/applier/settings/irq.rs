//! `[irq]`: the CPUs that take each interrupt. Its devices are `irqN`, and `DEFAULT` for new ones.

use super::knob::Knob;
use super::{Look, Targets};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;
use crate::syntax::cpu_list::CpuList;

pub const DEFAULT: &str = "DEFAULT";

/// Its value is a list of CPUs.
pub const KNOB: Knob = Knob { prefix: "irq", outlasts_a_boot: false, read, write };

pub fn targets(look: &Look) -> Result<Targets> {
    if look.key != "affinity" {
        return Ok(Targets::new());
    }
    let (cpus, names) =
        (look.cpus()?, look.select(all(look.host).chain([DEFAULT.into()]), |_| Vec::new())?);
    Ok(match look.sibling("mode") {
        Some("intersect") => confine(look, names, &cpus),
        _ => names
            .iter()
            .filter(|name| read(look.host, name).is_some())
            .map(|name| KNOB.target(name, cpus.packed()))
            .collect(),
    })
}

pub fn all(host: &dyn Host) -> impl Iterator<Item = String> + use<> {
    host.list("/proc/irq")
        .into_iter()
        .filter(|name| name.parse::<u32>().is_ok())
        .map(|number| format!("irq{number}"))
}

/// Takes from each interrupt the CPUs that are not `allowed`.
pub fn confine(look: &Look, names: impl IntoIterator<Item = String>, allowed: &CpuList) -> Targets {
    names.into_iter().filter_map(|name| look.confined(&KNOB, &name, allowed)).collect()
}

fn path(name: &str) -> String {
    name.strip_prefix("irq").map_or("/proc/irq/default_smp_affinity".into(), |number| {
        format!("/proc/irq/{number}/smp_affinity")
    })
}

fn read(host: &dyn Host, name: &str) -> Option<String> {
    Some(CpuList::from_mask(&host.read(&path(name)).ok()?).ok()?.packed())
}

fn write(host: &dyn Host, name: &str, cpus: &str) -> Result {
    match host.set(&path(name), &CpuList::parse(cpus).map_err(super::look::invalid)?.mask()) {
        // The kernel places some interrupts itself, and one may go with its device.
        Err(Error::Io { cause, .. })
            if matches!(cause.raw_os_error(), Some(libc::EIO | libc::EPERM | libc::ENOENT)) =>
        {
            Ok(())
        }
        result => result,
    }
}
