# Builds a guest's root and its disk, with no loop device. A kind's file supplies the rest:
#   LOADER, TRIAL_BOOT, BAD_ARGUMENT   its name in a HostReport, the policy's trialBoot, and what breaks a boot
#   fetch, make_disk                   with and without the network
#   check_guest                        that it has booted as its kind does
#   install_kernel, next_line, check_kernel
#   add_programs                       what else the root gets, if anything
#   SCENES, CPUS                       another file of `scenes` than `changes`, and more CPUs than one

ROOT=$LAB/guest/root
ROOT_UUID=0c0ffee0-0000-4000-8000-000000000001
BOOT_UUID=0c0ffee0-0000-4000-8000-000000000002
OWN_ARGUMENTS="console=ttyS0 net.ifnames=0 mitigations=off quiet"
NEW_KERNEL=99.0.0-lab
FIRMWARE=()
add_programs() { :; }
put() { install -D -m "${2:-644}" /dev/stdin "$ROOT$1"; }
in_root() { TMPDIR=/tmp unshare --mount sh -c 'mount -t proc none "$0/proc" && mount --rbind /dev "$0/dev" && exec chroot "$0" "$@"' "$ROOT" "$@"; }

# fetch_base NAME PACKAGES
fetch_base() {
  local base=$LAB/base-$1
  [[ ! -e $base.complete ]] || return 0
  rm -rf --one-file-system "$base"
  unshare --mount --pid --uts --fork --mount-proc mmdebstrap --mode=root --variant=apt --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt='path-exclude=/usr/share/man/*' \
    --include="mount,systemd,systemd-sysv,udev,dbus,kmod,openssh-server,zstd,linux-image-cloud-amd64,grub2-common,grub-pc-bin,$2" \
    bookworm "$base" >"$LAB/log/mmdebstrap.log" 2>&1 || die "$(tail "$LAB/log/mmdebstrap.log")"
  touch "$base.complete"
}

make_root() {
  cp -a "$LAB/base-$BASE" "$ROOT"
  KERNEL=$(ls "$ROOT/usr/lib/modules")
  ssh-keygen -q -t ed25519 -N '' -C lab -f "$LAB/guest/key"
  put /etc/ssh/lab.pub <"$LAB/guest/key.pub"
  put /etc/ssh/sshd_config.d/lab.conf <<<'AuthorizedKeysFile /etc/ssh/lab.pub'
  put /etc/hostname <<<vm
  put /etc/hosts <<<'127.0.0.1 localhost vm'
  put /etc/fstab <<<"UUID=$ROOT_UUID / ext4 defaults 0 0"
  put /etc/systemd/network/eth0.network <<<$'[Match]\nName=eth0\n[Network]\nAddress=10.0.2.15/24\nLinkLocalAddressing=no'
  put /etc/applier.conf 600 <"$LAB/guest/applier.conf"
  strip -o "$ROOT/usr/bin/applier" "$NODESMITH"
  put /etc/systemd/system/applier.service <<'EOT'
[Service]
Environment=NODE_NAME=vm KUBERNETES_NAMESPACE=default
ExecStartPre=/bin/sh -c 'grep -qsf /proc/sys/kernel/random/boot_id /var/log/boots || cat /proc/sys/kernel/random/boot_id >>/var/log/boots'
ExecStart=/usr/bin/applier applier --kubeconfig=/etc/applier.conf --command-timeout=10m
Restart=always
[Install]
WantedBy=multi-user.target
EOT
  systemctl --root="$ROOT" -q enable applier systemd-networkd
  systemctl --root="$ROOT" -q mask apt-daily.timer apt-daily-upgrade.timer e2scrub_all.timer e2scrub_reap.service \
    fstrim.timer dpkg-db-backup.timer systemd-networkd-wait-online.service getty@tty1.service
}

# write_disk TREE [BOOT_TREE]: the first partition holds /boot, or everything.
write_disk() {
  local disk=$LAB/guest/disk.raw
  truncate -s 4609M "$disk"
  if (($# == 1)); then
    sfdisk -q "$disk" <<<'start=1MiB,type=83,bootable'
    mke2fs -q -t ext4 -U $ROOT_UUID -d "$1" -E offset=$((1 << 20)) "$disk" 4608M
  else
    sfdisk -q "$disk" <<<$'start=1MiB,size=512MiB,type=83,bootable\nstart=513MiB,type=83'
    mke2fs -q -t ext4 -U $BOOT_UUID -d "$2" -E offset=$((1 << 20)) "$disk" 512M
    mke2fs -q -t ext4 -U $ROOT_UUID -d "$1" -E offset=$((513 << 20)) "$disk" 4096M
  fi
}

# write_grub MODULES PREFIX: with all modules in the image that the menu needs to be found.
write_grub() {
  local disk=$LAB/guest/disk.raw
  cp -r "$1" "$LAB/base-$BASE/tmp/modules-$$"
  chroot "$LAB/base-$BASE" grub-mkimage -d "/tmp/modules-$$" -O i386-pc -p "(hd0,msdos1)$2" biosdisk part_msdos ext2 >"$LAB/guest/core.img"
  rm -r "$LAB/base-$BASE/tmp/modules-$$"
  dd if="$1/boot.img" of="$disk" bs=440 count=1 conv=notrunc status=none
  dd if="$LAB/guest/core.img" of="$disk" bs=512 seek=1 conv=notrunc status=none
}

# The same kernel under a later name. It finds its modules by its own.
copy_kernel() { on_guest "cd /boot && cp vmlinuz-$KERNEL vmlinuz-$NEW_KERNEL && cp initrd.img-$KERNEL initrd.img-$NEW_KERNEL"; }
check_kernel() { expect 1 "the kernel's file" "*$NEW_KERNEL*" cmdline; }
