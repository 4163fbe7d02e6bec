//! What many HostConfigs cost the operator, and what an edit of one writes.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Duration;

use e2e::{Cluster, objects, path_of};
use serde_json::json;

use crate::fleet;
use crate::measure::{mebibytes, send_all, until_reaches, wait_until_idle};
use crate::revisions::{answer_sysctls, sysctl};

pub fn run(cluster: &Cluster, size: usize, binary: &Path) {
    cluster.install("applier.enabled=true");
    send_all(cluster, "Nodes", 0..size, |index| ("POST", path_of("Node", ""), fleet::node(index)));
    let (appliers, answers) = answer_sysctls(cluster);
    let config = |rack: usize, value: usize| {
        let spec = json!({"sysctls": {"vm.max_map_count": value}});
        objects::host_config(&format!("rack-{rack}"), &format!("rack={rack}"), spec)
    };
    // Each gets an operator of its own, which has nodes that all have a NodeState.
    let roll_out = |changes: &[_], nodes: usize| {
        answers.store(0, Ordering::Relaxed);
        changes.iter().for_each(|change| drop(cluster.apply(change)));
        let operator = cluster.operator(binary).args(["--settle-time=0s"]).start();
        until_reaches("more answers", nodes as f64, Duration::from_millis(500), || {
            answers.load(Ordering::Relaxed) as f64
        });
        wait_until_idle(&operator);
        mebibytes(&operator, "VmHWM")
    };
    roll_out(&[sysctl(1)], size);
    let without = roll_out(&[], 0);
    roll_out(&Vec::from_iter((0..fleet::RACKS).map(|rack| config(rack, 100_000 + rack))), size);
    let (with, mark) = (roll_out(&[], 0), cluster.audit_mark());
    let selected = size.div_ceil(fleet::RACKS);
    roll_out(&[config(0, 99_999)], selected);
    appliers.abort();
    let writes = cluster.writes_since(mark, "nodes nodestates");
    println!(
        "On {size} nodes the operator has {without:.1} MiB, and {with:.1} MiB with {} HostConfigs. An edit of one for {selected} nodes writes to {}.",
        fleet::RACKS,
        BTreeSet::from_iter(writes.iter().map(|write| &write.name)).len()
    );
}
