//! A node that an autoscaler is removing is not worth a reboot.

use super::{Applicant, Situation};
use crate::model::wait::{Wait, WaitReason};

const TAINTS: [&str; 2] = ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"];

/// Closed while the Node has the taint of an autoscaler.
pub fn check(Applicant { machine, .. }: &Applicant, _: &Situation) -> Result<(), Wait> {
    let Some(key) = TAINTS.into_iter().find(|key| machine.node.has_taint(key)) else {
        return Ok(());
    };
    Err(Wait::in_progress(
        WaitReason::BeingRemoved,
        format!("an autoscaler has given it the taint {key}"),
    ))
}
