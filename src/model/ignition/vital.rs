//! The files and units without which a host would not come back, or could not undo a change.

use std::sync::LazyLock;

use glob::{MatchOptions, Pattern};

/// The kubelet, the container runtimes, and the bus over which they ask systemd for cgroups.
const UNITS: [&str; 12] = [
    "dbus.service",
    "dbus.socket",
    "dbus-broker.service",
    "kubelet.service",
    "k3s.service",
    "k3s-agent.service",
    "rke2-server.service",
    "rke2-agent.service",
    "containerd.service",
    "crio.service",
    "cri-o.service",
    "cri-docker.service",
];
/// Ours, and those of systemd's that start them or reboot the host.
const OWN_UNITS: [&str; 9] = [
    "nodesmith-boot.service",
    "nodesmith-trial.service",
    "nodesmith-trial.timer",
    "sysinit.target",
    "basic.target",
    "multi-user.target",
    "timers.target",
    "reboot.target",
    "systemd-reboot.service",
];

/// Why some paths cannot be written, and their patterns.
const PATHS: [(&str, &str); 6] = [
    (
        "a node would not come back without that program; leave it to the host's packages",
        "/**/*bin/kubelet /**/*bin/k3s /**/*bin/rke2 /**/*bin/containerd /**/*bin/crio /**/*bin/runc /**/*bin/crun \
         /**/*bin/systemctl /**/*bin/init /**/lib/systemd/systemd",
    ),
    (
        "the host boots from it; leave it to the host's packages",
        "/boot/**/vmlinu[xz]* /boot/**/initrd* /boot/**/initramfs* /boot/**/Image* /boot/**/kernel*.img /boot/**/*.[eE][fF][iI] \
         /efi/**/*.[eE][fF][iI] /efi/**/linux /efi/**/initrd* /vmlinuz* /initrd.img* /**/lib/modules/*/vmlinuz",
    ),
    (
        "it is the kubelet's own configuration; use a KubeletConfig",
        "/var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env /etc/kubernetes/kubelet-config.yaml /etc/kubernetes/kubelet/config.json /**/99-nodesmith.conf",
    ),
    (
        "the kubelet reaches the API server with it",
        "/etc/kubernetes/kubelet.conf /var/lib/kubelet/kubeconfig /var/lib/kubelet/pki/kubelet*",
    ),
    (
        "it is part of the boot menu; use kernelArguments",
        "/boot/**/grub.cfg /boot/**/grubenv /boot/grub*/custom.cfg /efi/**/grub.cfg /oem/grub.cfg /usr/share/oem/grub.cfg \
         /boot/**/loader/entries/* /efi/loader/entries/* /boot/**/extlinux.conf /boot/**/cmdline.txt",
    ),
    (
        "nodesmith keeps it for itself",
        "/var/lib/nodesmith /var/lib/nodesmith/** /etc/nodesmith/bin /etc/nodesmith/bin/** /**/zz-nodesmith* /**/50-nodesmith.conf \
         /etc/systemd/system/**/nodesmith-boot.service* /etc/systemd/system/nodesmith-boot.service.d/* \
         /etc/systemd/system/**/nodesmith-trial.* /etc/systemd/system/nodesmith-trial.*.d/*",
    ),
];

/// Why the path cannot be written, if it cannot.
pub fn refusal_of_path(path: &str) -> Option<&'static str> {
    static PATTERNS: LazyLock<Vec<(&str, Pattern)>> = LazyLock::new(|| {
        let each = |(why, all): (&'static str, &'static str)| {
            all.split_whitespace().filter_map(move |one| Some((why, Pattern::new(one).ok()?)))
        };
        PATHS.into_iter().flat_map(each).collect()
    });
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    PATTERNS.iter().find(|(_, pattern)| pattern.matches_with(path, options)).map(|(why, _)| *why)
}

/// Why the unit cannot be masked or disabled, if it cannot.
pub fn refusal_of_unit(unit: &str) -> Option<&'static str> {
    let is_among = |all: &[&str]| {
        all.iter().any(|one| *one == unit || one.strip_suffix(".service") == Some(unit))
    };
    match () {
        () if is_among(&UNITS) => {
            Some("a node that needs it would not come back if it were masked or disabled")
        }
        () if is_among(&OWN_UNITS) => {
            Some("the host could not tune itself or fall back without it")
        }
        () => None,
    }
}

pub const STARTS_NO_KUBELET: &str = "a host that boots into that starts no kubelet";

/// Why a host cannot boot into the target, if it cannot.
pub fn refusal_of_boot_target(target: &str) -> Option<&'static str> {
    const DEAD_ENDS: &str = "rescue emergency poweroff halt reboot soft-reboot kexec exit shutdown \
        sysinit basic runlevel0 runlevel1 runlevel6";
    let name = target.strip_suffix(".target")?;
    DEAD_ENDS.split_whitespace().any(|one| one == name).then_some(STARTS_NO_KUBELET)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vital_paths_are_refused_and_their_neighbours_are_not() {
        for (path, is_refused) in [
            ("/boot/grub/grub.cfg", true),
            ("/boot/efi/EFI/redhat/grub.cfg", true),
            ("/boot/loader/entries/a.conf", true),
            ("/boot/cmdline.txt", true),
            ("/boot/firmware/config.txt", false),
            ("/var/lib/kubelet/config.yaml", true),
            ("/var/lib/kubelet/config.json", false),
            ("/var/lib/kubelet/kubeadm-flags.env", true),
            ("/usr/bin/kubelet", true),
            ("/sbin/init", true),
            ("/usr/local/bin/kubelet-helper.sh", false),
            ("/etc/default/kubelet", false),
            ("/boot/vmlinuz-6.1.0-40-amd64", true),
            ("/boot/efi/EFI/BOOT/BOOTX64.EFI", true),
            ("/etc/initramfs-tools/modules", false),
            ("/var/lib/nodesmith/journal.json", true),
            ("/etc/default/grub.d/zz-nodesmith.cfg", true),
            ("/etc/systemd/system/nodesmith-trial.timer", true),
            ("/etc/systemd/system/nodesmith-boot.service.d/a.conf", true),
            ("/etc/systemd/system/nodesmith-example.service", false),
            ("/etc/systemd/system/kubelet.service.d/a.conf", false),
            (crate::profiles::BOOT_VALUES_FILE, false),
        ] {
            assert_eq!(refusal_of_path(path).is_some(), is_refused, "{path}");
        }
    }
}
