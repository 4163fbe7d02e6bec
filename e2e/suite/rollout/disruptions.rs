//! A node's cordon, drain and share of the budget, when people and failures get in the way.

use k8s_openapi::jiff::Timestamp;

use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::labels::passes::passes;
use crate::support::*;

/// Longer than any scheduler takes to see a cordon.
const LATE_SECONDS: i64 = 17;

pub fn trials() -> Vec<Trial> {
    let mut all = trials![with_applier:
        a_node_that_went_back_to_work_is_drained_again,
        a_node_that_went_back_to_work_unseen_is_drained_again,
        a_pod_that_comes_late_in_a_drain_is_evicted,
        a_cordon_made_after_ours_was_lifted_stays,
        a_failed_host_loses_its_permit_and_keeps_its_claim,
        a_failed_host_costs_no_passes,
        a_host_whose_boot_loader_always_fails_is_freed_with_the_change,
        a_node_that_may_be_down_outlasts_its_node_state,
        a_node_without_a_node_state_is_freed_by_a_new_boot,
        a_node_without_a_node_state_is_freed_once_overdue_and_ready,
        a_drain_that_outlasts_the_reboot_timeout_degrades_the_pool,
        a_drain_that_outlasts_the_drain_timeout_degrades_the_pool,
        a_reboot_waits_for_volumes_but_not_for_ever,
        a_pod_that_never_ends_blocks_the_drain,
        autoscalers_keep_a_node_while_it_is_held,
    ];
    all.extend(trials![plain: a_node_that_may_be_down_outlasts_turning_the_applier_off]);
    all
}

fn kubectl(cluster: &Cluster, verb: &str, node: &str) {
    cluster.run("kubectl", &[verb, node]).unwrap();
}

fn set_ready(cluster: &Cluster, node: &str, status: &str) {
    cluster.patch_status(
        "Node",
        node,
        json!({"conditions": [{"type": "Ready", "status": status}]}),
    );
}

/// w1 after a reboot that did not bring its arguments, with a boot loader that works again.
fn host_that_came_back_wrong(cluster: &Cluster) -> FixtureHost<'_> {
    let mut host = grub_host(cluster, "w1");
    host.write("other-entry", "");
    cluster.apply(&boot_tuning("t", "a"));
    host.reboot();
    host.wait_for_answer("boot", "Failed");
    wait_for_pool(cluster, "NodeDegraded=True/NodeFailed");
    host.remove("other-entry");
    host
}

/// A drain spares a pod with this toleration only if it came during that same drain.
fn add_pods_and_cordon(cluster: &Cluster) {
    add_guarded_pod(cluster, "guarded", "w1");
    let mut tolerant = pod("vendor/tolerant", "w1");
    tolerant["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
    cluster.apply(&tolerant);
    wait_for_clock(Timestamp::now(), 1);
    kubectl(cluster, "cordon", "w1");
}

/// Waits for a drain that this pod's budget blocks, and fails at once on a reboot.
#[track_caller]
fn wait_for_blocked_drain(cluster: &Cluster, host: &FixtureHost, pod: &str) {
    let updating = || {
        assert!(!host.has_asked_for_reboot(), "{} reboots under the pod {pod}", host.name);
        condition(&cluster.get("MachineConfigPool", "worker"), "Updating")
    };
    wait_until("a blocked drain", updating, |found| {
        found["reason"] == "DrainBlocked" && found["message"].as_str().unwrap().contains(pod)
    });
}

#[track_caller]
fn finish_second_drain(cluster: &Cluster, host: &mut FixtureHost) {
    wait_for_blocked_drain(cluster, host, "vendor/guarded");
    allow_evictions(cluster, "guarded", 1);
    end_once_evicted(cluster, "tolerant");
    end_once_evicted(cluster, "guarded");
    host.reboot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
    assert_eq!(host.read("proc/cmdline"), "quiet b");
}

fn a_node_that_went_back_to_work_is_drained_again(cluster: &Cluster) {
    let _operator = operator(cluster, "--settle-time=0s");
    let mut host = host_that_came_back_wrong(cluster);
    kubectl(cluster, "uncordon", "w1");
    wait_for_clock(Timestamp::now(), LATE_SECONDS);
    add_pods_and_cordon(cluster);
    cluster.apply(&boot_tuning("t", "b"));
    finish_second_drain(cluster, &mut host);
}

fn a_node_that_went_back_to_work_unseen_is_drained_again(cluster: &Cluster) {
    let first = operator(cluster, "--settle-time=0s");
    let mut host = host_that_came_back_wrong(cluster);
    let failed = Timestamp::now();
    settle_rollout(cluster);
    drop(first);
    kubectl(cluster, "uncordon", "w1");
    wait_for_clock(failed, LATE_SECONDS);
    add_pods_and_cordon(cluster);
    cluster.apply(&boot_tuning("t", "b"));
    let _successor = operator(cluster, "--settle-time=0s");
    finish_second_drain(cluster, &mut host);
}

/// The operator is stopped meanwhile, so it sees one unbroken cordon.
fn a_pod_that_comes_late_in_a_drain_is_evicted(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1");
    add_guarded_pod(cluster, "early", "w1");
    let first = operator(cluster, "--settle-time=0s");
    cluster.apply(&boot_tuning("t", "a"));
    wait_for_blocked_drain(cluster, &host, "vendor/early");
    drop(first);
    kubectl(cluster, "uncordon", "w1");
    wait_for_clock(Timestamp::now(), LATE_SECONDS);
    add_guarded_pod(cluster, "late", "w1");
    kubectl(cluster, "cordon", "w1");
    cluster.delete("Pod", "vendor/early");

    let _successor = operator(cluster, "--settle-time=0s");
    wait_for_blocked_drain(cluster, &host, "vendor/late");
    allow_evictions(cluster, "late", 1);
    end_once_evicted(cluster, "late");
    host.reboot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
}

fn a_cordon_made_after_ours_was_lifted_stays(cluster: &Cluster) {
    let _operator = operator(cluster, "--settle-time=0s");
    let mut host = host_that_came_back_wrong(cluster);
    kubectl(cluster, "uncordon", "w1");
    settle_rollout(cluster);
    kubectl(cluster, "cordon", "w1");
    cluster.apply(&boot_tuning("t", "b"));
    host.reboot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
    let claim =
        || cluster.get("Node", "w1")["metadata"]["annotations"]["nodesmith.io/disruption"].take();
    wait_for(claim, Value::Null);
    assert!(host.is_cordoned(), "the administrator's cordon was lifted");
}

/// w1 keeps its cordon, and w2, which needs a reboot, is not started.
#[track_caller]
fn assert_claim_is_kept(cluster: &Cluster, first: &FixtureHost, second: &FixtureHost) {
    settle_rollout(cluster);
    assert!(first.is_cordoned(), "{} was uncordoned", first.name);
    second.wait_for_answer("boot", "Pending");
    settle_rollout(cluster);
    assert_eq!(
        (first.is_cordoned(), second.is_cordoned(), second.calls("systemctl reboot")),
        (true, false, 0)
    );
}

fn a_failed_host_loses_its_permit_and_keeps_its_claim(cluster: &Cluster) {
    let mut first = grub_host(cluster, "w1");
    first.install("update-grub", "[ ! -e etc/default/grub.d/zz-nodesmith.cfg ]");
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&boot_tuning("t", "a"));
    first.wait_for_answer("boot", "Failed");
    let second = grub_host(cluster, "w2");
    wait_for(|| cluster.get("NodeState", "w1")["spec"]["permit"].take(), Value::Null);
    assert_left_alone(cluster, &second);
    assert!(first.is_cordoned());

    // A restarted applier is ready for another try, which the pause holds back.
    set_paused(cluster, true);
    settle_rollout(cluster);
    first.restart();
    first.wait_for_answer("boot", "Pending");
    assert_left_alone(cluster, &second);
    assert_eq!(cluster.get("NodeState", "w1")["spec"]["permit"], Value::Null);
    assert_eq!(first.calls("systemctl reboot"), 0);
}

fn a_failed_host_costs_no_passes(cluster: &Cluster) {
    let operator = operator(cluster, "--settle-time=0s");
    let host = host_that_came_back_wrong(cluster);
    // That is longer than a drain is left between two looks.
    let passes_in_five_seconds = || {
        let before = passes(&operator, "rollout").unwrap();
        wait_for_clock(Timestamp::now(), 5);
        passes(&operator, "rollout").unwrap() - before
    };
    wait_for(passes_in_five_seconds, 0.0);
    assert!(host.is_cordoned());
}

fn a_host_whose_boot_loader_always_fails_is_freed_with_the_change(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    host.install("update-grub", "echo disk full >&2; exit 1");
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&boot_tuning("t", "a"));
    assert_contains(&host.wait_for_answer("boot", "Failed"), &["disk full"]);
    assert!(host.is_cordoned());
    cluster.delete("NodeTuning", "t");
    wait_for(|| (host.is_cordoned(), cluster.names("NodeState").len()), (false, 0));
    wait_for_pool(cluster, "Degraded=False/AsExpected");
    assert_eq!(
        (host.calls("systemctl reboot"), &*host.read("etc/default/grub.d/zz-nodesmith.cfg")),
        (0, "(absent)")
    );
}

/// w1 is going down while its Node still shows Ready, and w2 waits.
fn one_down_and_one_waiting(cluster: &Cluster) -> [FixtureHost<'_>; 2] {
    let mut first = grub_host(cluster, "w1");
    cluster.apply(&boot_tuning("t", "a"));
    first.shut_down();
    let second = grub_host(cluster, "w2");
    assert_claim_is_kept(cluster, &first, &second);
    [first, second]
}

/// The pause keeps the NodeState from being made again.
fn pause_and_delete_node_state(cluster: &Cluster) {
    set_paused(cluster, true);
    settle_rollout(cluster);
    cluster.delete("NodeState", "w1");
    settle_rollout(cluster);
}

#[track_caller]
fn finish_with_one_reboot_each(cluster: &Cluster, mut hosts: [FixtureHost; 2]) {
    hosts[0].boot();
    hosts[1].reboot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
    let found =
        || hosts.each_ref().map(|host| (host.calls("systemctl reboot"), host.is_cordoned()));
    wait_for(found, [(1, false); 2]);
}

fn a_node_that_may_be_down_outlasts_its_node_state(cluster: &Cluster) {
    let _operator = operator(cluster, "--settle-time=0s");
    let hosts = one_down_and_one_waiting(cluster);
    pause_and_delete_node_state(cluster);
    assert!(hosts[0].is_cordoned(), "w1 was uncordoned while it goes down");
    set_paused(cluster, false);
    assert_claim_is_kept(cluster, &hosts[0], &hosts[1]);
    finish_with_one_reboot_each(cluster, hosts);
}

fn a_node_that_may_be_down_outlasts_turning_the_applier_off() {
    let cluster = &Cluster::start(Settings::default());
    cluster.install("applier.enabled=true");
    let _operator = operator(cluster, "--settle-time=0s");
    let mut hosts = one_down_and_one_waiting(cluster);
    hosts[1].stop();
    cluster.install("applier.enabled=false");
    wait_for_pool(cluster, "Updating=False/NoApplier");
    assert!(hosts[0].is_cordoned(), "w1 was uncordoned while it goes down");
    cluster.install("applier.enabled=true");
    hosts[1].restart();
    assert_claim_is_kept(cluster, &hosts[0], &hosts[1]);
    finish_with_one_reboot_each(cluster, hosts);
}

fn a_node_without_a_node_state_is_freed_by_a_new_boot(cluster: &Cluster) {
    let _operator = operator(cluster, "--settle-time=0s");
    let [mut host, _waiting] = one_down_and_one_waiting(cluster);
    pause_and_delete_node_state(cluster);
    set_ready(cluster, "w1", "False");
    host.boot_without_applier();
    settle_rollout(cluster);
    assert!(host.is_cordoned(), "w1 was uncordoned before it was Ready in a new boot");
    set_ready(cluster, "w1", "True");
    wait_for(|| host.is_cordoned(), false);
}

fn a_node_without_a_node_state_is_freed_once_overdue_and_ready(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1");
    let _operator = operator(cluster, "--settle-time=0s --reboot-timeout=1s");
    cluster.apply(&boot_tuning("t", "a"));
    host.shut_down();
    set_ready(cluster, "w1", "Unknown");
    let degraded = || wait_for_pool(cluster, "NodeDegraded=True/NodeFailed");
    wait_until("w1 to be overdue", degraded, |message| message.contains("has not come back"));
    pause_and_delete_node_state(cluster);
    assert!(host.is_cordoned(), "w1 was uncordoned before it was Ready");
    set_ready(cluster, "w1", "True");
    wait_for(|| host.is_cordoned(), false);
}

fn a_drain_that_outlasts_the_reboot_timeout_degrades_the_pool(cluster: &Cluster) {
    a_node_dies_during_its_drain(cluster, "--reboot-timeout=3s");
}

fn a_drain_that_outlasts_the_drain_timeout_degrades_the_pool(cluster: &Cluster) {
    a_node_dies_during_its_drain(cluster, "--drain-timeout=3s");
}

fn a_node_dies_during_its_drain(cluster: &Cluster, limit: &str) {
    let mut host = grub_host(cluster, "w1");
    cluster.apply(&pod("vendor/stuck", "w1"));
    let operator = operator(cluster, &format!("--settle-time=0s {limit}"));
    let metric = || operator.metric(r#"nodesmith_pool_degraded{pool="worker"}"#);
    cluster.apply(&boot_tuning("t", "a"));
    wait_for(|| is_evicted(cluster, "stuck"), true);
    host.stop();
    set_ready(cluster, "w1", "Unknown");
    settle_rollout(cluster);
    assert_contains(&wait_for_pool(cluster, "NodeDegraded=True/NodeFailed"), &["w1"]);
    wait_for(metric, Some(1.0));
    // The time limit reports the drain and forces nothing.
    let permit = cluster.get("NodeState", "w1")["spec"]["permit"].take();
    assert_eq!((host.is_cordoned(), permit), (true, Value::Null));

    host.restart();
    set_ready(cluster, "w1", "True");
    cluster.delete("Pod", "vendor/stuck");
    host.reboot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
    wait_for_pool(cluster, "Degraded=False/AsExpected");
    wait_for(metric, Some(0.0));
}

fn a_reboot_waits_for_volumes_but_not_for_ever(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    let spec = json!({"attacher": "csi.example.com", "nodeName": "w1", "source": {"persistentVolumeName": "attached"}});
    cluster.apply(&object("storage.k8s.io/v1", "VolumeAttachment", "attached", spec));
    cluster.patch_status("VolumeAttachment", "attached", json!({"attached": true}));
    let first = operator(cluster, "--settle-time=0s");
    cluster.apply(&boot_tuning("t", "a"));
    let wait_for_volume = |name| {
        let message = || wait_for_pool(cluster, "Updating=True/Draining");
        wait_until(name, message, |message| message.contains(name));
        settle_rollout(cluster);
        assert!(!host.has_asked_for_reboot());
    };
    wait_for_volume("attached");
    cluster.patch_status("Node", "w1", json!({"volumesInUse": ["kubernetes.io/csi/a^mounted"]}));
    wait_for_volume("mounted");
    cluster.delete("VolumeAttachment", "attached");
    wait_for_volume("mounted");
    drop(first);
    let _impatient = operator(cluster, "--settle-time=0s --volume-timeout=1s");
    wait_for(|| host.has_asked_for_reboot(), true);
}

fn a_pod_that_never_ends_blocks_the_drain(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    let mut stuck = pod("vendor/stuck", "w1");
    stuck["metadata"]["finalizers"] = json!(["example.com/keep"]);
    cluster.apply(&stuck);
    cluster.delete("Pod", "vendor/stuck");
    let operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&boot_tuning("t", "a"));
    wait_for_blocked_drain(cluster, &host, "vendor/stuck (it should have ended");
    wait_for(|| operator.metric(r#"nodesmith_pool_drain_blocked{pool="worker"}"#), Some(1.0));
    cluster.patch("Pod", "vendor/stuck", json!({"metadata": {"finalizers": null}}));
    wait_for(|| host.has_asked_for_reboot(), true);
}

fn autoscalers_keep_a_node_while_it_is_held(cluster: &Cluster) {
    const OWN: &str = "karpenter.sh/do-not-disrupt";
    const OURS: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
    let mut host = grub_host(cluster, "w1");
    cluster.patch("Node", "w1", json!({"metadata": {"annotations": {OWN: "true"}}}));
    let marks = || {
        [OWN, OURS].map(|key| cluster.get("Node", "w1")["metadata"]["annotations"][key] == "true")
    };
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&boot_tuning("t", "a"));
    host.shut_down();
    assert_eq!(marks(), [true, true]);
    host.boot();
    wait_for(|| host.is_cordoned(), false);
    wait_for(marks, [true, false]);
}
