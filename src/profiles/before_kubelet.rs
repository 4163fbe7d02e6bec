//! `[nodesmith_boot]`: what a PerformanceProfile needs done at each boot, before the kubelet counts
//! CPUs and memory. It becomes a file of `systemd-tmpfiles`, which comes with the arguments.

use std::collections::BTreeMap;

use super::merge::Merged;
use super::{CpuList, Error};

pub const SECTION: &str = "nodesmith_boot";
pub const BOOT_VALUES_FILE: &str = "/etc/tmpfiles.d/nodesmith-performance.conf";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BeforeKubelet {
    /// By NUMA node and size in KiB.
    pub pages: BTreeMap<(u32, u64), u64>,
    pub offline_cpus: CpuList,
}

impl BeforeKubelet {
    pub(super) fn of(merged: &Merged) -> Result<Self, Error> {
        let mut all = Self::default();
        for entry in merged.of_kind(SECTION).flat_map(|section| &section.options.entries) {
            let pages = || {
                let (node, size) = entry.key.strip_prefix("pages.")?.split_once('.')?;
                Some(((node.parse().ok()?, size.parse().ok()?), entry.value.parse().ok()?))
            };
            match (entry.key, pages()) {
                ("offline_cpus", _) => {
                    all.offline_cpus =
                        CpuList::parse(entry.value).map_err(|error| entry.place.error(error))?
                }
                (_, Some((place, count))) => _ = all.pages.insert(place, count),
                _ => {
                    return Err(entry
                        .place
                        .error("it is not offline_cpus=LIST or pages.NODE.KIB=COUNT"));
                }
            }
        }
        Ok(all)
    }

    /// The text of [`BOOT_VALUES_FILE`]. Large pages go first, while memory is still in one piece.
    pub fn file(&self) -> Option<String> {
        let mut pages = Vec::from_iter(&self.pages);
        pages.sort_by_key(|((_, size), _)| std::cmp::Reverse(*size));
        let pages = pages.into_iter().map(|((node, size), count)| {
            format!("w! /sys/devices/system/node/node{node}/hugepages/hugepages-{size}kB/nr_hugepages - - - - {count}\n")
        });
        let cpus = self
            .offline_cpus
            .0
            .iter()
            .map(|cpu| format!("w! /sys/devices/system/cpu/cpu{cpu}/online - - - - 0\n"));
        Some(String::from_iter(pages.chain(cpus))).filter(|text| !text.is_empty())
    }
}
