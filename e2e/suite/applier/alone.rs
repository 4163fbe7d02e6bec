//! What a fixture host does with no API server and no applier. `make e2e-reboot` shows that systemd starts it.

use e2e::host_programs::UPDATE_GRUB;
use e2e::{Fault, Proxy};

use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::kubeadm::{self, KUBELET};
use crate::rollout::pool::{
    FILE, apply_together, config, nodesmith, play_until, settings, stage, steer, sysctl_tuning,
};
use crate::shell::{Output, Shell};
use crate::support::*;

const PROGRAM: &str = "var/lib/nodesmith/bin/nodesmith";

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
        a_host_boots_tuned_keeps_its_kit_current_and_ends_with_nothing_of_ours,
        a_host_that_is_cut_off_after_its_reboot_puts_all_back,
        a_live_change_that_cuts_the_link_is_undone,
        a_kubelet_change_that_nobody_confirms_is_undone,
        a_host_that_keeps_crashing_goes_back_once,
        a_sick_node_is_not_confirmed_for_losing_its_policy_or_its_pool,
        a_host_that_had_the_files_already_recovers_from_its_fall_back,
        a_change_that_twice_takes_the_host_down_midway_has_failed,
        a_way_back_that_fails_is_finished_once_it_can_be,
        a_reboot_and_a_kubelet_change_go_back_together,
        without_a_trial_the_first_boot_is_tuned_too,
        an_undo_that_is_cut_off_midway_leaves_one_revision_and_is_tried_again,
        an_undo_that_fails_once_is_tried_again,
        what_a_lost_node_state_has_left_is_reported_and_goes_on_request,
    ]
}

/// Runs `nodesmith host`, with no kubeconfig.
pub fn on_host(host: &FixtureHost, line: &str) -> Output {
    let line = format!("host {line} --host-root {}", host.root.path().display());
    Shell::new().run(&Vec::from_iter(line.split(' ')))
}

fn a_host_boots_tuned_keeps_its_kit_current_and_ends_with_nothing_of_ours(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1").with_units();
    ["etc/hostname", "var/lib/own"].into_iter().for_each(|path| host.write(path, "w1"));
    let own = host.paths();
    let operator = operator(cluster, "--settle-time=0s");
    let edits = [sysctl_tuning("5"), config("m", "a=1", FILE, "good")];
    let _operator = apply_together(cluster, operator, &edits);
    play_until(cluster, std::slice::from_mut(&mut host), "Stable 1");
    cluster.apply(&sysctl_tuning("7"));
    wait_for(|| (stage(cluster), host.has_timer()), ("Stable 2".into(), false));

    // Another release's program is replaced.
    host.stop();
    host.write(PROGRAM, "#!/bin/sh\n");
    host.restart();
    let size = |path: &std::path::Path| path.metadata().unwrap().len();
    wait_for(|| size(&host.path(PROGRAM)), size(BINARY.as_ref()));

    host.stop();
    host.write(SWAPPINESS, "60\n");
    host.boot_without_applier();
    assert_eq!(settings(&host), "quiet a=1, good, 7");

    // Nothing that goes wrong there fails the unit.
    let journal =
        ["journal.json", "journal.copy.json"].map(|name| format!("var/lib/nodesmith/{name}"));
    let texts = journal.clone().map(|path| host.read(&path));
    journal.iter().for_each(|path| host.write(path, "{"));
    let spoilt = on_host(&host, "boot");
    assert!(spoilt.code == 0 && spoilt.err.contains("journal"), "{spoilt:?}");
    journal.iter().zip(texts).for_each(|(path, text)| host.write(path, &text));

    host.restart();
    set_paused(cluster, true);
    cluster.delete("NodeTuning", "t");
    cluster.delete("MachineConfig", "m");
    set_paused(cluster, false);
    reboot_until(std::slice::from_mut(&mut host), |_| cluster.names("NodeState").is_empty());
    wait_for(|| host.paths(), own);
    assert_eq!(settings(&host), "quiet, (absent), 60");
}

/// Its loader has no one-time entry.
fn a_host_that_is_cut_off_after_its_reboot_puts_all_back(cluster: &Cluster) {
    let mut hosts = ["w1", "w2"].map(|name| grub_host(cluster, name).with_units());
    hosts.iter().for_each(|host| host.add_unit("network.service"));
    hosts.iter().for_each(|host| drop(host.systemctl("enable network")));
    let operator = operator(cluster, "--settle-time=0s");
    let operator =
        apply_together(cluster, operator, &[sysctl_tuning("5"), config("m", "a=1", FILE, "good")]);
    play_until(cluster, &mut hosts, "Stable 1");

    let mut bad = config("m", "a=2", FILE, "bad");
    bad["spec"]["config"]["systemd"] =
        json!({"units": [{"name": "network.service", "enabled": false}]});
    let _operator = apply_together(cluster, operator, &[sysctl_tuning("9"), bad]);
    let [first, second] = &mut hosts;
    first.shut_down();
    first.write(SWAPPINESS, "60\n");
    first.boot_without_applier();
    let found = |host: &FixtureHost| {
        format!("{}, {}", settings(host), host.systemctl("is-enabled network"))
    };
    assert_eq!(found(first), "quiet a=2, bad, 9, disabled");
    assert_contains(&on_host(first, "verify").out, &["on trial"]);

    first.end_trial();
    assert!(first.has_asked_for_reboot());
    first.write(SWAPPINESS, "60\n");
    first.boot_without_applier();
    assert_eq!(found(first), "quiet a=1, good, 5, enabled");
    assert_eq!((first.has_timer(), first.has_asked_for_reboot()), (false, false));
    assert_eq!(on_host(first, "fall-back").out, "Nothing is on trial.\n");

    first.restart();
    let message = wait_for_pool(cluster, "Degraded=True/RolloutFailed");
    assert_contains(&message, &["node w1", "not confirmed within 15m", "gone back"]);
    wait_for(|| first.is_cordoned(), false);
    assert_left_alone(cluster, second);
    assert_eq!([found(first), found(second)], ["quiet a=1, good, 5, enabled"; 2]);

    cluster.apply(&config("m", "a=3", FILE, "better"));
    play_until(cluster, &mut hosts, "Stable 3");
    assert_eq!(hosts.each_ref().map(found), ["quiet a=3, better, 5, enabled"; 2]);
}

fn a_live_change_that_cuts_the_link_is_undone(cluster: &Cluster) {
    let link = Proxy::start(cluster, Fault::None);
    let first = FixtureHost::new(cluster, "w1", "role/worker").through(&link.url);
    first.write(SWAPPINESS, "60\n");
    // Loading the module takes until the test has cut the link.
    first.install(
        "modprobe",
        "if [ $1 = -r ]; then rm -r sys/module/$2; else mkdir -p sys/module/$1; until [ -e cut ]; do sleep 0.05; done; fi",
    );
    let (first, second) = (first.running(), grub_host(cluster, "w2"));
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&sysctl_tuning("5"));
    wait_for(|| (stage(cluster), first.has_timer()), ("Stable 1".into(), false));

    cluster.apply(&tuning("t", "worker", "[sysctl]\nvm.swappiness=9\n[modules]\nbad=+r"));
    wait_for(|| first.path("sys/module/bad").exists(), true);
    link.set(Fault::Refuse(503));
    first.write("cut", "");
    wait_for(|| first.read(SWAPPINESS), "9\n");
    first.end_trial();
    assert_eq!((&*first.read(SWAPPINESS), first.has_timer()), ("5\n", false));

    link.set(Fault::None);
    assert_contains(
        &wait_for_pool(cluster, "Degraded=True/RolloutFailed"),
        &["node w1", "gone back"],
    );
    assert_left_alone(cluster, &second);
    assert_eq!([first.read(SWAPPINESS), second.read(SWAPPINESS)], ["5\n"; 2]);
    assert_eq!((first.calls("modprobe bad"), first.has_asked_for_reboot()), (1, false));
}

/// The policy waits for a condition of `w1` that is not reported again.
fn never_confirm(cluster: &Cluster) {
    let fine =
        json!({"type": "Fine", "status": "True", "lastHeartbeatTime": "2020-01-01T00:00:00Z"});
    cluster.patch_status(
        "Node",
        "w1",
        json!({"conditions": [{"type": "Ready", "status": "True"}, fine]}),
    );
    set_policy(cluster, json!({"health": {"nodeConditions": [{"type": "Fine"}]}}));
}

fn a_kubelet_change_that_nobody_confirms_is_undone(cluster: &Cluster) {
    let mut host = FixtureHost::new(cluster, "w1", "role/worker");
    let _kubelet = kubeadm::with_kubelet(cluster, &host, KUBELET);
    let own = host.read(KUBELET);
    host.restart();
    let _operator = operator(cluster, "--settle-time=0s");
    never_confirm(cluster);
    cluster.apply(&kubelet_config("k", "worker", json!({"maxPods": 7})));
    host.wait_for_answer("kubelet", "Applied");
    assert_contains(&host.read("running.yaml"), &["maxPods: 7"]);
    host.stop();
    host.end_trial();
    assert_eq!([host.read(KUBELET), host.read("running.yaml")], [&*own; 2]);
    assert_eq!((host.has_timer(), host.has_asked_for_reboot()), (false, false));
    host.restart();
    assert_contains(&wait_for_pool(cluster, "Degraded=True/RolloutFailed"), &["gone back"]);
    assert_eq!(host.calls("systemctl restart kubelet"), 2);
}

fn a_host_that_keeps_crashing_goes_back_once(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1");
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&config("m", "a=1", FILE, "bad"));
    host.shut_down();
    let lines = [(); 5].map(|()| {
        host.boot_without_applier();
        host.read("proc/cmdline")
    });
    assert_eq!(lines, ["quiet a=1", "quiet a=1", "quiet a=1", "quiet", "quiet"]);
    assert_eq!((&*host.read(FILE), host.calls("systemctl reboot")), ("(absent)", 2));
    host.restart();
    assert_contains(&wait_for_pool(cluster, "Degraded=True/RolloutFailed"), &["kept rebooting"]);
}

fn a_change_that_twice_takes_the_host_down_midway_has_failed(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1");
    // It hangs on the new argument, for as long as the applier that runs it lives.
    let hang = "if grep -qs a=1 etc/default/grub.d/*; then touch midway; while kill -0 $PPID; do sleep 0.1; done; exit 1; fi";
    host.install("update-grub", &[hang, UPDATE_GRUB].concat());
    let edits = [sysctl_tuning("9"), config("m", "a=1", FILE, "bad")];
    let _operator = apply_together(cluster, operator(cluster, ""), &edits);
    for _ in 0..2 {
        wait_for(|| host.read("midway"), "");
        host.remove("midway");
        host.stop();
        host.write(SWAPPINESS, "60\n");
        host.boot_without_applier();
        // That boot has had the new file.
        assert!(host.has_asked_for_reboot());
        host.boot();
    }
    assert_contains(&wait_for_pool(cluster, "Degraded=True/RolloutFailed"), &["went down twice"]);
    wait_for(|| (settings(&host), host.is_cordoned()), ("quiet, (absent), 60".into(), false));
}

/// A damaged journal does not stop it either.
fn a_way_back_that_fails_is_finished_once_it_can_be(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1");
    host.install("update-grub", &["[ ! -e broken ] || exit 1", UPDATE_GRUB].concat());
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&config("m", "a=1", FILE, "bad"));
    host.shut_down();
    host.boot_without_applier();
    host.write("broken", "");
    host.write("var/lib/nodesmith/journal.json", "{");
    assert_contains(&on_host(&host, "fall-back").err, &["it cannot go back", "update-grub"]);
    host.boot_without_applier();
    assert_eq!(
        (settings(&host), host.has_asked_for_reboot()),
        ("quiet a=1, (absent), 60".into(), false)
    );

    host.remove("broken");
    host.end_trial();
    assert!(host.has_asked_for_reboot());
    host.boot();
    assert_contains(&wait_for_pool(cluster, "Degraded=True/RolloutFailed"), &["gone back"]);
    wait_for(|| (settings(&host), host.is_cordoned()), ("quiet, (absent), 60".into(), false));
}

fn a_sick_node_is_not_confirmed_for_losing_its_policy_or_its_pool(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1");
    cluster.apply(&pool("worker", &["worker"]));
    let _operator = operator(cluster, "--settle-time=0s --prune-delay=1h");
    never_confirm(cluster);
    cluster.apply(&config("m", "a=1", FILE, "bad"));
    host.reboot();
    host.wait_for_answer("boot", "Applied");
    let assert_on_trial = || {
        settle_rollout(cluster);
        let confirmed = cluster.get("NodeState", "w1")["spec"]["confirmedTrial"].take();
        assert_eq!((confirmed, host.is_cordoned(), host.has_timer()), (Value::Null, true, true));
    };
    cluster.delete("RolloutPolicy", "worker");
    assert_on_trial();
    never_confirm(cluster);
    cluster.patch("Node", "w1", json!({"metadata": {"labels": {"role/worker": null}}}));
    assert_on_trial();
}

fn a_host_that_had_the_files_already_recovers_from_its_fall_back(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1");
    host.write(FILE, "same");
    // The applier dies between its timer's start and its result.
    host.install(
        "systemctl",
        "[ $1 != reload-or-restart ] || [ -e died ] || { touch died; kill -9 $PPID; }",
    );
    let edits = [sysctl_tuning("9"), config("m", "", FILE, "same")];
    let _operator = apply_together(cluster, operator(cluster, ""), &edits);
    wait_for(|| host.has_timer(), true);
    host.end_trial();
    host.restart();
    wait_for_pool(cluster, "Degraded=True/RolloutFailed");
    steer(cluster, "retry worker");
    play_until(cluster, std::slice::from_mut(&mut host), "Stable 2");
    assert_eq!(settings(&host), "quiet\n, same, 9");
}

/// A hold that comes after the reboot does not keep the kubelet's part from the node.
fn a_reboot_and_a_kubelet_change_go_back_together(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1");
    let _kubelet = kubeadm::with_kubelet(cluster, &host, KUBELET);
    let own = host.read(KUBELET);
    let operator = operator(cluster, "--settle-time=0s");
    never_confirm(cluster);
    let edits =
        [config("m", "a=1", FILE, "bad"), kubelet_config("k", "worker", json!({"maxPods": 7}))];
    let _operator = apply_together(cluster, operator, &edits);
    host.shut_down();
    cluster.patch(
        "Node",
        "w1",
        json!({"metadata": {"annotations": {"nodesmith.io/hold": "a test"}}}),
    );
    host.boot();
    host.wait_for_answer("kubelet", "Applied");
    host.stop();
    host.end_trial();
    host.boot_without_applier();
    assert_eq!((settings(&host), host.read(KUBELET)), ("quiet, (absent), 60".into(), own));
}

fn an_undo_that_is_cut_off_midway_leaves_one_revision_and_is_tried_again(cluster: &Cluster) {
    let mut hosts = [grub_host(cluster, "w1")];
    let _kubelet = kubeadm::with_kubelet(cluster, &hosts[0], KUBELET);
    let found = |host: &FixtureHost| (settings(host), host.read(KUBELET).contains("maxPods: 7"));
    let edits = [
        sysctl_tuning("9"),
        config("m", "a=1", FILE, "new"),
        kubelet_config("k", "worker", json!({"maxPods": 7})),
    ];
    let _operator = apply_together(cluster, operator(cluster, ""), &edits);
    play_until(cluster, &mut hosts, "Stable 1");
    wait_for(|| hosts[0].has_timer(), false);

    // The link goes between the reboot and the kubelet's part.
    steer(cluster, "undo worker --to 0");
    let [host] = &mut hosts;
    host.shut_down();
    host.write(SWAPPINESS, "60\n");
    host.boot_without_applier();
    assert_eq!(found(host), ("quiet, (absent), 60".into(), true));
    host.end_trial();
    host.boot_without_applier();
    assert_eq!(found(host), ("quiet a=1, new, 9".into(), true));

    host.restart();
    play_until(cluster, &mut hosts, "Stable 0");
    assert_eq!(found(&hosts[0]), ("quiet, (absent), 60".into(), false));
    wait_for(|| hosts[0].path("var/lib/nodesmith").exists(), false);
}

fn an_undo_that_fails_once_is_tried_again(cluster: &Cluster) {
    let mut hosts = [grub_host(cluster, "w1")];
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&config("m", "a=1", FILE, "new"));
    play_until(cluster, &mut hosts, "Stable 1");

    hosts[0].write("broken", "");
    hosts[0].install("update-grub", &["! rm broken || exit 1", UPDATE_GRUB].concat());
    steer(cluster, "undo worker --to 0");
    assert_contains(&hosts[0].wait_for_answer("boot", "Failed"), &["update-grub"]);
    wait_for(|| hosts[0].has_timer(), false);
    // A new applier does not wait out the five minutes.
    hosts[0].restart();
    reboot_until(&mut hosts, |hosts| {
        settings(&hosts[0]) == "quiet, (absent), 60" && !hosts[0].is_cordoned()
    });
}

fn what_a_lost_node_state_has_left_is_reported_and_goes_on_request(cluster: &Cluster) {
    let mut hosts = [grub_host(cluster, "w1")];
    let _kubelet = kubeadm::with_kubelet(cluster, &hosts[0], KUBELET);
    let own = hosts[0].read(KUBELET);
    let edits = [
        sysctl_tuning("9"),
        config("m", "a=1", FILE, "new"),
        kubelet_config("k", "worker", json!({"maxPods": 7})),
    ];
    let operator = apply_together(cluster, operator(cluster, ""), &edits);
    play_until(cluster, &mut hosts, "Stable 1");
    wait_for(|| hosts[0].has_timer(), false);

    drop(operator);
    cluster.delete("NodeState", "w1");
    edits.iter().for_each(|one| cluster.delete(text(&one["kind"]), text(&one["metadata"]["name"])));
    let operator = self::operator(cluster, "--settle-time=0s --prune-delay=0s");
    wait_until(
        "the advice",
        || nodesmith(cluster, "status").out,
        |out| out.contains("remove-leftovers=true"),
    );
    wait_for(|| stage(cluster), "Stable 2");
    settle_rollout(cluster);
    assert_eq!((&*settings(&hosts[0]), hosts[0].is_cordoned()), ("quiet a=1, new, 9", false));
    assert_eq!(nodesmith(cluster, "verify").code, 3);

    let request = map("nodesmith.io/remove-leftovers=true");
    cluster.patch("Node", "w1", json!({"metadata": {"annotations": request}}));
    reboot_until(&mut hosts, |hosts| {
        settings(&hosts[0]) == "quiet, (absent), 60" && cluster.names("NodeState").is_empty()
    });
    assert_eq!((hosts[0].calls("systemctl reboot"), hosts[0].read(KUBELET)), (2, own));
    assert_eq!(operator.log().matches("DisruptionOver").count(), 1);
    wait_for(|| nodesmith(cluster, "verify").code, 0);
}

fn without_a_trial_the_first_boot_is_tuned_too(cluster: &Cluster) {
    const CHECKPOINT: &str = "var/lib/kubelet/cpu_manager_state";
    let mut host = grub_host(cluster, "w1");
    host.write(CHECKPOINT, "{}");
    // The shutdown ends the applier at once.
    host.install("systemctl", "[ $1 != reboot ] || kill -9 $PPID");
    let operator = operator(cluster, "");
    set_policy(cluster, json!({"trialBoot": "Never"}));
    let _operator =
        apply_together(cluster, operator, &[sysctl_tuning("9"), config("m", "a=1", FILE, "new")]);
    host.shut_down();
    host.write(SWAPPINESS, "60\n");
    host.boot_without_applier();
    assert_eq!([settings(&host), host.read(CHECKPOINT)], ["quiet a=1, new, 9", "(absent)"]);
}
