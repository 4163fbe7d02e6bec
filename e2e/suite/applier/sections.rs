//! A profile's sections beside `[sysctl]` and `[sysfs]`, and its stock values, on a fixture host.

use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::support::*;

const GOVERNOR: &str = "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor";
const NO_FILE: &str = "(absent)";

/// Each file, as the host has it and as [`PROFILE`] makes it.
const FILES: [(&str, &str, &str); 16] = [
    (GOVERNOR, "powersave", "performance"),
    ("sys/devices/system/cpu/cpu0/power/energy_perf_bias", "6", "0"),
    ("sys/block/sda/queue/read_ahead_kb", "128", "4096"),
    ("sys/block/sdb/queue/read_ahead_kb", "128", "128"),
    ("sys/class/net/eth0/mtu", "1500", "9000"),
    ("sys/class/net/veth1/mtu", "1500", "1500"),
    ("sys/fs/selinux/avc/cache_threshold", "512", "8192"),
    ("proc/irq/7/smp_affinity", "0000000f", "00000003"),
    ("proc/irq/9/smp_affinity", "0000000f", "00000002"),
    ("etc/default/irqbalance", "A=1", "A=1\n# Added by nodesmith.\nIRQBALANCE_BANNED_CPULIST=2-3"),
    ("etc/modprobe.d/zz-nodesmith-sctp.conf", NO_FILE, "options sctp a=1"),
    ("proc/sys/net/sctp/rto_min", NO_FILE, "500"),
    (
        "etc/systemd/system.conf.d/50-nodesmith.conf",
        NO_FILE,
        "[Manager]\nCPUAffinity=\nCPUAffinity=0 1",
    ),
    ("run/units/stalld", NO_FILE, ""),
    ("run/units/nodesmith-cpu-latency.service", NO_FILE, ""),
    ("run/units/nodesmith-timestamps.socket", NO_FILE, ""),
];
const PROFILE: &str = "
[sysctl]
net.sctp.rto_min=500
[modules]
sctp=+r a=1
[cpu]
governor=schedutil|performance
energy_perf_bias=performance
force_latency=cstate.id:1|3
[disk]
devices=!sdb
readahead=>4096
[net]
mtu=9000
[selinux]
avc_cache_threshold=8192
[scheduler]
isolated_cores=2-3
[irq]
devices=irq9
affinity=1
[irqbalance]
banned_cpus=2,3
[systemd]
cpu_affinity=0-1
[service]
service.stalld=start,enable
[rtentsk]
";
const MODPROBE: &str = "if [ $1 = -r ]; then rm -r sys/module/$2 proc/sys/net/$2; else mkdir -p sys/module/$1 proc/sys/net/$1; echo 1000 >proc/sys/net/$1/rto_min; fi";

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
        every_section_is_set_watched_and_undone,
        a_missing_stock_value_is_passed_over_and_a_users_own_is_not,
        a_deferred_change_waits_for_a_reboot,
        the_provider_and_the_hosts_sysctl_files_have_their_say,
    ]
}

fn every_section_is_set_watched_and_undone(cluster: &Cluster) {
    let mut host = FixtureHost::new(cluster, "w1", LINUX).with_units();
    host.add_unit("stalld.service");
    FILES
        .iter()
        .filter(|(_, own, _)| *own != NO_FILE)
        .for_each(|(path, own, _)| host.write(path, own));
    for (path, text) in [
        ("sys/devices/system/cpu/online", "0-3"),
        (
            "sys/devices/system/cpu/cpu0/cpufreq/scaling_available_governors",
            "powersave performance",
        ),
        ("sys/devices/system/cpu/cpu0/cpuidle/state1/latency", "2"),
        ("sys/class/net/eth0/device/vendor", "0x8086"),
        ("dev/cpu_dma_latency", ""),
    ] {
        host.write(path, text);
    }

    host.install("modprobe", MODPROBE);
    host.restart();
    let values = |host: &FixtureHost| FILES.map(|(path, ..)| host.read(path).trim().to_owned());
    let _operator = operator(cluster, "");
    cluster.apply(&tuning("t", "worker", PROFILE));
    host.wait_for_answer("runtime", "Applied");
    assert_eq!(values(&host), FILES.map(|(.., tuned)| tuned));
    assert_eq!(host.systemctl("is-enabled stalld"), "enabled");
    assert_contains(
        &host.read("run/systemd/system/nodesmith-cpu-latency.service"),
        &["0x00000002"],
    );

    // The unit that holds the latency goes on through a restart of the applier.
    host.restart();
    host.write(GOVERNOR, "powersave");
    assert_contains(
        &host.wait_for_answer("runtime", "Failed"),
        &["governor: something else has changed it"],
    );
    assert_eq!(host.calls("systemctl restart nodesmith-cpu-latency"), 1);

    cluster.delete("NodeTuning", "t");
    wait_for(|| cluster.names("NodeState").len(), 0);
    assert_eq!(values(&host), FILES.map(|(_, own, _)| own));
    assert_eq!(host.systemctl("is-enabled stalld"), "disabled");
}

fn a_missing_stock_value_is_passed_over_and_a_users_own_is_not(cluster: &Cluster) {
    const WATCHES: &str = "proc/sys/fs/inotify/max_user_watches";
    let host = grub_host(cluster, "w1");
    host.write(WATCHES, "8192");
    let _operator = operator(cluster, "");
    cluster.apply(&tuning("t", "worker", "[main]\ninclude=openshift-node"));
    assert_eq!(host.wait_for_answer("runtime", "Applied"), "");
    assert_eq!([WATCHES, SWAPPINESS].map(|path| host.read(path)), ["65536\n", "10\n"]);
    cluster.apply(&tuning(
        "t",
        "worker",
        "[main]\ninclude=openshift-node\n[cpu]\ngovernor=performance",
    ));
    assert_contains(
        &host.wait_for_answer("runtime", "Failed"),
        &["governor: this kernel has no such setting"],
    );
}

fn a_deferred_change_waits_for_a_reboot(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1");
    let _operator = operator(cluster, "");
    let apply = |value: u32| {
        let mut tuning = tuning("t", "worker", &format!("[sysctl]\nvm.swappiness={value}"));
        tuning["metadata"]["annotations"] = map("tuned.openshift.io/deferred=update");
        cluster.apply(&tuning);
    };
    apply(1);
    wait_for(|| host.read(SWAPPINESS), "1\n");
    apply(2);
    assert_contains(&host.wait_for_answer("runtime", "Pending"), &["deferred"]);
    assert_eq!((&*host.read(SWAPPINESS), host.is_cordoned()), ("1\n", false));
    host.boot();
    wait_for(|| host.read(SWAPPINESS), "2\n");
}

fn the_provider_and_the_hosts_sysctl_files_have_their_say(cluster: &Cluster) {
    const OTHER: &str = "proc/sys/vm/other";
    let host = grub_host(cluster, "w1");
    host.write(OTHER, "0\n");
    host.write("etc/sysctl.d/own.conf", "vm.swappiness = 60\n");
    cluster.patch("Node", "w1", json!({"spec": {"providerID": "gce://project/zone/w1"}}));
    let _operator = operator(cluster, "");
    let mut tuning = tuning("t", "worker", "[main]\ninclude=openshift\n[sysctl]\nvm.swappiness=5");
    tuning["spec"]["profile"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "provider-gce", "data": "[sysctl]\nvm.other=7"}));
    for (does_host_win, expected) in [(false, "5\n"), (true, "60\n")] {
        tuning["spec"]["recommend"][0]["operand"] =
            json!({"tunedConfig": {"reapply_sysctl": does_host_win}});
        cluster.apply(&tuning);
        wait_for(|| [SWAPPINESS, OTHER].map(|path| host.read(path)), [expected, "7\n"]);
    }
}
