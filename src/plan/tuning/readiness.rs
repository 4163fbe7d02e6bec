//! Whether a NodeTuning is in effect on the nodes that have chosen it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::jiff::Timestamp;

use super::generated_config;
use super::status::Findings;
use crate::api::{ManagementState, NodeTuning, SourceKind, SourceName};
use crate::model::conditions::{Conditions, holding};
use crate::model::fleet::{Fleet, Pool};
use crate::model::known::Unknown;
use crate::model::machine_configs::MachineConfigApi;
use crate::model::object::{find, name_of};
use crate::model::openshift;
use crate::model::world::World;
use crate::plan::compile::Frozen;
use crate::plan::performance;
use crate::plan::readiness::Subject;

/// What one pass of the planner has found.
pub struct Surroundings<'a> {
    pub world: &'a World,
    pub api: Option<&'a MachineConfigApi<'a>>,
    pub fleet: &'a Fleet<'a>,
    pub findings: &'a Findings,
    /// Whether the pass writes a MachineConfig, which OpenShift has then yet to see.
    pub is_writing: bool,
    pub now: Timestamp,
}

impl Surroundings<'_> {
    /// `Ready`, `Reconciling` and `Stalled`, to go with the object's `others`.
    pub fn conditions(
        &self,
        tuning: &NodeTuning,
        others: &[Condition],
    ) -> Result<[Condition; 3], Unknown> {
        let object = SourceName { kind: SourceKind::NodeTuning, name: name_of(tuning).into() };
        let (revisions, digest) =
            (self.world.revisions.required()?, Frozen::of_tuning(tuning).digest);
        // One that only holds profiles for others is chosen by no node.
        let is_included = |pool: &Pool| {
            let target = find(revisions, &pool.rollout().target.id.0)
                .and_then(|revision| revision.0.as_ref().ok());
            tuning.spec.recommend.is_empty()
                && target.is_some_and(|target| {
                    target.spec.sources.iter().any(|source| source.object == object)
                })
        };
        let is_idle = matches!(
            tuning.spec.management_state,
            Some(ManagementState::Removed | ManagementState::Unmanaged)
        );
        let pools = self.fleet.pools.values().filter(|pool| {
            !is_idle && (self.findings.is_chosen_in(&object.name, pool.name) || is_included(pool))
        });
        let pools = Vec::from_iter(pools);
        let is_with_mco = |api: &MachineConfigApi| {
            let is_behind = |pool: &&Pool| {
                generated_config(pool.name, api)
                    .is_some_and(|config| !openshift::has_rolled_out(pool.name, Some(config), api))
            };
            api.is_of_mco && (self.is_writing || pools.iter().any(is_behind))
        };
        let previous = tuning.status.as_ref().map_or(&[][..], |status| &status.conditions);
        let conditions =
            Conditions { previous, generation: tuning.metadata.generation, now: self.now };
        let invalid = others.iter().find(|one| one.type_ == "Valid" && one.status == "False");
        let subject = Subject {
            digest: performance::owner_of(tuning).is_none().then_some(&digest),
            was_ready: conditions.was_ready(),
            problem: invalid
                .map(|one| (&*one.reason, &*one.message))
                .or(holding(others, "Degraded")),
            pending: self
                .api
                .is_some_and(is_with_mco)
                .then_some("waiting for the Machine Config Operator"),
            object: object.clone(),
            pools,
        };
        Ok(conditions.of_verdict(&subject.verdict(self.world)?))
    }
}
