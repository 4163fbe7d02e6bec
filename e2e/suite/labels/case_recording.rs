//! Records what the real nfd-master makes of a case in `e2e/cases/labels`.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use e2e::Process;

use crate::labels::cases::{comparable, each, observe, set_up, take_step};
use crate::support::*;

/// nfd-master does not say when it has finished, but starts on a change within a second.
const QUIET: Duration = Duration::from_secs(4);

/// Rewrites the file only if a result differs.
pub fn record(cluster: &Cluster, nfd_master: &Path, file: &Path, before: &Value) {
    set_up(cluster, before);
    let _master = start(cluster, nfd_master, before);
    let mut case = before.clone();
    update(cluster, &mut case["expect"]);
    for step in case.get_mut("then").and_then(Value::as_array_mut).into_iter().flatten() {
        // nfd-master cannot remove a resource until a kubelet has made it allocatable.
        let capacity = &cluster.get("Node", "node-1")["status"]["capacity"];
        cluster.patch_status("Node", "node-1", json!({"allocatable": capacity}));
        take_step(cluster, step);
        update(cluster, &mut step["expect"]);
    }
    if case != *before {
        std::fs::write(file, format!("{case:#}\n")).unwrap();
    }
}

fn start(cluster: &Cluster, nfd_master: &Path, case: &Value) -> Process {
    let config = cluster.path("nfd-master.conf");
    std::fs::write(&config, case["config"].to_string()).unwrap();
    let mut command = Command::new(nfd_master);
    command.args(each(&case["flags"]).filter_map(Value::as_str));
    command.arg(format!("-port={}", e2e::free_port())).arg("-config").arg(config);
    command.arg("-kubeconfig").arg(cluster.path("kubeconfig"));
    command.env("KUBERNETES_NAMESPACE", "default").env("NODE_NAME", "node-1");
    let master = Process::start(&mut command, &cluster.path("program-nfd-master.log"));
    master.wait_for_log("will process all nodes");
    master
}

fn update(cluster: &Cluster, expect: &mut Value) {
    let (mut last, mut since) = (Value::Null, Instant::now());
    let unchanged_for = || {
        let now = observe(cluster, expect);
        if now != last {
            (last, since) = (now, Instant::now());
        }
        since.elapsed()
    };
    wait_until("nfd-master to finish", unchanged_for, |time| *time > QUIET);
    if comparable(&last) != comparable(expect) {
        *expect = last;
    }
}
