//! `restrictions.maxLabelLoss`.

use crate::shell::Shell;
use crate::support::*;

const NODES: [&str; 3] = ["n1", "n2", "n3"];

pub fn trials() -> Vec<Trial> {
    trials![pooled: a_wide_loss_is_held_until_it_is_undone_or_let_through, few_nodes_may_lose_a_label]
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
