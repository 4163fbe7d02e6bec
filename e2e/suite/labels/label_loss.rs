//! `restrictions.maxLabelLoss`.

use crate::shell::Shell;
use crate::support::*;

const NODES: [&str; 3] = ["n1", "n2", "n3"];

pub fn trials() -> Vec<Trial> {
    let braked = |name, test: fn(&Cluster)| {
        crate::from_pool(
            "machineConfigAPI.install=true,operator.config.restrictions.maxLabelLoss=1",
            &format!("label_loss::{name}"),
            test,
        )
    };
    vec![
        braked(
            "a_wide_loss_is_held_until_it_is_undone_or_let_through",
            a_wide_loss_is_held_until_it_is_undone_or_let_through,
        ),
        braked("few_nodes_may_lose_a_label", few_nodes_may_lose_a_label),
        braked(
            "a_daemon_sets_affinity_counts_and_a_hold_lasts",
            a_daemon_sets_affinity_counts_and_a_hold_lasts,
        ),
    ]
}

fn gpu_rule(feature: &str) -> Value {
    rules(
        "r",
        json!([{"name": "r", "labels": {"gpu": "1", "unused": "1"}, "matchFeatures": [{"feature": feature}]}]),
    )
}

fn start(cluster: &Cluster) -> Program {
    cluster.operator(BINARY).config("restrictions: {maxLabelLoss: 1}").start()
}

fn fleet(cluster: &Cluster) -> Program {
    NODES.iter().for_each(|name| add_node(cluster, name, "", cpus("0")));
    let mut trainer = pod("vendor/trainer", "n1");
    trainer["spec"]["nodeSelector"] = map(&format!("{FEATURE}gpu=1"));
    [trainer, gpu_rule("nodesmith.cpu")].iter().for_each(|object| drop(cluster.apply(object)));
    let operator = start(cluster);
    wait_for(|| NODES.map(|name| labels(cluster, name)), ["F/gpu=1 F/unused=1"; 3]);
    operator
}

fn a_wide_loss_is_held_until_it_is_undone_or_let_through(cluster: &Cluster) {
    let mut operator = fleet(cluster);
    let all = || NODES.map(|name| labels(cluster, name));
    let held = |operator: &Program| operator.metric("nodesmith_label_losses_held");
    let mistakes: [&dyn Fn(); 3] = [
        &|| drop(cluster.apply(&gpu_rule("nodesmith.typo"))),
        &|| {
            NODES.iter().for_each(|name| {
                drop(cluster.apply(&node_feature(&format!("default/{name}"), name, json!({}))))
            })
        },
        &|| NODES.iter().for_each(|name| cluster.delete("NodeFeature", &format!("default/{name}"))),
    ];
    for mistake in mistakes {
        mistake();
        wait_for(|| (held(&operator), all()), (Some(3.0), ["F/gpu=1"; 3].map(String::from)));
        cluster.apply(&gpu_rule("nodesmith.cpu"));
        NODES.iter().for_each(|name| {
            drop(cluster.apply(&node_feature(&format!("default/{name}"), name, cpus("0"))))
        });
        wait_for(
            || (held(&operator), all()),
            (Some(0.0), ["F/gpu=1 F/unused=1"; 3].map(String::from)),
        );
    }

    drop(operator);
    cluster.delete("NodeFeatureRule", "r");
    operator = start(cluster);
    wait_for_event(cluster, "default", "3 nodes would lose the label");
    let status = || Shell::on(cluster).run(&["status", "--check"]);
    assert_eq!(
        wait_until("the nodes", status, |output| output.out.contains("3 nodes: n1, n2, n3")).code,
        3
    );
    cluster.patch("Node", "n2", json!({"metadata": {"annotations": {"nodesmith.io/allow-label-loss": format!("{FEATURE}gpu")}}}));
    wait_for(
        || (held(&operator), all()),
        (Some(2.0), ["F/gpu=1", "", "F/gpu=1"].map(String::from)),
    );
}

fn few_nodes_may_lose_a_label(cluster: &Cluster) {
    let operator = fleet(cluster);
    cluster.delete("NodeFeature", "default/n1");
    wait_for(|| labels(cluster, "n1"), "");
    // Agents take up a wrong config one after the other.
    cluster.delete("NodeFeature", "default/n2");
    wait_for(
        || (operator.metric("nodesmith_label_losses_held"), labels(cluster, "n2")),
        (Some(1.0), "F/gpu=1".to_owned()),
    );
}

fn a_daemon_sets_affinity_counts_and_a_hold_lasts(cluster: &Cluster) {
    let set = |name: &str, value: &str| {
        drop(cluster.apply(&node_feature(
            &format!("default/{name}"),
            name,
            json!({"labels": {"card": value}}),
        )))
    };
    NODES.iter().for_each(|name| add_node(cluster, name, "", json!({"labels": {"card": "good"}})));
    let term = json!({"matchExpressions": [{"key": format!("{FEATURE}card"), "operator": "NotIn", "values": ["bad", "worse"]}]});
    let mut template = json!({"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [{"name": "main", "image": "none"}]}});
    template["spec"]["affinity"] = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}});
    cluster.apply(&object(
        "apps/v1",
        "DaemonSet",
        "vendor/driver",
        json!({"selector": {"matchLabels": {"app": "a"}}, "template": template}),
    ));
    let first = start(cluster);
    let all = || NODES.map(|name| labels(cluster, name));
    wait_for(all, ["F/card=good"; 3]);
    NODES.iter().for_each(|name| set(name, "bad"));
    wait_for(
        || NODES.map(|name| cluster.get("Node", name).to_string().contains("held-labels")),
        [true; 3],
    );

    // Neither a partial fix, another mistake, a missing DaemonSet nor a new leader lets the last node through.
    cluster.delete("DaemonSet", "vendor/driver");
    NODES.into_iter().zip(["good", "good", "worse"]).for_each(|(name, value)| set(name, value));
    wait_for(|| first.metric("nodesmith_label_losses_held"), Some(1.0));
    drop(first);
    let successor = start(cluster);
    wait_for(|| successor.metric("nodesmith_label_losses_held"), Some(1.0));
    assert_eq!(all(), ["F/card=good"; 3]);
    std::fs::write(&successor.config_file, "restrictions: {maxLabelLoss: 2}").unwrap();
    wait_for(|| labels(cluster, "n3"), "F/card=worse");
}
