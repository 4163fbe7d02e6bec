//! Host commands that are refused, hang, or must not be run twice.

use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::support::*;
use e2e::host_programs::UPDATE_GRUB;

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
        a_refused_reboot_leaves_nothing_in_the_boot_loader,
        a_restarted_applier_does_not_ask_for_the_reboot_again,
        a_hung_command_is_killed_with_its_children,
        an_uncordon_during_a_slow_boot_loader_stops_the_reboot,
        a_reboot_that_never_comes_is_reported_even_without_its_claim,
    ]
}

fn a_refused_reboot_leaves_nothing_in_the_boot_loader(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1");
    host.install("systemctl", r#"[ "$1" != reboot ] || { echo inhibited >&2; exit 1; }"#);
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&boot_tuning("t", "a"));
    assert_contains(&host.wait_for_answer("boot", "Failed"), &["inhibited"]);
    assert_eq!(host.read("boot/line"), "quiet");

    // The pause keeps the withdrawal from reaching the host before an unrelated reboot.
    set_paused(cluster, true);
    settle_rollout(cluster);
    cluster.delete("NodeTuning", "t");
    host.boot();
    assert_eq!(host.read("proc/cmdline"), "quiet");
}

fn a_restarted_applier_does_not_ask_for_the_reboot_again(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1");
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&boot_tuning("t", "a"));
    wait_for(|| host.has_asked_for_reboot(), true);
    // The second answer follows the pass that ran the command.
    fresh_answer(cluster, &host, "boot");
    host.restart();
    assert_eq!(fresh_answer(cluster, &host, "boot"), "Applying");
    settle_rollout(cluster);
    assert_eq!((host.calls("systemctl reboot"), host.is_cordoned()), (1, true));
    host.boot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
    assert_eq!(host.read("proc/cmdline"), "quiet a");
}

fn a_hung_command_is_killed_with_its_children(cluster: &Cluster) {
    let host = FixtureHost::new(cluster, "w1", "").with_grub();
    host.write(SWAPPINESS, "60\n");
    // The child outlasts the test's patience, and still ends by itself if nothing kills it.
    host.install("update-grub", "sleep 240 & echo $$ $! >>hung; wait");
    let host = host.with_flags(&["--command-timeout=3s"]).running();
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&boot_tuning("t", "a"));
    let message = host.wait_for_answer("boot", "Failed");
    assert_contains(&message, &["update-grub", "did not finish within"]);

    let hung = host.read("hung");
    let ids = Vec::from_iter(hung.split_whitespace().map(|id| id.parse::<u32>().unwrap()));
    // A killed process that nobody has reaped yet has an empty command line.
    let is_alive =
        |id: &&u32| std::fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|line| !line.is_empty());
    wait_for(|| ids.iter().filter(is_alive).count(), 0);

    cluster.apply(&tuning("t", "worker", "[bootloader]\ncmdline=a\n[sysctl]\nvm.swappiness=1"));
    wait_for(|| host.read(SWAPPINESS).trim().to_owned(), "1");
    assert_eq!(host.calls("systemctl reboot"), 0);
}

fn an_uncordon_during_a_slow_boot_loader_stops_the_reboot(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    host.install(
        "update-grub",
        &format!("touch begun; while [ ! -e go ]; do sleep 0.1; done\n{UPDATE_GRUB}"),
    );
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&boot_tuning("t", "a"));
    wait_for(|| host.read("begun"), "");
    cluster.run("kubectl", &["uncordon", "w1"]).unwrap();
    add_guarded_pod(cluster, "guarded", "w1");
    wait_for(|| cluster.get("NodeState", "w1")["spec"]["permit"].is_null(), true);
    host.write("go", "");
    wait_for_pool(cluster, "Updating=True/DrainBlocked");
    assert_eq!((host.read("boot/line").trim(), host.calls("systemctl reboot")), ("quiet", 0));
}

fn a_reboot_that_never_comes_is_reported_even_without_its_claim(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    let _operator = operator(cluster, "--settle-time=0s --reboot-timeout=1s");
    cluster.apply(&boot_tuning("t", "a"));
    wait_for(|| host.has_asked_for_reboot(), true);
    let freed = json!({"annotations": {"nodesmith.io/disruption": null}});
    cluster.patch("Node", "w1", json!({"metadata": freed, "spec": {"unschedulable": false}}));
    wait_for(|| host.is_cordoned(), true);
    assert_contains(
        &wait_for_pool(cluster, "NodeDegraded=True/NodeFailed"),
        &["w1", "has not come back"],
    );
}
