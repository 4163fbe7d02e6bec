//! What the label half is put through, on a fleet that is already labelled.

use std::path::Path;

use e2e::{Cluster, Fault, objects, path_of, wait_for};
use serde_json::{Value, json};

use crate::compare::NO_LIMIT;
use crate::fleet;
use crate::measure::{send_all, until_labelled};
use crate::steps::Steps;

/// An hour in which a node is replaced every six seconds, in three parts.
const REPLACED_IN_A_PART: usize = 200;

pub fn run(cluster: &Cluster, size: usize, binary: &Path) {
    let steps = Steps::start(cluster, size, binary);
    let (proxy, step) =
        (&steps.proxy, |title: &str, action: &dyn Fn()| steps.measure(title, action));
    step("a status update from every kubelet", &|| {
        let update = |index| {
            (
                "PATCH",
                path_of("Node", &fleet::name(index)) + "/status",
                json!({"status": {"conditions": fleet::conditions(1)}}),
            )
        };
        send_all(cluster, "status updates", 0..size, update);
    });
    step("a relist", &|| {
        proxy.set(Fault::ExpireWatches);
        cluster.apply(&objects::node_feature(
            "default/late",
            &fleet::name(0),
            json!({"labels": {"bench.example/late": "1"}}),
        ));
        until_labelled(cluster, "bench.example/late", 1, NO_LIMIT, || proxy.set(Fault::None));
    });
    for part in 0..3 {
        step(&format!("churn, minutes {} to {}", 20 * part, 20 * part + 20), &|| {
            replace_nodes(cluster, size, part)
        });
    }
    let set_extra_rules = |rules: Value| {
        let before = steps.evaluations();
        cluster.apply(&objects::rules("extra", rules));
        steps.until_evaluated(before + size as f64);
    };
    for total in [250, 500] {
        step(&format!("{total} rules"), &|| {
            set_extra_rules((50..total).map(fleet::rule).collect())
        });
    }
    step("back to 50 rules, and one that gives each node a label of its own", &|| {
        set_extra_rules(json!([{"name": "r", "labels": {"own": "@system.name.nodename"}}]))
    });
    step("10 NodeFeatureGroups", &|| fill_groups(cluster, size));
    let half = size / 2;
    for end in [half, 2 * half] {
        step(&format!("{end} nodes with a kernel config of their own"), &|| {
            let own_build = |index| json!({"kernel.config": {"elements": {"LOCALVERSION": format!("own-{index}")}}});
            let patch = |index| {
                let path = path_of("NodeFeature", &format!("default/{}", fleet::name(index)));
                ("PATCH", path, json!({"spec": {"features": {"attributes": own_build(index)}}}))
            };
            send_all(cluster, "kernel configs", end - half..end, patch);
        });
    }
}

/// New nodes come, get their labels, and go.
fn replace_nodes(cluster: &Cluster, size: usize, part: usize) {
    let count = REPLACED_IN_A_PART.min(size / 2);
    let first = size + part * count;
    until_labelled(cluster, fleet::RULED_LABEL, count, NO_LIMIT, || {
        fleet::add_nodes(cluster, first..first + count)
    });
    for (kind, namespace) in [("Node", ""), ("NodeFeature", "default/")] {
        let delete = |index| {
            ("DELETE", path_of(kind, &format!("{namespace}{}", fleet::name(index))), Value::Null)
        };
        send_all(cluster, "removing", first..first + count, delete);
    }
}

fn fill_groups(cluster: &Cluster, size: usize) {
    for number in 0..10 {
        let spec = json!({"featureGroupRules": [{"name": "r", "matchFeatures": fleet::terms(9 - number)}]});
        cluster.apply(&objects::nfd_object(
            "NodeFeatureGroup",
            &format!("default/group-{number}"),
            spec,
        ));
    }
    wait_for(
        || {
            cluster.get("NodeFeatureGroup", "default/group-9")["status"]["nodes"]
                .as_array()
                .map(Vec::len)
        },
        Some(size),
    );
}
