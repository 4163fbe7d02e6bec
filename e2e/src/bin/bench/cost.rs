//! What a fleet's features cost the API server and the program that reads them. Each subject has a fresh
//! server with its own CRDs.

use std::path::Path;

use e2e::{Cluster, Process, path_of};
use serde_json::json;

use crate::compare::NO_LIMIT;
use crate::measure::{
    forget_peak, mebibytes, processor_seconds, send_all, until_labelled, wait_until_idle,
    wait_until_quiet,
};
use crate::{fleet, start_cluster, start_peer};

const ROWS: [&str; 6] = [
    "stored for each node, kB",
    "the API server's peak over its idle, MiB",
    "its processor time to store the features, s",
    "the program's peak resident memory, MiB",
    "its start until every node is labelled, s",
    "its processor time for that, s",
];

pub fn run(size: usize, binary: &Path, peer: Option<&Path>, with_unshared: bool) {
    let ours = |cluster: &Cluster| cluster.operator(binary).spawn().into_process();
    let shared = measure(&start_cluster(false), size, true, ours);
    let unshared = with_unshared.then(|| measure(&start_cluster(false), size, false, ours));
    let theirs = peer.map(|peer| {
        measure(&start_cluster(true), size, false, |cluster| {
            start_peer(cluster, peer, &["-nfd-api-parallelism=100"])
        })
    });
    println!(
        "\n| {size} nodes | nodesmith, sharing | nodesmith | nfd-master | sharing over nfd-master |\n|---|--:|--:|--:|--:|"
    );
    for (row, title) in ROWS.into_iter().enumerate() {
        let [ours, unshared, peer] = [Some(shared), unshared, theirs]
            .map(|all| all.map(|all| format!("{:.1}", all[row])).unwrap_or_default());
        let ratio =
            theirs.map(|theirs| format!("1/{:.1}", theirs[row] / shared[row])).unwrap_or_default();
        println!("| {title} | {ours} | {unshared} | {peer} | {ratio} |");
    }
}

fn measure(
    cluster: &Cluster,
    size: usize,
    shares: bool,
    start: impl FnOnce(&Cluster) -> Process,
) -> [f64; 6] {
    let server = cluster.api_server();
    send_all(cluster, "Nodes", 0..size, |index| ("POST", path_of("Node", ""), fleet::node(index)));
    fleet::add_rules(cluster);
    wait_until_quiet(server);
    forget_peak(server);
    let (idle, work) = (mebibytes(server, "VmRSS"), processor_seconds(server));
    let stored = parking_lot::Mutex::new(std::collections::HashSet::new());
    send_all(cluster, "NodeFeatures", 0..size, |index| {
        ("POST", path_of("NodeFeature", "default/"), {
            let mut feature = fleet::node_feature(index, index / 8 % 4);
            if shares {
                stored.lock().extend(e2e::objects::share(&mut feature));
            }
            feature
        })
    });
    stored.into_inner().iter().for_each(|part| drop(cluster.apply(part)));
    fleet::wait_until_cached(cluster, size);
    wait_until_quiet(server);
    let (added, storing) = (mebibytes(server, "VmHWM") - idle, processor_seconds(server) - work);
    let one = cluster.get("NodeFeature", &format!("default/{}", fleet::name(0))).to_string().len();
    let bytes = one + json!(cluster.list("SharedFeature")).to_string().len() / size;

    let mut program = None;
    let time = until_labelled(cluster, fleet::RULED_LABEL, size, NO_LIMIT, || {
        program = Some(start(cluster))
    })
    .unwrap();
    let program = program.unwrap();
    wait_until_idle(&program);
    [
        bytes as f64 / 1000.0,
        added,
        storing,
        mebibytes(&program, "VmHWM"),
        time,
        processor_seconds(&program),
    ]
}
