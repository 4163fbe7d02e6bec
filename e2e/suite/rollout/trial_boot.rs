//! Trial boots on a fixture host. `make e2e-reboot` shows that GRUB, the kernel and systemd fall back.

use super::pool::{FILE, config, play_until, set_health, stage, watchful};
use e2e::host_programs::UPDATE_GRUB;

use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::support::*;

const CUSTOM: &str = "boot/grub/custom.cfg";
const ENVIRONMENT: &str = "boot/grub/grubenv";
const TIMER: &str = "etc/systemd/system/nodesmith-trial.timer";
const OWN_ENTRY: &str = "menuentry 'own' {\n\thalt\n}\n";
const MENU: &str = r#"
printf 'next_entry\nset default="0"\nmenuentry a {\n\t%s\n\tinitrd /i\n}\ncustom.cfg\n' "$(cat boot/grub/grub.cfg)" >boot/menu
mv boot/menu boot/grub/grub.cfg"#;

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
        arguments_become_the_default_once_the_node_is_healthy,
        after_a_fallback_no_node_tries_the_change,
        a_host_on_lvm_boots_plainly_or_refuses,
        dracut_is_told_to_give_up_on_a_lost_disk, an_edit_mends_a_canary_that_is_still_on_trial,
    ]
}

pub fn host<'a>(cluster: &'a Cluster, name: &'static str, boot_device: &str) -> FixtureHost<'a> {
    let host = FixtureHost::new(cluster, name, "role/worker").with_grub();
    host.install("update-grub", &[UPDATE_GRUB, MENU].concat());
    e2e::run(
        std::process::Command::new("sh").arg("usr/sbin/update-grub").current_dir(host.root.path()),
    )
    .unwrap();
    host.install("grub-editenv", r#"if [ "$2" = set ]; then echo "$3"; fi >".$1""#);
    host.write(
        "proc/1/mounts",
        &format!("/dev/sda2 / ext4 rw 0 0\n{boot_device} /boot ext4 rw 0 0\n"),
    );
    host.write(ENVIRONMENT, "");
    host.write(CUSTOM, OWN_ENTRY);
    host.running()
}

/// As GRUB, which clears `next_entry` and boots that entry.
fn boot_once(host: &mut FixtureHost) {
    host.shut_down();
    assert_eq!(host.read(ENVIRONMENT), "next_entry=nodesmith-trial\n");
    host.write(ENVIRONMENT, "");
    let (default, entry) = (host.read("boot/line"), host.read(CUSTOM));
    host.write(
        "boot/line",
        entry.lines().find_map(|line| line.strip_prefix("\tlinux /vmlinuz ")).unwrap(),
    );
    host.boot_without_applier();
    host.write("boot/line", &default);
}

fn leftovers(host: &FixtureHost) -> [String; 3] {
    [CUSTOM, ENVIRONMENT, TIMER].map(|path| host.read(path))
}

fn arguments_become_the_default_once_the_node_is_healthy(cluster: &Cluster) {
    let mut host = host(cluster, "w1", "/dev/sda1");
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(
        cluster,
        json!({"trialBoot": "Required", "health": {"nodeConditions": [{"type": "Fine"}]}}),
    );
    let set_fine = |status| {
        let conditions =
            json!([{"type": "Ready", "status": "True"}, {"type": "Fine", "status": status}]);
        cluster.patch_status("Node", "w1", json!({"conditions": conditions}));
    };
    for (before, line) in [("quiet", "a b"), ("quiet a b", "b")] {
        set_fine("True");
        cluster.apply(&boot_tuning("t", line));
        boot_once(&mut host);
        set_fine("False");
        assert_eq!(
            host.read("proc/cmdline"),
            format!("quiet {line} panic=10 systemd.wants=nodesmith-trial.timer")
        );
        assert_contains(&host.read(TIMER), &["OnBootSec=900"]);
        host.restart();
        host.wait_for_answer("boot", "Applied");
        settle_rollout(cluster);
        assert_eq!((host.is_cordoned(), &*host.read("boot/line")), (true, before));
        // Neither an uncordon nor a broken policy ends the trial.
        cluster.run("kubectl", &["uncordon", "w1"]).unwrap();
        cluster.patch("RolloutPolicy", "worker", json!({"spec": {"soak": "soon"}}));
        wait_for_pool(cluster, "Degraded=True/InvalidPolicy");
        settle_rollout(cluster);
        fresh_answer(cluster, &host, "boot");
        assert_eq!((host.is_cordoned(), &*host.read("boot/line")), (true, before));
        cluster.patch("RolloutPolicy", "worker", json!({"spec": {"soak": null}}));
        set_fine("True");
        wait_for_pool(cluster, "Updated=True/AsExpected");
        assert_eq!(host.read("boot/line"), format!("quiet {line}"));
        assert_eq!(leftovers(&host), [OWN_ENTRY, "", "(absent)"]);
    }
    host.boot();
    assert_eq!(fresh_answer(cluster, &host, "boot"), "Applied");
    let stops = host.read("timers").matches("stop nodesmith-trial.timer").count();
    assert_eq!((host.calls("systemctl reboot"), stops), (2, 2));
}

fn after_a_fallback_no_node_tries_the_change(cluster: &Cluster) {
    let mut first = host(cluster, "w1", "/dev/sda1");
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, json!({}));
    cluster.apply(&boot_tuning("t", "bad"));
    boot_once(&mut first);
    let second = host(cluster, "w2", "/dev/sda1");
    first.boot();
    assert_contains(
        &wait_for_pool(cluster, "Degraded=True/RolloutFailed"),
        &["node w1", "gone back to its earlier kernel arguments"],
    );
    wait_for(|| first.is_cordoned(), false);
    assert_left_alone(cluster, &second);
    assert_eq!((&*first.read("proc/cmdline"), first.calls("systemctl reboot")), ("quiet", 1));
    assert_eq!(leftovers(&first), [OWN_ENTRY, "", "(absent)"]);
    cluster.delete("NodeTuning", "t");
    wait_for(|| cluster.names("NodeState").len(), 0);
    wait_for_pool(cluster, "Degraded=False/AsExpected");
}

fn a_host_on_lvm_boots_plainly_or_refuses(cluster: &Cluster) {
    let mut host = host(cluster, "w1", "/dev/mapper/vg-boot");
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, json!({"trialBoot": "Required"}));
    cluster.apply(&boot_tuning("t", "a"));
    assert_contains(
        &host.wait_for_answer("boot", "Unsupported"),
        &["a trial boot is required", "/dev/mapper/vg-boot"],
    );
    assert_left_alone(cluster, &host);
    set_policy(cluster, json!({"trialBoot": "Auto"}));
    host.reboot();
    wait_for_event(cluster, "worker", "w1: it will reboot without a trial boot");
    assert_eq!(host.read("proc/cmdline"), "quiet a");
}

fn an_edit_mends_a_canary_that_is_still_on_trial(cluster: &Cluster) {
    let mut hosts = ["w1", "w2"].map(|name| host(cluster, name, "/dev/sda1"));
    hosts.iter().for_each(|host| set_health(cluster, host.name, "True", "True"));
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, json!({"trialBoot": "Never"}));
    cluster.apply(&config("m", "a=1", FILE, "good"));
    play_until(cluster, &mut hosts, "Stable 1");
    set_policy(cluster, watchful("Stop"));
    cluster.apply(&config("m", "a=2", FILE, "bad"));
    boot_once(&mut hosts[0]);
    set_health(cluster, "w1", "True", "False");
    hosts[0].restart();
    wait_for(|| stage(cluster), "Failed 2");

    cluster.apply(&config("m", "a=3", FILE, "better"));
    hosts[0].shut_down();
    assert_eq!(hosts[0].read(FILE), "good");
    assert_left_alone(cluster, &hosts[1]);
}

/// The kernel has mounted its root by itself, as on Ubuntu's cloud images.
fn dracut_is_told_to_give_up_on_a_lost_disk(cluster: &Cluster) {
    let mut host = host(cluster, "w1", "/dev/root");
    host.write("proc/1/mountinfo", "25 1 259:1 / /boot rw - ext4 /dev/root rw\n");
    host.write("sys/dev/block/259:1/partition", "1");
    host.write("usr/lib/dracut/modules.d/99base", "");
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&boot_tuning("t", "a"));
    boot_once(&mut host);
    assert_contains(
        &host.read("proc/cmdline"),
        &["quiet a rd.shell=0 rd.emergency=reboot rd.timeout=180 panic=10"],
    );
    host.restart();
    wait_for(|| (stage(cluster), host.read("boot/line")), ("Stable 1".into(), "quiet a".into()));
    wait_for(
        || cluster.get("HostReport", "w1")["spec"]["originalArguments"].take(),
        json!(["quiet"]),
    );
}
