//! A node's own labels or CPUs can give it settings of its revision that no node has run. Those go to one
//! node first, as a revision does.

use std::collections::HashMap;

use crate::api::{Section, SectionState};
use crate::model::fleet::{Machine, Pool};
use crate::model::sections::restoring_revision;
use crate::model::wait::{Wait, WaitReason};
use crate::plan::health;
use crate::plan::scene::Scene;

/// What one pass knows of the live settings that a pool's nodes run, by their digest.
#[derive(Default)]
pub struct FirstTries(HashMap<String, Standing>);

enum Standing {
    Untried,
    OnTrialAt(String),
    Proved,
}

impl FirstTries {
    /// Gives whether the node is the first to get the settings with this digest, or what it waits for.
    pub fn admit(
        &mut self,
        digest: &str,
        machine: &Machine,
        pool: &Pool,
        scene: &Scene,
    ) -> Result<bool, Wait> {
        if machine.is_starting || digest == restoring_revision() {
            return Ok(false);
        }
        let standing = self.0.entry(digest.into()).or_insert_with(|| standing(digest, pool, scene));
        let message = match standing {
            Standing::Proved => return Ok(false),
            Standing::Untried if machine.node.health.is_ready => {
                *standing = Standing::OnTrialAt(machine.name().into());
                return Ok(true);
            }
            Standing::Untried => "a Ready node must try its new profile first".into(),
            Standing::OnTrialAt(node) => format!(
                "{node} must first be healthy with the same profile, or be left out with `nodesmith rollout skip {node}`"
            ),
        };
        Err(Wait::in_progress(WaitReason::WaitingForCanaries, message))
    }
}

fn standing(digest: &str, pool: &Pool, scene: &Scene) -> Standing {
    let runs_it = |machine: &&Machine| machine.revision(Section::Runtime) == Some(digest);
    let mut holders = scene.fleet.members(pool).filter(runs_it);
    let has_proved = |machine: &Machine| {
        !machine.is_on_first_try()
            && machine.is(Section::Runtime, SectionState::Applied)
            && health::faults(machine, &pool.policy.rules).is_empty()
    };
    if holders.clone().any(has_proved) {
        return Standing::Proved;
    }
    holders
        .find(|machine| machine.is_on_first_try() && !pool.rollout().skips(machine.name()))
        .map_or(Standing::Untried, |machine| Standing::OnTrialAt(machine.name().into()))
}
