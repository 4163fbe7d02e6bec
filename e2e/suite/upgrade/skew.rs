//! What a later release may store: nothing that cannot be read is taken for absent or for applied.

use e2e::path_of;

use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::support::*;

const CLAIM: &str = "nodesmith.io/disruption";

pub fn trials() -> Vec<Trial> {
    let mut all = trials![plain:
        a_section_with_an_unknown_field_is_unsupported,
        an_unreadable_node_state_is_left_alone_and_holds_the_pool,
    ];
    all.extend(trials![with_applier:
        a_section_that_does_not_match_its_digest_is_unsupported,
        the_kept_arguments_of_a_deleted_pool_stay_applied,
        an_unreadable_disruption_is_left_alone_and_holds_the_pool,
    ]);
    all
}

/// Its NodeStates take any field in their spec and status, as a later release's CRD might.
fn cluster_with_a_wider_crd() -> Cluster {
    let cluster = Cluster::start(Settings::default());
    cluster.install("applier.enabled=true");
    let mut crd = cluster.get("CustomResourceDefinition", "nodestates.nodesmith.io");
    let any = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"spec": any, "status": any}});
    cluster.apply(&crd);
    let (operator, probe) = (cluster.client_of("operator"), state("probe", json!({"later": 1})));
    let path = path_of("NodeState", "") + "?dryRun=All";
    let kept = || operator.request("POST", &path, &probe).ok().map(|mut one| one["spec"].take());
    wait_for(kept, Some(probe["spec"].clone()));
    cluster
}

fn state(name: &str, spec: Value) -> Value {
    object("nodesmith.io/v1alpha1", "NodeState", name, spec)
}

/// A section with the revision that an operator gives it.
fn with_digest(mut section: Value) -> Value {
    section["revision"] = "".into();
    section.sort_all_objects();
    section["revision"] = digest(&section.to_string()).into();
    section
}

fn swappiness(value: &str) -> Value {
    json!({"sysctl": [{"key": "vm.swappiness", "value": value}]})
}

/// Plays the operator, and gives the state in which the host's answer comes to rest.
#[track_caller]
fn answer_to(cluster: &Cluster, host: &FixtureHost, name: &str, section: &Value) -> Value {
    let operator = cluster.client_of("operator");
    _ = operator.request("DELETE", &path_of("NodeState", host.name), &Value::Null);
    operator.apply(&state(host.name, json!({name: section})));
    let answer = || cluster.get("NodeState", host.name)["status"][name].take();
    let is_final =
        |answer: &Value| answer["revision"] == section["revision"] && answer["state"] != "Applying";
    wait_until("an answer", answer, is_final)["state"].take()
}

fn a_section_with_an_unknown_field_is_unsupported() {
    let cluster = &cluster_with_a_wider_crd();
    let host = grub_host(cluster, "w1");
    let mut nested = swappiness("1");
    nested["sysctl"][0]["later"] = true.into();
    for (name, known) in [
        ("runtime", swappiness("1")),
        ("boot", json!({})),
        ("kubelet", json!({})),
        ("controlPlane", json!({})),
    ] {
        let mut section = known;
        section["later"] = json!(["a"]);
        section = with_digest(section);
        assert_eq!(answer_to(cluster, &host, name, &section), "Unsupported", "{section}");
        // This revision is no digest, so only the field itself can give it away.
        section["revision"] = "1".into();
        assert_eq!(answer_to(cluster, &host, name, &section), "Unsupported", "{section}");
    }
    assert_eq!(answer_to(cluster, &host, "runtime", &with_digest(nested)), "Unsupported");
    assert_eq!(host.read(SWAPPINESS).trim(), "60");
    assert_eq!(answer_to(cluster, &host, "runtime", &with_digest(swappiness("1"))), "Applied");
}

/// An API server with an older CRD drops a new field, and leaves the revision that covered it.
fn a_section_that_does_not_match_its_digest_is_unsupported(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    assert_eq!(answer_to(cluster, &host, "runtime", &with_digest(swappiness("1"))), "Applied");
    for (name, mut section) in [("runtime", swappiness("2")), ("boot", json!({}))] {
        section["later"] = json!(["a"]);
        section = with_digest(section);
        section.as_object_mut().unwrap().remove("later");
        assert_eq!(answer_to(cluster, &host, name, &section), "Unsupported", "{section}");
    }
    assert_eq!(host.read(SWAPPINESS).trim(), "1");
}

fn the_kept_arguments_of_a_deleted_pool_stay_applied(cluster: &Cluster) {
    let mut host = FixtureHost::new(cluster, "w1", "role/rt").with_grub().running();
    let _operator = operator(cluster, "--settle-time=0s");
    wait_for_pool(cluster, "Updated=True/AsExpected");
    cluster.apply(&pool("rt", &["rt"]));
    cluster.apply(&machine_config("m", "rt", &["a"]));
    host.reboot();
    wait_for_condition(cluster, "MachineConfigPool", "rt", "Updated=True/AsExpected");
    cluster.delete("MachineConfigPool", "rt");
    wait_for(
        || cluster.get("NodeState", "w1")["spec"]["assignment"]["keptDuring"].is_string(),
        true,
    );
    assert_eq!(fresh_answer(cluster, &host, "boot"), "Applied");
}

/// w1 with its arguments applied, and no applier that could repair what the test breaks.
fn updated_host(cluster: &Cluster) -> FixtureHost<'_> {
    let mut host = grub_host(cluster, "w1");
    cluster.apply(&boot_tuning("t", "a"));
    host.reboot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
    wait_for(|| cluster.get("Node", "w1")["metadata"]["annotations"][CLAIM].take(), Value::Null);
    host.stop();
    host
}

/// Adds w2 and changes the arguments. w1 must count as failed, unavailable and not updated.
#[track_caller]
fn assert_w1_holds_the_pool(cluster: &Cluster) -> FixtureHost<'_> {
    let second = grub_host(cluster, "w2");
    wait_for(|| cluster.get("NodeState", "w2")["status"]["boot"].is_object(), true);
    settle_rollout(cluster);
    assert!(!second.is_cordoned(), "w2 was started beside a node in an unknown state");
    assert_contains(&wait_for_pool(cluster, "Degraded=True/NodeFailed"), &["w1"]);
    let status = cluster.get("MachineConfigPool", "worker")["status"].take();
    assert_eq!([&status["updatedMachineCount"], &status["unavailableMachineCount"]], [0, 1]);

    cluster.apply(&boot_tuning("t", "b"));
    wait_for(
        || cluster.get("NodeState", "w2")["spec"]["boot"]["kernelArguments"].take(),
        json!(["b"]),
    );
    second.wait_for_answer("boot", "Pending");
    settle_rollout(cluster);
    assert!(!second.is_cordoned());
    second
}

#[track_caller]
fn finish(cluster: &Cluster, mut hosts: [FixtureHost; 2]) {
    hosts[0].restart();
    reboot_until(&mut hosts, |hosts| hosts.iter().all(|one| one.read("proc/cmdline") == "quiet b"));
    wait_for_pool(cluster, "Updated=True/AsExpected");
    wait_for_pool(cluster, "Degraded=False/AsExpected");
}

fn an_unreadable_node_state_is_left_alone_and_holds_the_pool() {
    let cluster = &cluster_with_a_wider_crd();
    let _operator = operator(cluster, "--settle-time=0s");
    let first = updated_host(cluster);
    let answer = |state| cluster.patch_status("NodeState", "w1", json!({"boot": {"state": state}}));
    answer("FellBack");
    let stored = cluster.get("NodeState", "w1");
    let second = assert_w1_holds_the_pool(cluster);
    assert_eq!((cluster.get("NodeState", "w1"), first.is_cordoned()), (stored, false));
    answer("Applied");
    finish(cluster, [first, second]);
}

fn an_unreadable_disruption_is_left_alone_and_holds_the_pool(cluster: &Cluster) {
    let _operator = operator(cluster, "--settle-time=0s");
    let first = updated_host(cluster);
    let annotate =
        |value| cluster.patch("Node", "w1", json!({"metadata": {"annotations": {CLAIM: value}}}));
    let stored = annotate(Some(r#"{"section":"firmware","cordoned":false,"oneAtATime":false}"#));
    let second = assert_w1_holds_the_pool(cluster);
    assert_eq!(cluster.get("Node", "w1"), stored);
    annotate(None);
    finish(cluster, [first, second]);
}
