//! Changes that could cost a host its own files, its services or its boot.

use std::os::unix::fs::PermissionsExt;

use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::kubeadm::{self, KUBELET};
use crate::rollout::trial_boot;
use crate::support::*;

/// As systemd on Debian, where `chronyd.service` is an alias of the enabled `chrony.service`.
const SYSTEMCTL_WITH_ALIAS: &str = r#"
case "$1 $2" in
"is-enabled chronyd.service") echo alias ;;
"is-enabled chrony.service") echo enabled ;;
"show chronyd.service") echo Id=chrony.service ;;
"enable chronyd.service") exit 1 ;;
esac"#;

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
        an_alias_of_a_unit_is_never_enabled_or_disabled,
        a_trial_boot_needs_no_more_of_a_password_than_the_default_entry,
        a_start_that_outlasts_its_command_is_not_restarted,
        a_read_only_path_is_refused_before_the_drain,
        the_hosts_own_files_outlast_both_journals,
        one_eviction_threshold_leaves_the_others_on,
        contents_in_the_wrong_field_show_nowhere,
    ]
}

fn an_alias_of_a_unit_is_never_enabled_or_disabled(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1");
    host.install("systemctl", SYSTEMCTL_WITH_ALIAS);
    let _operator = operator(cluster, "--settle-time=0s");
    let set_enabled = |is_enabled| {
        let units = json!([{"name": "chronyd.service", "enabled": is_enabled}]);
        cluster.apply(&with_ignition("m", &[], json!({"systemd": {"units": units}})));
    };
    set_enabled(false);
    assert_contains(&host.wait_for_answer("boot", "Unsupported"), &["alias of chrony.service"]);
    assert_left_alone(cluster, &host);

    set_enabled(true);
    host.reboot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
    cluster.delete("MachineConfig", "m");
    wait_for(|| cluster.names("NodeState").len(), 0);
    assert_eq!([host.calls("systemctl enable"), host.calls("systemctl disable")], [0, 0]);
}

fn a_trial_boot_needs_no_more_of_a_password_than_the_default_entry(cluster: &Cluster) {
    let mut host = trial_boot::host(cluster, "w1", "/dev/sda1");
    let head = "menuentry 'Debian' --class os --unrestricted $menuentry_id_option 'simple' {";
    host.write(
        "boot/grub/grub.cfg",
        &host.read("boot/grub/grub.cfg").replace("menuentry a {", head),
    );
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, json!({"trialBoot": "Required"}));
    cluster.apply(&boot_tuning("t", "a"));
    host.shut_down();
    assert_contains(
        &host.read("boot/grub/custom.cfg"),
        &["--id nodesmith-trial --unrestricted {\n"],
    );
}

fn a_start_that_outlasts_its_command_is_not_restarted(cluster: &Cluster) {
    let host = FixtureHost::new(cluster, "w1", LINUX).with_flags(&["--command-timeout=1s"]);
    let _kubelet = kubeadm::with_kubelet(cluster, &host, KUBELET);
    host.install("systemctl", "[ $1 != restart ] || { echo >>restarts; sleep 600; }");
    let host = host.running();
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&kubelet_config("k", "worker", json!({"maxPods": 250})));
    let journal = || host.read("var/lib/nodesmith/journal.json");
    wait_until("the start to count", journal, |text| text.contains(r#""hasRestarted": true"#));
    host.write("next.yaml", &host.read(KUBELET));
    std::fs::rename(host.root.path().join("next.yaml"), host.root.path().join("running.yaml"))
        .unwrap();
    wait_for_condition(cluster, "KubeletConfig", "k", "Applied=True/AsExpected");
    assert_eq!(host.read("restarts"), "\n");
}

fn a_read_only_path_is_refused_before_the_drain(cluster: &Cluster) {
    let host = FixtureHost::new(cluster, "w1", LINUX).with_grub();
    host.write("usr/share/own", "");
    // The applier runs in a mount namespace of its own, where that folder is read-only.
    let folder = host.root.path().join("usr/share");
    let mount = format!("mount --bind -o ro {0} {0}", folder.display());
    let script = format!(
        "#!/bin/sh\nPATH=/usr/bin:/bin exec unshare -rm sh -c '{mount} && exec \"$0\" \"$@\"' {BINARY} \"$@\"\n"
    );
    host.write("applier", &script);
    let wrapper = host.root.path().join("applier");
    std::fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o755)).unwrap();
    let mut host = host.with_binary(&wrapper).running();
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&with_file("m", &[], "/usr/share/tool/tool.conf", "a"));
    assert_contains(&host.wait_for_answer("boot", "Unsupported"), &["tool.conf", "Read-only"]);
    assert_left_alone(cluster, &host);

    cluster.apply(&with_file("m", &[], "/etc/tool.conf", "a"));
    host.reboot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
}

fn the_hosts_own_files_outlast_both_journals(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1");
    host.write("etc/own", "own\n");
    host.write("etc/list", "first\n");
    let files = json!([
        {"path": "/etc/own", "contents": {"source": "data:,ours"}},
        {"path": "/etc/new", "contents": {"source": "data:,ours"}},
        {"path": "/etc/list", "append": [{"source": "data:,second"}]},
    ]);
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&with_ignition("m", &[], json!({"storage": {"files": files}})));
    host.reboot();
    wait_for_pool(cluster, "Updated=True/AsExpected");

    host.stop();
    host.remove("var/lib/nodesmith/journal.json");
    host.remove("var/lib/nodesmith/journal.copy.json");
    host.restart();
    assert_eq!(fresh_answer(cluster, &host, "boot"), "Applied");
    assert_eq!(host.read("etc/list"), "first\nsecond");

    cluster.delete("MachineConfig", "m");
    host.reboot();
    let found = ["etc/own", "etc/list", "etc/new"].map(|path| host.read(path));
    assert_eq!(found, ["own\n", "first\n", "(absent)"]);
}

fn one_eviction_threshold_leaves_the_others_on(cluster: &Cluster) {
    let host = FixtureHost::new(cluster, "w1", LINUX);
    let _kubelet = kubeadm::with_kubelet(cluster, &host, KUBELET);
    let (own, host) = (host.read(KUBELET), host.running());
    let _operator = operator(cluster, "--settle-time=0s");
    let fields = json!({"evictionHard": {"memory.available": "750Mi"}});
    cluster.apply(&kubelet_config("k", "worker", fields));
    wait_for_condition(cluster, "KubeletConfig", "k", "Applied=True/AsExpected");
    let expected = map("memory.available=750Mi nodefs.available=10% nodefs.inodesFree=5% \
         imagefs.available=15% imagefs.inodesFree=5%");
    assert_eq!(read(host.root.path().join(KUBELET))[0]["evictionHard"], expected);
    cluster.delete("KubeletConfig", "k");
    wait_for(|| host.read(KUBELET), own);
}

fn contents_in_the_wrong_field_show_nowhere(cluster: &Cluster) {
    let _host = grub_host(cluster, "w1");
    let operator = operator(cluster, "--settle-time=0s");
    for (contents, words) in [
        (json!("data:,hunter2"), "invalid type: string"),
        (json!({"data:,hunter2": ""}), "unknown field"),
    ] {
        let files = json!([{"path": "/etc/a", "contents": contents}]);
        cluster.apply(&with_ignition("m", &[], json!({"storage": {"files": files}})));
        wait_for_event(cluster, "worker", words);
    }
    let told = json!([cluster.list("Event"), cluster.list("MachineConfigPool"), operator.log()]);
    assert!(!told.to_string().contains("hunter2"), "{told}");
}
