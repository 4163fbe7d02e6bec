//! Lets a MachineConfig outlive a short absence of its pool or its NodeTuning, such as
//! `kubectl replace --force` or a GitOps sync makes.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::{has_written, pool};
use crate::api::NodeTuning;
use crate::model::machine_configs::MachineConfigApi;
use crate::model::object::{self, name_of};
use crate::model::outcome::{Memory, Outcome, Owner};
use crate::model::pools::WORKER;
use crate::model::views::Guarded;
use crate::model::world::Settings;

/// What stays as it is for now.
#[derive(Default)]
pub struct Absences {
    pub pools: BTreeSet<String>,
    /// Their nodes keep their settings.
    pub tunings: BTreeSet<String>,
    /// MachineConfigs, by pool, whose NodeTuning is not known. They wait only before they are pruned.
    pub unowned: BTreeSet<String>,
}

pub fn find(
    tunings: &[Arc<Guarded<NodeTuning>>],
    api: Option<&MachineConfigApi>,
    memory: &Memory,
    settings: &Settings,
    now: Timestamp,
    outcome: &mut Outcome,
) -> Absences {
    let (mut absences, Some(api)) = (Absences::default(), api) else { return Absences::default() };
    for config in api.configs().filter(|config| has_written(config)) {
        let Some(pool) = pool::named_by(name_of(config)) else { continue };
        let known = memory.owners.get(pool).cloned().unwrap_or_default();
        let lists_it = |tuning: &&NodeTuning| {
            let mut pools = tuning.status.iter().flat_map(|status| &status.pools);
            pools.any(|one| one.machine_config.as_deref() == Some(name_of(config)))
        };
        let listing = tunings.iter().filter_map(|one| one.0.as_ref().ok()).find(lists_it);
        let tuning = listing.map(|one| name_of(one).to_owned()).or(known.tuning);
        let has_tuning = tuning.as_ref().is_some_and(|name| object::find(tunings, name).is_some());
        let is_missed = !has_tuning || !api.pools.has(pool);
        let missed_since = known.missed_since.or(Some(now)).filter(|_| is_missed);
        let end = missed_since.and_then(|since| since.checked_add(settings.prune_delay).ok());
        if let Some(end) = end.filter(|end| now < *end) {
            outcome.wake_by(end);
            absences.tunings.extend(tuning.clone());
            match (api.pools.has(pool), &tuning) {
                (true, None) => absences.unowned.extend([pool.into()]),
                (true, _) => absences.pools.extend([pool.into()]),
                // Its nodes fall into `worker`, where they must not have a say.
                (false, _) => absences.pools.extend([pool.into(), WORKER.into()]),
            }
        }
        outcome.owners.insert(pool.into(), Owner { tuning, missed_since });
    }
    absences
}
