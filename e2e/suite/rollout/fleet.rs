//! Fifty simulated nodes roll out while the operator is killed at random.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube::runtime::{WatchStreamExt, watcher};

use crate::support::*;

const CONTROL_PLANES: usize = 3;
const NODES: usize = 50;
/// 20% of the 47 workers, rounded down.
const BUDGET: usize = 9;
const KILLS: usize = 25;

pub fn trials() -> Vec<Trial> {
    trials![with_applier: the_budget_holds_however_the_operator_is_killed]
}

fn name(index: usize) -> String {
    format!("{}{index:02}", if index < CONTROL_PLANES { "cp" } else { "w" })
}

/// Plays every kubelet and applier for one round.
struct Hosts<'a> {
    cluster: &'a Cluster,
    random: fastrand::Rng,
    reboots: HashMap<String, usize>,
}

impl Hosts<'_> {
    fn round(&mut self) {
        let cluster = self.cluster;
        for pod in cluster
            .list("Pod")
            .iter()
            .filter(|pod| pod["metadata"]["deletionTimestamp"].is_string())
        {
            cluster.delete("Pod", &format!("vendor/{}", pod["metadata"]["name"].as_str().unwrap()));
        }
        for state in cluster.list("NodeState") {
            let (name, revision) =
                (state["metadata"]["name"].as_str().unwrap(), &state["spec"]["boot"]["revision"]);
            let answer = |found: &str| {
                cluster.patch_status(
                    "NodeState",
                    name,
                    json!({"boot": {"revision": revision, "state": found}}),
                )
            };
            let set_ready = |status| {
                cluster.patch_status(
                    "Node",
                    name,
                    json!({"conditions": [{"type": "Ready", "status": status}]}),
                )
            };
            match state["status"]["boot"]["state"].as_str() {
                None => answer("Pending"),
                Some("Pending") if state["spec"]["permit"]["revision"] == *revision => {
                    assert_eq!(
                        cluster.get("Node", name)["spec"]["unschedulable"],
                        true,
                        "{name} is not cordoned"
                    );
                    assert!(
                        cluster.get("Pod", &format!("vendor/{name}")).is_null(),
                        "{name} is not drained"
                    );
                    *self.reboots.entry(name.into()).or_default() += 1;
                    answer("Applying");
                    set_ready("False");
                }
                Some("Applying") if self.random.u8(..4) == 0 => {
                    answer("Applied");
                    set_ready("True");
                }
                _ => {}
            }
        }
    }
}

/// Follows every version of every Node until the Node `end` appears. Gives the most control-plane
/// nodes, and the most workers, that were ever unavailable together.
async fn most_unavailable(client: kube::Client) -> [usize; 2] {
    let mut nodes =
        watcher(kube::Api::<Node>::all(client), Default::default()).applied_objects().boxed();
    let (mut unavailable, mut most) = (std::collections::HashSet::new(), [0; 2]);
    while let Some(node) = nodes.try_next().await.unwrap().filter(|node| node.name_any() != "end") {
        let whole = json!(node);
        match whole["spec"]["unschedulable"] == true
            || condition(&whole, "Ready")["status"] != "True"
        {
            true => unavailable.insert(node.name_any()),
            false => unavailable.remove(&node.name_any()),
        };
        let count = |prefix| unavailable.iter().filter(|name| name.starts_with(prefix)).count();
        most = [most[0].max(count("cp")), most[1].max(count("w"))];
    }
    most
}

fn the_budget_holds_however_the_operator_is_killed(cluster: &Cluster) {
    for index in 0..NODES {
        let labels = if index < CONTROL_PLANES {
            "role/master node-role.kubernetes.io/control-plane"
        } else {
            "role/worker"
        };
        cluster.apply(&ready_node(&name(index), labels));
        cluster.apply(&pod(&format!("vendor/{}", name(index)), &name(index)));
    }
    let cordoned = name(NODES - 1);
    cluster.run("kubectl", &["cordon", &cordoned]).unwrap();
    for (role, limit) in [("master", json!(3)), ("worker", json!("20%"))] {
        let mut pool = pool(role, &[role]);
        pool["spec"]["maxUnavailable"] = limit;
        cluster.apply(&pool);
        cluster.apply(&machine_config(role, role, &["a"]));
    }
    let witness = e2e::RUNTIME.spawn(most_unavailable(cluster.0.clone()));
    let mut hosts = Hosts { cluster, random: fastrand::Rng::with_seed(1), reboots: HashMap::new() };
    let mut random = fastrand::Rng::with_seed(2);
    let is_done = || {
        ["master", "worker"].iter().all(|name| {
            condition(&cluster.get("MachineConfigPool", name), "Updated")["status"] == "True"
        })
    };

    // Each operator dies after so many writes, wherever in a pass that is.
    let mut kills = 0;
    while !is_done() {
        let (mark, writes) =
            (cluster.audit_mark(), if kills < KILLS { random.usize(1..30) } else { 100 });
        let _operator = cluster.operator(BINARY).args(["--settle-time=0s"]).spawn();
        let play = || {
            hosts.round();
            is_done() || cluster.writes_since(mark, "nodes nodestates pods").len() >= writes
        };
        wait_for(play, true);
        kills += 1;
    }
    cluster.apply(&node("end", ""));
    let most = e2e::RUNTIME.block_on(witness).unwrap();
    assert!(matches!(most, [1, 3..=BUDGET]), "{most:?} were unavailable together");
    assert_eq!(hosts.reboots, (0..NODES).map(|index| (name(index), 1)).collect());
    let is_cordoned = |node: &Value| node["spec"]["unschedulable"] == true;
    let left: Vec<_> = cluster
        .list("Node")
        .into_iter()
        .filter(is_cordoned)
        .map(|mut node| node["metadata"]["name"].take())
        .collect();
    assert_eq!(left, [cordoned]);
    assert!(kills > 5, "only {kills} operators ran");
}
