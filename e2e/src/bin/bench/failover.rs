//! How long until a standby writes, with the default Lease timing.

use std::path::Path;

use e2e::{Cluster, Program, objects, wait_for};
use serde_json::json;

use crate::compare::NO_LIMIT;
use crate::fleet;
use crate::measure::{until_labelled, wait_until_idle};

pub fn run(cluster: &Cluster, size: usize, binary: &Path) {
    let replica = || {
        let replica = cluster.operator(binary).args(["-enable-leader-election"]).spawn();
        wait_until_idle(&replica);
        wait_for(|| replica.status_of("/readyz"), Some(200));
        replica
    };
    let mut leader: Program = replica();
    println!("\n| the leader gets | seconds until a standby writes |\n|---|--:|");
    for signal in ["TERM", "KILL"] {
        let standby = replica();
        let label = format!("bench.example/after={signal}");
        let time = until_labelled(cluster, &label, 1, NO_LIMIT, || {
            leader.signal(signal);
            leader.wait_for_exit();
            // The last node by name is the last that a new leader comes to.
            cluster.patch(
                "NodeFeature",
                &format!("default/{}", fleet::name(size - 1)),
                json!({"spec": {"labels": objects::map(&label)}}),
            );
        });
        println!("| SIG{signal} | {:.1} |", time.unwrap());
        leader = standby;
    }
}
