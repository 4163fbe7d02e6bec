//! The statuses of pools, policies and Nodes. Nothing is decided here.

mod arguments;
mod host_configs;
mod idle_names;
mod machine_configs;
mod nodes;
mod policies;
mod pools;

pub use nodes::tuned_condition;

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::admit::{NodeCase, Steps};
use super::arguments::RolledOutBy;
use super::assign::NodePlace;
use super::promote::Intent;
use super::scene::Scene;
use crate::api::{Assignment, PoolRolloutSpec, Section};
use crate::model::conditions::{Conditions, Verdict, for_pool, standard};
use crate::model::effect::Effect;
use crate::model::fleet::Pool;
use crate::model::known::Unknown;
use crate::model::object::{ObjectId, Seen, name_of};
use crate::model::outcome::Outcome;
use crate::model::problem::Reason;
use crate::model::render;
use crate::model::world::World;

/// What one pass has found, to be told pool by pool.
pub struct PassReport<'a> {
    pub scene: &'a Scene<'a>,
    /// By pool.
    pub intents: &'a BTreeMap<&'a str, Intent>,
    /// In the fleet's order.
    pub cases: &'a [NodeCase<'a>],
    pub steps: &'a Steps<'a>,
    /// By pool, when its canaries will have soaked, if they are all healthy.
    pub soaks: &'a BTreeMap<&'a str, Timestamp>,
}

impl<'a> PassReport<'a> {
    pub fn add_to(&self, outcome: &mut Outcome) -> Result<(), Unknown> {
        let warnings = arguments::check(self.scene, outcome);
        match self.scene.by {
            RolledOutBy::Applier => pools::report(self, &warnings, outcome),
            RolledOutBy::Mco => leave_to_mco(self.scene, outcome),
        }
        host_configs::report(self, outcome)?;
        machine_configs::report(self, outcome)?;
        policies::report(self, outcome)?;
        nodes::report(self, outcome);
        Ok(())
    }

    fn members<'r>(&'r self, pool: &'r Pool) -> impl Iterator<Item = &'r NodeCase<'a>> + Clone {
        pool.members.iter().map(|at| &self.cases[*at])
    }
}

impl NodeCase<'_> {
    /// Whether the host runs all that it has been given, and that is all that it should have for now.
    fn is_settled(&self) -> bool {
        let machine = self.machine;
        matches!(self.plan.place, NodePlace::Given | NodePlace::Unaffected)
            && Section::OF_REVISION.into_iter().all(|section| {
                self.plan.keeps(section, machine) || section.revision_in(&self.plan.spec).is_none()
            })
            && machine.has_applied_all()
            && machine.claim.as_ref().is_none_or(|claim| claim.section == Section::ControlPlane)
    }

    /// Whether it also has its pool's target.
    fn is_updated(&self, rollout: &PoolRolloutSpec) -> bool {
        let given = self.plan.spec.assignment.as_ref().and_then(Assignment::given);
        let has_target = given.map_or(rollout.is_stable(&rollout.target.id), |given| {
            given.revision.id == rollout.target.id
        });
        self.is_settled() && (has_target || self.plan.place == NodePlace::Unaffected)
    }
}

fn leave_to_mco(scene: &Scene, outcome: &mut Outcome) {
    outcome.pools = Some(Vec::new());
    let Some(api) = scene.api else { return };
    let message = "nodesmith's rollout is off, since the Machine Config Operator runs";
    for pool in api.pool_objects {
        let object = ObjectId::of(&**pool);
        outcome
            .events
            .extend(scene.has_applier.then(|| object.clone().normal("RolloutOff", message)));
        let error = render::merge(name_of(&**pool), api).err();
        outcome.problems.extend(error.map(|error| pools::render_problem(object, &error)));
    }
}

/// What cannot be read is not absent, so nothing is planned. Each pool says why, if pools can be read.
pub fn missing_permissions(world: &World, now: Timestamp) -> Result<Outcome, Unknown> {
    let forbidden = world.forbidden.optional()?.filter(|kinds| !kinds.is_empty()).ok_or(Unknown)?;
    let message = format!(
        "nothing changes while the operator may not list and watch {}; give its role the chart's rules",
        forbidden.join(", ")
    );
    let (mut outcome, mut statuses) = (Outcome::default(), Vec::new());
    for pool in world.pools.required()?.iter().flat_map(|pool| &pool.0) {
        outcome.events.push(ObjectId::of(pool).warning(Reason::Forbidden.name(), &message));
        let mut status = pool.status.clone().unwrap_or_default();
        let previous = Vec::from_iter(status.conditions.iter().filter_map(standard));
        let conditions =
            Conditions { previous: &previous, generation: pool.metadata.generation, now };
        let made = [("Updated", false), ("Updating", false), ("Degraded", true)];
        let made = made.map(|(type_, holds)| {
            conditions.make(type_, holds, Reason::Forbidden.name(), &message)
        });
        let verdict = conditions.of_verdict(&Verdict::stalled(Reason::Forbidden.name(), &message));
        status.conditions = made.into_iter().chain(verdict).map(for_pool).collect();
        status.observed_generation = pool.metadata.generation;
        if pool.status.as_ref() != Some(&status)
            && *world.has_applier.required()?
            && !*world.mco_runs.required()?
        {
            outcome.reports.push(Effect::SetPoolStatus(Seen::of(pool), status.clone()));
        }
        statuses.push((pool.name_any(), status));
    }
    Ok(Outcome { pools: Some(statuses), ..outcome })
}
