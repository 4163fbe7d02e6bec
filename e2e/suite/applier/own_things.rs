//! What a host had before us, or gets beside us, outlasts our files and arguments.

use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use rustix::fs::{XattrFlags, getxattr, setxattr};

use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::support::*;
use e2e::host_programs::UPDATE_GRUB;

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
        attributes_later_lines_and_a_packages_newer_copy_are_kept,
        what_a_host_has_already_costs_no_reboot_and_is_kept_for_the_next_boot,
        directories_links_and_masks_come_and_go,
        a_unit_is_linked_as_its_new_file_says,
        a_target_that_vanishes_undoes_no_other,
        a_pruned_pool_gives_its_hosts_back,
    ]
}

fn change(cluster: &Cluster, host: &mut FixtureHost, ignition: Value) {
    cluster.apply(&with_ignition("m", &[], ignition));
    host.reboot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
}

fn withdraw(cluster: &Cluster, host: &mut FixtureHost) {
    cluster.delete("MachineConfig", "m");
    host.reboot();
    wait_for(|| cluster.names("NodeState").len(), 0);
}

fn attributes_later_lines_and_a_packages_newer_copy_are_kept(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1");
    for (path, text) in
        [("etc/hosts", "own\n"), ("etc/fstab", "root\n"), ("etc/packaged", "# A package's.\nv1\n")]
    {
        host.write(path, text);
    }
    let hosts = host.path("etc/hosts");
    std::fs::set_permissions(&hosts, PermissionsExt::from_mode(0o640)).unwrap();
    setxattr(&hosts, "user.note", b"mine", XattrFlags::empty()).unwrap();
    let about = || {
        let mut value = [0; 4];
        getxattr(&hosts, "user.note", &mut value).unwrap();
        (value, hosts.metadata().unwrap().mode() & 0o777)
    };
    let _operator = operator(cluster, "--settle-time=0s");
    let files = |mount: &str| {
        json!({"storage": {"files": [
            {"path": "/etc/hosts", "contents": {"source": "data:,ours"}},
            {"path": "/etc/packaged", "contents": {"source": "data:,ours"}},
            {"path": "/etc/fstab", "append": [{"source": format!("data:,{mount}%0A")}]},
        ]}})
    };
    change(cluster, &mut host, files("huge"));
    assert_eq!(about(), (*b"mine", 0o644));

    host.write("etc/fstab", "root\nhuge\ndata\n");
    assert_eq!(fresh_answer(cluster, &host, "boot"), "Applied");
    change(cluster, &mut host, files("huger"));
    assert_eq!(host.read("etc/fstab"), "root\ndata\nhuger\n");

    host.write("etc/packaged", "# A package's.\nv2\n");
    assert_contains(&host.wait_for_answer("boot", "Failed"), &["/etc/packaged"]);
    host.remove("etc/packaged");
    wait_for(|| host.read("etc/packaged"), "ours");
    withdraw(cluster, &mut host);
    let texts = ["etc/hosts", "etc/fstab", "etc/packaged"].map(|path| host.read(path));
    assert_eq!(texts, ["own\n", "root\ndata\n", "# A package's.\nv2\n"]);
    assert_eq!(about(), (*b"mine", 0o640));
}

fn what_a_host_has_already_costs_no_reboot_and_is_kept_for_the_next_boot(cluster: &Cluster) {
    const ANSIBLE: &str = "etc/default/grub.d/ansible.cfg";
    let host = FixtureHost::new(cluster, "w1", "role/worker").with_grub();
    let update_grub = || {
        let mut shell = std::process::Command::new("sh");
        e2e::run(shell.args(["-c", UPDATE_GRUB]).current_dir(host.root.path())).unwrap();
    };
    host.write(ANSIBLE, "GRUB_CMDLINE_LINUX_DEFAULT='quiet iommu=pt'\n");
    update_grub();
    host.write("proc/cmdline", "quiet iommu=pt");
    host.write("etc/a", "same");
    let _applier = cluster.applier(BINARY, host.name, host.root.path()).start();
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&with_file("m", &["iommu=pt"], "/etc/a", "same"));
    host.wait_for_answer("boot", "Applied");
    wait_for_pool(cluster, "Updated=True/AsExpected");
    assert_eq!(host.read("boot/line"), "quiet iommu=pt");

    host.remove(ANSIBLE);
    update_grub();
    host.remove("etc/a");
    wait_for(|| [host.read("boot/line"), host.read("etc/a")], ["quiet iommu=pt", "same"]);
    assert_left_alone(cluster, &host);
}

fn directories_links_and_masks_come_and_go(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1").with_units();
    ["ours.service", "theirs.service"].into_iter().for_each(|unit| host.add_unit(unit));
    host.systemctl("mask theirs.service");
    host.write("etc/shared/own", "");
    symlink("/usr/share/zoneinfo/UTC", host.path("etc/localtime")).unwrap();
    let found = |host: &FixtureHost| {
        let mode = |path| host.path(path).metadata().map_or(0, |about| about.mode() & 0o777);
        format!(
            "{:o} {:o} {} {}",
            mode("etc/new/deep"),
            mode("etc/shared"),
            host.path("etc/localtime").read_link().unwrap().display(),
            host.systemctl("is-enabled ours.service theirs.service").replace('\n', " "),
        )
    };
    let own = found(&host);
    let _operator = operator(cluster, "--settle-time=0s");
    let ignition = |is_masked: bool| {
        json!({
            "storage": {
                "directories": [{"path": "/etc/new/deep", "mode": 0o700}, {"path": "/etc/shared", "mode": 0o750}],
                "links": [{"path": "/etc/localtime", "target": "/usr/share/zoneinfo/Asia/Kathmandu"}],
            },
            "systemd": {"units": [
                {"name": "ours.service", "mask": is_masked},
                {"name": "theirs.service", "mask": false, "enabled": true},
            ]},
        })
    };
    for (is_masked, state) in [(true, "masked"), (false, "disabled")] {
        change(cluster, &mut host, ignition(is_masked));
        assert_eq!(
            found(&host),
            format!("700 750 /usr/share/zoneinfo/Asia/Kathmandu {state} enabled")
        );
    }
    withdraw(cluster, &mut host);
    assert_eq!((found(&host), host.path("etc/new").exists()), (own, false));
    assert_eq!(host.read("etc/shared/own"), "");
}

fn a_unit_is_linked_as_its_new_file_says(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1").with_units();
    let _operator = operator(cluster, "--settle-time=0s");
    let links = |host: &FixtureHost| {
        Vec::from_iter(host.paths().into_iter().filter(|path| path.ends_with(".wants/a.service")))
    };
    for target in ["multi-user", "sysinit"] {
        let contents = format!("[Install]\nWantedBy={target}.target\n");
        let units = json!([{"name": "a.service", "enabled": true, "contents": contents}]);
        change(cluster, &mut host, json!({"systemd": {"units": units}}));
        assert_eq!(links(&host), [format!("etc/systemd/system/{target}.target.wants/a.service")]);
    }
    withdraw(cluster, &mut host);
    assert_eq!(links(&host), [""; 0]);
}

fn a_target_that_vanishes_undoes_no_other(cluster: &Cluster) {
    let path = |device: &str| format!("proc/sys/net/ipv4/conf/{device}/rp_filter");
    let host = grub_host(cluster, "w1");
    ["eth0", "veth1"].into_iter().for_each(|device| host.write(&path(device), "0\n"));
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&tuning("t", "worker", "[sysctl]\nnet.ipv4.conf.*.rp_filter=2"));
    host.wait_for_answer("runtime", "Applied");
    // A listing has it, and then it is gone.
    host.remove(&path("veth1"));
    symlink("gone", host.path(&path("veth1"))).unwrap();
    fresh_answer(cluster, &host, "runtime");
    host.wait_for_answer("runtime", "Applied");
    assert_eq!(host.read(&path("eth0")), "2\n");
}

fn a_pruned_pool_gives_its_hosts_back(cluster: &Cluster) {
    let mut host = FixtureHost::new(cluster, "w1", "role/gpu").with_grub().running();
    let operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&pool("gpu", &["gpu"]));
    cluster.apply(&machine_config("m", "gpu", &["a=1"]));
    host.reboot();
    wait_for_condition(cluster, "MachineConfigPool", "gpu", "Updated=True/AsExpected");
    cluster.delete("MachineConfigPool", "gpu");
    cluster.delete("MachineConfig", "m");
    host.reboot();
    wait_for(|| cluster.names("NodeState").len(), 0);
    wait_for(|| host.path("var/lib/nodesmith").exists(), false);
    assert_eq!(host.read("proc/cmdline"), "quiet");
    drop(operator);
    let _prune = cluster.operator(BINARY).args(["--prune"]).spawn();
    wait_for(|| condition(&cluster.get("Node", "w1"), "NodeTuned"), Value::Null);
}
