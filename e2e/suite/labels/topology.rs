//! The topology updater beside a stand-in for the kubelet's socket. `make e2e-reboot` has the real one.

use crate::support::*;

pub fn trials() -> Vec<Trial> {
    const VALUES: &str =
        "machineConfigAPI.install=true,topologyUpdater.enable=true,topologyUpdater.createCRDs=true";
    vec![
        crate::from_pool(
            VALUES,
            "topology::it_follows_pods_and_writes_only_its_own_changes",
            it_follows_pods_and_writes_only_its_own_changes,
        ),
        crate::from_pool(
            VALUES,
            "topology::only_the_real_kubelet_gets_its_token",
            only_the_real_kubelet_gets_its_token,
        ),
    ]
}

fn it_follows_pods_and_writes_only_its_own_changes(cluster: &Cluster) {
    let root = tempfile::TempDir::new().unwrap();
    let write = |path: &str, text: &str| write_file(root.path(), path, text);
    // NUMA nodes need not be numbered without gaps.
    for (zone, cpus, distances) in [(0, "0-1", "10 21"), (2, "2-3", "21 10")] {
        write(&format!("sys/bus/node/devices/node{zone}/cpulist"), cpus);
        write(&format!("sys/bus/node/devices/node{zone}/distance"), distances);
    }
    write("var/lib/kubelet/pod-resources/other", "");
    write("kubelet.yaml", "topologyManagerPolicy: single-numa-node\n");
    let owner = cluster.apply(&node("n1", ""))["metadata"]["uid"].take();
    let at = root.path().display();
    let flags = [
        format!("--host-root={at}"),
        format!("-kubelet-config-uri=file://{at}/kubelet.yaml"),
        "-sleep-interval=200ms".into(),
    ];
    let updater = cluster.topology_updater(BINARY, "n1").args(&flags).spawn();
    updater.wait_for_log("the kubelet's socket");
    let kubelet =
        e2e::PodResources::start(&root.path().join("var/lib/kubelet/pod-resources/kubelet.sock"));
    let zones = || cluster.get("NodeResourceTopology", "n1")["zones"].take();
    let amounts = |name, [capacity, allocatable, available]: [&str; 3]| json!({"name": name, "capacity": capacity, "allocatable": allocatable, "available": available});
    wait_for(|| zones()[0]["resources"].clone(), json!([amounts("cpu", ["2", "1", "1"])]));
    let stored = cluster.get("NodeResourceTopology", "n1");
    assert_eq!(
        stored["zones"][1]["costs"],
        json!([{"name": "node-0", "value": 21}, {"name": "node-2", "value": 10}])
    );
    assert_contains(
        &stored["attributes"].to_string(),
        &["single-numa-node", "pfp0v001e2494ad8715b4de9"],
    );
    assert_eq!(stored["metadata"]["ownerReferences"][0]["uid"], owner);
    cluster.patch("NodeResourceTopology", "n1", json!({"metadata": {"ownerReferences": null}}));
    wait_for(
        || {
            cluster.get("NodeResourceTopology", "n1")["metadata"]["ownerReferences"][0]["uid"]
                .clone()
        },
        owner,
    );

    let mark = cluster.audit_mark();
    wait_until("more scans", || cluster.requests_since(mark).len(), |scans| *scans > 3);
    assert_eq!(cluster.writes_since(mark, "noderesourcetopologies").len(), 0);
    kubelet.taken.lock().push(3);
    wait_for(
        || zones()[1]["resources"].clone(),
        json!([amounts("cpu", ["2", "2", "1"]), amounts("example.com/card", ["1"; 3])]),
    );
    std::fs::write(&updater.config_file, "excludeList: {'*': [cpu]}").unwrap();
    wait_for(|| zones()[0]["resources"].clone(), json!([]));

    cluster.apply(&node("n2", ""));
    cluster
        .topology_updater(BINARY, "n1")
        .env("NODE_NAME", "n2")
        .args(&flags)
        .spawn()
        .wait_for_log("may write only");
}

fn only_the_real_kubelet_gets_its_token(cluster: &Cluster) {
    let host = crate::fixture_host::FixtureHost::new(cluster, "n1", "");
    host.write("sys/bus/node/devices/node0/cpulist", "0-3");
    host.write("sys/bus/node/devices/node0/distance", "10");
    host.write("var/lib/kubelet/pod-resources/other", "");
    host.write("running.yaml", "topologyManagerPolicy: restricted\n");
    host.write(
        "token",
        &cluster.run("kubectl", &["create", "token", "nodesmith-topology"]).unwrap(),
    );
    let _pods = e2e::PodResources::start(&host.path("var/lib/kubelet/pod-resources/kubelet.sock"));
    let kubelet = e2e::Kubelet::start(cluster, &host, "running.yaml");
    let certificate = host.read(e2e::Kubelet::CERTIFICATE);
    host.remove(e2e::Kubelet::CERTIFICATE);
    let flags = [
        format!("--host-root={}", host.root.path().display()),
        format!("--kubelet-config-uri=https://127.0.0.1:{}/configz", kubelet.port),
        format!("--api-auth-token-file={}", host.path("token").display()),
        "--sleep-interval=200ms".into(),
    ];
    let updater = cluster.topology_updater(BINARY, "n1").args(&flags).spawn();
    updater.wait_for_log("another program has the kubelet's port");
    assert_eq!(kubelet.answers(), [0; 0]);
    for known_by in ["var/lib/kubelet/pki/kubelet-server-1.pem", "ca.crt"] {
        let seen = kubelet.answers().len();
        host.write(known_by, &certificate);
        wait_until(known_by, || kubelet.answers(), |all| all.len() > seen + 1 && all[seen] == 200);
        host.remove(known_by);
    }
    assert_contains(&cluster.get("NodeResourceTopology", "n1").to_string(), &["restricted"]);
}
