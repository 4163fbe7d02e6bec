//! A host's files in; NFD's features and default labels out. Needs no cluster.

mod cpu;
mod custom;
mod devices;
mod fake;
mod found;
mod host;
mod kernel;
mod local;
mod memory;
mod network;
mod pci;
mod settings;
mod storage;
mod system;
#[cfg(test)]
mod tests;
mod usb;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::SystemTime;

use k8s_openapi::jiff::Timestamp;

use crate::api::NodeFeatureSpec;
use crate::nfd;
use crate::syntax::names;
use found::Found;
use host::Host;
pub use settings::{Selection, SourceSettings};

/// Where NFD keeps its config files and drop-in folders.
pub const CONFIG_FOLDER: &str = "/etc/kubernetes/node-feature-discovery";

type Labels = BTreeMap<String, String>;

struct Source {
    name: &'static str,
    discover: fn(&Survey, &mut Found),
    labels: fn(&Survey, &Found) -> Labels,
}

/// On a clash, a later source's label wins.
const SOURCES: [Source; 11] = [
    Source { name: "cpu", discover: cpu::discover, labels: cpu::labels },
    Source { name: "fake", discover: fake::discover, labels: fake::labels },
    Source { name: "kernel", discover: kernel::discover, labels: kernel::labels },
    Source { name: "memory", discover: memory::discover, labels: memory::labels },
    Source { name: "network", discover: network::discover, labels: network::labels },
    Source { name: "pci", discover: pci::discover, labels: pci::labels },
    Source { name: "storage", discover: storage::discover, labels: storage::labels },
    Source { name: "system", discover: system::discover, labels: system::labels },
    Source { name: "usb", discover: usb::discover, labels: usb::labels },
    Source { name: "custom", discover: |_, _| {}, labels: custom::labels },
    Source { name: "local", discover: local::discover, labels: local::labels },
];

/// A machine that can be looked at again and again.
pub struct Machine {
    root: PathBuf,
    node_name: String,
    /// Read once: on some kernels, reading `/proc/cpuinfo` interrupts isolated CPUs.
    processor: cpu::Processor,
    custom_rule_folders: Vec<PathBuf>,
}

/// One look at a machine.
struct Survey<'a> {
    machine: &'a Machine,
    host: Host<'a>,
    settings: &'a SourceSettings,
    now: Timestamp,
}

pub struct Discovered {
    pub spec: NodeFeatureSpec,
    /// What could not be read or used. Each cost only its own fact.
    pub problems: BTreeSet<String>,
}

impl Machine {
    /// Custom rules are read from `custom.d` on the host and in `config_folder`.
    pub fn new(root: PathBuf, node_name: String, config_folder: PathBuf) -> Self {
        let host = Host::new(&root);
        let mut custom_rule_folders =
            vec![host.path(CONFIG_FOLDER).join("custom.d"), config_folder.join("custom.d")];
        custom_rule_folders.dedup();
        Self { processor: cpu::Processor::identify(&host), root, node_name, custom_rule_folders }
    }

    pub fn node_name(&self) -> &str {
        &self.node_name
    }

    pub fn discover(
        &self,
        selection: &Selection,
        settings: &SourceSettings,
        now: Timestamp,
    ) -> Discovered {
        let survey = Survey { machine: self, host: Host::new(&self.root), settings, now };
        let mut found = Found::default();
        for source in chosen(selection.feature_sources, &survey.host) {
            (source.discover)(&survey, &mut found);
        }
        let mut labels = Labels::new();
        for source in chosen(selection.label_sources, &survey.host) {
            for (name, value) in (source.labels)(&survey, &found) {
                let key = match source.name {
                    "custom" | "local" => name,
                    _ if name.contains('/') => name,
                    source => format!("{}{source}-{name}", nfd::FEATURE_PREFIX),
                };
                if let Err(reason) = names::check_key(&key).and(names::check_value(&value)) {
                    survey.host.note(format!("label {key:?}={value:?} is left out: {reason}"));
                } else if selection
                    .label_whitelist
                    .is_none_or(|only| only.is_match(names::split(&key).1))
                {
                    labels.insert(key, value);
                }
            }
        }
        for pattern in selection.unpublished_features {
            if !found.withhold(pattern) {
                survey.host.note(format!("noPublishFeatures: no feature matches {pattern:?}"));
            }
        }
        let spec = NodeFeatureSpec { features: found.into_features(), labels };
        Discovered { spec, problems: survey.host.into_problems() }
    }

    /// Changes whenever a file in a drop-in folder does.
    pub fn drop_in_stamp(&self) -> Vec<(PathBuf, Option<(u64, SystemTime)>)> {
        let host = Host::new(&self.root);
        let stamp = |path: PathBuf| {
            let stamp = path.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok();
            (path, stamp)
        };
        local::files(&host).into_iter().chain(custom::files(self, &host)).map(stamp).collect()
    }
}

/// Reads a list such as `all,-usb` from left to right. `all` leaves out `fake`.
fn chosen(list: &[String], host: &Host) -> impl Iterator<Item = &'static Source> + use<> {
    let mut names = BTreeSet::new();
    for entry in list {
        let name = entry.strip_prefix('-').unwrap_or(entry);
        match SOURCES.iter().find(|source| source.name == name) {
            _ if entry == "all" => {
                names.extend(
                    SOURCES.iter().map(|source| source.name).filter(|name| *name != "fake"),
                );
            }
            Some(source) if name == entry => _ = names.insert(source.name),
            Some(source) => _ = names.remove(source.name),
            None => host.note(format!("there is no source {name:?}")),
        }
    }
    SOURCES.iter().filter(move |source| names.contains(source.name))
}

/// The label `name=true` for each condition that holds.
fn labels_where<const N: usize>(conditions: [(&str, bool); N]) -> Labels {
    let holding = conditions.into_iter().filter(|(_, holds)| *holds);
    holding.map(|(name, _)| (name.to_owned(), "true".to_owned())).collect()
}
