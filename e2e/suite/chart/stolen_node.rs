//! The chart's admission policies, tried with tokens that are bound to a node.

use e2e::{Api, path_of};

use crate::hosts::{grub_host, wait_for_reports};
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![with_applier: an_agent_writes_only_its_own_node_feature, only_the_operator_writes_a_spec_and_an_applier_its_own_status, an_applier_writes_only_its_own_host_report]
}

fn client(cluster: &Cluster, account: &str, node: Option<&str>) -> Api {
    let path = cluster.path("stolen");
    cluster.write_kubeconfig(&path, account, node, &cluster.url);
    Api::new(&path)
}

#[track_caller]
fn assert_refused(answer: kube::Result<Value>, reason: &str) {
    assert_contains(&answer.unwrap_err().to_string(), &[reason]);
}

/// The API server takes a new policy up within a second or so.
fn wait_for_policy(who: &Api, collection: &str, refused: &Value) {
    wait_for(|| who.request("POST", &format!("{collection}?dryRun=All"), refused).is_err(), true);
}

fn an_agent_writes_only_its_own_node_feature(cluster: &Cluster) {
    let (agent, unbound) = (client(cluster, "agent", Some("n1")), client(cluster, "agent", None));
    let feature = |name: &str, node| {
        node_feature(&format!("default/{name}"), node, json!({"labels": {"a": "1"}}))
    };
    wait_for_policy(&agent, &path_of("NodeFeature", "default/"), &feature("n2", "n2"));
    cluster.apply(&feature("n2", "n2"));
    agent.apply(&feature("n1", "n1"));
    for (name, node) in [("n2", "n2"), ("n2", "n1"), ("n1", "n2"), ("extra", "n1"), ("n3", "n3")] {
        assert_refused(agent.try_apply(&feature(name, node)), "the agent on n1 may write only");
    }
    assert_refused(
        agent.request("DELETE", &path_of("NodeFeature", "default/n2"), &Value::Null),
        "the agent on n1",
    );
    assert_refused(unbound.try_apply(&feature("n1", "n1")), "names no node");
    agent.delete("NodeFeature", "default/n1");
    assert_eq!(cluster.names("NodeFeature"), ["default/n2"]);
}

fn only_the_operator_writes_a_spec_and_an_applier_its_own_status(cluster: &Cluster) {
    let state = |name| {
        object("nodesmith.io/v1alpha1", "NodeState", name, json!({"boot": {"revision": "1"}}))
    };
    wait_for_policy(cluster, &path_of("NodeState", ""), &state("n1"));
    let operator = client(cluster, "operator", None);
    for name in ["n1", "n2"] {
        operator.request("POST", &path_of("NodeState", ""), &state(name)).unwrap();
    }
    let (applier, unbound) =
        (client(cluster, "applier", Some("n1")), client(cluster, "applier", None));
    let patch = json!({"spec": {"boot": {"kernelArguments": ["init=/bin/sh"]}}, "status": {"boot": {"revision": "1", "state": "Applied"}}});
    let send =
        |who: &Api, name, part| who.request("PATCH", &(path_of("NodeState", name) + part), &patch);
    assert_eq!(send(&applier, "n1", "/status").unwrap()["spec"], state("n1")["spec"]);
    assert_refused(send(&applier, "n2", "/status"), "the applier on n1 may write only");
    assert_refused(send(&unbound, "n1", "/status"), "names no node");
    assert_refused(send(&applier, "n1", ""), "forbidden");
    assert_refused(send(cluster, "n1", ""), "only the operator");
    assert_refused(cluster.try_apply(&state("n3")), "only the operator");
    cluster.patch("NodeState", "n1", json!({"metadata": {"labels": {"a": "1"}}}));
}

fn an_applier_writes_only_its_own_host_report(cluster: &Cluster) {
    let hosts = ["n1", "n2"].map(|name| grub_host(cluster, name));
    wait_for_reports(cluster, &hosts);
    drop(hosts);
    let mut spec = cluster.get("HostReport", "n1")["spec"].take();
    spec["bootID"] = "forged".into();
    let report = |name| object("nodesmith.io/v1alpha1", "HostReport", name, spec.clone());
    let (applier, unbound) =
        (client(cluster, "applier", Some("n1")), client(cluster, "applier", None));
    let send = |who: &Api, name, query: &str| {
        let (mut report, stored) = (report(name), cluster.get("HostReport", name));
        for field in ["resourceVersion", "ownerReferences"] {
            report["metadata"][field] = stored["metadata"][field].clone();
        }
        match stored {
            Value::Null => who.request("POST", &path_of("HostReport", ""), &report),
            _ => who.request("PUT", &(path_of("HostReport", name) + query), &report),
        }
    };
    wait_for(|| send(&applier, "n2", "?dryRun=All").is_err(), true);
    for name in ["n2", "n3"] {
        assert_refused(send(&applier, name, ""), "the applier on n1 may write only");
    }
    assert_refused(send(&unbound, "n1", ""), "names no node");
    assert!(applier.request("DELETE", &path_of("HostReport", "n2"), &Value::Null).is_err());
    send(&applier, "n1", "").unwrap();
    let boots = cluster.list("HostReport").into_iter().map(|mut one| one["spec"]["bootID"].take());
    assert_eq!(Vec::from_iter(boots), ["forged", "1"]);
}
