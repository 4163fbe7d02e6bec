//! A policy's Prometheus queries hold the next node and the soak. They fail nothing.

use std::time::Duration;

use super::{Applicant, Situation};
use crate::api::RolloutStage;
use crate::model::fleet::Pool;
use crate::model::wait::{Wait, WaitReason};
use crate::plan::scene::Scene;

/// A gate that has been closed for this long is worth telling a person of.
const PATIENCE: Duration = Duration::from_mins(15);

/// The first of the pool's gates that is closed. The operator runs their queries for as long as passes ask this.
pub fn closed_gate(pool: &Pool, scene: &Scene) -> Option<Wait> {
    let gates = &pool.policy.rules.gates;
    // The alert may be about the very change that the pool is going back from.
    if gates.is_empty() || pool.rollout().stage == RolloutStage::RollingBack {
        return None;
    }
    let (answers, mut questions) =
        (scene.world.answers.optional().ok()??, scene.questions.borrow_mut());
    for gate in gates {
        if !questions.contains(&gate.prometheus) {
            questions.insert(gate.prometheus.clone());
        }
    }
    let (name, why) = gates.iter().find_map(|gate| match answers.get(&gate.prometheus) {
        Some(answer) => Some((&gate.name, &**answer.as_ref().err()?)),
        None => Some((&gate.name, "it has yet to answer")),
    })?;
    let is_long = scene.clocks.has_lasted(format!("gate/{}", pool.name), PATIENCE);
    let reason = if is_long { WaitReason::HeldByGate } else { WaitReason::WaitingForGate };
    Some(Wait::in_progress(reason, format!("the gate {name} is closed: {why}")))
}

/// Closed while a query gives a sample or an error, unless the node runs nothing or could lose its pods.
pub fn check(
    Applicant { machine, section, .. }: &Applicant,
    Situation { scene, order, .. }: &Situation,
) -> Result<(), Wait> {
    let wait = closed_gate(scene.fleet.pool_of(machine), scene);
    let is_exempt =
        || machine.is_idle() || machine.state.is_some_and(|state| order.is_urgent(*section, state));
    wait.filter(|_| !is_exempt()).map_or(Ok(()), Err)
}
