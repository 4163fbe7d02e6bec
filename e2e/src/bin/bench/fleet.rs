//! A synthetic fleet: four kernels on eight server models, and some facts unique to each node.

use e2e::objects::{self, attributes, map};
use e2e::{Cluster, path_of, wait_for};
use serde_json::{Map, Value, json};

use crate::measure::send_all;

/// What the first rule gives every node.
pub const RULED_LABEL: &str = "feature.node.kubernetes.io/rule-0";

pub fn name(index: usize) -> String {
    format!("node-{index:05}")
}

pub const RACKS: usize = 200;

pub fn node(index: usize) -> Value {
    let name = name(index);
    let labels = format!(
        "kubernetes.io/hostname={name} kubernetes.io/os=linux kubernetes.io/arch=amd64 role/worker \
         node.kubernetes.io/instance-type=model-{} topology.kubernetes.io/zone=zone-{} rack={}",
        index % 8,
        index % 3,
        index % RACKS,
    );
    let mut node = objects::node(&name, &labels);
    node["metadata"]["annotations"] = map(
        "node.alpha.kubernetes.io/ttl=0 volumes.kubernetes.io/controller-managed-attach-detach=true",
    );
    let image = |number: usize| {
        let names = [
            format!("registry.example/team/app-{number}@sha256:{number:064x}"),
            format!("registry.example/team/app-{number}:1.0"),
        ];
        json!({"names": names, "sizeBytes": 100_000_000 + number})
    };
    node["status"]["images"] = (0..40).map(image).collect();
    node["status"]["conditions"] = conditions(0);
    node
}

pub fn conditions(second: usize) -> Value {
    let heartbeat = format!("2030-01-01T00:00:{second:02}Z");
    let condition = |kind| json!({"type": kind, "status": if kind == "Ready" { "True" } else { "False" }, "reason": "KubeletIsWell", "lastHeartbeatTime": heartbeat});
    ["MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable", "Ready"]
        .map(condition)
        .into()
}

/// `kernel` tells kernel configs apart.
pub fn node_feature(index: usize, kernel: usize) -> Value {
    let (name, model) = (name(index), index % 8);
    let options: String =
        (0..1800).map(|at| format!("OPTION_{at:04}={} ", ["y", "m"][(at + kernel) % 2])).collect();
    let mut spec = attributes(&[
        ("kernel.config", &format!("{options} LOCALVERSION=build-{kernel}")),
        (
            "kernel.version",
            &format!("full=6.{0}.0-generic major=6 minor={0} revision=0", kernel % 4),
        ),
        ("cpu.model", &format!("vendor_id=Intel family=6 id={}", 100 + model)),
        ("nodesmith.cpu", "online=0-63 present=0-63 package.0=0-31 package.1=32-63"),
        ("system.name", &format!("nodename={name}")),
        ("system.dmiid", &format!("product_name=model-{model} board_asset_tag=asset-{index}")),
    ]);
    let flags = |prefix: &str, count: usize| json!({"elements": Map::from_iter((0..count).map(|at| (format!("{prefix}{at}"), json!({}))))});
    spec["features"]["flags"] = json!({"cpu.cpuid": flags("FLAG", 80 + model), "kernel.loadedmodule": flags("module_", 120 + kernel % 4)});
    let device = |at: usize| {
        let ids = format!(
            "class=0{}00 vendor={} device={:04x}",
            1 + at % 8,
            ["8086", "10de", "15b3"][at % 3],
            100 * model + at
        );
        json!({"attributes": map(&format!("{ids} subsystem_vendor=1028 subsystem_device=0a{model}0"))})
    };
    let link = |at: usize| json!({"attributes": map(&format!("name=veth{index:05x}{at} operstate=up mtu=1500"))});
    spec["features"]["instances"] = json!({
        "pci.device": {"elements": Value::from_iter((0..100).map(device))},
        "network.virtual": {"elements": Value::from_iter((0..8).map(link))},
    });
    spec["labels"] = (0..40 + model)
        .map(|at| (format!("feature.node.kubernetes.io/cpu-cpuid.FLAG{at}"), "true"))
        .collect();
    objects::node_feature(&format!("default/{name}"), &name, spec)
}

pub fn terms(number: usize) -> Value {
    let (feature, tests) = match number % 5 {
        0 => ("kernel.version", json!({"full": {"op": "Ge", "type": "version", "value": ["6.0"]}})),
        1 => {
            ("kernel.config", json!({format!("OPTION_{number:04}"): {"op": "In", "value": ["y"]}}))
        }
        2 => ("kernel.loadedmodule", json!({format!("module_{number}"): {"op": "Exists"}})),
        3 => (
            "system.dmiid",
            json!({"product_name": {"op": "InRegexp", "value": [format!("^model-[0-{}]$", number % 8)]}}),
        ),
        _ => (
            "pci.device",
            json!({"vendor": {"op": "In", "value": ["10de"]}, "class": {"op": "In", "value": ["0300"]}}),
        ),
    };
    json!([{"feature": feature, "matchExpressions": tests}])
}

/// One rule in five has a template.
pub fn rule(number: usize) -> Value {
    let mut rule = json!({"name": format!("rule-{number}"), "matchFeatures": terms(number)});
    match number % 5 {
        4 => rule["labelsTemplate"] = format!("rule-{number}={{{{ len .pci.device }}}}").into(),
        _ => rule["labels"] = map(&format!("rule-{number}=true")),
    }
    rule
}

/// Ten objects of five rules.
pub fn add_rules(cluster: &Cluster) {
    for object in 0..10 {
        cluster.apply(&objects::rules(
            &format!("fleet-{object}"),
            (5 * object..5 * object + 5).map(rule).collect(),
        ));
    }
}

pub fn add_nodes(cluster: &Cluster, indexes: std::ops::Range<usize>) {
    send_all(cluster, "Nodes", indexes.clone(), |index| ("POST", path_of("Node", ""), node(index)));
    send_all(cluster, "NodeFeatures", indexes, |index| {
        ("POST", path_of("NodeFeature", "default/"), node_feature(index, index / 8 % 4))
    });
}

pub fn create(cluster: &Cluster, size: usize) {
    add_nodes(cluster, 0..size);
    add_rules(cluster);
    wait_until_cached(cluster, size);
}

/// The API server's cache falls behind while a large fleet is stored. Whichever program started
/// first would pay for that.
pub fn wait_until_cached(cluster: &Cluster, size: usize) {
    for index in (0..size).rev().step_by(100).rev() {
        let (all, name) = (path_of("NodeFeature", "default/"), name(index));
        let path = format!("{all}?resourceVersion=0&fieldSelector=metadata.name%3D{name}");
        wait_for(
            || {
                cluster
                    .request("GET", &path, &Value::Null)
                    .is_ok_and(|list| list["items"][0].is_object())
            },
            true,
        );
    }
}
