//! Rules in the API group of OpenShift's NFD.

use crate::shell::Shell;
use crate::support::*;

const VERSION: &str = "nfd.openshift.io/v1alpha1";

pub fn trials() -> Vec<Trial> {
    trials![plain: its_rules_keep_their_labels, its_release_labels_are_given]
}

fn its_rules_keep_their_labels() {
    let cluster = &Cluster::start(Settings::default());
    cluster.apply(&schemaless_crd(VERSION, "NodeFeatureRule", "Namespaced"));
    cluster.install("");
    let path = format!("/apis/{VERSION}/namespaces/default/nodefeaturerules");
    let rule = object(
        VERSION,
        "NodeFeatureRule",
        "default/r",
        json!({"rules": [{"name": "r", "labels": {"theirs": "1"}}]}),
    );
    cluster.request("POST", &path, &rule).unwrap();
    cluster.apply(&rules("r", json!([{"name": "r", "labels": {"ours": "1"}}])));
    add_node(cluster, "n1", "", cpus("0"));
    let _operator = operator(cluster, "");
    wait_for(|| labels(cluster, "n1"), "F/ours=1 F/theirs=1");
    let planned = Shell::on(cluster).input(rule.to_string()).run(&["plan", "--delete", "-"]);
    assert_eq!(
        planned.out,
        format!("Labels, taints and resources of 1 node: n1\n  - label {FEATURE}theirs=1\n")
    );
    cluster.request("DELETE", &format!("{path}/r"), &json!({})).unwrap();
    wait_for(|| labels(cluster, "n1"), "F/ours=1");
}

fn its_release_labels_are_given() {
    let root = tempfile::TempDir::new().unwrap();
    write_file(
        root.path(),
        "etc/os-release",
        "ID=rhcos\nOSTREE_VERSION='418.94.1'\nRHEL_VERSION=9.4\nOPENSHIFT_VERSION=\"4.18\"\n",
    );
    let output =
        Shell::new().run(&["features", "-o", "json", "--host-root", root.path().to_str().unwrap()]);
    let found: Value = serde_json::from_str(&output.out).unwrap();
    let label =
        |key| found["spec"]["labels"][format!("{FEATURE}system-os_release.{key}_VERSION")].clone();
    assert_eq!(["OSTREE", "RHEL", "OPENSHIFT"].map(label), ["418.94.1", "9.4", "4.18"]);
}
