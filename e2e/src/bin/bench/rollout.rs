//! A rollout on hosts that reboot at once, so that all of a node's turn is the operator's own time.

use std::path::Path;
use std::time::{Duration, Instant};

use e2e::{Cluster, RUNTIME, objects, path_of, wait_for};
use futures::StreamExt;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::watcher;
use serde_json::json;

use crate::compare::median;
use crate::measure::{coming_changes, mebibytes, send_all, wait_until_idle};
use crate::{fleet, pool};

const TURNS: usize = 31;
const WAIT: Duration = Duration::from_secs(30);

pub fn run(cluster: &Cluster, size: usize, binary: &Path) {
    cluster.install("applier.enabled=true");
    send_all(cluster, "Nodes", 0..size, |index| ("POST", path_of("Node", ""), fleet::node(index)));
    let operator = cluster.operator(binary).args(["--settle-time=0s"]).spawn();
    let time = |hours| {
        (Timestamp::now() + SignedDuration::from_hours(hours)).strftime("%H:%M").to_string()
    };
    cluster.apply(&objects::object(
        "nodesmith.io/v1alpha1",
        "RolloutPolicy",
        "worker",
        json!({"windows": [{"start": time(6), "end": time(7)}], "trialBoot": "Never"}),
    ));
    cluster.apply(&objects::machine_config("m", "worker", &["a=1"]));
    pool::until_all_have(cluster, size, "boot");
    let revision = cluster.get("NodeState", &fleet::name(0))["spec"]["boot"]["revision"].take();
    let answer = |state: &str| json!({"boot": {"revision": revision, "state": state}});
    send_all(cluster, "answers", 0..size, |index| {
        (
            "PATCH",
            path_of("NodeState", &fleet::name(index)) + "/status",
            json!({"status": answer("Pending")}),
        )
    });
    wait_for(
        || {
            objects::condition(&cluster.get("MachineConfigPool", "worker"), "Updating")["reason"]
                .take()
        },
        "WaitingForWindow",
    );
    wait_until_idle(&operator);

    let passes = || crate::measure::passes(&operator);
    let (mark, before) = (cluster.audit_mark(), passes());
    std::thread::sleep(WAIT);
    // The API server ends each watch after some minutes.
    let requests =
        cluster.requests_since(mark).iter().filter(|request| request.verb != "watch").count();
    println!(
        "\nIn {WAIT:?} of waiting for its window, a pool of {size} nodes cost {requests} requests and {} passes.",
        passes() - before
    );

    let kind =
        ApiResource::from_gvk(&GroupVersionKind::gvk("nodesmith.io", "v1alpha1", "NodeState"));
    let mut changed = coming_changes(
        Api::<DynamicObject>::all_with(cluster.0.clone(), &kind),
        watcher::Config::default(),
    );
    cluster.patch("RolloutPolicy", "worker", json!({"spec": {"windows": null}}));
    let mut time_turns = || {
        let mut permits = Vec::new();
        while permits.len() <= TURNS {
            let name = RUNTIME.block_on(changed.next()).unwrap();
            let state = cluster.get("NodeState", &name);
            if state["spec"]["permit"].is_object() && state["status"]["boot"]["state"] == "Pending"
            {
                permits.push(Instant::now());
                cluster.patch_status("NodeState", &name, answer("Applied"));
            }
        }
        median(permits.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64()))
    };
    let turn = time_turns();
    let topology = json!([{"key": "rack", "maxDomains": 1, "maxPerDomain": 1}]);
    cluster.patch("RolloutPolicy", "worker", json!({"spec": {"topology": topology}}));
    println!("With {} racks as domains, a turn takes {:.2} s.", fleet::RACKS, time_turns());
    println!(
        "From one node's permit to the next takes {turn:.2} s (median). The operator's peak is {:.1} MiB.",
        mebibytes(&operator, "VmHWM")
    );
}
