//! Two replicas, and what happens to the leader. No label or MachineConfig may notice.

use crate::support::*;

const LEASE: &str = "default/nfd-master.nfd.kubernetes.io";
const SHORT: &str = "leaderElection: {leaseDuration: 9s, renewDeadline: 8s, retryPeriod: 300ms}";
/// Longer than a test waits, so only a release can explain a takeover.
const ENDLESS: &str = "leaderElection: {leaseDuration: 1h, renewDeadline: 50m, retryPeriod: 300ms}";

pub fn trials() -> Vec<Trial> {
    trials![pooled:
        a_killed_leader_is_replaced,
        sigterm_releases_the_lease,
        a_thawed_leader_writes_nothing,
        a_leader_that_is_cut_off_stops_by_its_renew_deadline,
        a_standby_that_missed_changes_does_not_undo_them,
        a_lease_that_nfd_holds_is_waited_for,
    ]
}

fn replica<'a>(cluster: &'a Cluster, name: &str, timing: &str) -> e2e::Launch<'a> {
    cluster.operator(BINARY).args(["-enable-leader-election"]).env("NODE_NAME", name).config(timing)
}

fn holder(cluster: &Cluster) -> String {
    let lease = cluster.get("Lease", LEASE);
    lease["spec"]["holderIdentity"]
        .as_str()
        .unwrap_or_default()
        .split('_')
        .next()
        .unwrap()
        .to_owned()
}

/// Starts a leader and a standby, lets `fault` befall the leader, and checks the takeover.
fn fail_over(cluster: &Cluster, timing: &str, fault: impl FnOnce(&mut Program, &Proxy)) {
    Witnesses::create(cluster);
    let proxy = Proxy::start(cluster, Fault::None);
    let mut leader = replica(cluster, "first", timing).through(&proxy.url).start();
    let witnesses = Witnesses::once_settled(cluster);
    let standby = replica(cluster, "second", timing).start();
    assert_eq!(
        [leader.metric("nodesmith_leader"), standby.metric("nodesmith_leader")],
        [Some(1.0), Some(0.0)]
    );
    assert_eq!(standby.metric("nfd_master_node_update_requests_total"), Some(0.0));
    let mark = cluster.audit_mark();
    fault(&mut leader, &proxy);
    wait_for(|| holder(cluster), "second");
    assert_eq!(cluster.get("Lease", LEASE)["spec"]["leaseTransitions"], 1);
    witnesses.assert_untouched(cluster);
    let lists = cluster.requests_since(mark).into_iter().filter(e2e::Request::is_list);
    assert_eq!(
        lists.filter(|request| request.resource == "nodefeatures").count(),
        0,
        "the standby's caches were warm"
    );
}

fn a_killed_leader_is_replaced(cluster: &Cluster) {
    fail_over(cluster, SHORT, |leader, _| leader.kill());
}

fn sigterm_releases_the_lease(cluster: &Cluster) {
    fail_over(cluster, ENDLESS, |leader, _| {
        leader.signal("TERM");
        assert!(leader.wait_for_exit().success());
    });
}

fn a_thawed_leader_writes_nothing(cluster: &Cluster) {
    fail_over(cluster, SHORT, |leader, proxy| {
        leader.signal("STOP");
        wait_for(|| holder(cluster), "second");
        // The frozen leader wakes to a Node that it believes unlabelled.
        add_node(cluster, "late", "", json!({"labels": {"late": "1"}}));
        wait_for(|| labels(cluster, "late"), "F/late=1");
        proxy.set(Fault::RefuseWrites);
        leader.signal("CONT");
        assert_eq!(leader.wait_for_exit().code(), Some(1));
        assert_eq!(proxy.hits(), [""; 0]);
    });
}

fn a_leader_that_is_cut_off_stops_by_its_renew_deadline(cluster: &Cluster) {
    // The Lease outlasts the test, so only the deadline can explain the stop.
    let timing = "leaderElection: {leaseDuration: 1h, renewDeadline: 8s, retryPeriod: 300ms}";
    fail_over(cluster, timing, |leader, proxy| {
        proxy.set(Fault::Hang);
        proxy.wait_for_hit("leases");
        assert_eq!(leader.status_of("/healthz"), Some(200));
        assert_eq!(leader.wait_for_exit().code(), Some(1));
        assert_contains(&leader.log(), &["could not be renewed"]);
        assert_eq!(holder(cluster), "first");
        cluster.patch("Lease", LEASE, json!({"spec": {"holderIdentity": ""}}));
    });
}

fn a_standby_that_missed_changes_does_not_undo_them(cluster: &Cluster) {
    Witnesses::create(cluster);
    cluster.apply(&tuning("witness", "worker", "[bootloader]\ncmdline=old"));
    let leader = replica(cluster, "first", ENDLESS).start();
    wait_for(|| arguments(cluster, "50-nodesmith-worker"), "old");
    let proxy = Proxy::start(cluster, Fault::None);
    let standby = replica(cluster, "second", ENDLESS).through(&proxy.url).start();
    proxy.set(Fault::Mute("nodetunings"));
    Witnesses::create_tuning(cluster);
    let witnesses = Witnesses::once_settled(cluster);
    leader.signal("TERM");
    let passes =
        || standby.metric(r#"nodesmith_reconcile_duration_seconds_count{reconciler="tuning"}"#);
    wait_until("a pass", passes, |passes| *passes >= Some(1.0));
    proxy.set(Fault::None);
    witnesses.assert_untouched(cluster);
}

fn a_lease_that_nfd_holds_is_waited_for(cluster: &Cluster) {
    // By its own timestamps the Lease ran out long ago, as under clock skew.
    let held = json!({"holderIdentity": "nfd_1", "leaseDurationSeconds": 3600, "renewTime": "2001-01-01T00:00:00.000000Z"});
    cluster.apply(&object("coordination.k8s.io/v1", "Lease", LEASE, held));
    add_node(cluster, "n1", "", json!({"labels": {"gpu": "1"}}));
    let mark = cluster.audit_mark();
    let _standby = replica(cluster, "ours", SHORT).start();
    let polls = || {
        cluster.requests_since(mark).iter().filter(|request| request.resource == "leases").count()
    };
    wait_until("several polls", polls, |polls| *polls >= 4);
    assert_eq!([holder(cluster), labels(cluster, "n1")], ["nfd", ""]);
    cluster.patch("Lease", LEASE, json!({"spec": {"holderIdentity": ""}}));
    wait_for(|| labels(cluster, "n1"), "F/gpu=1");
}
