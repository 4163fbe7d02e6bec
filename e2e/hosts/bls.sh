# GRUB with Boot Loader Specification entries, and dracut. Debian 12's GRUB cannot read such entries.
BASE=dracut
MODULES=$LAB/grub/usr/lib/grub/i386-pc

fetch() {
  fetch_base dracut dracut,ostree,ostree-boot,selinux-basics,selinux-policy-default
  [[ -d $MODULES ]] || "$REPOSITORY/e2e/fetch-debian" sid grub-pc-bin "$LAB/grub"
}

# add_grub FOLDER: the menu does what that of the RHEL family does.
add_grub() {
  mkdir -p "$1"
  cp -r "$MODULES" "$1/"
  in_root grub-editenv /tmp/grubenv create
  mv "$ROOT/tmp/grubenv" "$1/"
  cat >"$1/grub.cfg" <<'EOT'
load_env
set default="${saved_entry}"
if [ "${next_entry}" ]; then
  set default="${next_entry}"
  set next_entry=
  save_env next_entry
fi
set timeout=0
insmod blsuki
blscfg
if [ -f $prefix/custom.cfg ]; then source $prefix/custom.cfg; fi
EOT
  echo "UUID=$BOOT_UUID /boot ext4 defaults 0 0" >>"$ROOT/etc/fstab"
}

# Debian's tools would be taken for the host's boot loader.
use_rhels_names() {
  rm "$ROOT/usr/sbin/update-grub"
  ln -s grub-editenv "$ROOT/usr/bin/grub2-editenv"
}
