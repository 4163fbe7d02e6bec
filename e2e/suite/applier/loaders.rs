//! One contract for every boot loader, with the real applier on a fixture host.

use std::process::Command;

use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::support::*;
use e2e::host_programs::UPDATE_GRUB;

const OWN: &str = "ro console=tty0 console=ttyS0";
const OURS: [&str; 2] =
    ["hugepagesz=1G hugepages=1 hugepagesz=2M hugepages=8 console=ttyS1", "nosmt"];
const LOADER_INFO: &str =
    "sys/firmware/efi/efivars/LoaderInfo-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f";

/// Its scripts run in the host's folder, with [`OWN`] in `$OWN`.
struct Loader {
    name: &'static str,
    programs: &'static [(&'static str, &'static str)],
    set_up: &'static str,
    /// Prints what the next boot gets.
    next_line: &'static str,
    update_kernel: &'static str,
}

const LAST_ENTRY: &str = "sed -n 's/^options *//p' $(ls boot/loader/entries/*.conf | tail -n 1)";
const APPEND: &str = "sed -n 's/^[[:space:]]*append //Ip' boot/extlinux/extlinux.conf | head -n 1";
const OSTREE_HOST: &str = r#"mkdir -p boot/loader/entries; touch run/ostree-booted; printf 'version 1\noptions %s\n' "$OWN" >boot/loader/entries/1.conf"#;
const NEW_ENTRY: &str = "sed 's/^version 1/version 2/' boot/loader/entries/1.conf >boot/loader/entries/2.conf; rm boot/loader/entries/1.conf";
const RPM_OSTREE: &str = r#"
entry=$(ls boot/loader/entries/*.conf); line=" $(sed -n 's/^options //p' $entry) "
for flag; do case $flag in
  --delete=*) line=$(echo "$line" | sed "s/ ${flag#*=} / /") ;;
  --append=*) line="$line${flag#*=} " ;;
esac; done
sed -i "s/^options .*/options${line% }/" $entry"#;
/// It removes every copy of what it was last given, and adds nothing that the line has.
const BOOTC: &str = r#"
[ "$2" != --help ] || exit 0
line=$(sed -n 's/^options //p' boot/loader/entries/*.conf)
for word in $(cat boot/source 2>/dev/null); do line=$(printf '%s\n' $line | grep -vxF -e "$word"); done
line=$(printf '%s\n' $line ${5#*=} | awk '!seen[$0]++' | xargs)
echo "${5#*=}" >boot/source
sed -i "s/^options .*/options $line/" boot/loader/entries/*.conf"#;

const LOADERS: [Loader; 12] = [
    Loader {
        name: "grub",
        programs: &[("update-grub", UPDATE_GRUB)],
        set_up: r#"mkdir -p boot/grub etc/default/grub.d; echo "GRUB_CMDLINE_LINUX_DEFAULT='$OWN'" >etc/default/grub.d/own.cfg; sh usr/sbin/update-grub"#,
        next_line: "cut -d' ' -f3- boot/grub/grub.cfg",
        update_kernel: "sh usr/sbin/update-grub",
    },
    Loader {
        name: "bls",
        programs: &[("grubby", "")],
        set_up: r#"mkdir -p boot/loader/entries; echo "options $OWN" >boot/loader/entries/1.conf"#,
        next_line: LAST_ENTRY,
        update_kernel: r#"echo "options $(cat proc/cmdline)" >boot/loader/entries/2.conf"#,
    },
    Loader {
        name: "systemd-boot",
        // An installed program proves nothing.
        programs: &[("update-grub", "exit 1")],
        set_up: r#"mkdir -p boot/grub boot/loader/entries etc/kernel; touch boot/grub/grub.cfg; echo "$OWN" >etc/kernel/cmdline; echo "options    $OWN" >boot/loader/entries/1.conf"#,
        next_line: LAST_ENTRY,
        update_kernel: r#"echo "options    $(cat etc/kernel/cmdline)" >boot/loader/entries/2.conf"#,
    },
    Loader {
        name: "sdbootutil",
        programs: &[(
            "sdbootutil",
            r#"echo "options $(cat etc/kernel/cmdline)" >boot/loader/entries/1.conf"#,
        )],
        set_up: r#"mkdir -p boot/loader/entries etc/kernel; echo "$OWN" >etc/kernel/cmdline; sh usr/sbin/sdbootutil"#,
        next_line: LAST_ENTRY,
        update_kernel: "sh usr/sbin/sdbootutil",
    },
    Loader {
        name: "suse-grub",
        programs: &[(
            "grub2-mkconfig",
            r#". etc/default/grub; echo "linux /vmlinuz $GRUB_CMDLINE_LINUX_DEFAULT" >boot/grub2/grub.cfg"#,
        )],
        set_up: r#"mkdir -p boot/grub2 etc/default; echo "GRUB_CMDLINE_LINUX_DEFAULT=\"$OWN\" # own" >etc/default/grub; sh usr/sbin/grub2-mkconfig"#,
        next_line: "cut -d' ' -f3- boot/grub2/grub.cfg",
        update_kernel: "sh usr/sbin/grub2-mkconfig",
    },
    Loader {
        name: "flatcar",
        programs: &[],
        set_up: r#"mkdir -p oem etc; echo ID=flatcar >etc/os-release; echo "set linux_append=\"$OWN\"" >oem/grub.cfg"#,
        next_line: r#"eval "$(sed 's/^set //' oem/grub.cfg)"; echo "$linux_append""#,
        update_kernel: "",
    },
    Loader {
        name: "raspberry-pi",
        programs: &[],
        set_up: r#"mkdir boot/firmware; echo arm_64bit=1 >boot/firmware/config.txt; echo "$OWN" >boot/firmware/cmdline.txt"#,
        next_line: "head -n 1 boot/firmware/cmdline.txt",
        update_kernel: "",
    },
    Loader {
        name: "extlinux",
        programs: &[],
        set_up: r#"mkdir boot/extlinux; printf 'DEFAULT a\nLABEL a\n      APPEND %s\nLABEL b\n      APPEND ro\n' "$OWN" >boot/extlinux/extlinux.conf"#,
        next_line: APPEND,
        update_kernel: r#"sed -i "0,/APPEND.*/s//APPEND $OWN/" boot/extlinux/extlinux.conf"#,
    },
    Loader {
        name: "u-boot-menu",
        programs: &[(
            "u-boot-update",
            r#". etc/default/u-boot; printf 'default l0\nlabel l0\n\tappend %s\n' "$U_BOOT_PARAMETERS" >boot/extlinux/extlinux.conf"#,
        )],
        set_up: r#"mkdir -p boot/extlinux etc/default; echo "U_BOOT_PARAMETERS=\"$OWN\"" >etc/default/u-boot; sh usr/sbin/u-boot-update"#,
        next_line: APPEND,
        update_kernel: "sh usr/sbin/u-boot-update",
    },
    Loader {
        name: "rpm-ostree",
        programs: &[("rpm-ostree", RPM_OSTREE), ("grubby", "exit 1")],
        set_up: OSTREE_HOST,
        next_line: LAST_ENTRY,
        update_kernel: NEW_ENTRY,
    },
    Loader {
        name: "bootc",
        programs: &[("bootc", BOOTC)],
        set_up: OSTREE_HOST,
        next_line: LAST_ENTRY,
        update_kernel: NEW_ENTRY,
    },
    // The real program, on a sysroot in the host's folder.
    Loader {
        name: "ostree",
        programs: &[(
            "ostree",
            r#"shift; PATH=/usr/bin OSTREE_SYSROOT_DEBUG=mutable-deployments ostree admin --sysroot="$PWD" "$@""#,
        )],
        set_up: r#"
touch run/ostree-booted; ostree admin init-fs .; ostree admin os-init --sysroot=. os
mkdir -p tree/usr/lib/modules/1 tree/usr/etc; echo 1 >tree/usr/lib/modules/1/vmlinuz; echo 'ID=os' | tee tree/usr/lib/os-release >tree/usr/etc/os-release
ostree commit --repo=ostree/repo -b main tree
ostree admin deploy --sysroot=. --os=os $(printf -- '--karg-append=%s ' $OWN) main"#,
        next_line: r"sed -n 's/^options //p' $(ls boot/loader/entries/*.conf | tail -n 1) | sed 's/ *ostree=[^ ]*//; s/ *init=.ostree[^ ]*//'",
        update_kernel: "echo 2 >tree/usr/lib/modules/1/vmlinuz; ostree commit --repo=ostree/repo -b main tree; ostree admin deploy --sysroot=. --os=os main",
    },
];

pub fn trials() -> Vec<Trial> {
    let contract = LOADERS.iter().map(|loader| {
        let trial = crate::with_applier(&format!("loaders::{}", loader.name), |cluster| {
            keeps_the_contract(cluster, loader)
        });
        trial.with_ignored_flag(
            loader.name == "ostree" && e2e::run(Command::new("ostree").arg("--version")).is_err(),
        )
    });
    contract.chain(trials![with_applier: a_line_that_cannot_be_changed_is_refused_before_the_drain, a_raspberry_pi_tries_its_arguments_once, bootc_gets_no_argument_that_the_line_has, an_upgrade_that_is_held_back_stays_so]).collect()
}

#[track_caller]
fn run(host: &FixtureHost, script: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).env("OWN", OWN).env("OSTREE_SYSROOT_DEBUG", "mutable-deployments");
    e2e::run(shell.current_dir(host.root.path())).unwrap().trim().into()
}

fn write_variable(host: &FixtureHost, path: &str, text: &str) {
    host.write(
        path,
        &text.chars().fold("\x06\0\0\0".into(), |all: String, c| format!("{all}{c}\0")),
    );
}

fn host<'a>(cluster: &'a Cluster, node: &'static str, loader: &str) -> FixtureHost<'a> {
    let (host, loader) = (
        FixtureHost::new(cluster, node, LINUX),
        LOADERS.iter().find(|one| one.name == loader).unwrap(),
    );
    loader.programs.iter().for_each(|(name, script)| host.install(name, script));
    run(&host, loader.set_up);
    if loader.name == "systemd-boot" {
        write_variable(&host, LOADER_INFO, "systemd-boot 252");
    }
    host.write("proc/cmdline", OWN);
    host
}

fn keeps_the_contract(cluster: &Cluster, loader: &Loader) {
    let mut host = host(cluster, "w1", loader.name).running();
    let _operator = operator(cluster, "--settle-time=0s");
    wait_for(|| cluster.get("HostReport", "w1")["spec"]["bootLoader"].take(), loader.name);
    set_policy(cluster, json!({"trialBoot": "Never"}));
    let reboot = |host: &mut FixtureHost, expected: &str| {
        host.shut_down();
        assert_eq!(run(host, loader.next_line), expected);
        host.write("boot/line", expected);
        host.boot();
    };
    for (ours, update) in OURS.into_iter().zip([loader.update_kernel, ""]) {
        cluster.apply(&machine_config("m", "worker", &[ours]));
        reboot(&mut host, &format!("{OWN} {ours}"));
        wait_for_pool(cluster, "Updated=True/AsExpected");
        run(&host, update);
        wait_for(|| run(&host, loader.next_line), format!("{OWN} {ours}"));
    }
    cluster.delete("MachineConfig", "m");
    reboot(&mut host, OWN);
    wait_for(|| cluster.names("NodeState").len(), 0);
    assert_eq!(host.calls("systemctl reboot"), 3);
}

fn a_line_that_cannot_be_changed_is_refused_before_the_drain(cluster: &Cluster) {
    let cases = [
        ("talos", "grub", "etc/os-release", "ID=talos", "Image Factory"),
        ("bottlerocket", "grub", "etc/os-release", "ID=bottlerocket", "settings.boot"),
        (
            "uki",
            "systemd-boot",
            &LOADER_INFO.replace("LoaderInfo", "StubInfo"),
            "attributes and a name",
            "signed or measured",
        ),
        (
            "measured",
            "systemd-boot",
            "etc/crypttab",
            "root /dev/a - tpm2-pcrs=7+12",
            "would no longer unlock",
        ),
        (
            "measured-grub",
            "grub",
            "etc/crypttab",
            "root /dev/a - tpm2-pcrs=8",
            "would no longer unlock",
        ),
        ("signed", "raspberry-pi", "boot/firmware/boot.sig", "", "signed boot.img"),
    ];
    let hosts = cases.map(|(name, loader, path, text, _)| {
        let host = host(cluster, name, loader);
        host.write(path, text);
        host.running()
    });
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&machine_config("m", "worker", &["a"]));
    for (host, (.., advice)) in hosts.iter().zip(cases) {
        assert_contains(&host.wait_for_answer("boot", "Unsupported"), &[advice]);
    }
    settle_rollout(cluster);
    assert!(cluster.list("Event").iter().all(|event| event["reason"] != "Draining"));
}

fn a_raspberry_pi_tries_its_arguments_once(cluster: &Cluster) {
    let mut host = host(cluster, "w1", "raspberry-pi").running();
    let files = |host: &FixtureHost| {
        ["cmdline.txt", "tryboot.txt"].map(|name| host.read(&format!("boot/firmware/{name}")))
    };
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, json!({"trialBoot": "Required"}));
    cluster.apply(&machine_config("m", "worker", &["a"]));
    host.shut_down();
    assert_eq!(host.calls("systemctl reboot --reboot-argument=0 tryboot"), 1);
    assert_eq!(
        files(&host),
        [&format!("{OWN}\n"), "arm_64bit=1\n\n[all]\ncmdline=nodesmith-trial.txt\n"]
    );
    host.write("boot/line", &host.read("boot/firmware/nodesmith-trial.txt"));
    host.boot();
    wait_for_pool(cluster, "Updated=True/AsExpected");
    assert_eq!(files(&host), [&format!("{OWN} a\n"), "(absent)"]);
}

fn bootc_gets_no_argument_that_the_line_has(cluster: &Cluster) {
    let mut host = host(cluster, "w1", "bootc").running();
    let _operator = operator(cluster, "--settle-time=0s");
    let apply = |line: &str| cluster.apply(&machine_config("m", "worker", &[line]));
    apply("hugepagesz=2M hugepages=4 hugepagesz=1G hugepages=4");
    assert_contains(&host.wait_for_answer("boot", "Unsupported"), &["leave out hugepages=4"]);

    let mut reboot = |expected: &str| {
        host.shut_down();
        assert_eq!(run(&host, LAST_ENTRY), expected);
        host.write("boot/line", expected);
        host.boot();
    };
    apply("tsc=reliable console=ttyS0 tsc=reliable");
    reboot(&format!("{OWN} tsc=reliable"));
    wait_for_pool(cluster, "Updated=True/AsExpected");
    cluster.delete("MachineConfig", "m");
    reboot(OWN);
    wait_for(|| cluster.names("NodeState").len(), 0);
}

fn an_upgrade_that_is_held_back_stays_so(cluster: &Cluster) {
    let host = host(cluster, "w1", "rpm-ostree");
    host.write("run/ostree/staged-deployment", "");
    host.install("ostree", "echo '  fedora-coreos 1234.0 (finalization locked)'");
    let host = host.running();
    let _operator = operator(cluster, "--settle-time=0s");
    cluster.apply(&machine_config("m", "worker", &["a"]));
    assert_contains(&host.wait_for_answer("boot", "Unsupported"), &["staged and held back"]);
    assert_left_alone(cluster, &host);
}
