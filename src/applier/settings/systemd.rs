//! `[systemd]`: the CPUs on which systemd starts everything, from the next boot on.

use super::look::invalid;
use super::{Look, Targets, own_file, threads};
use crate::applier::error::Result;

const DROP_IN: &str = "/etc/systemd/system.conf.d/50-nodesmith.conf";

pub fn targets(look: &Look) -> Result<Targets> {
    let cpus = look.cpus()?;
    if !look.host.runs_systemd() {
        return Err(invalid("it needs systemd"));
    }
    if threads::affinity(look.host, "1").is_none_or(|now| now != cpus) {
        look.note("cpu_affinity takes effect at the next reboot".into());
    }
    // The empty line sets aside what the host's own files have, since systemd adds them up.
    let text =
        format!("[Manager]\nCPUAffinity=\nCPUAffinity={}\n", cpus.unpacked().replace(',', " "));
    Ok(vec![own_file::KNOB.target(DROP_IN, text)])
}
