//! A control-plane node and three GPU workers, each a scratch folder with the real agent and applier.

use std::time::Duration;

use e2e::fixture_host::FixtureHost;
use e2e::{Cluster, Kubelet, Program, kubeadm};
use serde_json::json;

pub const WORKERS: [&str; 3] = ["gpu-1", "gpu-2", "gpu-3"];
/// A machine that boots with it reports its GPUs as unhealthy.
pub const BAD_ARGUMENT: &str = "pci=nomsi";

pub struct Machines<'a> {
    cluster: &'a Cluster,
    /// The first is the control plane.
    hosts: Vec<FixtureHost<'a>>,
    _running: Vec<(Kubelet, Program)>,
}

impl<'a> Machines<'a> {
    pub fn start(cluster: &'a Cluster) -> Self {
        let workers = WORKERS
            .into_iter()
            .zip([2, 2, 4])
            .map(|(name, gpus)| (kubeadm::worker(cluster, name), gpus));
        let (mut hosts, mut running) = (Vec::new(), Vec::new());
        for (host, gpus) in
            [(kubeadm::control_plane(cluster, "control"), 0)].into_iter().chain(workers)
        {
            for (file, value) in [("class", "0x030200"), ("vendor", "0x10de"), ("device", "0x2330")]
            {
                (0..gpus).for_each(|slot| {
                    host.write(&format!("sys/bus/pci/devices/0000:0{slot}:00.0/{file}"), value)
                });
            }
            host.write("sys/devices/system/cpu/online", "0-15");
            let agent = cluster
                .agent(e2e::binary(), host.name)
                .args(["--label-sources=pci", "--host-root"])
                .args([host.root.path()]);
            running.push((kubeadm::with_kubelet(cluster, &host, kubeadm::KUBELET), agent.start()));
            report_health(cluster, &host);
            hosts.push(host.with_grub().running());
        }
        Self { cluster, hosts, _running: running }
    }

    /// Reboots the machines whose appliers have asked for that.
    pub fn step(&mut self, is_watched: bool) {
        std::thread::sleep(Duration::from_millis(200));
        kubeadm::run_static_pods(&self.hosts[0]);
        for host in self.hosts.iter_mut().filter(|host| host.has_asked_for_reboot()) {
            host.stop();
            std::thread::sleep(Duration::from_secs(1));
            if is_watched {
                println!(
                    "  {} has been drained, and boots with: {}",
                    host.name,
                    host.read("boot/line").trim()
                );
            }
            report_health(self.cluster, host);
            host.boot();
        }
    }
}

fn report_health(cluster: &Cluster, host: &FixtureHost) {
    let gpus = if host.read("boot/line").contains(BAD_ARGUMENT) { "False" } else { "True" };
    cluster.patch_status("Node", host.name, json!({"conditions": [{"type": "Ready", "status": "True"}, {"type": "GPUHealthy", "status": gpus}]}));
}
