//! Beside a stand-in for the Machine Config Operator, which writes what `make e2e-openshift` has shown the real one to.

use super::openshift::cluster_with_openshifts_crds;
use super::performance::{intel, profile};
use crate::support::*;

const API: &str = "machineconfiguration.openshift.io/v1";
const WORKER: &str = "node-role.kubernetes.io/worker";

pub fn trials() -> Vec<Trial> {
    trials![plain:
        a_profile_follows_its_pool_and_keeps_its_kubelet_config,
        a_custom_pool_that_keeps_its_heartbeat_is_named,
    ]
}

/// OpenShift with the pool `worker`, whose one node is `w1`.
fn openshift(values: &str) -> Cluster {
    let cluster = cluster_with_openshifts_crds();
    let stand_in = (API, "KubeletConfig", "Cluster", true);
    let crds = peer_crds("0000_80_machine-config_01_kubeletconfigs-Default.crd.yaml", &[stand_in]);
    cluster.apply(&crds[0]);
    cluster.wait_for_crds();
    cluster.install(&format!("machineConfigAPI.install=false,{values}"));
    cluster.apply(&object(
        "config.openshift.io/v1",
        "ClusterOperator",
        "machine-config",
        json!({}),
    ));
    add_pool(&cluster, "worker");
    add_node(&cluster, "w1", WORKER, intel("0-3"));
    cluster
}

fn add_pool(cluster: &Cluster, name: &str) {
    let mut pool = pool(name, &[name]);
    pool["spec"]["nodeSelector"] =
        json!({"matchLabels": map(&format!("node-role.kubernetes.io/{name}"))});
    pool["metadata"]["labels"] =
        map(&format!("pools.operator.machineconfiguration.openshift.io/{name}"));
    cluster.apply(&pool);
}

fn holding(type_: &str, holds: bool) -> Value {
    let status = if holds { "True" } else { "False" };
    json!({"type": type_, "status": status, "lastTransitionTime": "2020-01-01T00:00:00Z"})
}

/// It replaces all annotations of a KubeletConfig with its own, and adds a condition to those that are there.
fn accept_kubelet_config(cluster: &Cluster, name: &str) {
    cluster.patch("KubeletConfig", name, json!({"metadata": {"annotations": null}}));
    let own = map("machineconfiguration.openshift.io/mc-name-suffix");
    let config = cluster.patch("KubeletConfig", name, json!({"metadata": {"annotations": own}}));
    let mut conditions = config["status"]["conditions"].as_array().cloned().unwrap_or_default();
    conditions.push(holding("Success", true));
    let status =
        json!({"observedGeneration": config["metadata"]["generation"], "conditions": conditions});
    cluster.patch_status("KubeletConfig", name, status);
}

/// It joins the pool's arguments in a MachineConfig with no role, which the status names once the nodes have it.
fn render(cluster: &Cluster, name: &str, is_updated: bool) {
    let mut sources = cluster.list("MachineConfig");
    sources.retain(|config| config["metadata"]["labels"][ROLE_LABEL] == "worker");
    let all = sources.iter().flat_map(|config| items(&config["spec"]["kernelArguments"]).to_vec());
    cluster.apply(&object(
        API,
        "MachineConfig",
        name,
        json!({"kernelArguments": Value::from_iter(all)}),
    ));
    let names = sources.iter().map(|config| json!({"name": config["metadata"]["name"]}));
    let configuration = json!({"name": name, "source": Value::from_iter(names)});
    let pool = cluster.patch(
        "MachineConfigPool",
        "worker",
        json!({"spec": {"configuration": configuration}}),
    );
    let mut status = json!({"observedGeneration": pool["metadata"]["generation"], "machineCount": 1,
        "conditions": [holding("Updated", is_updated), holding("Updating", !is_updated)]});
    if is_updated {
        status["configuration"] = configuration;
    }
    cluster.patch_status("MachineConfigPool", "worker", status);
}

fn a_profile_follows_its_pool_and_keeps_its_kubelet_config() {
    let cluster = &openshift("applier.enabled=false");
    let wait = |expected| wait_for_condition(cluster, "PerformanceProfile", "p", expected);
    let mut wanted = profile("p", "worker", json!({}));
    cluster.apply(&wanted);
    let first = operator(cluster, "--settle-time=0s");
    wait_for(|| ["KubeletConfig", "MachineConfig"].map(|kind| cluster.names(kind).len()), [1; 2]);
    accept_kubelet_config(cluster, "performance-p");
    render(cluster, "rendered-worker-1", false);
    let progress = || wait("Progressing=True/Applying");
    wait_until("the wait for the pool", progress, |text| text.contains("Machine Config Operator"));
    render(cluster, "rendered-worker-1", true);
    assert_contains(&wait("Available=False/NoApplier"), &["kubelet settings are in effect"]);

    // 0.2.0 set no label either.
    drop(first);
    cluster.patch("KubeletConfig", "performance-p", json!({"metadata": {"labels": null}}));
    wanted["spec"]["cpu"] = json!({"reserved": "0-1", "isolated": "2-3"});
    cluster.apply(&wanted);
    let _second = operator(cluster, "--settle-time=0s");
    let settings = || cluster.get("KubeletConfig", "performance-p")["spec"]["kubeletConfig"].take();
    wait_for(|| settings()["reservedSystemCPUs"].take(), "0-1");
    wait("Progressing=True/Applying");
}

fn a_custom_pool_that_keeps_its_heartbeat_is_named() {
    let cluster = &openshift("operator.manageOpenShiftNodeConfig=true");
    let theirs = object("config.openshift.io/v1", "Node", "cluster", json!({}));
    cluster.request("POST", "/apis/config.openshift.io/v1/nodes", &theirs).unwrap();
    add_pool(cluster, "gpu");
    cluster.apply(&node_config(json!({"workerLatencyProfile": "MediumUpdateAverageReaction"})));
    let _operator = operator(cluster, "--manage-openshift-node-config --settle-time=0s");
    let problem = || condition(&cluster.get("NodeConfig", "cluster"), "Degraded").to_string();
    wait_until("the pool's name", problem, |text| text.contains("heartbeat in pool gpu"));
    cluster.apply(&kubelet_config("gpu", "gpu", json!({"nodeStatusUpdateFrequency": "20s"})));
    wait_for_condition(cluster, "NodeConfig", "cluster", "Degraded=False/AsExpected");
}
