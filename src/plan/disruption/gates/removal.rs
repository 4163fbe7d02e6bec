//! A node that an autoscaler is removing is not worth a reboot.

use super::Situation;
use crate::api::Section;
use crate::model::fleet::Machine;
use crate::model::outcome::Wait;

const TAINTS: [&str; 2] = ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"];

pub fn check(machine: &Machine, _: Section, _: &Situation) -> Result<(), Wait> {
    match TAINTS.into_iter().find(|key| machine.node.has_taint(key)) {
        Some(key) => Err(Wait::in_progress(
            "BeingRemoved",
            format!("an autoscaler has given it the taint {key}"),
        )),
        None => Ok(()),
    }
}
