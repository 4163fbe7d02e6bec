//! The boot entries of the RHEL family.

use std::process::Command;

use crate::fixture_host::{DEFAULT_ENTRY, FixtureHost};
use crate::hosts::*;
use crate::support::*;

const OWN: &str = r#"ro memmap=4G\$12G acpi_osi="Windows 2015" crashkernel=1G"#;
const OLDER: &str = "boot/loader/entries/id-5.conf";
const RESCUE: &str = "boot/loader/entries/id-0-rescue.conf";
const DEFAULTS: &str = "etc/default/grub";

pub fn trials() -> Vec<Trial> {
    let mut all = trials![with_applier:
        the_hosts_own_settings_survive_byte_for_byte,
        a_host_that_does_not_boot_from_entries_is_not_drained,
        a_grubby_that_changes_nothing_costs_no_reboot,
    ];
    all.extend(needing(
        "GRUBBY",
        trials![with_applier: the_real_grubby_reads_and_keeps_our_arguments],
    ));
    all
}

fn entry(version: u32, options: &str) -> String {
    format!(
        "title Linux {version}\nversion {version}\nlinux /vmlinuz-{version}\noptions {options}\ngrub_users $grub_users\n"
    )
}

fn host<'a>(cluster: &'a Cluster, own: &str) -> FixtureHost<'a> {
    let host = FixtureHost::new(cluster, "w1", "").with_grubby(&own.replace('\\', ""));
    host.write(DEFAULT_ENTRY, &entry(6, own));
    host.write(OLDER, &entry(5, "ro crashkernel=auto $tuned_params"));
    host.write(RESCUE, &entry(0, "ro"));
    host.write(
        DEFAULTS,
        "GRUB_CMDLINE_LINUX=\"ro\"\nGRUB_CMDLINE_LINUX_DEFAULT=\"console=ttyS0\"\n",
    );
    host.write("boot/grub2/grubenv", "saved_entry=id-6\n");
    host
}

fn the_hosts_own_settings_survive_byte_for_byte(cluster: &Cluster) {
    let mut host = host(cluster, OWN).running();
    let files =
        |host: &FixtureHost| [DEFAULT_ENTRY, OLDER, RESCUE, DEFAULTS].map(|path| host.read(path));
    let before = files(&host);
    let _operator = operator(cluster, "--settle-time=0s");
    for ours in ["crashkernel=2G nosmt nosmt", "nosmt"] {
        cluster.apply(&machine_config("m", "worker", &[ours]));
        host.reboot();
        wait_for_pool(cluster, "Updated=True/AsExpected");
        let now = files(&host);
        assert_contains(&now[0], &[&format!("\noptions {OWN} {ours}\n")]);
        assert_contains(
            &now[1],
            &[&format!("\noptions ro crashkernel=auto $tuned_params {ours}\n")],
        );
        assert_eq!(now[2..], before[2..]);
    }

    // A new kernel gets them without a reboot.
    const NEWER: &str = "boot/loader/entries/id-7.conf";
    host.write(NEWER, &entry(7, "ro"));
    wait_for(|| host.read(NEWER).contains("\noptions ro nosmt\n"), true);
    cluster.delete("MachineConfig", "m");
    host.reboot();
    wait_for(|| cluster.names("NodeState").len(), 0);
    assert_eq!((files(&host), host.read(NEWER)), (before, entry(7, "ro")));
    assert_eq!((host.calls("grubby"), host.calls("systemctl reboot")), (0, 3));
}

fn a_host_that_does_not_boot_from_entries_is_not_drained(cluster: &Cluster) {
    let host = host(cluster, OWN);
    host.write(DEFAULTS, "GRUB_ENABLE_BLSCFG=\"false\"\n");
    let host = host.running();
    let without_default = FixtureHost::new(cluster, "w2", "");
    without_default.install("grubby", "");
    let without_default = without_default.running();
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&machine_config("m", "worker", &["a"]));
    assert_contains(&host.wait_for_answer("boot", "Unsupported"), &["grub2-switch-to-blscfg"]);
    assert_contains(
        &without_default.wait_for_answer("boot", "Unsupported"),
        &["grubby --set-default"],
    );
    settle_rollout(cluster);
    assert!(cluster.list("Event").iter().all(|event| event["reason"] != "Draining"));
}

fn a_grubby_that_changes_nothing_costs_no_reboot(cluster: &Cluster) {
    let host = FixtureHost::new(cluster, "w1", "").with_grubby("ro");
    host.write("read-only", "");
    let host = host.running();
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&machine_config("m", "worker", &["a"]));
    assert_contains(
        &host.wait_for_answer("boot", "Failed"),
        &["grubby does not show the arguments"],
    );
    assert_eq!(host.calls("systemctl reboot"), 0);
}

/// `GRUBBY` names the script `grubby-bls`, which an administrator runs here beside the applier.
fn the_real_grubby_reads_and_keeps_our_arguments(cluster: &Cluster) {
    let mut host = host(cluster, "ro").running();
    let root = host.root.path().to_owned();
    // With these flags and a single kernel, it writes only in the given folder.
    let grubby = |arguments: &[&str]| {
        let mut command = Command::new("bash");
        command.arg(std::env::var_os("GRUBBY").unwrap()).current_dir(&root);
        command.args([
            "--bls-directory=boot/loader/entries",
            "--env=boot/grub2/grubenv",
            // The script skips the word after this flag.
            "--no-etc-grub-update",
            "--no-etc-grub-update",
        ]);
        e2e::run(command.args(arguments)).unwrap()
    };
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&machine_config("m", "worker", &["hugepagesz=2M hugepages=8"]));
    host.reboot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
    assert_contains(&grubby(&["--info=DEFAULT"]), &[r#"args="ro hugepagesz=2M hugepages=8""#]);
    grubby(&["--update-kernel=DEFAULT", "--args=by=hand"]);
    cluster.delete("MachineConfig", "m");
    host.reboot();
    assert_eq!(host.read(DEFAULT_ENTRY), entry(6, "ro by=hand"));
}
