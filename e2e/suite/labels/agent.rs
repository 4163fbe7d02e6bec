//! The agent against a real API server, on a fixture host.

use tempfile::TempDir;

use crate::support::*;

const FEATURES_D: &str = "etc/kubernetes/node-feature-discovery/features.d";

pub fn trials() -> Vec<Trial> {
    trials![pooled:
        it_writes_only_on_change_and_logs_a_problem_once,
        it_follows_its_config_and_drop_ins_and_restores_its_object,
        it_outlasts_an_outage,
        it_publishes_every_return_to_an_earlier_state,
        a_drop_in_that_came_during_an_outage_and_goes_is_withdrawn,
        oneshot_publishes_with_the_chosen_owners,
    ]
}

fn host() -> TempDir {
    let host = tempfile::tempdir().unwrap();
    write_file(host.path(), "sys/bus/pci/devices/0/class", "0x020000\n");
    write_file(host.path(), "sys/bus/pci/devices/0/vendor", "0x8086\n");
    write_file(host.path(), &format!("{FEATURES_D}/site"), "rack=7\n");
    host
}

fn agent<'a>(cluster: &'a Cluster, host: &TempDir) -> e2e::Launch<'a> {
    cluster.agent(BINARY, "n1").args([
        "--host-root",
        host.path().to_str().unwrap(),
        "-label-sources=pci,local",
    ])
}

fn published(cluster: &Cluster) -> Value {
    cluster.get("NodeFeature", "default/n1")["spec"]["labels"].take()
}

fn it_writes_only_on_change_and_logs_a_problem_once(cluster: &Cluster) {
    let (host, node) = (host(), cluster.apply(&node("n1", "")));
    std::fs::create_dir_all(host.path().join("proc/modules")).unwrap();
    let mark = cluster.audit_mark();
    drop(agent(cluster, &host).start());
    let owners = cluster.get("NodeFeature", "default/n1")["metadata"]["ownerReferences"].take();
    assert_eq!(
        (owners.as_array().unwrap().len(), &owners[0]["uid"]),
        (1, &node["metadata"]["uid"])
    );

    let restarted = agent(cluster, &host).config("core: {sleepInterval: 1s}").start();
    let passes = || restarted.metric("nfd_worker_feature_discovery_duration_seconds_count");
    wait_until("three passes", passes, |passes| *passes >= Some(3.0));
    assert_eq!(cluster.writes_since(mark, "nodefeatures").len(), 1);
    assert_eq!(restarted.log().matches("proc/modules").count(), 1);
    assert_contains(
        &restarted.metrics(),
        &["\nnfd_worker_build_info{version=", "\nnfd_feature_discovery_duration_seconds_count"],
    );
}

fn it_follows_its_config_and_drop_ins_and_restores_its_object(cluster: &Cluster) {
    let host = host();
    cluster.apply(&node("n1", ""));
    let agent = agent(cluster, &host).config("core: {sleepInterval: 0}").start();
    assert_eq!(published(cluster), map("rack=7"));
    write_file(host.path(), &format!("{FEATURES_D}/site"), "rack=8\n");
    wait_for(|| published(cluster), map("rack=8"));
    std::fs::write(&agent.config_file, "sources:\n  pci:\n    deviceClassWhitelist: [0200]\n")
        .unwrap();
    let expected = map(&format!("rack=8 {FEATURE}pci-0200_8086.present=true"));
    wait_for(|| published(cluster), expected.clone());
    cluster.delete("NodeFeature", "default/n1");
    wait_for(|| published(cluster), expected.clone());
    cluster.patch("NodeFeature", "default/n1", json!({"spec": {"labels": {"rack": "9"}}}));
    wait_for(|| published(cluster), expected);
}

fn it_outlasts_an_outage(cluster: &Cluster) {
    let (host, proxy) = (host(), Proxy::start(cluster, Fault::Refuse(500)));
    let agent = agent(cluster, &host).through(&proxy.url).spawn();
    wait_until("retries", || agent.log().matches("trying again").count(), |tries| *tries >= 3);
    assert_eq!([agent.status_of("/healthz"), agent.status_of("/readyz")], [Some(200), Some(503)]);
    proxy.set(Fault::None);
    wait_for(|| published(cluster), map("rack=7"));
    wait_for(|| agent.status_of("/readyz"), Some(200));
}

fn it_publishes_every_return_to_an_earlier_state(cluster: &Cluster) {
    let (host, proxy) = (host(), Proxy::start(cluster, Fault::None));
    cluster.apply(&node("n1", ""));
    let agent =
        agent(cluster, &host).config("core: {sleepInterval: 0}").through(&proxy.url).start();
    let set = |text| write_file(host.path(), &format!("{FEATURES_D}/site"), text);
    for text in ["rack=8", "rack=7"] {
        set(text);
        wait_for(|| published(cluster), map(text));
    }

    // A write that was refused is not taken for published when the same is found again.
    proxy.set(Fault::RefuseWrites);
    set("rack=8");
    proxy.wait_for_hit("nodefeatures/n1");
    proxy.set(Fault::None);
    wait_for(|| published(cluster), map("rack=8"));

    // The object goes while publishing is off, and the host is as it was at the last write.
    let passes = || agent.metric("nfd_worker_feature_discovery_duration_seconds_count");
    let before = passes();
    std::fs::write(&agent.config_file, "core: {sleepInterval: 0, noPublish: true}").unwrap();
    wait_until("a pass", passes, |now| *now > before);
    cluster.delete("NodeFeature", "default/n1");
    std::fs::write(&agent.config_file, "core: {sleepInterval: 0}").unwrap();
    wait_for(|| published(cluster), map("rack=8"));
}

fn a_drop_in_that_came_during_an_outage_and_goes_is_withdrawn(cluster: &Cluster) {
    let (host, proxy) = (host(), Proxy::start(cluster, Fault::RefuseWrites));
    cluster.apply(&node("n1", ""));
    let _agent =
        agent(cluster, &host).config("core: {sleepInterval: 0}").through(&proxy.url).spawn();
    proxy.wait_for_hit("nodefeatures");
    let extra = format!("{FEATURES_D}/extra");
    write_file(host.path(), &extra, "row=1\n");
    let tries = proxy.hits().len();
    wait_until("a try that has read it", || proxy.hits().len(), |now| *now >= tries + 2);
    proxy.set(Fault::None);
    wait_for(|| published(cluster), map("rack=7 row=1"));
    // The folder is now as it was when the agent started.
    std::fs::remove_file(host.path().join(extra)).unwrap();
    wait_for(|| published(cluster), map("rack=7"));
}

fn oneshot_publishes_with_the_chosen_owners(cluster: &Cluster) {
    let host = host();
    cluster.apply(&node("n1", ""));
    let owners_after = |flags: &str| {
        let launch = agent(cluster, &host)
            .args(["-oneshot", flags])
            .env("POD_NAME", "agent-x")
            .env("POD_UID", "1234");
        assert!(launch.spawn().wait_for_exit().success());
        let object = cluster.get("NodeFeature", "default/n1");
        let owners = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
        object.is_object().then(|| {
            owners.map(|owner| owner["kind"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
        })
    };
    assert_eq!(owners_after("-no-publish"), None);
    assert_eq!(owners_after("-owner-refs=node,pod").as_deref(), Some("Node Pod"));
    assert_eq!(owners_after("-no-owner-refs").as_deref(), Some(""));
}
