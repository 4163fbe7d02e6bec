//! `make demo`: the chart, the operator and the agent on a loopback API server, with the examples.

use std::fs;
use std::path::Path;
use std::process::Command;

use e2e::{Cluster, Settings, objects, run, wait_until};
use serde_json::Value;

const NODE: &str = "this-machine";

fn main() {
    let binary = std::env::current_exe().unwrap().with_file_name("nodesmith");
    let folder = binary.parent().unwrap().with_file_name("demo");
    let mode = std::env::args().nth(1).unwrap_or_default();
    if !mode.is_empty() {
        stop_kept_demo(&folder);
    }
    if mode == "--stop" {
        return;
    }
    let keep = mode == "--keep";
    fs::create_dir_all(&folder).unwrap();

    println!("Starting etcd and kube-apiserver on loopback");
    let cluster = Cluster::start(Settings {
        namespace: "nodesmith",
        parent_folder: folder.clone(),
        detached: keep,
    });
    println!("Installing the chart, starting the operator and the agent, and applying examples/");
    cluster.install("machineConfigAPI.install=true");
    cluster.apply(&objects::node(NODE, &format!("kubernetes.io/hostname={NODE}")));
    let operator = cluster.operator(&binary).args(["--enable-leader-election"]).start();
    let agent = cluster.agent(&binary, NODE).start();
    e2e::wait_for(|| cluster.names("MachineConfigPool"), ["master", "worker"]);
    cluster.run("kubectl", &["apply", "--filename", "examples"]).unwrap();
    show_results(&cluster);

    if keep {
        let ids = [operator.id(), agent.id()].into_iter().chain(cluster.process_ids());
        fs::write(folder.join("processes"), ids.map(|id| format!("{id}\n")).collect::<String>())
            .unwrap();
        println!(
            "\nStill running; `make demo-stop` ends it.\nexport KUBECONFIG={}",
            cluster.path("kubeconfig").display()
        );
        std::mem::forget((operator, agent, cluster));
    }
}

fn show_results(cluster: &Cluster) {
    let settled = |kind, name, condition| {
        wait_until(
            name,
            || cluster.get(kind, name),
            |object| objects::condition(object, condition).is_object(),
        )
    };
    settled("NodeFeatureRule", "hardware", "Valid");
    let labels = || cluster.get("Node", NODE)["metadata"]["labels"].take();
    let labels = wait_until("labels", labels, |labels| {
        labels["feature.node.kubernetes.io/kernel-version.full"].is_string()
    });
    show(&format!("Labels on Node {NODE}"), &labels);

    let read = || cluster.get("MachineConfig", "50-nodesmith-worker");
    let mut config = wait_until("the MachineConfig", read, Value::is_object);
    config["metadata"]
        .as_object_mut()
        .unwrap()
        .retain(|field, _| ["name", "labels", "annotations"].contains(&field.as_str()));
    show("The MachineConfig for its pool", &config);
    show("The NodeConfig's status", &settled("NodeConfig", "cluster", "Applied")["status"]);
}

fn show(title: &str, value: &Value) {
    print!("\n# {title}\n{}", serde_saphyr::to_string(value).unwrap());
}

fn stop_kept_demo(folder: &Path) {
    for id in fs::read_to_string(folder.join("processes")).unwrap_or_default().lines() {
        // The number may since have gone to another process. Ours log into the folder.
        if fs::read_link(format!("/proc/{id}/fd/2")).is_ok_and(|log| log.starts_with(folder)) {
            _ = run(Command::new("sh").arg("-c").arg(format!("kill -KILL {id}")));
        }
    }
    _ = fs::remove_dir_all(folder);
}
