//! The kubelet and the control plane on distributions other than kubeadm, on fixture hosts.

use crate::fixture_host::FixtureHost;
use crate::hosts::{LINUX, assert_left_alone};
use crate::kubeadm;
use crate::support::*;
use crate::tuning::performance;

pub fn trials() -> Vec<Trial> {
    trials![with_applier: a_kubelet_config_reaches_the_file_that_each_kubelet_reads, k3s_keeps_the_administrators_flags_and_has_no_probes, k3s_is_refused_where_our_flags_would_not_count, on_eks_the_kubelet_keeps_its_settings_through_a_boot]
}

fn a_kubelet_config_reaches_the_file_that_each_kubelet_reads(cluster: &Cluster) {
    // The host's own file, the one to change, and the unit.
    let layouts = [
        (
            "k3s",
            "var/lib/rancher/k3s/agent/etc/kubelet.conf.d/00-k3s-defaults.conf",
            "var/lib/rancher/k3s/agent/etc/kubelet.conf.d/99-nodesmith.conf",
            "k3s-agent",
        ),
        (
            "rke2",
            "var/lib/rancher/rke2/agent/etc/kubelet.conf.d/00-rke2-defaults.conf",
            "var/lib/rancher/rke2/agent/etc/kubelet.conf.d/99-nodesmith.conf",
            "rke2-agent",
        ),
        (
            "eks",
            "etc/kubernetes/kubelet/config.json",
            "etc/kubernetes/kubelet/config.json.d/99-nodesmith.conf",
            "kubelet",
        ),
        (
            "kubespray",
            "etc/kubernetes/kubelet-config.yaml",
            "etc/kubernetes/kubelet-config.yaml",
            "kubelet",
        ),
    ];
    let hosts = layouts.map(|(name, own, ours, _)| {
        let host = FixtureHost::new(cluster, name, LINUX);
        let kubelet = kubeadm::with_kubelet(cluster, &host, own);
        host.install("systemctl", &format!("[ $1 != restart ] || cp {ours} running.yaml || cp {own} running.yaml"));
        host.write(kubeadm::KUBELET, "# Not in use.\n");
        if name == "eks" {
            host.write("etc/kubernetes/kubelet/config.json.d/40-nodeadm.conf", "{}");
            host.write("proc/50/cmdline", &format!("kubelet\0--config=/{own}\0--config-dir\0/{own}.d\0"));
            host.install("systemctl", &format!("[ $1 != restart ] || {{ cp {ours} running.yaml || cp {own} running.yaml; mv proc/5* proc/5$$; }}"));
        }
        (host.read(own), host.running(), kubelet)
    });
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&kubelet_config("k", "worker", json!({"maxPods": 250})));
    wait_for_condition(cluster, "KubeletConfig", "k", "Applied=True/AsExpected");
    for ((name, _, ours, unit), (_, host, _)) in layouts.iter().zip(&hosts) {
        let report = cluster.get("HostReport", name)["spec"].take();
        assert_eq!(
            [&report["distribution"], &report["kubeletFile"]],
            [name, &&*format!("/{ours}")]
        );
        assert_contains(&host.read(ours), &["maxPods: 250", "kind: KubeletConfiguration"]);
        assert_eq!(
            (host.calls(&format!("systemctl restart {unit}")), &*host.read(kubeadm::KUBELET)),
            (1, "# Not in use.\n")
        );
    }
    cluster.delete("KubeletConfig", "k");
    wait_for(|| cluster.names("NodeState").len(), 0);
    for ((_, own, ours, _), (text, host, _)) in layouts.iter().zip(&hosts) {
        assert_eq!(
            [host.read(own), host.read(ours)],
            [text.as_str(), if own == ours { text } else { "(absent)" }]
        );
    }
}

fn k3s_keeps_the_administrators_flags_and_has_no_probes(cluster: &Cluster) {
    const OURS: &str = "etc/rancher/k3s/config.yaml.d/zz-nodesmith.yaml";
    let host = FixtureHost::new(cluster, "cp", "node-role.kubernetes.io/control-plane");
    let own = format!("https-listen-port: {}\nkube-apiserver-arg: [v=2]\n", kubeadm::port(cluster));
    host.write("etc/rancher/k3s/config.yaml", &own);
    ["agent/a", "server/a"]
        .iter()
        .for_each(|file| host.write(&format!("var/lib/rancher/k3s/{file}"), ""));
    let host = host.running();
    let _operator = operator(cluster, "");
    cluster.apply(&node_config(
        json!({"workerLatencyProfile": "MediumUpdateAverageReaction", "controlPlaneProbes": {}}),
    ));
    assert_contains(
        &wait_for_condition(cluster, "NodeConfig", "cluster", "Degraded=True/Unsupported"),
        &["has no probes"],
    );
    let expected = json!({
        "kube-controller-manager-arg+": ["node-monitor-grace-period=2m0s"],
        "kube-apiserver-arg+": ["default-not-ready-toleration-seconds=60", "default-unreachable-toleration-seconds=60"],
    });
    assert_eq!(
        (read(host.root.path().join(OURS)), host.calls("systemctl restart k3s")),
        (vec![expected], 1)
    );
    cluster.delete("NodeConfig", "cluster");
    wait_for(|| cluster.names("NodeState").len(), 0);
    assert_eq!(
        [OURS, "etc/rancher/k3s/config.yaml"].map(|path| host.read(path)),
        ["(absent)", &own]
    );
}

fn k3s_is_refused_where_our_flags_would_not_count(cluster: &Cluster) {
    const UNIT: &str = "etc/systemd/system/k3s.service";
    let later = "kube-controller-manager-arg+: [node-monitor-grace-period=20s]";
    let cases = [
        ("later", "etc/rancher/k3s/config.yaml.d/zzz.yaml", later, "would win"),
        (
            "alias",
            UNIT,
            "ExecStart=k3s \\\n server \\\n '--kube-controller-arg=v=2'\n",
            "command line wins",
        ),
        (
            "drop-in",
            "etc/systemd/system/k3s.service.d/a.conf",
            "ExecStart=\nExecStart=k3s server --kube-apiserver-arg v=2\n",
            "command line wins",
        ),
        (
            "variable",
            "etc/systemd/system/k3s.service.env",
            "K3S_CONFIG_FILE='/opt/k3s.yaml'\n",
            "/opt/k3s.yaml.d/zzz.yaml",
        ),
        ("short", UNIT, "ExecStart=k3s server -c /opt/k3s.yaml\n", "/opt/k3s.yaml.d/zzz.yaml"),
        ("comment", UNIT, "ExecStart=k3s server\n# was: --kube-apiserver-arg=v=2\n", "null"),
    ];
    for (name, path, text, expected) in cases {
        let host = FixtureHost::new(cluster, name, "node-role.kubernetes.io/control-plane");
        [
            ("var/lib/rancher/k3s/agent/a", ""),
            (UNIT, ""),
            ("opt/k3s.yaml.d/zzz.yaml", later),
            (path, text),
        ]
        .iter()
        .for_each(|(path, text)| host.write(path, text));
        let _host = host.running();
        let report = wait_until("its report", || cluster.get("HostReport", name), Value::is_object);
        assert_contains(&report["spec"]["unsupported"]["controlPlane"].to_string(), &[expected]);
    }
}

fn on_eks_the_kubelet_keeps_its_settings_through_a_boot(cluster: &Cluster) {
    const FILE: &str = "etc/kubernetes/kubelet/config.json";
    let host = FixtureHost::new(cluster, "w1", LINUX).with_grub();
    let _kubelet = kubeadm::with_kubelet(cluster, &host, FILE);
    let own = host.read(FILE) + "kubeReservedCgroup: /runtime\n";
    host.write(FILE, &own);
    let mut host = host.running();
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&kubelet_config("k", "worker", json!({"maxPods": 250})));
    wait_for_condition(cluster, "KubeletConfig", "k", "Applied=True/AsExpected");
    wait_for(|| host.has_timer(), false);

    // nodeadm writes the file anew.
    host.stop();
    host.write(FILE, &own);
    host.boot_without_applier();
    assert_contains(&host.read(FILE), &["maxPods: 250"]);

    // Its reserved cgroups cannot stand beside a profile's reserved CPUs, so no node is drained for one.
    host.write("sys/devices/system/cpu/online", "0-3\n");
    host.restart();
    cluster.apply(&node_feature("default/w1", "w1", performance::intel("0-3")));
    cluster.apply(&performance::profile("p", "worker", json!({})));
    assert_contains(&host.wait_for_answer("kubelet", "Unsupported"), &["kubeReservedCgroup"]);
    assert_left_alone(cluster, &host);
}
