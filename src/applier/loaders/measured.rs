//! Encrypted disks that the TPM unlocks only while the command line stays as it is.

use std::collections::BTreeSet;

use serde_json::Value;

use super::BootLoader;
use crate::applier::host::Host;

/// GRUB measures its commands into 8, and its menu into 9. The kernel measures its command line into 9,
/// and systemd-boot into 12.
const REGISTERS: [&str; 5] = ["8", "9", "12", "kernel-initrd", "kernel-config"];
/// Their firmware starts the kernel without any of those programs.
const UNMEASURED: [&str; 3] = ["raspberry-pi", "extlinux", "u-boot-menu"];
/// It renews what the TPM expects.
const RESEALS: &str = "sdbootutil";
const MAGIC: &[u8] = b"LUKS\xba\xbe\0\x02";
const BINARY_HEADER_BYTES: usize = 4096;
const MAX_HEADER_BYTES: u64 = 4 << 20;

/// Why other kernel arguments would leave a disk locked, if they would.
pub fn sealed_disk(host: &dyn Host, loader: &dyn BootLoader) -> Option<String> {
    if UNMEASURED.contains(&loader.name()) || loader.name() == RESEALS {
        return None;
    }
    let table = host.read("/etc/crypttab").unwrap_or_default();
    let rows = table.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    let mut devices = BTreeSet::from_iter(opened(host));
    let mut by_option = None;
    for row in rows.filter(|row| row.len() > 1 && !row[0].starts_with('#')) {
        let mut options = row.get(3).into_iter().flat_map(|all| all.split(','));
        let header = options.clone().find_map(|option| option.strip_prefix("header="));
        devices.insert(header.map_or_else(|| device(row[1]), String::from));
        if options.any(is_sealing_option) {
            by_option = Some(row[1].to_owned());
        }
    }
    let disk = by_option.or_else(|| devices.into_iter().find(|path| is_sealed(host, path)))?;
    Some(format!(
        "the disk {disk} is sealed to TPM registers that measure the command line, and would no longer unlock; seal it to others, such as 7"
    ))
}

fn is_sealing_option(option: &str) -> bool {
    let registers = option.strip_prefix("tpm2-pcrs=").into_iter().flat_map(|all| all.split('+'));
    option.starts_with("tpm2-pcrlock") || registers.into_iter().any(|one| REGISTERS.contains(&one))
}

fn device(written: &str) -> String {
    match written.split_once('=') {
        Some((kind, name)) => {
            format!("/dev/disk/by-{}/{}", kind.to_lowercase(), name.trim_matches('"'))
        }
        None => written.into(),
    }
}

/// The disks behind the open LUKS devices. The initramfs may have opened them, without `/etc/crypttab`.
fn opened(host: &dyn Host) -> Vec<String> {
    let is_luks = |name: &String| {
        name.starts_with("dm-")
            && host
                .read(&format!("/sys/block/{name}/dm/uuid"))
                .is_ok_and(|id| id.starts_with("CRYPT-LUKS2"))
    };
    let mapped = host.list("/sys/block").into_iter().filter(is_luks);
    let disks = mapped.flat_map(|name| host.list(&format!("/sys/block/{name}/slaves")));
    disks.map(|name| format!("/dev/{name}")).collect()
}

fn is_sealed(host: &dyn Host, device: &str) -> bool {
    let metadata = read_metadata(host, device).unwrap_or_default();
    metadata["tokens"].as_object().into_iter().flatten().any(|(_, token)| is_sealing(token))
}

/// The JSON of a LUKS2 header, which follows its binary part and is padded with zeroes.
fn read_metadata(host: &dyn Host, device: &str) -> Option<Value> {
    let start = host.read_start(device, 16).ok()?;
    let length = u64::from_be_bytes(start.strip_prefix(MAGIC)?.try_into().ok()?);
    let header = host.read_start(device, length.min(MAX_HEADER_BYTES)).ok()?;
    serde_json::from_slice(header.get(BINARY_HEADER_BYTES..)?.split(|byte| *byte == 0).next()?).ok()
}

/// For a token of `systemd-cryptenroll`, or of Clevis.
fn is_sealing(token: &Value) -> bool {
    let of_systemd = token["tpm2-pcrs"].as_array().into_iter().flatten().map(Value::to_string);
    let of_clevis = token["jwe"]["protected"].as_str().map(clevis_registers).unwrap_or_default();
    token["tpm2_pcrlock"] == true
        || of_systemd.chain(of_clevis).any(|one| REGISTERS.contains(&&*one))
}

/// `protected` is the header of a JWE. A pin that shares its secret among others holds a JWE for each.
fn clevis_registers(protected: &str) -> Vec<String> {
    let text = data_encoding::BASE64URL_NOPAD.decode(protected.as_bytes()).unwrap_or_default();
    let pin = serde_json::from_slice::<Value>(&text).unwrap_or_default()["clevis"].clone();
    let own = pin["tpm2"]["pcr_ids"].as_str().into_iter().flat_map(|all| all.split(','));
    let shares = pin["sss"]["jwe"].as_array().into_iter().flatten();
    let of_shares =
        shares.filter_map(|jwe| jwe.as_str()?.split('.').next()).flat_map(clevis_registers);
    own.map(|one| one.trim().to_owned()).chain(of_shares).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_registers_that_measure_the_command_line_seal_it() {
        let encode = |pin: Value| {
            data_encoding::BASE64URL_NOPAD.encode(json!({"clevis": pin}).to_string().as_bytes())
        };
        let clevis = |registers: &str| encode(json!({"tpm2": {"pcr_ids": registers}}));
        let shared = encode(json!({"sss": {"jwe": [format!("{}..iv", clevis("9"))]}}));
        for (token, seals) in [
            (json!({"tpm2-pcrs": [0, 7]}), false),
            (json!({"tpm2-pcrs": [7, 12]}), true),
            (json!({"tpm2-pcrs": [], "tpm2_pcrlock": true}), true),
            (json!({"jwe": {"protected": clevis("1,7")}}), false),
            (json!({"jwe": {"protected": clevis("7, 8")}}), true),
            (json!({"jwe": {"protected": shared}}), true),
        ] {
            assert_eq!(is_sealing(&token), seals, "{token}");
        }
    }
}
