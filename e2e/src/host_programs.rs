//! The shell scripts that stand in for a fixture host's programs. They run in its root folder.

/// `boot/line` is what the next boot gets. It follows the menu, unless the file `other-entry` exists.
pub const UPDATE_GRUB: &str = r#"
GRUB_CMDLINE_LINUX_DEFAULT=quiet
for file in etc/default/grub.d/*.cfg; do [ ! -e "$file" ] || . "./$file"; done
printf 'linux /vmlinuz %s\n' "$GRUB_CMDLINE_LINUX_DEFAULT" >boot/grub/grub.cfg
[ -e other-entry ] || printf %s "$GRUB_CMDLINE_LINUX_DEFAULT" | tr -d "'" >boot/line"#;

/// A bare key removes every value, and a new value replaces the old. Like the real one, it exits
/// with 0 when it cannot write, for which the file `read-only` stands.
pub const GRUBBY: &str = r#"
line=$(cat boot/line)
without() { line=$(for word in $line; do [ "${word%%=*}" = "${1%%=*}" ] || printf '%s ' "$word"; done); }
for flag; do
  case $flag in
    --info=DEFAULT) printf 'index=0\nargs="%s"\n' "$line"; exit ;;
    --remove-args=*) for key in ${flag#*=}; do without "$key"; done ;;
    --args=*) for word in ${flag#*=}; do without "$word"; done; line="$line${flag#*=}" ;;
  esac
done
[ -e read-only ] || printf %s "${line% }" >boot/line"#;

/// The real program reads and links the units' files. An active unit has a mark. One with a file in `crashes` starts,
/// and then dies if the file that this names says `bad`. A unit that is
/// missing or masked fails as it does under systemd.
pub const SYSTEMCTL: &str = r#"
mkdir -p run/units
state=not-found
for folder in usr/lib run etc; do
  for name in "$2" "$2.service" "${2%%@*}@.service"; do
    [ ! -f "$folder/systemd/system/$name" ] || state=loaded
    [ "$(readlink "$folder/systemd/system/$name")" != /dev/null ] || state=masked
  done
done
case $1:$state in
  enable:* | disable:* | reenable:* | is-enabled:*) /bin/systemctl --root="$PWD" "$@" ;;
  show:*) echo "LoadState=$state" ;;
  is-active:*) [ -e "run/units/$2" ] && echo active || { echo inactive; exit 3; } ;;
  *start:loaded) touch "run/units/$2"
    [ ! -e "crashes/$2" ] || ! grep -qs bad "$(cat "crashes/$2")" || rm "run/units/$2" ;;
  *start:masked) echo "Failed to $1 $2: Unit $2 is masked." >&2; exit 1 ;;
  *start:*) echo "Failed to $1 $2: Unit $2 not found." >&2; exit 5 ;;
  stop:*) [ -e "run/units/$2" ] || [ $state != not-found ] || { echo "Failed to stop $2: Unit $2 not loaded." >&2; exit 5; }
    rm -f "run/units/$2" ;;
esac"#;
