//! The API server and the cluster misbehave. No label or MachineConfig may notice.

use std::time::{Duration, Instant};

use crate::support::*;

pub fn trials() -> Vec<Trial> {
    let mut all = trials![plain: the_api_server_restarts];
    all.extend(trials![pooled:
        the_api_server_answers_429,
        the_api_server_answers_500,
        a_write_that_gets_500_is_sent_again,
        the_api_server_hangs,
        a_hung_list_and_a_hung_write_are_given_up_and_tried_again,
        watches_expire,
        a_refused_streaming_list_gives_way_to_paging,
        a_broken_streaming_list_gives_way_to_paging,
        half_a_streaming_list_is_not_taken_for_the_whole,
        nothing_is_removed_while_a_cache_is_behind,
        throttled_writes_stay_bounded_and_go_through_later,
        a_node_is_deleted_and_made_again,
        another_controller_edits_taints_meanwhile,
        a_node_feature_is_a_megabyte_of_junk,
    ]);
    all
}

fn the_api_server_restarts() {
    let mut cluster = Cluster::start(Settings::default());
    cluster.install("machineConfigAPI.install=true");
    Witnesses::create(&cluster);
    let operator = operator(&cluster, "");
    let witnesses = Witnesses::once_settled(&cluster);
    cluster.stop_api_server();
    operator.wait_for_log("the watch failed");
    assert_eq!(operator.status_of("/healthz"), Some(200));
    cluster.start_api_server();
    witnesses.assert_untouched(&cluster);
}

/// During the fault one NodeFeature and one rule vanish, and a node appears. Gives the lists of
/// NodeFeatures that followed.
fn outage(cluster: &Cluster, fault: Fault, is_felt: impl Fn(&Proxy)) -> Vec<e2e::Request> {
    Witnesses::create(cluster);
    add_node(cluster, "leaver", "", json!({"labels": {"own": "1"}}));
    let on_leaver = json!([{"feature": "node.labels", "matchExpressions": {"role/worker": {"op": "DoesNotExist"}}}]);
    cluster.apply(&rules(
        "leaver",
        json!([{"name": "r", "labels": {"ruled": "1"}, "matchFeatures": on_leaver}]),
    ));
    let proxy = Proxy::start(cluster, Fault::None);
    let operator = cluster.operator(BINARY).through(&proxy.url).start();
    let witnesses = Witnesses::once_settled(cluster);
    wait_for(|| labels(cluster, "leaver"), "F/own=1 F/ruled=1");
    let mark = cluster.audit_mark();
    proxy.set(fault);
    cluster.delete("NodeFeature", "default/leaver");
    cluster.delete("NodeFeatureRule", "leaver");
    add_node(cluster, "joiner", "", json!({"labels": {"own": "1"}}));
    is_felt(&proxy);
    assert_eq!(operator.status_of("/healthz"), Some(200));
    proxy.set(Fault::None);
    wait_for(|| [labels(cluster, "leaver"), labels(cluster, "joiner")], ["", "F/own=1"]);
    witnesses.assert_untouched(cluster);
    let requests = cluster
        .requests_since(mark)
        .into_iter()
        .filter(|request| request.resource == "nodefeatures");
    requests.filter(e2e::Request::is_list).collect()
}

fn the_api_server_answers_429(cluster: &Cluster) {
    outage(cluster, Fault::Refuse(429), |proxy| proxy.wait_for_hit("nodefeatures"));
}

fn the_api_server_answers_500(cluster: &Cluster) {
    outage(cluster, Fault::Refuse(500), |proxy| proxy.wait_for_hit("nodefeatures"));
}

fn a_write_that_gets_500_is_sent_again(cluster: &Cluster) {
    Witnesses::create(cluster);
    let proxy = Proxy::start(cluster, Fault::None);
    let _operator = cluster.operator(BINARY).through(&proxy.url).start();
    let witnesses = Witnesses::once_settled(cluster);
    proxy.set(Fault::RefusePatches(500));
    add_node(cluster, "joiner", "", json!({"labels": {"own": "1"}}));
    let tries = || proxy.hits().iter().filter(|hit| hit.contains("nodes/joiner")).count();
    wait_until("a second try", tries, |tries| *tries >= 2);
    proxy.set(Fault::None);
    wait_for(|| labels(cluster, "joiner"), "F/own=1");
    witnesses.assert_untouched(cluster);
}

fn the_api_server_hangs(cluster: &Cluster) {
    // An idle operator sends nothing, so only its silent watches meet this fault.
    outage(cluster, Fault::Hang, |_| {
        crate::hosts::wait_for_clock(k8s_openapi::jiff::Timestamp::now(), 3)
    });
}

fn a_hung_list_and_a_hung_write_are_given_up_and_tried_again(cluster: &Cluster) {
    Witnesses::create(cluster);
    let first = operator(cluster, "");
    let witnesses = Witnesses::once_settled(cluster);
    drop(first);
    add_node(cluster, "joiner", "", json!({"labels": {"own": "1"}}));
    let proxy = Proxy::start(cluster, Fault::HangOn("nodefeatures"));
    let operator = cluster.operator(BINARY).through(&proxy.url).spawn();
    for next in [Fault::HangOn("joiner"), Fault::None] {
        wait_until("a second try", || proxy.hits(), |hits| hits.len() >= 2);
        assert_eq!(operator.status_of("/healthz"), Some(200));
        proxy.set(next);
    }
    wait_for(|| labels(cluster, "joiner"), "F/own=1");
    witnesses.assert_untouched(cluster);
}

fn watches_expire(cluster: &Cluster) {
    let lists = outage(cluster, Fault::ExpireWatches, |_| {});
    assert!(
        !lists.is_empty() && lists.iter().all(|list| !list.uri.contains("resourceVersion=0")),
        "{lists:?}"
    );
}

fn paging_takes_over(cluster: &Cluster, fault: Fault) {
    Witnesses::create(cluster);
    let first = operator(cluster, "");
    let witnesses = Witnesses::once_settled(cluster);
    drop(first);
    let (proxy, mark) = (Proxy::start(cluster, fault), cluster.audit_mark());
    let _second =
        cluster.operator(BINARY).through(&proxy.url).args(["-informer-page-size=1"]).start();
    proxy.wait_for_hit("nodefeatures");
    witnesses.assert_untouched(cluster);
    let requests = cluster.requests_since(mark);
    assert!(
        requests
            .iter()
            .any(|request| request.resource == "nodefeatures" && request.uri.contains("continue="))
    );
}

fn a_refused_streaming_list_gives_way_to_paging(cluster: &Cluster) {
    paging_takes_over(cluster, Fault::RefuseStreamingLists);
}

fn a_broken_streaming_list_gives_way_to_paging(cluster: &Cluster) {
    paging_takes_over(cluster, Fault::BreakStreamingLists);
}

fn half_a_streaming_list_is_not_taken_for_the_whole(cluster: &Cluster) {
    paging_takes_over(cluster, Fault::BreakStreamingListMidway("nodefeatures"));
}

fn nothing_is_removed_while_a_cache_is_behind(cluster: &Cluster) {
    Witnesses::create(cluster);
    let first = operator(cluster, "");
    let witnesses = Witnesses::once_settled(cluster);
    drop(first);
    for slow in ["nodefeatures", "nodefeaturerules", "nodetunings", "machineconfigpools"] {
        let proxy = Proxy::start(cluster, Fault::HangOn(slow));
        let operator = cluster.operator(BINARY).through(&proxy.url).spawn();
        proxy.wait_for_hit(slow);
        // By its third pass, one reconciler has seen the other caches sync and settle.
        let passes = || {
            operator.metric(r#"nodesmith_reconcile_duration_seconds_count{reconciler="tuning"}"#)
        };
        for count in [2.0, 3.0] {
            cluster.apply(&node("ticker", &format!("tick={slow}{count}")));
            wait_until("a pass", passes, |passes| *passes >= Some(count));
        }
        assert_eq!(
            [operator.status_of("/healthz"), operator.status_of("/readyz")],
            [Some(200), Some(503)]
        );
        proxy.set(Fault::None);
        witnesses.assert_untouched(cluster);
    }
}

fn throttled_writes_stay_bounded_and_go_through_later(cluster: &Cluster) {
    let names: Vec<_> = (0..12).map(|index| format!("n{index}")).collect();
    names.iter().for_each(|name| add_node(cluster, name, "", json!({"labels": {"gpu": "1"}})));
    let proxy = Proxy::start(cluster, Fault::RefusePatches(429));
    let started = Instant::now();
    let _operator =
        cluster.operator(BINARY).through(&proxy.url).args(["-nfd-api-parallelism=3"]).start();
    let on_nodes =
        || Vec::from_iter(proxy.hits().into_iter().filter(|hit| hit.contains("/nodes/")));
    let hits = wait_until("retries", on_nodes, |hits| hits.len() >= 9);
    // A throttled write keeps its slot while it waits, so no other starts.
    assert_eq!(std::collections::BTreeSet::from_iter(&hits[..9]).len(), 3, "{hits:?}");
    // Some write had three tries, and Retry-After asks for a second between two.
    assert!(started.elapsed() >= Duration::from_secs(2));
    proxy.set(Fault::None);
    names.iter().for_each(|name| wait_for(|| labels(cluster, name), "F/gpu=1"));
}

fn a_node_is_deleted_and_made_again(cluster: &Cluster) {
    Witnesses::create(cluster);
    add_node(cluster, "phoenix", "role/worker", cpus("0-3"));
    let _operator = operator(cluster, "");
    let witnesses = Witnesses::once_settled(cluster);
    for _ in 0..3 {
        cluster.delete("Node", "phoenix");
        cluster.apply(&node("phoenix", "role/worker"));
        wait_for(|| labels(cluster, "phoenix"), "F/ruled=1 role/worker=");
    }
    witnesses.assert_untouched(cluster);
}

fn another_controller_edits_taints_meanwhile(cluster: &Cluster) {
    Witnesses::create(cluster);
    add_node(cluster, "busy", "", json!({}));
    let (proxy, terms) = (Proxy::start(cluster, Fault::None), json!([{"feature": "site.rack"}]));
    cluster.apply(&rules("t", json!([{"name": "r", "taints": [{"key": "acme.io/ours", "effect": "NoSchedule"}], "matchFeatures": terms}])));
    let _operator = cluster.operator(BINARY).through(&proxy.url).args(["-enable-taints"]).start();
    let witnesses = Witnesses::once_settled(cluster);
    // Our patch is planned and held back; theirs lands; then ours is sent as it was planned.
    proxy.set(Fault::RefusePatches(429));
    cluster.apply(&node_feature("default/busy", "busy", attributes(&[("site.rack", "row=c")])));
    proxy.wait_for_hit("nodes/busy");
    cluster.patch(
        "Node",
        "busy",
        json!({"spec": {"taints": [{"key": "theirs", "effect": "NoExecute"}]}}),
    );
    proxy.set(Fault::None);
    wait_for(
        || taints(&cluster.get("Node", "busy")),
        ["acme.io/ours=:NoSchedule", "theirs=:NoExecute"],
    );
    witnesses.assert_untouched(cluster);
}

fn a_node_feature_is_a_megabyte_of_junk(cluster: &Cluster) {
    Witnesses::create(cluster);
    let _operator = operator(cluster, "");
    let witnesses = Witnesses::once_settled(cluster);
    let junk: String =
        (0..10_000).map(|index| format!("k{index}=\u{1}{{{{é{} ", "x".repeat(85))).collect();
    add_node(
        cluster,
        "junk",
        "role/worker",
        attributes(&[("nodesmith.cpu", &format!("online=all {junk}"))]),
    );
    wait_for(|| labels(cluster, "junk"), "F/ruled=1 role/worker=");
    assert_contains(
        &wait_for_condition(cluster, "NodeTuning", "witness", "Degraded=True/WaitingForCPUFacts"),
        &["junk"],
    );
    witnesses.assert_untouched(cluster);
}
