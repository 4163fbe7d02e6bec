//! Makes the pools `master` and `worker` on a cluster that has our MachineConfig API and no pools.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use crate::api::{MachineConfigPool, MachineConfigPoolSpec};
use crate::model::effect::{Effect, UNFINISHED_POOLS_ANNOTATION as UNFINISHED};
use crate::model::known::Unknown;
use crate::model::object::find;
use crate::model::outcome::{Memory, Outcome};
use crate::model::pools::{MASTER, ROLE_LABEL, WORKER};
use crate::model::views::CONTROL_PLANE_LABEL;
use crate::model::world::World;

pub fn plan(world: &World, _: &Memory, _: Timestamp) -> Result<Outcome, Unknown> {
    let mut outcome = Outcome::default();
    let pools = world.pools.required()?;
    let is_unfinished = pools.iter().any(|pool| pool.annotations().contains_key(UNFINISHED));
    if (pools.is_empty() || is_unfinished)
        && !*world.mco_runs.required()?
        && *world.owns_pool_crd.required()?
    {
        let missing = [WORKER, MASTER].into_iter().filter(|name| find(pools, name).is_none());
        let creations = missing.map(|name| {
            let mut pool = default_pool(name);
            pool.metadata.annotations =
                (name == WORKER).then(|| [(UNFINISHED.into(), String::new())].into());
            Effect::CreatePool(pool.into())
        });
        outcome.change(creations.chain([Effect::FinishDefaultPools]).collect());
    }
    Ok(outcome)
}

pub fn default_pool(name: &str) -> MachineConfigPool {
    let operator = if name == MASTER { "Exists" } else { "DoesNotExist" }.into();
    let on_role =
        LabelSelectorRequirement { key: CONTROL_PLANE_LABEL.into(), operator, values: None };
    let spec = MachineConfigPoolSpec {
        node_selector: Some(LabelSelector {
            match_expressions: Some(vec![on_role]),
            match_labels: None,
        }),
        machine_config_selector: Some(LabelSelector {
            match_labels: Some([(ROLE_LABEL.into(), name.into())].into()),
            match_expressions: None,
        }),
        ..Default::default()
    };
    MachineConfigPool::new(name, spec)
}
