//! Remembers which node was the first to try a profile, so that its failure outlasts its label and its Node.

use super::has_soaked;
use crate::api::{FailureKind, FirstTry, PoolRolloutSpec};
use crate::model::fleet::Pool;
use crate::plan::health::HealthVerdict;
use crate::plan::scene::Scene;

/// Any further ones are known only by their NodeStates.
const MAX_KEPT: usize = 50;

/// `verdicts` are those of the whole fleet.
pub fn note(rollout: &mut PoolRolloutSpec, pool: &Pool, verdicts: &[HealthVerdict], scene: &Scene) {
    let (all, rules) = (&mut rollout.first_tries, &pool.policy.rules);
    for at in &pool.members {
        let (machine, verdict) = (&scene.fleet.machines[*at], &verdicts[*at]);
        let settings = machine.tried_settings();
        let is_current =
            |one: &FirstTry| one.node == machine.name() && Some(&*one.settings) == settings;
        let has_passed = has_soaked(verdict, rules.canary_soak.max(rules.soak), scene);
        if let Some(settings) = settings.filter(|_| machine.is_on_first_try() && !has_passed)
            && all.len() < MAX_KEPT
            && !all.iter().any(is_current)
        {
            let (node, settings) = (machine.name().into(), settings.into());
            all.push(FirstTry { node, settings, has_failed: false, is_retried: false });
        }
        all.retain_mut(|one| {
            if !is_current(one) {
                return one.node != machine.name() || one.has_failed && !one.is_retried;
            }
            one.has_failed |=
                matches!(verdict, HealthVerdict::Failed { kind: FailureKind::Broken, .. });
            !has_passed
        });
    }
    all.retain(|one| !one.is_retried || scene.fleet.machine(&one.node).is_some());
}
