//! `[sysctl]`: kernel parameters by their dotted names.

use super::{Error, HostSetting};

/// The kubelet sets these at each start. With `protectKernelDefaults` it refuses to start instead.
const KUBELETS: [(&str, &str); 6] = [
    ("vm.overcommit_memory", "1"),
    ("vm.panic_on_oom", "0"),
    ("kernel.panic", "10"),
    ("kernel.panic_on_oops", "1"),
    ("kernel.keys.root_maxkeys", "1000000"),
    ("kernel.keys.root_maxbytes", "25000000"),
];

/// The value that the kubelet insists on for this sysctl, named with dots or with slashes.
pub fn kubelets_value(name: &str) -> Option<&'static str> {
    let is_it =
        |known: &str| known.split('.').eq(name.split(['.', '/']).filter(|part| !part.is_empty()));
    KUBELETS.into_iter().find(|(known, _)| is_it(known)).map(|(_, value)| value)
}

pub fn check(HostSetting { key, value, .. }: &mut HostSetting) -> Result<(), Error> {
    if let Some(own) = kubelets_value(key).filter(|own| *own != value) {
        return Err(format!(
            "{key} belongs to the kubelet, which resets it to {own} or refuses to start"
        )
        .into());
    }

    Ok(())
}
