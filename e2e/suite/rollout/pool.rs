//! A pool of fixture hosts that one kind of file makes unhealthy, and what tests read of its revisions.

use crate::cli::plan_live::worker_pool;
use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::shell::{Output, Shell};
use crate::support::*;

/// A host that boots with `bad` in this file loses its condition `GPUHealthy`.
pub const FILE: &str = "etc/modprobe.d/gpu.conf";

/// Three healthy hosts, which the pool's budget would let go together.
pub fn three_hosts(cluster: &Cluster) -> [FixtureHost<'_>; 3] {
    cluster.apply(&worker_pool(json!({"maxUnavailable": 3})));
    ["w1", "w2", "w3"].map(|name| {
        let host = grub_host(cluster, name);
        set_health(cluster, name, "True", "True");
        host
    })
}

pub fn set_health(cluster: &Cluster, node: &str, ready: &str, gpu: &str) {
    let conditions =
        json!([{"type": "Ready", "status": ready}, {"type": "GPUHealthy", "status": gpu}]);
    cluster.patch_status("Node", node, json!({"conditions": conditions}));
}

/// A policy's spec that asks for `GPUHealthy`, and does not wait long for it.
pub fn watchful(on_failure: &str) -> Value {
    json!({"health": {"nodeConditions": [{"type": "GPUHealthy"}], "timeout": "3s"}, "onFailure": on_failure})
}

/// A MachineConfig of the pool `worker` with one argument and one file.
pub fn config(name: &str, argument: &str, path: &str, text: &str) -> Value {
    let mut config = machine_config(name, "worker", &Vec::from_iter(argument.split_whitespace()));
    let file = json!({"path": format!("/{path}"), "contents": {"source": format!("data:,{text}")}});
    config["spec"]["config"] =
        json!({"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}});
    config
}

pub fn sysctl_tuning(value: &str) -> Value {
    tuning("t", "worker", &format!("[sysctl]\nvm.swappiness={value}"))
}

/// The pool's stage and target, as in `Canary 2`.
pub fn stage(cluster: &Cluster) -> String {
    let spec = cluster.get("PoolRollout", "worker")["spec"].take();
    format!("{} {}", spec["stage"].as_str().unwrap_or("-"), spec["target"]["number"])
}

/// Boots each host that asks for it, with the health that its file gives it, until the pool is at `expected`.
#[track_caller]
pub fn play_until(cluster: &Cluster, hosts: &mut [FixtureHost], expected: &str) {
    let round = || {
        for host in hosts.iter_mut().filter(|host| host.has_asked_for_reboot()) {
            host.stop();
            host.write(SWAPPINESS, "60\n");
            set_health(
                cluster,
                host.name,
                "True",
                if host.read(FILE) == "bad" { "False" } else { "True" },
            );
            host.boot();
        }
        stage(cluster)
    };
    wait_for(round, expected);
}

/// The host's arguments, its file and its sysctl.
pub fn settings(host: &FixtureHost) -> String {
    format!("{}, {}, {}", host.read("proc/cmdline"), host.read(FILE), host.read(SWAPPINESS).trim())
}

pub fn nodesmith(cluster: &Cluster, line: &str) -> Output {
    Shell::on(cluster).run(&Vec::from_iter(line.split(' ')))
}

/// Runs `nodesmith rollout`, which must succeed.
#[track_caller]
pub fn steer(cluster: &Cluster, line: &str) -> String {
    let output = nodesmith(cluster, &format!("rollout {line}"));
    assert_eq!(output.code, 0, "{}", output.err);
    output.out
}

/// Makes these edits one revision, whatever the settle time.
pub fn apply_together(cluster: &Cluster, operator: Program, edits: &[Value]) -> Program {
    drop(operator);
    edits.iter().for_each(|edit| drop(cluster.apply(edit)));
    self::operator(cluster, "--settle-time=1s")
}
