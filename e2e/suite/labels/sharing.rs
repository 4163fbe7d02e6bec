//! Features that are stored once, and an operator with nothing to do.

use crate::shell::Shell;
use crate::support::*;

const SHARING: &str = "machineConfigAPI.install=true,agent.shareFeatures=true";
const ANNOTATION: &str = "nodesmith.io/shared-features";

pub fn trials() -> Vec<Trial> {
    let shared =
        |name, test: fn(&Cluster)| crate::from_pool(SHARING, &format!("sharing::{name}"), test);
    vec![
        shared("turning_it_on_and_off_moves_no_label", turning_it_on_and_off_moves_no_label),
        shared("a_missing_or_forged_part_is_unknown", a_missing_or_forged_part_is_unknown),
        crate::plain(
            "sharing::a_default_install_is_silent_until_a_kind_appears",
            a_default_install_is_silent_until_a_kind_appears,
        ),
    ]
}

fn machine() -> tempfile::TempDir {
    let root = tempfile::TempDir::new().unwrap();
    for (file, value) in [("class", "0x030200"), ("vendor", "0x10de")] {
        (10..30).for_each(|slot| {
            write_file(root.path(), &format!("sys/bus/pci/devices/0000:{slot}:00.0/{file}"), value)
        });
    }
    root
}

fn agent(cluster: &Cluster, node: &str, root: &tempfile::TempDir, shares: bool) -> Program {
    let flags =
        [format!("--host-root={}", root.path().display()), format!("--share-features={shares}")];
    cluster.agent(BINARY, node).args(flags).start()
}

fn count_cards(cluster: &Cluster) {
    cluster.apply(&rules("r", json!([{"name": "r", "labelsTemplate": "cards={{ len .pci.device }}", "matchFeatures": [{"feature": "pci.device", "matchExpressions": {"vendor": {"op": "Exists"}}}]}])));
}

fn turning_it_on_and_off_moves_no_label(cluster: &Cluster) {
    let (root, nodes) = (machine(), ["n1", "n2"]);
    nodes.iter().for_each(|name| drop(cluster.apply(&node(name, ""))));
    count_cards(cluster);
    let _operator = operator(cluster, "--gc-interval=2s");
    drop(nodes.map(|name| agent(cluster, name, &root, false)));
    wait_for(|| nodes.map(|name| labels(cluster, name).contains("F/cards=20")), [true; 2]);
    let (versions, mut whole) = (
        || nodes.map(|name| version(cluster, "Node", name)),
        cluster.get("NodeFeature", "default/n1"),
    );
    let explain = || {
        Shell::on(cluster).run(&["explain", "n1"]).out.split_once("\nTuning").unwrap().0.to_owned()
    };
    let (before, explained) = (versions(), explain());

    let agents = nodes.map(|name| agent(cluster, name, &root, true));
    let (parts, small) = (share(&mut whole), cluster.get("NodeFeature", "default/n1"));
    assert_eq!(
        [&small["spec"]["features"], &small["metadata"]["annotations"][ANNOTATION]],
        [&whole["spec"]["features"], &whole["metadata"]["annotations"][ANNOTATION]]
    );
    assert_eq!(
        (
            small["spec"]["features"]["instances"]["pci.device"].is_null(),
            cluster.names("SharedFeature").len()
        ),
        (true, parts.len())
    );
    assert_eq!(explain(), explained);
    let rule = cluster.get("NodeFeatureRule", "r").to_string();
    assert_contains(
        &Shell::on(cluster).input(rule).run(&["plan", "--delete", "-"]).out,
        &["of 2 nodes", "- label feature.node.kubernetes.io/cards=20"],
    );

    cluster.request("DELETE", &e2e::path_of("SharedFeature", "default/"), &json!({})).unwrap();
    wait_for(|| cluster.names("SharedFeature").len(), parts.len());
    drop(agents);
    let _agents = nodes.map(|name| agent(cluster, name, &root, false));
    wait_for(|| cluster.names("SharedFeature").len(), 0);
    settle_labels(cluster);
    assert_eq!(versions(), before);
}

fn a_missing_or_forged_part_is_unknown(cluster: &Cluster) {
    let devices = vec![json!({"attributes": {"vendor": "10de"}}); 30];
    let mut feature = node_feature(
        "default/n1",
        "n1",
        json!({"features": {"instances": {"pci.device": {"elements": devices}}}}),
    );
    let part = share(&mut feature).remove(0);
    let name = format!("default/{}", part["metadata"]["name"].as_str().unwrap());
    [&node("n1", ""), &part, &feature].into_iter().for_each(|object| drop(cluster.apply(object)));
    count_cards(cluster);
    let first = operator(cluster, "");
    wait_for(|| labels(cluster, "n1"), "F/cards=30");
    let before = version(cluster, "Node", "n1");
    for (method, body) in [("DELETE", json!({})), ("PATCH", json!({"spec": {"content": "{}"}}))] {
        let refusal = cluster
            .client_of("agent")
            .request(method, &e2e::path_of("SharedFeature", &name), &body)
            .unwrap_err();
        assert_contains(&refusal.to_string(), &["forbidden"]);
    }

    cluster.write_kubeconfig(&cluster.path("of-n1"), "agent", Some("n1"), &cluster.url);
    let mut squatter =
        object("nodesmith.io/v1alpha1", "SharedFeature", "default/a", json!({"content": ""}));
    squatter["metadata"]["finalizers"] = json!(["example.com/keep"]);
    let create = || {
        e2e::Api::new(&cluster.path("of-n1")).request(
            "POST",
            &(e2e::path_of("SharedFeature", "default/") + "?dryRun=All"),
            &squatter,
        )
    };
    _ = wait_until("a refusal", create, |answer| {
        answer
            .as_ref()
            .is_err_and(|error| error.to_string().contains("neither owners nor finalizers"))
    });

    drop(first);
    cluster.patch("SharedFeature", &name, json!({"spec": {"content": "{}"}}));
    let _successor = operator(cluster, "");
    wait_for_event(cluster, "n1", "a SharedFeature is missing");
    for command in [&["explain", "n1"][..], &["status"]] {
        assert_contains(&Shell::on(cluster).run(command).out, &["a SharedFeature is missing"]);
    }
    assert_eq!(
        (cluster.get("SharedFeature", &name), version(cluster, "Node", "n1")),
        (Value::Null, before)
    );

    cluster.patch("NodeFeature", "default/n1", json!({"spec": {"labels": {"later": "1"}}}));
    cluster.apply(&part);
    wait_for(|| labels(cluster, "n1"), "F/cards=30 F/later=1");
}

fn a_default_install_is_silent_until_a_kind_appears() {
    let cluster = &Cluster::start(Settings::default());
    cluster.install("");
    let _operator = operator(cluster, "");
    settle_labels(cluster);
    let is_silent = || {
        let mark = cluster.audit_mark();
        crate::hosts::wait_for_clock(k8s_openapi::jiff::Timestamp::now(), 8);
        cluster.requests_since(mark)
    };
    wait_until("eight silent seconds", is_silent, Vec::is_empty);
    cluster.install("machineConfigAPI.install=true");
    wait_for(|| cluster.names("MachineConfigPool"), ["master", "worker"]);
}
