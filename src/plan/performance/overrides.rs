//! HostConfigs go on top of a profile, so they can undo its isolation.

use crate::api::HostConfig;
use crate::message::some_of;
use crate::model::fleet::Machine;
use crate::model::object::name_of;
use crate::plan::host_configs::{Key, Wishes};

const ARGUMENTS: [&str; 4] = ["isolcpus", "nohz_full", "rcu_nocbs", "systemd.cpu_affinity"];
const KUBELET_FIELDS: [&str; 2] = ["cpuManagerPolicy", "reservedSystemCPUs"];

fn divides_cpus(key: &Key) -> bool {
    match key {
        Key::Argument(name) => ARGUMENTS.contains(&&**name),
        Key::Kubelet(path) => path.first().is_some_and(|field| KUBELET_FIELDS.contains(&&**field)),
        _ => false,
    }
}

/// Names those that replace the profile's split of the CPUs on one of these nodes.
pub fn find<'a>(
    configs: impl Iterator<Item = &'a HostConfig>,
    nodes: &[&Machine],
) -> Option<String> {
    let found = some_of(configs.filter_map(|config| {
        let wishes = Wishes::of(&config.spec, |_, _| ()).ok()?;
        let (key, _) = wishes.all.iter().find(|(key, _)| divides_cpus(key))?;
        let node = nodes.iter().find(|one| wishes.selector.matches(|key| one.node.label(key)))?;
        Some(format!("HostConfig {} replaces its {key} on {}", name_of(config), node.name()))
    }));
    (!found.is_empty()).then(|| format!("{found}, so it may not isolate those CPUs"))
}
