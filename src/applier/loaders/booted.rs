//! Signs of what has booted the host. An installed program proves nothing.

use crate::applier::host::Host;

const VARIABLES: &str = "/sys/firmware/efi/efivars";
const OF_LOADERS: &str = "4a67b082-0a4c-41cf-b6c7-440b29bb8c4f";
const OF_FIRMWARE: &str = "8be4df61-93ca-11d2-aa0d-00e098032b8c";

/// Its first four bytes are attributes.
fn variable(host: &dyn Host, name: &str, vendor: &str) -> Option<Vec<u8>> {
    let bytes = host.read_start(&format!("{VARIABLES}/{name}-{vendor}"), 4096).ok()?;
    Some(bytes.get(4..)?.to_vec())
}

/// One of the EFI variables in which a boot loader tells of itself.
pub fn loader_says(host: &dyn Host, name: &str) -> Option<String> {
    let bytes = variable(host, name, OF_LOADERS)?;
    Some(encoding_rs::UTF_16LE.decode_without_bom_handling(&bytes).0.trim_end_matches('\0').into())
}

pub fn is_secure(host: &dyn Host) -> bool {
    variable(host, "SecureBoot", OF_FIRMWARE).is_some_and(|bytes| bytes == [1])
}

pub fn by_grub(host: &dyn Host) -> bool {
    let has_menu = host.has("/boot/grub/grub.cfg") || host.has("/boot/grub2/grub.cfg");
    has_menu && host.read("/proc/cmdline").is_ok_and(|line| line.contains("BOOT_IMAGE="))
}

/// `ID` and `ID_LIKE` of its `os-release`.
pub fn system_is(host: &dyn Host, id: &str) -> bool {
    let text = host
        .read("/etc/os-release")
        .or_else(|_| host.read("/usr/lib/os-release"))
        .unwrap_or_default();
    let mut ids =
        text.lines().filter_map(|line| line.strip_prefix("ID=").or(line.strip_prefix("ID_LIKE=")));
    ids.any(|all| all.split(['"', '\'', ' ', '-']).any(|one| one == id))
}
