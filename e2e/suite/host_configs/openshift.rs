//! Where the Machine Config Operator runs.

use super::{label, wait_for_config};
use crate::support::*;
use crate::tuning::openshift::cluster_with_openshifts_crds;

pub fn trials() -> Vec<Trial> {
    trials![plain: whole_pools_get_machine_configs_and_the_rest_is_refused]
}

fn whole_pools_get_machine_configs_and_the_rest_is_refused() {
    let cluster = &cluster_with_openshifts_crds();
    cluster.apply(&object(
        "config.openshift.io/v1",
        "ClusterOperator",
        "machine-config",
        json!({}),
    ));
    cluster.install("machineConfigAPI.install=true");
    for (name, roles) in [("worker", &["worker"][..]), ("gpu", &["worker", "gpu"])] {
        let mut pool = pool(name, roles);
        pool["metadata"]["labels"] =
            json!({format!("pools.operator.machineconfiguration.openshift.io/{name}"): ""});
        cluster.apply(&pool);
    }
    for (name, labels) in [
        ("w1", "role/worker plain"),
        ("g1", "role/worker role/gpu"),
        ("g2", "role/worker role/gpu"),
    ] {
        cluster.apply(&ready_node(name, labels));
    }
    let _operator = operator(cluster, "--prune-delay=0s");
    cluster.apply(&host_config(
        "all",
        "",
        json!({"kernelArguments": ["a"], "sysctls": {"vm.swappiness": 1}}),
    ));
    cluster.apply(&host_config(
        "gpu",
        "role/gpu",
        json!({"kernelArguments": ["b"], "kubelet": {"maxPods": 9}}),
    ));
    wait_for(
        || cluster.names("MachineConfig"),
        ["99-gpu-host-config-gpu", "99-worker-host-config-all"],
    );
    wait_for(|| cluster.names("KubeletConfig"), ["host-config-gpu"]);
    assert_contains(
        &cluster.get("MachineConfig", "99-worker-host-config-all").to_string(),
        &["/etc/sysctl.d/zz-nodesmith-all.conf"],
    );
    wait_for_config(cluster, "gpu", "Reconciling=True/HandedOver");

    label(cluster, "g1", "one", Some(""));
    for (labels, spec, expected) in [
        ("one", json!({"kernelArguments": ["c"]}), "leaves out node g2"),
        (
            "plain",
            json!({"kernelArguments": ["c"]}),
            "pool gpu takes the MachineConfigs of pool worker",
        ),
        ("", json!({"kubelet": {"podPidsLimit": 9}}), "has host-config-gpu"),
        ("", json!({"hugePages": [{"size": "2Mi", "amount": "1%"}]}), "give a quantity"),
    ] {
        cluster.apply(&host_config("other", labels, spec));
        assert_contains(
            &wait_for_config(cluster, "other", "Stalled=True/Unsupported"),
            &[expected],
        );
    }
    cluster.delete("HostConfig", "gpu");
    wait_for(
        || [cluster.names("MachineConfig"), cluster.names("KubeletConfig")].concat(),
        ["99-worker-host-config-all"],
    );
}
