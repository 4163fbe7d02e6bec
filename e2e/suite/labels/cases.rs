//! `e2e/cases/labels`: inputs, each with the Node that nfd-master v0.19.0 made of them.

use crate::labels::case_recording::record;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    let mut files: Vec<_> = e2e::repository("e2e/cases/labels")
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect();
    files.sort();
    let trial = |file: std::path::PathBuf| {
        let name = format!("cases::{}", file.file_stem().unwrap().display());
        crate::pooled(&name, move |cluster| {
            let case = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
            match std::env::var_os("RECORD_CASES_WITH") {
                Some(nfd_master) => record(cluster, nfd_master.as_ref(), &file, &case),
                None => run(cluster, &case),
            }
        })
    };
    files.into_iter().map(trial).collect()
}

pub fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn run(cluster: &Cluster, case: &Value) {
    let start = || {
        cluster
            .operator(BINARY)
            .args(each(&case["flags"]).filter_map(Value::as_str))
            .config(&case["config"])
            .start()
    };
    let operator = start();
    set_up(cluster, case);
    reach(cluster, &case["expect"]);
    for step in each(&case["then"]) {
        take_step(cluster, step);
        reach(cluster, &step["expect"]);
    }

    // The Node is now just as NFD left it, so a fresh operator is one that takes over from NFD.
    drop(operator);
    let mark = cluster.audit_mark();
    let _successor = start();
    settle_labels(cluster);
    let writes = cluster.writes_since(mark, "nodes");
    assert!(writes.iter().all(|write| write.name != "node-1"), "{writes:?}");
}

pub fn set_up(cluster: &Cluster, case: &Value) {
    register_node(cluster, &case["node"]);
    each(&case["objects"]).for_each(|object| drop(cluster.apply(object)));
}

pub fn take_step(cluster: &Cluster, step: &Value) {
    each(&step["apply"]).for_each(|object| drop(cluster.apply(object)));
    for object in each(&step["delete"]) {
        let name: Vec<_> =
            ["namespace", "name"].iter().filter_map(|field| object[field].as_str()).collect();
        cluster.delete(object["kind"].as_str().unwrap(), &name.join("/"));
    }
}

fn register_node(cluster: &Cluster, extra: &Value) {
    let mut node = node("node-1", "kubernetes.io/hostname=node-1");
    node["metadata"]["annotations"] =
        map("volumes.kubernetes.io/controller-managed-attach-detach=true");
    for field in ["labels", "annotations"] {
        node["metadata"][field]
            .as_object_mut()
            .unwrap()
            .extend(extra[field].as_object().cloned().unwrap_or_default());
    }
    node["spec"]["taints"] = extra["taints"].clone();
    cluster.apply(&node);
}

fn reach(cluster: &Cluster, expect: &Value) {
    // Once every input has been seen, what the Node reaches is where it stays.
    settle_labels(cluster);
    wait_for(|| comparable(&observe(cluster, expect)), comparable(expect));
}

/// The Node, and the members of the groups that `expect` names.
pub fn observe(cluster: &Cluster, expect: &Value) -> Value {
    let node = cluster.get("Node", "node-1");
    let mut observed = json!({
        "labels": node["metadata"]["labels"],
        "annotations": node["metadata"]["annotations"],
        "taints": Vec::from_iter(each(&node["spec"]["taints"])),
        "capacity": node["status"]["capacity"],
    });
    for name in expect["groups"].as_object().into_iter().flat_map(|groups| groups.keys()) {
        let group = cluster.get("NodeFeatureGroup", &format!("default/{name}"));
        observed["groups"][name] =
            each(&group["status"]["nodes"]).map(|member| member["name"].clone()).collect();
    }
    observed
}

/// The order of taints means nothing.
pub fn comparable(state: &Value) -> Value {
    let mut sorted = state.clone();
    sorted["taints"] = json!(taints(&json!({"spec": state})));
    sorted
}
