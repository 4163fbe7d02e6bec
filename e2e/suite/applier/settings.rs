//! Sysctls and sysfs values on a fixture host.

use crate::fixture_host::FixtureHost;
use crate::support::*;

const THP: &str = "sys/kernel/mm/transparent_hugepage/enabled";
const OWN: [(&str, &str); 8] = [
    ("proc/sys/vm/swappiness", "60"),
    ("proc/sys/kernel/pid_max", "5000"),
    ("proc/sys/fs/file-max", "100"),
    ("proc/sys/net/ipv4/conf/eth0.7/rp_filter", "1"),
    ("proc/sys/net/ipv4/tcp_rmem", "1\t2\t3"),
    ("sys/devices/a/mask", "ff"),
    ("sys/devices/b/mask", "0f"),
    (THP, "always [madvise] never"),
];
const PROFILE: &str = r#"
[variables]
low=10
[sysctl]
vm.swappiness=${low}
kernel.pid_max=>4000
fs.file-max=>200
net.ipv4.conf.eth0/7.rp_filter=2
net.ipv4.tcp_rmem="4 5 6"
[sysfs]
/sys/devices/*/mask=${f:cpulist2hex_invert:1}
[vm]
transparent_hugepages=never
"#;

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
        settings_apply_at_once_and_after_a_boot_and_go_back,
        a_ratio_that_bytes_replaced_comes_back,
        a_bad_key_is_named_and_reaches_nothing,
    ]
}

fn host(cluster: &Cluster) -> FixtureHost<'_> {
    let host = FixtureHost::new(cluster, "w1", "chosen");
    OWN.iter().for_each(|(path, value)| host.write(path, value));
    host.running()
}

fn values(host: &FixtureHost) -> String {
    OWN.map(|(path, _)| host.read(path).trim().to_owned()).join("|")
}

fn choose(cluster: &Cluster, profile: &str) {
    let mut tuning = tuning("t", "", profile);
    tuning["spec"]["recommend"] =
        json!([{"profile": "t", "priority": 1, "match": [{"label": "chosen"}]}]);
    cluster.apply(&tuning);
}

fn settings_apply_at_once_and_after_a_boot_and_go_back(cluster: &Cluster) {
    const TUNED: &str = "10|5000|200|2|4 5 6|0000000d|0000000d|never";
    let mut host = host(cluster);
    cluster.apply(&node_feature("default/w1", "w1", cpus("0-3")));
    // Only our own namespace's facts count.
    cluster.apply(&node_feature("vendor/w1", "w1", cpus("0-7")));
    cluster.apply(&ready_node("other", ""));
    let _operator = operator(cluster, "");
    choose(cluster, PROFILE);
    host.wait_for_answer("runtime", "Applied");
    assert_eq!((values(&host), cluster.names("NodeState")), (TUNED.into(), vec!["w1".to_owned()]));

    host.stop();
    OWN.iter().for_each(|(path, value)| host.write(path, &value.replace("60", "61")));
    host.boot();
    wait_for(|| values(&host), TUNED);

    // A broken profile changes nothing, and a successor still knows the host's own values.
    choose(cluster, "[sysctl]\noops");
    wait_for_condition(cluster, "NodeTuning", "t", "Valid=False/InvalidConfiguration");
    host.restart();
    assert_eq!(values(&host), TUNED);
    choose(cluster, "[sysctl]\nvm.swappiness=20");
    wait_for(|| values(&host), "20|5000|100|1|1\t2\t3|ff|0f|madvise");
    cluster.delete("NodeTuning", "t");
    wait_for(|| cluster.names("NodeState").len(), 0);
    assert_eq!(
        (&*values(&host), &*host.read("calls")),
        ("61|5000|100|1|1\t2\t3|ff|0f|madvise", "")
    );
}

fn a_ratio_that_bytes_replaced_comes_back(cluster: &Cluster) {
    const RATIO: &str = "proc/sys/vm/dirty_ratio";
    let host = host(cluster);
    host.write(RATIO, "20");
    host.write("proc/sys/vm/dirty_bytes", "0");
    let _operator = operator(cluster, "");
    choose(cluster, "[sysctl]\nvm.dirty_bytes=8192");
    host.wait_for_answer("runtime", "Applied");
    // As the kernel does when the other of the pair is set.
    host.write(RATIO, "0");
    cluster.delete("NodeTuning", "t");
    wait_for(|| cluster.names("NodeState").len(), 0);
    assert_eq!(host.read(RATIO).trim(), "20");
}

fn a_bad_key_is_named_and_reaches_nothing(cluster: &Cluster) {
    let host = host(cluster);
    host.write("etc/passwd", "root");
    std::os::unix::fs::symlink(host.root.path().join("etc"), host.root.path().join("sys/link"))
        .unwrap();
    let _operator = operator(cluster, "");
    let keys = [
        "vm.nothing",
        "vm/../../../etc/passwd",
        "vm.//.//.//.etc.passwd",
        "/etc/passwd",
        "/sys/../etc/passwd",
        "/sys/link/passwd",
    ];
    let [sysctl, sysfs] = [&keys[..3], &keys[3..]].map(|keys| keys.join("=1\n"));
    choose(
        cluster,
        &format!("[sysctl]\n{sysctl}=1\nvm.swappiness=5\nvm.odd=${{unknown}}\n[sysfs]\n{sysfs}=1"),
    );
    assert_contains(&host.wait_for_answer("runtime", "Failed"), &keys);
    assert_eq!([host.read("etc/passwd"), host.read(OWN[0].0)], ["root", "5\n"]);
    let warnings = || cluster.get("NodeTuning", "t")["status"].to_string();
    wait_until("both problems", warnings, |text| {
        text.contains("not set on w1: vm.nothing") && text.contains("line 6: a variable in vm.odd")
    });

    // Starting afresh would take our values for the host's own.
    let mut host = host;
    host.write("var/lib/nodesmith/journal.json", "{");
    host.restart();
    wait_until(
        "the journal to be named",
        || host.wait_for_answer("runtime", "Failed"),
        |text| text.contains("journal.json"),
    );
    assert_eq!(host.read("var/lib/nodesmith/journal.json"), "{");
}
