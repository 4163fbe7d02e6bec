//! What the kernel, systemd or the kubelet would ignore or refuse.

use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
        an_argument_that_the_kernel_would_ignore_is_refused_before_the_drain,
        huge_pages_and_isolated_cpus_are_confirmed_in_sys,
        the_kubelets_checkpoints_go_at_boot,
        settings_that_have_another_owner_are_not_written,
        a_new_systemd_is_not_rebooted_into_cgroup_v1,
        a_kubelet_that_reads_another_file_is_left_alone,
    ]
}

fn start_kubelet(host: &FixtureHost, flags: &str) {
    host.write("proc/42/comm", "kubelet\n");
    host.write("proc/42/cmdline", &format!("/usr/bin/kubelet {flags} ").replace(' ', "\0"));
}

fn an_argument_that_the_kernel_would_ignore_is_refused_before_the_drain(cluster: &Cluster) {
    let host = FixtureHost::new(cluster, "w1", "").with_grub();
    host.write("proc/cmdline", "hugepagesz=2M hugepages=8 isolcpus=3 nohz_full=3");
    host.write("proc/meminfo", "MemTotal: 1048576 kB\n");
    let host = host.running();
    let _operator = operator(cluster, "--settle-time=0s");
    for (ours, kept) in [
        ("hugepagesz=2M hugepages=32", "the host's own hugepagesz=2M"),
        (
            "hugepagesz=64M hugepages=14",
            "with the host's own arguments, huge pages would take 0.9 GiB",
        ),
        ("isolcpus=1-3", "the host's own isolcpus=3"),
        ("nohz_full=1-3", "the host's own nohz_full=3"),
        ("default_hugepagesz=1G default_hugepagesz=2M", "the pool's earlier default_hugepagesz=1G"),
    ] {
        cluster.apply(&machine_config("m", "worker", &[ours]));
        wait_until(
            kept,
            || host.wait_for_answer("boot", "Unsupported"),
            |message| message.contains(kept),
        );
    }
    assert!(cluster.list("Event").iter().all(|event| event["reason"] != "Draining"));
}

fn huge_pages_and_isolated_cpus_are_confirmed_in_sys(cluster: &Cluster) {
    const PAGES: &str = "sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages";
    const OTHER_SIZE: &str = "sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages";
    const ISOLATED: &str = "sys/devices/system/cpu/isolated";
    let mut host = grub_host(cluster, "w1");
    host.write(PAGES, "20\n");
    host.write(OTHER_SIZE, "0\n");
    host.write(ISOLATED, "3\n");
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&boot_tuning(
        "t",
        &format!("hugepagesz=2M hugepages=32 isolcpus=2-3\n[sysfs]\n/{OTHER_SIZE}=1"),
    ));
    host.reboot();
    let message = wait_for_condition(cluster, "NodeTuning", "t", "Degraded=True/NodeFailed");
    assert_contains(&message, &["w1", "the kernel has only 20 such pages"]);
    host.write(PAGES, "32\n");
    fresh_answer(cluster, &host, "boot");
    assert_contains(&host.wait_for_answer("boot", "Failed"), &["isolated has [3]"]);
    host.write(ISOLATED, "2-3\n");
    wait_for_pool(cluster, "Updated=True/AsExpected");
    assert_eq!(host.calls("systemctl reboot"), 1);
}

/// `make e2e-reboot` shows that a real kubelet starts after that.
fn the_kubelets_checkpoints_go_at_boot(cluster: &Cluster) {
    const CHECKPOINT: &str = "data/kubelet/cpu_manager_state";
    let mut host = grub_host(cluster, "w1");
    start_kubelet(&host, "--root-dir /data/kubelet");
    let _operator = operator(cluster, "--settle-time=0s");
    for is_tuned in [true, false] {
        host.write(CHECKPOINT, "{}");
        match is_tuned {
            true => drop(cluster.apply(&boot_tuning("t", "nosmt"))),
            false => cluster.delete("NodeTuning", "t"),
        }
        host.shut_down();
        assert_contains(
            &host.read("etc/systemd/system/nodesmith-boot.service"),
            &["Before=kubelet.service\nRequiresMountsFor=/var/lib/nodesmith /data/kubelet\n"],
        );
        assert_eq!(host.read(CHECKPOINT), "{}");
        host.boot_without_applier();
        assert_eq!(host.read(CHECKPOINT), "(absent)");
        host.restart();
        wait_for_pool(cluster, "Updated=True/AsExpected");
    }
}

fn settings_that_have_another_owner_are_not_written(cluster: &Cluster) {
    const OWN: [(&str, &str); 3] = [
        ("proc/sys/vm/overcommit_memory", "1"),
        ("proc/sys/kernel/panic", "10"),
        ("sys/kernel/mm/transparent_hugepage/enabled", "always madvise [never]"),
    ];
    let host = grub_host(cluster, "w1");
    OWN.iter().for_each(|(path, value)| host.write(path, value));
    host.write("proc/cmdline", "transparent_hugepage=never");
    let _operator = operator(cluster, "");
    let profile = "[sysctl]\nvm.overcommit_memory=2\nkernel/panic=0\nvm.swappiness=1\n[vm]\ntransparent_hugepages=always";
    cluster.apply(&tuning("t", "worker", profile));
    let reasons = [
        "vm.overcommit_memory belongs to the kubelet",
        "kernel/panic belongs",
        "the kernel argument transparent_hugepage",
    ];
    let warnings = || cluster.get("NodeTuning", "t")["status"]["warnings"].to_string();
    wait_until("each reason", warnings, |text| reasons.iter().all(|reason| text.contains(reason)));
    wait_for(|| host.read(SWAPPINESS), "1\n");
    assert_eq!(OWN.map(|(path, _)| host.read(path)), OWN.map(|(_, value)| value));
}

fn a_new_systemd_is_not_rebooted_into_cgroup_v1(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    host.install("systemctl", r#"[ "$1" != --version ] || echo 'systemd 257 (257.7-1)'"#);
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&node_config(json!({"cgroupMode": "v1"})));
    assert_contains(&host.wait_for_answer("boot", "Unsupported"), &["systemd 257"]);
    settle_rollout(cluster);
    assert!(!host.is_cordoned());
}

fn a_kubelet_that_reads_another_file_is_left_alone(cluster: &Cluster) {
    const UNUSED: &str = "var/lib/kubelet/config.yaml";
    let host = FixtureHost::new(cluster, "w1", "");
    host.write(UNUSED, "port: 1\nhealthzPort: 1\n");
    start_kubelet(&host, "--config=/etc/kubernetes/kubelet-config.yaml");
    let host = host.running();
    let _operator = operator(cluster, "");
    cluster.apply(&node_config(json!({"eventedPleg": "Enabled"})));
    assert_contains(
        &host.wait_for_answer("kubelet", "Unsupported"),
        &["systemd runs it from /etc/kubernetes/kubelet-config.yaml"],
    );
    assert_eq!([host.read(UNUSED), host.read("calls")], ["port: 1\nhealthzPort: 1\n", ""]);
}
