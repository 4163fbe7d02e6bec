//! `make bench`: a synthetic fleet on a real API server. Prints the tables of `docs/performance.md`.
//!
//! Takes the number of nodes, then optionally some parts, with commas: `cost`, `unshared` (a column of `cost`),
//! `rollout`, `revisions`, `host-configs`, `baseline`, `hosts`, `agent`, `compare`, `failover` or `scenarios`.

mod baseline;
mod boot;
mod compare;
mod cost;
mod failover;
mod fleet;
mod host_configs;
mod hosts;
mod measure;
mod pool;
mod revisions;
mod rollout;
mod scenarios;
mod steps;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;

use e2e::{Cluster, Process, Settings, objects};

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let Some(size @ 2..=5000) = arguments.first().and_then(|size| size.parse().ok()) else {
        eprintln!("NODES must be a number from 2 to 5000");
        return ExitCode::FAILURE;
    };
    let runs =
        |part: &str| arguments.get(1).is_none_or(|only| only.split(',').any(|one| one == part));
    let (binary, peer) = (e2e::binary(), variable("PEER"));
    if runs("cost") {
        cost::run(size, &binary, peer.as_deref(), runs("unshared"));
    }
    for program in [&binary].into_iter().chain(&variable("BASELINE")) {
        if runs("rollout") || runs("revisions") {
            println!("\nThe program is {}.", program.display());
        }
        if runs("rollout") {
            rollout::run(&start_cluster(false), size, program);
        }
        if runs("revisions") {
            revisions::run(size, program);
        }
    }
    if let Some(earlier) = variable("BASELINE").filter(|_| runs("baseline")) {
        baseline::run(&start_cluster(true), size, &earlier, &binary);
    }
    if runs("host-configs") {
        host_configs::run(&start_cluster(false), size, &binary);
    }
    if runs("boot") {
        boot::run(&start_cluster(false), &binary);
    }
    if runs("hosts") {
        for program in variable("BASELINE").iter().chain([&binary]) {
            let cluster = &start_cluster(false);
            println!("The operator is {}.", program.display());
            fleet::create(cluster, size);
            hosts::run(cluster, size, program);
        }
    }
    if !["agent", "compare", "scenarios", "failover"].into_iter().any(runs) {
        return ExitCode::SUCCESS;
    }
    let cluster = &start_cluster(true);
    if runs("agent") {
        agent_memory(cluster, &binary, peer.as_deref());
    }
    if ["compare", "scenarios", "failover"].into_iter().any(runs) {
        fleet::create(cluster, size);
        let stored =
            cluster.get("NodeFeature", &format!("default/{}", fleet::name(0))).to_string().len();
        println!("\nA stored NodeFeature has {} kB.", stored / 1000);
    }
    if runs("compare") {
        comparison(cluster, size, &binary, peer.as_deref());
    }
    if runs("failover") {
        failover::run(cluster, size, &binary);
    }
    if runs("scenarios") {
        scenarios::run(cluster, size, &binary);
    }
    ExitCode::SUCCESS
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn start_cluster(wants_nfds_crds: bool) -> Cluster {
    let cluster = Cluster::start(Settings::default());
    let nfd_crds = variable("PEER_FILES")
        .filter(|_| wants_nfds_crds)
        .map(|folder| objects::read(folder.join("crds/nfd-api-crds.yaml")));
    nfd_crds.iter().flatten().for_each(|crd| drop(cluster.apply(crd)));
    cluster.install("machineConfigAPI.install=true");
    for command in [
        // An earlier build may write with verbs that this chart's role does not have.
        "create clusterrole baseline --verb=patch,update --resource=nodestates.nodesmith.io",
        "create clusterrolebinding baseline --clusterrole=baseline --serviceaccount=default:nodesmith-operator",
        "create serviceaccount nodesmith-peer",
        "create clusterrolebinding peer --clusterrole=cluster-admin --serviceaccount=default:nodesmith-peer",
    ] {
        cluster.run("kubectl", &Vec::from_iter(command.split(' '))).unwrap();
    }
    println!(
        "A fresh server with {} CRDs, {} streaming lists",
        if nfd_crds.is_some() { "NFD's" } else { "nodesmith's" },
        if cluster.serves_streaming_lists { "with" } else { "without" },
    );
    cluster
}

fn start_peer(cluster: &Cluster, program: &Path, flags: &[&str]) -> Process {
    cluster.write_kubeconfig(&cluster.path("peer"), "peer", None, &cluster.url);
    let mut command = Command::new(program);
    command
        .args(flags)
        .arg(format!("-port={}", e2e::free_port()))
        .arg("-kubeconfig")
        .arg(cluster.path("peer"));
    Process::start(
        command.env("KUBERNETES_NAMESPACE", "default").env("NODE_NAME", fleet::name(0)),
        &cluster.path("program-peer.log"),
    )
}

fn comparison(cluster: &Cluster, size: usize, binary: &Path, peer: Option<&Path>) {
    let theirs = peer.map(|peer| {
        let figures = compare::run(cluster, size, "peer", || {
            start_peer(cluster, peer, &["-nfd-api-parallelism=100"])
        });
        compare::prune(cluster, binary);
        figures
    });
    let ours =
        compare::run(cluster, size, "ours", || cluster.operator(binary).spawn().into_process());
    let floor = compare::floor(cluster, size);
    let figure = |value: Option<f64>| {
        value.map_or("none in 15".into(), |value| {
            format!(
                "{value:.*}",
                if value < 0.1 {
                    3
                } else if value < 10.0 {
                    2
                } else {
                    1
                }
            )
        })
    };
    println!("\n| {size} nodes | nodesmith | nfd-master | ratio |\n|---|--:|--:|--:|");
    for (row, title) in compare::ROWS.into_iter().enumerate() {
        let theirs = theirs.map(|figures| figures[row]);
        let ratio = theirs
            .flatten()
            .zip(ours[row].filter(|ours| *ours > 0.0))
            .map(|(theirs, ours)| format!("1/{:.1}", theirs / ours));
        println!(
            "| {title} | {} | {} | {} |",
            figure(ours[row]),
            theirs.map(figure).unwrap_or_default(),
            ratio.unwrap_or_default()
        );
    }
    println!(
        "\nThe floor is {floor:.2} s; a new rule took {:.2} times that.",
        ours[3].unwrap() / floor
    );
}

/// Both discover this machine every second for ten seconds.
fn agent_memory(cluster: &Cluster, binary: &Path, peer: Option<&Path>) {
    const OPTIONS: &str = "-options={core: {sleepInterval: 1s}}";
    let node = fleet::name(0);
    cluster.apply(&objects::node(&node, ""));
    let peak = |process: Process| {
        std::thread::sleep(Duration::from_secs(10));
        let memory = measure::mebibytes(&process, "VmHWM");
        drop(process);
        cluster.delete("NodeFeature", &format!("default/{node}"));
        memory
    };
    println!(
        "\nThe agent's peak resident memory is {:.1} MiB.",
        peak(cluster.agent(binary, &node).args([OPTIONS]).start().into_process())
    );
    if let Some(worker) =
        peer.map(|master| master.with_file_name("nfd-worker")).filter(|worker| worker.exists())
    {
        println!("nfd-worker's is {:.1} MiB.", peak(start_peer(cluster, &worker, &[OPTIONS])));
    }
    cluster.delete("Node", &node);
}
