//! One pool of the whole fleet. The benchmark answers in place of the appliers.

use std::time::Duration;

use e2e::objects::{self, condition};
use e2e::{Cluster, path_of, wait_for, wait_until};
use serde_json::{Value, json};

use crate::fleet;
use crate::measure::{send_all, until_reaches};

/// The pool's profile comes after `others` whose `match` fits no node.
pub fn tune(cluster: &Cluster, others: usize) {
    cluster.apply(&objects::pool("worker", &["worker"]));
    let mut tuning =
        objects::tuning("bench", "worker", "[main]\ninclude=realtime\n[sysctl]\nvm.swappiness=10");
    for number in 0..others {
        let name = format!("profile-{number}");
        let matches = json!([{"label": "node.kubernetes.io/instance-type", "value": name}]);
        tuning["spec"]["profile"].as_array_mut().unwrap().push(
            json!({"name": name, "data": format!("[main]\ninclude=network-latency\n# {number}")}),
        );
        tuning["spec"]["recommend"]
            .as_array_mut()
            .unwrap()
            .push(json!({"profile": name, "priority": 10, "match": matches}));
    }
    cluster.apply(&tuning);
    wait_until(
        "the status",
        || condition(&cluster.get("NodeTuning", "bench"), "Degraded"),
        |degraded| degraded["status"] == "False",
    );
}

/// Waits until every node's NodeState has `section`.
pub fn until_all_have(cluster: &Cluster, size: usize, section: &str) {
    let has_it = |state: &&Value| state["spec"][section].is_object();
    let count = || cluster.list("NodeState").iter().filter(has_it).count() as f64;
    until_reaches("more NodeStates", size as f64, Duration::from_secs(5), count);
}

/// Every node asks for a reboot and one is admitted. Then all say that they have the arguments.
pub fn roll_out(cluster: &Cluster, size: usize) {
    let revision = cluster.get("NodeState", &fleet::name(0))["spec"]["boot"]["revision"].take();
    let answer_all = |state: &str| {
        let answer = json!({"status": {"boot": {"revision": revision, "state": state}}});
        let path = |index| path_of("NodeState", &fleet::name(index)) + "/status";
        send_all(cluster, state, 0..size, |index| ("PATCH", path(index), answer.clone()));
    };
    let count = |name: &str| cluster.get("MachineConfigPool", "worker")["status"][name].take();
    answer_all("Pending");
    wait_for(|| count("unavailableMachineCount"), 1);
    answer_all("Applied");
    // The sysctls follow in batches, each once the last has been answered.
    let answer_sysctls = || {
        let mut states = cluster.list("NodeState");
        states.retain(|state| {
            state["spec"]["runtime"]["revision"] != state["status"]["runtime"]["revision"]
        });
        send_all(cluster, "sysctls", 0..states.len(), |index| {
            let (name, revision) =
                (&states[index]["metadata"]["name"], &states[index]["spec"]["runtime"]["revision"]);
            let answer = json!({"status": {"runtime": {"revision": revision, "state": "Applied"}}});
            ("PATCH", path_of("NodeState", name.as_str().unwrap()) + "/status", answer)
        });
        count("readyMachineCount").as_f64().unwrap()
    };
    until_reaches("more updated nodes", size as f64, Duration::from_secs(1), answer_sysctls);
}
