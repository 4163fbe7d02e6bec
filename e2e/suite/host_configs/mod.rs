//! HostConfigs, from the API server to fixture hosts.

mod files;
mod openshift;
mod settings;

use crate::fixture_host::FixtureHost;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    [files::trials(), openshift::trials(), settings::trials()].into_iter().flatten().collect()
}

/// Waits for a condition of the HostConfig's present generation, and gives its message.
#[track_caller]
fn wait_for_config(cluster: &Cluster, name: &str, expected: &str) -> String {
    let is_current =
        |config: &Value| config["status"]["observedGeneration"] == config["metadata"]["generation"];
    wait_until("its status", || cluster.get("HostConfig", name), is_current);
    wait_for_condition(cluster, "HostConfig", name, expected)
}

/// Boots each host that asks for it, until the HostConfig is ready on so many nodes.
#[track_caller]
fn play_until_ready(cluster: &Cluster, hosts: &mut [FixtureHost], name: &str, nodes: usize) {
    crate::hosts::reboot_until(hosts, |_| {
        let config = cluster.get("HostConfig", name);
        let ready = condition(&config, "Ready");
        ready["status"] == "True"
            && ready["observedGeneration"] == config["metadata"]["generation"]
            && config["status"]["updatedNodeCount"] == nodes
    });
}

fn label(cluster: &Cluster, node: &str, key: &str, value: Option<&str>) {
    cluster.patch("Node", node, json!({"metadata": {"labels": {key: value}}}));
}

/// What `plan` prints for these objects, and its exit code.
fn plan(cluster: &Cluster, objects: &[Value]) -> (String, i32) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
    let output = crate::shell::Shell::on(cluster).input(list).run(&["plan", "-f", "-"]);
    (output.out + &output.err, output.code)
}
