//! How long `nodesmith host boot` holds up the kubelet of a large host with a PerformanceProfile.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use e2e::fixture_host::FixtureHost;
use e2e::{Cluster, kubeadm, objects, wait_until};
use serde_json::json;

const CPUS: usize = 256;
const INTERRUPTS: usize = 2048;
const ROUNDS: usize = 5;
const ROLE: &str = "node-role.kubernetes.io/fast";

pub fn run(cluster: &Cluster, binary: &Path) {
    cluster.install("machineConfigAPI.install=true,applier.enabled=true");
    let mut host = FixtureHost::new(cluster, "large", ROLE).with_grub();
    let _kubelet = kubeadm::with_kubelet(cluster, &host, kubeadm::KUBELET);
    let all = format!("0-{}", CPUS - 1);
    let facts = format!(
        "online={all} present={all} package.0={all} architecture=x86_64 vendor=GenuineIntel pmu_name=icelake"
    );
    let facts = objects::attributes(&[("nodesmith.cpu", &facts), ("kernel.version", "full=6.1.0")]);
    cluster.apply(&objects::node_feature("default/large", "large", facts));
    let mut pool = objects::pool("fast", &["fast"]);
    pool["spec"]["nodeSelector"] = json!({"matchLabels": objects::map(ROLE)});
    cluster.apply(&pool);
    let spec = json!({
        "nodeSelector": {ROLE: ""},
        "cpu": {"reserved": "0-3", "isolated": format!("4-{}", CPUS - 1)},
        "globallyDisableIrqLoadBalancing": true,
    });
    cluster.apply(&objects::object("nodesmith.io/v1alpha1", "PerformanceProfile", "fast", spec));

    let own = own_files();
    let reset = |host: &FixtureHost| own.iter().for_each(|(path, text)| host.write(path, text));
    reset(&host);
    host.restart();
    let _operator = cluster.operator(binary).args(["--settle-time=0s"]).start();
    host.shut_down();

    let mut times = Vec::from_iter((0..ROUNDS).map(|round| {
        // Each round is the first boot with the change, which is the one that writes most.
        let journal =
            ["journal.json", "journal.copy.json"].map(|name| format!("var/lib/nodesmith/{name}"));
        let before = journal.clone().map(|path| host.read(&path));
        reset(&host);
        host.write("proc/sys/kernel/random/boot_id", &(round + 2).to_string());
        let (start, mut command) = (Instant::now(), Command::new(binary));
        e2e::run(command.args(["host", "boot", "--host-root"]).arg(host.root.path())).unwrap();
        let time = start.elapsed();
        journal.iter().zip(before).for_each(|(path, text)| host.write(path, &text));
        time
    }));
    times.sort();
    let count = || own.iter().filter(|(path, text)| host.read(path) != *text).count();
    let changed = wait_until("the settings", count, |count| *count > CPUS + INTERRUPTS);
    println!(
        "`host boot` on {CPUS} CPUs and {INTERRUPTS} interrupts sets {changed} files in {:.2?}, the median of {ROUNDS}.",
        times[ROUNDS / 2]
    );
}

/// As the kernel has them after a boot.
fn own_files() -> Vec<(String, String)> {
    let every_cpu = ["ffffffff"; CPUS / 32].join(",");
    let of_cpu = [
        ("cpufreq/scaling_governor", "powersave"),
        ("cpufreq/scaling_available_governors", "performance powersave"),
        ("power/energy_perf_bias", "6"),
        ("cpuidle/state1/latency", "2"),
    ];
    let of_cpus = (0..CPUS).flat_map(|cpu| {
        of_cpu.map(|(name, text)| (format!("sys/devices/system/cpu/cpu{cpu}/{name}"), text.into()))
    });
    let interrupts =
        (0..INTERRUPTS).map(|irq| (format!("proc/irq/{irq}/smp_affinity"), every_cpu.clone()));
    let others = [
        ("sys/devices/system/cpu/online", format!("0-{}", CPUS - 1)),
        ("proc/irq/default_smp_affinity", every_cpu.clone()),
        ("dev/cpu_dma_latency", String::new()),
    ];
    of_cpus.chain(interrupts).chain(others.map(|(path, text)| (path.into(), text))).collect()
}
