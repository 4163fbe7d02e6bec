//! The sections that set values on a running host. [`KINDS`] has the keys of each, and the applier
//! knows what they stand for.

mod service;
mod sysctl;
mod vm;

use std::sync::Arc;

use super::expand::Expander;
use super::merge::{Entry, Merged, Section};
use super::{Error, Mistake};
use crate::api::{HostSetting, KernelSetting};
use crate::compact::Interner;
use crate::message::near_miss;
pub use sysctl::kubelets_value;

enum Keys {
    /// One that ends in `*` stands for all that start like it.
    Listed(&'static str),
    Checked(fn(&mut HostSetting) -> Result<(), Error>),
}

/// In the order that they are read: `[vm]` first, so that a key which names the same file wins.
const KINDS: [(&str, Keys); 15] = [
    ("vm", Keys::Checked(vm::check)),
    ("sysctl", Keys::Checked(sysctl::check)),
    ("sysfs", Keys::Listed("*")),
    ("acpi", Keys::Listed("platform_profile")),
    (
        "cpu",
        Keys::Listed(
            "governor energy_perf_bias energy_performance_preference boost min_perf_pct max_perf_pct no_turbo pm_qos_resume_latency_us sampling_down_factor force_latency",
        ),
    ),
    ("disk", Keys::Listed("elevator readahead readahead_multiply scheduler_quantum")),
    ("irq", Keys::Listed("affinity mode")),
    ("irqbalance", Keys::Listed("banned_cpus")),
    ("modules", Keys::Listed("*")),
    (
        "net",
        Keys::Listed(
            "mtu txqueuelen nf_conntrack_hashsize channels ring coalesce pause features wake_on_lan",
        ),
    ),
    ("rtentsk", Keys::Listed("enabled")),
    (
        "scheduler",
        Keys::Listed(
            "isolated_cores ps_whitelist ps_blacklist cgroup_ps_blacklist kthread_process irq_process default_irq_smp_affinity runtime perf_* group.* sched_* numa_balancing_*",
        ),
    ),
    ("selinux", Keys::Listed("avc_cache_threshold")),
    ("service", Keys::Checked(service::check)),
    ("systemd", Keys::Listed("cpu_affinity")),
];

const WITH_DEVICES: [&str; 4] = ["cpu", "disk", "irq", "net"];

/// Every node's NodeState holds a copy.
const MAX_SETTINGS: usize = 1000;
const MAX_SETTING_BYTES: usize = 4096;
const MAX_TOTAL_BYTES: usize = 128 * 1024;
const MAX_STOCK_SETTINGS: usize = 100;
const MAX_SKIPPED: usize = 50;

/// What a profile sets on a running host.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// A user's own, which appliers of every release carry out.
    pub sysctl: Vec<KernelSetting>,
    pub sysfs: Vec<KernelSetting>,
    /// Shared, since profiles with the same stock parent mostly have the same.
    pub others: Arc<Vec<HostSetting>>,
    /// Why some keys are left out. The others apply all the same.
    pub skipped: Vec<Mistake>,
    /// Keys that are set, but will not do what their author expects.
    pub cautions: Vec<Mistake>,
    /// Set if they are too large to be stored. None of them applies then.
    pub excess: Option<Mistake>,
    /// Of a user's own settings.
    count: usize,
    bytes: usize,
}

pub fn is_carried_out(kind: &str) -> bool {
    KINDS.iter().any(|(known, _)| *known == kind)
}

/// `None` if a value needs the node's CPU facts.
pub fn settings(merged: &Merged, expander: &mut Expander) -> Option<Settings> {
    let mut all = Settings::default();
    for (kind, keys) in &KINDS {
        let mut sections = Vec::from_iter(merged.of_kind(kind));
        // TuneD gives a device to the first section by priority. On a host, the last one wins.
        if WITH_DEVICES.contains(kind) {
            sections.sort_by_key(|section| section.priority());
            sections.reverse();
        }
        for section in sections {
            match section.fits(expander) {
                Ok(true) => {}
                other => {
                    all.note(other.map(drop))?;
                    continue;
                }
            }
            // This one section has no keys.
            let is_stock = section.users.is_none();
            let presence = (*kind == "rtentsk").then_some(Entry {
                key: "enabled",
                value: "1",
                place: section.place,
                is_stock,
            });
            for entry in section.options.entries.iter().chain(&presence) {
                let added = all.add(section, keys, entry, expander);
                all.note(added.map_err(|error| error.at(entry.place)))?;
                if all.bytes > MAX_TOTAL_BYTES {
                    let problem = format!(
                        "the settings are over the limit of {MAX_TOTAL_BYTES} bytes in all, so none is changed"
                    );
                    return Some(Settings {
                        excess: Some(entry.place.mistake(problem)),
                        ..Settings::default()
                    });
                }
            }
        }
    }
    // Setting a ratio would take a user's limit in bytes away.
    let is_replaced =
        |key: &str| all.sysctl.iter().any(|own| own.key == key.replace("_ratio", "_bytes"));
    let mut others = Arc::unwrap_or_clone(all.others);
    others.retain(|one| !(one.stock && is_replaced(&one.key)));
    static OTHERS: Interner<Vec<HostSetting>> = Interner::new();
    Some(Settings { others: OTHERS.share(others), ..all })
}

impl Settings {
    pub fn is_empty(&self) -> bool {
        self.sysctl.is_empty() && self.sysfs.is_empty() && self.others.is_empty()
    }

    /// The kinds of section that it has, as they are written.
    pub fn section_names(&self) -> String {
        let own = [("sysctl", &self.sysctl), ("sysfs", &self.sysfs)]
            .into_iter()
            .filter(|(_, all)| !all.is_empty());
        let kinds = own.map(|(kind, _)| kind).chain(self.others.iter().map(|one| &*one.section));
        Vec::from_iter(std::collections::BTreeSet::from_iter(kinds.map(|kind| format!("[{kind}]"))))
            .join(", ")
    }

    /// `None` if the node's CPU facts are needed.
    fn note(&mut self, result: Result<(), Error>) -> Option<()> {
        match result {
            Err(Error::NeedsCpuFacts) => return None,
            Err(Error::Invalid(problem)) if self.skipped.len() < MAX_SKIPPED => {
                self.skipped.push(problem)
            }
            _ => {}
        }
        Some(())
    }

    fn add(
        &mut self,
        section: &Section,
        keys: &Keys,
        entry: &Entry,
        expander: &mut Expander,
    ) -> Result<(), Error> {
        if self.count == MAX_SETTINGS {
            return Err(format!("it is over the limit of {MAX_SETTINGS} settings").into());
        }
        let mut control = |key| {
            section.controls.get(key).map_or(Ok(String::new()), |one| expander.expand(one.value))
        };
        let (devices, devices_udev_regex) = (control("devices")?, control("devices_udev_regex")?);
        let (key, value) = (expander.expand(entry.key)?, expander.expand(entry.value)?);
        let value = value
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'))
            .unwrap_or(&value)
            .to_owned();
        if [&key, &value, &devices].iter().any(|text| text.contains("${")) {
            return Err(
                format!("a variable in {key} is not resolved; define it in [variables]").into()
            );
        }
        let bytes = key.len() + value.len() + devices.len() + devices_udev_regex.len();
        if bytes > MAX_SETTING_BYTES {
            return Err(format!("it is over the limit of {MAX_SETTING_BYTES} bytes").into());
        }
        let mut setting = HostSetting {
            section: section.kind().into(),
            key,
            value,
            devices,
            devices_udev_regex,
            stock: entry.is_stock,
        };
        keys.check(&mut setting)?;
        check_form(&setting)?;
        // Stock values must not push a profile that fitted over a limit.
        let is_counted = !entry.is_stock || self.others.len() > MAX_STOCK_SETTINGS;
        self.bytes += if is_counted { bytes } else { 0 };
        self.count += usize::from(is_counted);
        if setting.key.contains("nr_hugepages") {
            let problem = "the kubelet counts huge pages only at its start, so pods cannot use these; set hugepages= in [bootloader]";
            self.cautions.push(entry.place.mistake(problem));
        }
        if setting.section == "sysctl" && setting.value.is_empty() && !setting.stock {
            let problem = format!(
                "{} has no value, which only a sysctl that holds a list or a text takes",
                setting.key
            );
            self.cautions.push(entry.place.mistake(problem));
        }
        match &*setting.section {
            "sysctl" if !setting.stock => {
                self.sysctl.push(KernelSetting { key: setting.key, value: setting.value })
            }
            "sysfs" if !setting.stock => {
                self.sysfs.push(KernelSetting { key: setting.key, value: setting.value })
            }
            // As in TuneD, an empty value takes back an inherited one.
            _ if setting.value.is_empty() => {}
            _ => Arc::make_mut(&mut self.others).push(setting),
        }
        Ok(())
    }
}

/// Refuses a value that no kernel takes. An empty one takes an inherited one back.
fn check_form(HostSetting { section, key, value, .. }: &HostSetting) -> Result<(), Error> {
    const NUMBERS: &str = "nf_conntrack_hashsize mtu txqueuelen avc_cache_threshold sampling_down_factor scheduler_quantum";
    let choices = match key.strip_prefix("/sys/kernel/mm/transparent_hugepage/") {
        Some("enabled") => "always madvise never",
        Some("defrag") => "always defer defer+madvise madvise never",
        _ => "",
    };
    let has = |words: &str, word: &str| words.split(' ').any(|one| one == word);
    let form = match () {
        () if value.is_empty() => return Ok(()),
        () if !choices.is_empty() && !has(choices, value) => {
            format!("one of {}", choices.replace(' ', ", "))
        }
        () if section != "modules" && has(NUMBERS, key) && value.parse::<u64>().is_err() => {
            "a whole number".into()
        }
        () => return Ok(()),
    };
    Err(format!("{key} must be {form}, not {value:?}").into())
}

impl Keys {
    fn check(&self, setting: &mut HostSetting) -> Result<(), Error> {
        let known = match self {
            Self::Checked(check) => return check(setting),
            Self::Listed(keys) => Vec::from_iter(keys.split(' ')),
        };
        let HostSetting { section, key, .. } = setting;
        if known
            .iter()
            .any(|one| one.strip_suffix('*').map_or(one == key, |start| key.starts_with(start)))
        {
            return Ok(());
        }
        Err(match near_miss(key, &known) {
            Some(meant) => format!("[{section}] has no key {key}; did you mean {meant}?"),
            None => format!(
                "{key} is not among the keys of [{section}] that are carried out: {}",
                known.join(", ")
            ),
        }
        .into())
    }
}
