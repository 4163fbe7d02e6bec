//! What the planners for hosts cost, from a first pool to a latency profile.

use std::path::Path;

use e2e::{Cluster, objects};
use serde_json::json;

use crate::pool;
use crate::steps::Steps;

pub fn run(cluster: &Cluster, size: usize, binary: &Path) {
    let steps = Steps::start(cluster, size, binary);
    steps.measure("a pool of every node, its CPU facts pinned", &|| pool::tune(cluster, 0));
    for profiles in [100, 200] {
        steps.measure(&format!("{profiles} more profiles, each tried on every node"), &|| {
            pool::tune(cluster, profiles)
        });
    }
    steps.measure("the applier is installed, and every node given its NodeState", &|| {
        cluster.install("machineConfigAPI.install=true,applier.enabled=true");
        pool::until_all_have(cluster, size, "boot");
    });
    steps.measure("a rollout, with three answers from every node", &|| {
        pool::roll_out(cluster, size)
    });
    cluster.apply(&objects::node("control-plane", "node-role.kubernetes.io/control-plane"));
    steps.measure("a latency profile", &|| {
        cluster
            .apply(&objects::node_config(json!({"workerLatencyProfile": "LowUpdateSlowReaction"})));
        pool::until_all_have(cluster, size, "kubelet");
    });
}
