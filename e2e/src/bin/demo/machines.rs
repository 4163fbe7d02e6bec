//! A control-plane node and three GPU workers, each a scratch folder with the real agent and applier.

use std::time::Duration;

use e2e::fixture_host::FixtureHost;
use e2e::{Cluster, Kubelet, Program, kubeadm};
use serde_json::json;

pub const WORKERS: [&str; 3] = ["gpu-1", "gpu-2", "gpu-3"];
/// A machine that boots with this file reports its GPUs as unhealthy.
pub const BAD_FILE: &str = "etc/modprobe.d/blacklist-nvidia.conf";
const SWAPPINESS: &str = "proc/sys/vm/swappiness";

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
            host.write(SWAPPINESS, "60\n");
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
                let file = if has_bad_file(host) {
                    format!("the file /{BAD_FILE}")
                } else {
                    "no file of ours".into()
                };
                println!(
                    "   {} has been drained, and reboots with \"{}\", {file}, and vm.swappiness={}",
                    host.name,
                    host.read("boot/line").trim(),
                    host.read(SWAPPINESS).trim(),
                );
            }
            host.write(SWAPPINESS, "60\n");
            report_health(self.cluster, host);
            host.boot();
        }
    }
}

fn has_bad_file(host: &FixtureHost) -> bool {
    host.root.path().join(BAD_FILE).exists()
}

fn report_health(cluster: &Cluster, host: &FixtureHost) {
    let gpus = if has_bad_file(host) { "False" } else { "True" };
    cluster.patch_status("Node", host.name, json!({"conditions": [{"type": "Ready", "status": "True"}, {"type": "GPUHealthy", "status": gpus}]}));
}
