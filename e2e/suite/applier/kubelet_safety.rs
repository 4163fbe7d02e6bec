//! What would strand a node is refused before any drain, and only the real kubelet is judged or trusted.

use e2e::Kubelet;
use e2e::{Fault, Proxy};

use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::kubeadm::{KUBELET, with_kubelet};
use crate::rollout::pool::{apply_together, nodesmith, stage};
use crate::shell::Shell;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
            a_machine_config_that_would_strand_its_hosts_is_refused,
            settings_on_which_this_kubelet_would_exit_are_refused,
            a_disk_that_is_sealed_to_the_command_line_keeps_it,
            a_cpu_that_the_same_reboot_brings_online_can_be_reserved,
    a_link_that_is_down_is_no_verdict_on_a_kubelet,
            another_program_on_the_kubelets_port_gets_no_token,
            a_kubelet_without_debugging_handlers_takes_changes,
            a_later_override_of_the_kubelets_file_is_noticed,
        ]
}

fn host<'a>(cluster: &'a Cluster, flags: &'static [&'static str]) -> (FixtureHost<'a>, Kubelet) {
    let host = FixtureHost::new(cluster, "w1", "role/worker").with_grub().with_flags(flags);
    let kubelet = with_kubelet(cluster, &host, KUBELET);
    (host, kubelet)
}

fn set_flags(host: &FixtureHost, flags: &str) {
    host.write("proc/42/comm", "kubelet\n");
    let line = format!("/usr/bin/kubelet --config=/{KUBELET} {flags} ");
    host.write("proc/42/cmdline", &line.replace(' ', "\0"));
}

#[track_caller]
fn assert_plan_refuses(cluster: &Cluster, host: &FixtureHost, object: &Value, why: &str) {
    wait_for_reports(cluster, std::slice::from_ref(host));
    let output =
        Shell::on(cluster).input(object.to_string()).run(&["plan", "-o", "json", "-f", "-"]);
    let planned: Value = serde_json::from_str(&output.out).unwrap();
    assert_contains(&format!("{} {}", planned["errors"], planned["unsupported"]), &[why]);
    assert_eq!([&planned["reboots"], &planned["drains"]], [&json!([]); 2]);
}

fn assert_undisturbed(cluster: &Cluster, host: &FixtureHost) {
    assert_left_alone(cluster, host);
    assert!(cluster.list("Event").iter().all(|event| event["reason"] != "Draining"));
    assert_eq!(["stop", "restart"].map(|verb| host.calls(&format!("systemctl {verb} k"))), [0, 0]);
}

fn a_machine_config_that_would_strand_its_hosts_is_refused(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    let _operator = operator(cluster, "--settle-time=0s");
    let unit = |unit: Value| with_ignition("m", &[], json!({"systemd": {"units": [unit]}}));
    let link = json!({"path": "/etc/systemd/system/crio.service", "target": "/dev/null"});
    let default = json!({"path": "/etc/systemd/system/default.target", "target": "/lib/systemd/system/halt.target"});
    for (config, named) in [
        (unit(json!({"name": "kubelet.service", "mask": true})), "kubelet.service"),
        (unit(json!({"name": "containerd.service", "enabled": false})), "containerd.service"),
        (with_ignition("m", &[], json!({"storage": {"links": [link]}})), "crio.service"),
        (
            with_file("m", &[], "/etc/systemd/system.control/k3s-agent.service", ""),
            "k3s-agent.service",
        ),
        (unit(json!({"name": "timers.target", "mask": true})), "timers.target"),
        (machine_config("m", "worker", &["systemd.mask=k3s.service"]), "k3s.service"),
        (machine_config("m", "worker", &["systemd.unit=rescue.target"]), "rescue.target"),
        (with_ignition("m", &[], json!({"storage": {"links": [default]}})), "default.target"),
        (machine_config("m", "worker", &["single"]), "single"),
        (with_file("m", &[], "/var/lib/kubelet/config.yaml", "a"), "use a KubeletConfig"),
        (with_file("m", &[], "/boot/grub/grub.cfg", "a"), "part of the boot menu"),
        (with_file("m", &[], "/var/lib/nodesmith/journal.json", "a"), "keeps it for itself"),
    ] {
        assert_plan_refuses(cluster, &host, &config, named);
        cluster.apply(&config);
        let refusal =
            || condition(&cluster.get("MachineConfigPool", "worker"), "Degraded").to_string();
        wait_until(named, refusal, |message| message.contains(named));
    }
    assert_undisturbed(cluster, &host);
}

fn settings_on_which_this_kubelet_would_exit_are_refused(cluster: &Cluster) {
    let (host, _kubelet) = host(cluster, &[]);
    host.write("sys/devices/system/cpu/online", "0-7\n");
    host.write("proc/meminfo", "MemTotal: 16777216 kB\n");
    (0..9).for_each(|node| host.write(&format!("sys/devices/system/node/node{node}/cpulist"), ""));
    set_flags(&host, "--pod-max-pids=100");
    cluster.patch_status("Node", "w1", json!({"nodeInfo": {"kubeletVersion": "v1.33.1"}}));
    let host = host.running();
    let _operator = operator(cluster, "--settle-time=0s");
    let by_socket = json!({"cpuManagerPolicy": "static", "reservedSystemCPUs": "0", "cpuManagerPolicyOptions": {"align-by-socket": "true"}});
    for (fields, why) in [
        (json!({"kubeReserved": {"cpu": "500"}}), "the host has 8"),
        (json!({"systemReserved": {"memory": "30Gi"}}), "memory"),
        (json!({"topologyManagerPolicy": "restricted"}), "NUMA nodes"),
        (by_socket, "CPUManagerPolicyAlphaOptions"),
        (
            json!({"crashLoopBackOff": {"maxContainerRestartPeriod": "10s"}}),
            "KubeletCrashLoopBackOffMax",
        ),
        (json!({"podPidsLimit": 200}), "sets podPidsLimit to 100"),
    ] {
        let config = kubelet_config("k", "worker", fields);
        assert_plan_refuses(cluster, &host, &config, why);
        cluster.apply(&config);
        wait_until(
            why,
            || host.wait_for_answer("kubelet", "Unsupported"),
            |message| message.contains(why),
        );
        cluster.delete("KubeletConfig", "k");
        wait_for(|| cluster.names("NodeState").len(), 0);
    }
    assert_undisturbed(cluster, &host);
}

/// `/etc/crypttab` need not name the registers, since the disk's own header does.
fn a_disk_that_is_sealed_to_the_command_line_keeps_it(cluster: &Cluster) {
    let mut host = FixtureHost::new(cluster, "w1", "role/worker").with_grub();
    host.write("etc/crypttab", "root UUID=1 none tpm2-device=auto\n");
    let seal = |host: &FixtureHost, register: u8| {
        let metadata = json!({"tokens": {"0": {"type": "systemd-tpm2", "tpm2-pcrs": [register]}}});
        let mut header = [&b"LUKS\xba\xbe\0\x02"[..], &16384u64.to_be_bytes()].concat();
        header.resize(4096, 0);
        header.extend(metadata.to_string().bytes());
        header.resize(16384, 0);
        host.write("dev/disk/by-uuid/1", "");
        std::fs::write(host.path("dev/disk/by-uuid/1"), header).unwrap();
    };
    seal(&host, 8);
    host.restart();
    let _operator = operator(cluster, "--settle-time=0s");
    let config = machine_config("m", "worker", &["a"]);
    assert_plan_refuses(cluster, &host, &config, "would no longer unlock");
    cluster.apply(&config);
    assert_contains(&host.wait_for_answer("boot", "Unsupported"), &["/dev/disk/by-uuid/1"]);
    assert_undisturbed(cluster, &host);

    seal(&host, 7);
    cluster.apply(&machine_config("m", "worker", &["b"]));
    host.reboot();
    assert_eq!(host.read("proc/cmdline"), "quiet b");
}

fn a_cpu_that_the_same_reboot_brings_online_can_be_reserved(cluster: &Cluster) {
    const ONLINE: &str = "sys/devices/system/cpu/online";
    let (mut host, _kubelet) = host(cluster, &[]);
    host.write("sys/devices/system/cpu/present", "0-7\n");
    host.write(ONLINE, "0-1,4-7\n");
    host.restart();
    let reserve = kubelet_config("k", "worker", json!({"reservedSystemCPUs": "0-3"}));
    let edits = [machine_config("m", "worker", &["a"]), reserve];
    let _operator = apply_together(cluster, operator(cluster, ""), &edits);
    host.shut_down();
    assert!(!host.read(KUBELET).contains("reservedSystemCPUs"));
    host.write(ONLINE, "0-7\n");
    host.boot();
    wait_for(|| stage(cluster), "Stable 1");
    assert_contains(&host.read("running.yaml"), &["0-3"]);
}

fn a_link_that_is_down_is_no_verdict_on_a_kubelet(cluster: &Cluster) {
    let link = Proxy::start(cluster, Fault::None);
    let (host, kubelet) = host(cluster, &["--recovery-timeout=3s"]);
    let restart =
        format!("touch restarts; until [ -e cut ]; do sleep 0.05; done; cp {KUBELET} running.yaml");
    host.install("systemctl", &format!("[ $1 != restart ] || {{ {restart}; }}"));
    let host = host.through(&link.url).running();
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&kubelet_config("k", "worker", json!({"maxPods": 200})));
    wait_for(|| host.read("restarts"), "");
    link.set(Fault::Refuse(503));
    kubelet.set_cut_off(true);
    host.write("cut", "");

    // The applier looks twice more after its time for the kubelet has run out.
    wait_for_clock(k8s_openapi::jiff::Timestamp::now(), 5);
    let seen = kubelet.answers().len();
    wait_until("more looks", || kubelet.answers().len(), |count| *count >= seen + 2);
    kubelet.set_cut_off(false);
    link.set(Fault::None);
    wait_for(|| stage(cluster), "Stable 1");
    assert_contains(&host.read("running.yaml"), &["maxPods: 200"]);
    assert_eq!(host.calls("systemctl restart kubelet"), 1);
}

fn another_program_on_the_kubelets_port_gets_no_token(cluster: &Cluster) {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    let (host, other_program) = host(cluster, &["--recovery-timeout=3s"]);
    // The real kubelet has the second certificate of the chain, and the stand-in has the first.
    let chain = host.read(Kubelet::CERTIFICATE);
    host.write(Kubelet::CERTIFICATE, &chain[chain.rfind(BEGIN).unwrap()..]);
    let host = host.running();
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&kubelet_config("k", "worker", json!({"maxPods": 200})));
    let message = wait_for_pool(cluster, "Degraded=True/RolloutFailed");
    assert_contains(&message, &["another program has the kubelet's port"]);
    assert_eq!(other_program.answers(), [0; 0]);

    // With no certificate to go by, it is asked without a token.
    host.remove(Kubelet::CERTIFICATE);
    cluster.apply(&kubelet_config("k", "worker", json!({"maxPods": 201})));
    wait_for(|| stage(cluster), "Stable 2");
    assert_contains(&nodesmith(cluster, "verify").out, &["gets no token"]);
    assert!(other_program.answers().iter().all(|status| *status == 401));
}

fn a_kubelet_without_debugging_handlers_takes_changes(cluster: &Cluster) {
    let (host, kubelet) = host(cluster, &[]);
    host.write(KUBELET, &(host.read(KUBELET) + "enableDebuggingHandlers: false\n"));
    let host = host.running();
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&kubelet_config("k", "worker", json!({"maxPods": 200})));
    wait_for(|| stage(cluster), "Stable 1");
    assert_eq!(
        (kubelet.answers().last(), host.calls("systemctl restart kubelet")),
        (Some(&404), 1)
    );
}

fn a_later_override_of_the_kubelets_file_is_noticed(cluster: &Cluster) {
    let (host, _kubelet) = host(cluster, &[]);
    let host = host.running();
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&kubelet_config("k", "worker", json!({"maxPods": 200})));
    wait_for(|| stage(cluster), "Stable 1");
    set_flags(&host, "--max-pods=50");
    let answer = || cluster.get("NodeState", "w1")["status"]["kubelet"].to_string();
    wait_until("the override", answer, |answer| answer.contains("sets maxPods to 50"));
    wait_for(|| condition(&cluster.get("Node", "w1"), "NodeTuned")["status"].take(), "False");
}
