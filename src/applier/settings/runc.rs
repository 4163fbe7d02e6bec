//! From Linux 6.2, a container keeps the CPUs of the runtime that has started it, within its cpuset.
//! Only a recent runc sets them free again.

use super::Look;
use crate::syntax::version;

/// Tells of a host on which pods without CPUs of their own would run only on the host's.
pub fn note_crowding(look: &Look) {
    let kernel = look.text("/proc/sys/kernel/osrelease");
    if version::release(&kernel).is_none_or(|[major, minor, _]| (major, minor) < (6, 2))
        || !look.host.has_program("runc")
    {
        return;
    }
    let text = look.host.run("runc", &["--version"]).unwrap_or_default();
    if let Some(found) = text.strip_prefix("runc version ").and_then(|rest| rest.lines().next())
        && version::release(found).is_some_and(keeps_its_cpus)
    {
        look.warn(format!(
            "pods without CPUs of their own run only on the host's, since runc {found} passes its own on to them; upgrade it to 1.2.7 or 1.3.1"
        ));
    }
}

fn keeps_its_cpus(release: [u64; 3]) -> bool {
    release < [1, 2, 7] || release == [1, 3, 0]
}
