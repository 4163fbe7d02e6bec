//! What changes on a host behind the applier's back, and how failures show.

use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::rollout::pool::stage;
use crate::shell::Shell;
use crate::support::*;

const DROP_IN: &str = "etc/default/grub.d/zz-nodesmith.cfg";

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
        a_changed_sysctl_is_reported_and_set_again_on_request,
        a_new_file_that_fits_a_pattern_gets_its_value,
        a_boot_loader_gets_lost_arguments_back_without_a_reboot,
        arguments_are_withdrawn_without_a_journal,
        a_failure_on_nodes_shows_everywhere,
        a_boot_that_no_applier_has_seen_does_not_count,
    ]
}

fn tuned_host(cluster: &Cluster) -> FixtureHost<'_> {
    let mut host = grub_host(cluster, "w1");
    cluster.apply(&boot_tuning("t", "mitigations=off"));
    host.reboot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
    host
}

fn a_changed_sysctl_is_reported_and_set_again_on_request(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    let _operator = operator(cluster, "");
    cluster.apply(&tuning("t", "worker", "[sysctl]\nvm.swappiness=1"));
    // Before that, it would fail the revision.
    wait_for(|| stage(cluster), "Stable 1");
    host.write(SWAPPINESS, "33\n");
    let message = wait_for_condition(cluster, "NodeTuning", "t", "Degraded=True/NodeFailed");
    assert_contains(&message, &["w1", "vm.swappiness: something else has changed it to 33"]);
    assert_eq!(host.read(SWAPPINESS), "33\n");

    cluster.patch("NodeTuning", "t", json!({"spec": {"onDrift": "Reapply"}}));
    let message = wait_for_condition(cluster, "NodeTuning", "t", "Degraded=False/HasWarnings");
    assert_contains(&message, &["vm.swappiness", "set again"]);
    assert_eq!(host.read(SWAPPINESS), "1\n");
    cluster.delete("NodeTuning", "t");
    wait_for(|| host.read(SWAPPINESS), "60\n");
}

fn a_new_file_that_fits_a_pattern_gets_its_value(cluster: &Cluster) {
    const FILE: &str = "sys/block/sda/queue/nr_requests";
    let host = grub_host(cluster, "w1");
    let _operator = operator(cluster, "");
    cluster.apply(&tuning("t", "worker", "[sysfs]\n/sys/block/*/queue/nr_requests=8"));
    // Mixed hardware is no failure.
    assert_eq!(host.wait_for_answer("runtime", "Applied"), "");
    wait_for(|| stage(cluster), "Stable 1");
    // It comes, and is then made anew.
    for _ in 0..2 {
        host.write(FILE, "64\n");
        wait_for(|| host.read(FILE), "8\n");
        fresh_answer(cluster, &host, "runtime");
        host.wait_for_answer("runtime", "Applied");
    }
    // That it goes back once more looks like another program's work.
    host.write(FILE, "64\n");
    assert_contains(&host.wait_for_answer("runtime", "Failed"), &[FILE]);
    assert_eq!(host.read(FILE), "64\n");
}

fn a_boot_loader_gets_lost_arguments_back_without_a_reboot(cluster: &Cluster) {
    let _operator = operator(cluster, "--settle-time=0s");
    let host = tuned_host(cluster);
    host.write("boot/line", "quiet");
    host.remove(DROP_IN);
    wait_for(|| host.read("boot/line"), "quiet mitigations=off");
    assert_eq!(fresh_answer(cluster, &host, "boot"), "Applied");
    assert_eq!((host.is_cordoned(), host.calls("systemctl reboot")), (false, 1));
}

fn arguments_are_withdrawn_without_a_journal(cluster: &Cluster) {
    let _operator = operator(cluster, "--settle-time=0s");
    for lost in [&["journal.json"][..], &["journal.json", "journal.copy.json"]] {
        let mut host = tuned_host(cluster);
        host.stop();
        lost.iter().for_each(|name| host.remove(&format!("var/lib/nodesmith/{name}")));
        host.restart();
        cluster.delete("NodeTuning", "t");
        host.reboot();
        wait_for(|| cluster.names("NodeState").len(), 0);
        assert_eq!([host.read("proc/cmdline"), host.read(DROP_IN)], ["quiet", "(absent)"]);
        cluster.delete("Node", "w1");
    }
}

fn a_failure_on_nodes_shows_everywhere(cluster: &Cluster) {
    let _hosts = ["w1", "w2"].map(|name| grub_host(cluster, name));
    let operator = operator(cluster, "");
    let gauges = || {
        ["degraded", "failed_nodes"].map(|name| {
            operator.metric(&format!(r#"nodesmith_object_{name}{{kind="NodeTuning",name="t"}}"#))
        })
    };
    cluster.apply(&tuning("t", "worker", "[sysctl]\nvm.swapiness=1"));
    wait_for(gauges, [Some(1.0); 2]);
    let message = || wait_for_condition(cluster, "NodeTuning", "t", "Degraded=True/NodeFailed");
    wait_until("the canary", message, |message| message.contains("not set on w1: vm.swapiness"));
    assert_contains(&Shell::on(cluster).run(&["status"]).out, &["vm.swapiness"]);
    cluster.apply(&tuning("t", "worker", "[sysctl]\nvm.swappiness=1"));
    wait_for(gauges, [Some(0.0); 2]);
    cluster.delete("NodeTuning", "t");
    wait_for(gauges, [None; 2]);
}

fn a_boot_that_no_applier_has_seen_does_not_count(cluster: &Cluster) {
    let _operator = operator(cluster, "--settle-time=0s");
    let mut host = tuned_host(cluster);
    host.boot_without_applier();
    assert_contains(&wait_for_pool(cluster, "Updated=False/NoApplier"), &["w1"]);
    host.restart();
    wait_for_pool(cluster, "Updated=True/AsExpected");
    assert_eq!(host.calls("systemctl reboot"), 1);
}
