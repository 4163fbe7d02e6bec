//! Has the kubelet's CPU and memory checkpoints removed at boot. With a static policy, a kubelet
//! does not start once the CPUs or huge pages differ from them, and nothing but a login helps then.
//!
//! The running kubelet would write them again, so systemd removes them before the next one starts.

use crate::applier::error::Result;
use crate::applier::host::Host;

const RULES: &str = "/etc/tmpfiles.d/nodesmith.conf";
const RULES_FOR_POLICIES: &str = "/etc/tmpfiles.d/nodesmith-kubelet.conf";
/// Their names in the kubelet's folder.
pub const CHECKPOINTS: [&str; 2] = ["cpu_manager_state", "memory_manager_state"];

/// Many arguments change how much memory there is, so this is done whatever they are.
pub fn remove_at_boot(host: &dyn Host) -> Result {
    write_rules(host, RULES)
}

/// For as long as the kubelet's policies are ours.
pub fn follow_policies(host: &dyn Host, are_ours: bool) -> Result {
    if are_ours {
        write_rules(host, RULES_FOR_POLICIES)
    } else {
        host.write(RULES_FOR_POLICIES, None)
    }
}

fn write_rules(host: &dyn Host, path: &str) -> Result {
    let folder = host.flag("kubelet", "--root-dir").pop().unwrap_or("/var/lib/kubelet".into());
    if !host.has(&folder) {
        return Ok(());
    }
    // These would be read as an escape, a specifier or a pattern.
    let escape = |c: char| match c {
        '%' => "%%".into(),
        '"' | '\\' | '*' | '?' | '[' | '\n' => "?".into(),
        other => String::from(other),
    };
    let folder = String::from_iter(folder.trim_end_matches('/').chars().map(escape));
    let rules = CHECKPOINTS.map(|name| format!("r! \"{folder}/{name}\"\n")).concat();
    host.write(
        path,
        Some(&format!(
            "# Written by nodesmith, whose settings may change CPUs and memory.\n{rules}"
        )),
    )
}

pub fn leave_alone(host: &dyn Host) -> Result {
    if host.has(RULES) { host.write(RULES, None) } else { Ok(()) }
}
