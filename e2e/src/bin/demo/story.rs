//! What the demo does, and what it shows of that.

use std::process::Command;

use e2e::objects::{self, condition};
use e2e::{Cluster, wait_for, wait_until};
use serde_json::{Value, json};

use crate::machines::{BAD_FILE, WORKERS};

pub fn tell(cluster: &Cluster) {
    println!(
        "\n1. The agents discover the hardware, and examples/gpu-labels.yaml turns it into labels."
    );
    cluster.run("kubectl", &["apply", "--filename", "examples/gpu-labels.yaml"]).unwrap();
    let labels = WORKERS.map(|node| {
        let gpus = wait_until(
            "a label",
            || cluster.get("Node", node)["metadata"]["labels"]["example.com/gpus"].take(),
            Value::is_string,
        );
        format!("{node}: example.com/gpus={}", gpus.as_str().unwrap())
    });
    println!("  {}", labels.join(", "));

    let spec = json!({"canary": {"soak": "3s"}, "health": {"nodeConditions": [{"type": "GPUHealthy"}], "timeout": "3s"}, "onFailure": "Revert"});
    cluster.apply(&objects::object("nodesmith.io/v1alpha1", "RolloutPolicy", "worker", spec));
    wait_for(
        || cluster.get("RolloutPolicy", "worker")["status"]["pools"][0]["name"].clone(),
        "worker",
    );
    wait_for(|| cluster.names("HostReport").len(), WORKERS.len() + 1);
    println!(
        "\n2. `nodesmith plan` shows what new kernel arguments would do, before they are applied."
    );
    let file = cluster.path("iommu.json");
    let good = gpus(json!({"kernelArguments": ["intel_iommu=on", "iommu=pt"]}));
    std::fs::write(&file, good.to_string()).unwrap();
    show(cluster, &["plan", "-f", file.to_str().unwrap()], "What these hosts run");

    println!(
        "\n3. They are applied. Under the pool's RolloutPolicy, one canary goes first and must stay healthy."
    );
    cluster.apply(&good);
    pool_says(cluster, "Updating", "True", "WaitingForCanaries");
    pool_says(cluster, "Updated", "True", "AsExpected");

    println!(
        "\n4. One change brings an argument, a sysctl, and a file that breaks these GPUs. It fails at the canary."
    );
    cluster.apply(&gpus(json!({"kernelArguments": ["intel_iommu=on", "iommu=pt", "pci=realloc"], "sysctls": {"vm.swappiness": 10},
        "files": [{"path": format!("/{BAD_FILE}"), "content": "blacklist nvidia\n"}]})));
    pool_says(cluster, "Degraded", "True", "RolloutFailed");
    wait_for(|| cluster.get("PoolRollout", "worker")["spec"]["stage"].take(), "Stable");
    println!(
        "   The canary is back on all that it had, and no other node was touched. `nodesmith rollout history worker` says:"
    );
    show(cluster, &["rollout", "history", "worker"], "Edits");

    println!(
        "\n5. The change is withdrawn, and a latency profile makes the cluster more patient with slow links."
    );
    cluster.apply(&good);
    cluster.apply(&objects::node_config(
        json!({"workerLatencyProfile": "MediumUpdateAverageReaction"}),
    ));
    wait_for(
        || condition(&cluster.get("NodeConfig", "cluster"), "Applied")["status"].take(),
        "True",
    );
    wait_for(
        || condition(&cluster.get("MachineConfigPool", "worker"), "Updated")["status"].take(),
        "True",
    );
    println!("  The NodeConfig is Applied, and `nodesmith status` says:");
    show(cluster, &["status"], "Rules");
}

fn gpus(mut spec: Value) -> Value {
    spec["nodeSelector"] =
        json!({"matchExpressions": [{"key": "example.com/gpus", "operator": "Exists"}]});
    objects::object("nodesmith.io/v1alpha1", "HostConfig", "gpus", spec)
}

fn pool_says(cluster: &Cluster, type_: &str, status: &str, reason: &str) {
    let found = wait_until(
        reason,
        || condition(&cluster.get("MachineConfigPool", "worker"), type_),
        |found| found["status"] == status && found["reason"] == reason,
    );
    println!("  the pool is {type_}: {}", found["message"].as_str().unwrap());
}

/// Prints a command's output, but for the paragraph that starts with `without`.
fn show(cluster: &Cluster, arguments: &[&str], without: &str) {
    let output = Command::new(e2e::binary())
        .env("KUBECONFIG", cluster.path("kubeconfig"))
        .args(arguments)
        .output()
        .unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)) && !output.stdout.is_empty(), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    text.split("\n\n")
        .filter(|paragraph| !paragraph.starts_with(without))
        .flat_map(str::lines)
        .for_each(|line| println!("  | {line}"));
}
