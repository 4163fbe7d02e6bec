//! A host's NUMA nodes, from sysfs.

use std::collections::BTreeMap;
use std::path::Path;

use super::Error;
use crate::syntax::cpu_list::CpuList;

const NODES: &str = "sys/bus/node/devices";

#[derive(Default)]
pub struct Hardware {
    /// By number. There may be gaps.
    pub zones: BTreeMap<i64, Zone>,
    /// Of a hybrid processor: `cpu_core` and `cpu_atom`, each with its CPUs.
    pub core_types: Vec<(&'static str, String)>,
}

#[derive(Default)]
pub struct Zone {
    pub cpus: CpuList,
    /// To each zone, in the order of their numbers.
    pub distances: Vec<i64>,
    /// In bytes, by the kubelet's name for each kind of memory.
    pub memory: BTreeMap<String, u64>,
}

fn text(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap_or_default().trim().into()
}

/// The entries of a folder that are named `<start><number><end>`.
fn numbered(
    folder: &Path,
    start: &str,
    end: &str,
) -> std::io::Result<Vec<(u64, std::path::PathBuf)>> {
    let number = |entry: &std::fs::DirEntry| {
        entry.file_name().to_str()?.strip_prefix(start)?.strip_suffix(end)?.parse().ok()
    };
    Ok(folder
        .read_dir()?
        .flatten()
        .filter_map(|entry| Some((number(&entry)?, entry.path())))
        .collect())
}

pub fn read(root: &Path) -> Result<Hardware, Error> {
    let folder = root.join(NODES);
    let nodes =
        numbered(&folder, "node", "").map_err(|error| Error::at(folder.display())(&error))?;
    let core_types = ["cpu_atom", "cpu_core"]
        .map(|name| (name, text(&root.join(format!("sys/devices/{name}/cpus")))));
    Ok(Hardware {
        zones: nodes.into_iter().map(|(number, folder)| (number as i64, zone(&folder))).collect(),
        core_types: core_types.into_iter().filter(|(_, cpus)| !cpus.is_empty()).collect(),
    })
}

fn zone(folder: &Path) -> Zone {
    let total = text(&folder.join("meminfo"))
        .split_once("MemTotal:")
        .and_then(|(_, rest)| rest.split_whitespace().next()?.parse::<u64>().ok());
    let pages = numbered(&folder.join("hugepages"), "hugepages-", "kB")
        .unwrap_or_default()
        .into_iter()
        .map(|(kib, folder)| {
            let (shift, unit) = [(20, "Gi"), (10, "Mi")]
                .into_iter()
                .find(|(shift, _)| kib.is_multiple_of(1 << shift))
                .unwrap_or((0, "Ki"));
            (
                format!("hugepages-{}{unit}", kib >> shift),
                text(&folder.join("nr_hugepages")).parse().unwrap_or(0) * kib,
            )
        });
    Zone {
        cpus: CpuList::parse(&text(&folder.join("cpulist"))).unwrap_or_default(),
        distances: text(&folder.join("distance"))
            .split_whitespace()
            .filter_map(|one| one.parse().ok())
            .collect(),
        memory: pages
            .chain(total.map(|kib| ("memory".into(), kib)))
            .map(|(name, kib)| (name, kib * 1024))
            .collect(),
    }
}
