//! The kinds of setting that need no restart. Each is a file, and a row in [`KINDS`].
//!
//! A setting stands for some targets on a host, each with one value. A target is a file of the kernel,
//! named by its path, or a [`Knob`](knob::Knob).

mod acpi;
pub mod cpu;
mod disk;
mod ethtool;
mod held;
mod irq;
pub mod irqbalance;
pub mod knob;
mod look;
mod modules;
mod net;
mod own_file;
mod rtentsk;
mod runc;
mod scheduler;
mod selinux;
mod service;
pub mod sysctl;
mod sysfs;
mod systemd;
mod threads;
pub mod tuned;
pub mod value;

use super::error::{Error, Result};
use crate::api::{HostSetting, KernelSetting, RuntimeSpec};
pub use look::{Look, Survey, is_pattern};
pub use modules::comes_first;

/// Each target's name and value.
pub type Targets = Vec<(String, String)>;
type Find = fn(&Look) -> Result<Targets>;

/// In the order that they are set. Where two name the same target, the later wins. Modules bring
/// sysctls and devices, new queues bring interrupts, and services bring threads.
const KINDS: [(&str, Find); 14] = [
    ("modules", modules::targets),
    ("acpi", acpi::targets),
    ("cpu", cpu::targets),
    ("disk", disk::targets),
    ("net", net::targets),
    ("selinux", selinux::targets),
    ("sysctl", sysctl::targets),
    ("sysfs", sysfs::targets),
    ("systemd", systemd::targets),
    ("rtentsk", rtentsk::targets),
    ("service", service::targets),
    ("irqbalance", irqbalance::targets),
    ("scheduler", scheduler::targets),
    ("irq", irq::targets),
];

/// All that the section asks for. Stock values come first, so that a user's own win.
pub fn in_order(spec: &RuntimeSpec) -> Vec<HostSetting> {
    let own = [("sysctl", &spec.sysctl), ("sysfs", &spec.sysfs)].into_iter().flat_map(
        |(section, all)| {
            all.iter().cloned().map(|KernelSetting { key, value }| HostSetting {
                section: section.into(),
                key,
                value,
                ..HostSetting::default()
            })
        },
    );
    let mut all = Vec::from_iter(spec.settings.iter().cloned().chain(own));
    let place = |one: &HostSetting| KINDS.iter().position(|(name, _)| *name == one.section);
    all.sort_by_key(|one| (!comes_first(one), !one.stock, place(one), scheduler::order(one)));
    all
}

pub fn targets(look: &Look) -> Result<Targets> {
    let kind = KINDS.iter().find(|(name, _)| *name == look.setting.section);
    kind.ok_or_else(|| Error::Unsupported("this applier is too old for its section".into()))?.1(
        look,
    )
}
