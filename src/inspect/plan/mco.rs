//! Stands in for OpenShift's Machine Config Operator, which reboots a node whenever its pool's
//! merged configuration changes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::appliers::Appliers;
use super::compare::{api, pool_of};
use super::projection::Projection;
use super::{Held, holds};
use crate::api::KubeletConfigSpec;
use crate::execute::replica::stored;
use crate::model::fleet::{Fleet, Machine};
use crate::model::known::{Input, Known};
use crate::model::machine_configs::{MachineConfigApi, other_fields};
use crate::model::object::{find, name_of};
use crate::model::openshift::{self, OpenShift, node_config_resource};
use crate::model::pools::WORKER;
use crate::model::render;
use crate::model::world::World;

/// SSH keys and passwords change without a reboot.
const NEEDS_NO_REBOOT: &str = "config.passwd";

/// What a pool's MachineConfigs come to.
#[derive(Default, PartialEq)]
pub struct Configuration {
    pub arguments: Vec<String>,
    /// By field, what each MachineConfig gives it.
    others: BTreeMap<String, BTreeSet<String>>,
}

impl Configuration {
    pub fn of(pool: &str, api: &MachineConfigApi) -> Option<Self> {
        let merged = render::merge(pool, api).ok()?;
        let mut others = BTreeMap::<_, BTreeSet<_>>::new();
        for config in merged.sources(api) {
            for (field, value) in other_fields(&config.spec)
                .into_iter()
                .filter(|(one, _)| !one.starts_with(NEEDS_NO_REBOOT))
            {
                others.entry(field).or_default().insert(value.to_string());
            }
        }
        Some(Self { arguments: merged.boot.kernel_arguments, others })
    }

    pub fn other_fields_unlike(&self, other: &Self) -> Vec<String> {
        let fields = BTreeSet::from_iter(self.others.keys().chain(other.others.keys()));
        let unlike =
            fields.into_iter().filter(|field| self.others.get(*field) != other.others.get(*field));
        unlike.cloned().collect()
    }
}

pub fn is_in_charge(world: &World) -> bool {
    holds(&world.mco_runs)
}

/// The spec of OpenShift's node config.
pub fn handed_over(world: &World) -> Value {
    let found = world.openshift.optional().ok().flatten();
    found.map(|found| found.node_config.data["spec"].clone()).unwrap_or_default()
}

/// Where OpenShift's node config has not been read, it is taken to be as the NodeConfig has it.
pub fn assume_handover(world: &mut World, now: Timestamp) {
    if world.openshift.optional().is_ok() {
        return;
    }
    let node_config = DynamicObject::new("cluster", &node_config_resource());
    let blank = OpenShift { node_config, operators: [None, None] };
    let hands_over = is_in_charge(world) && world.settings.manage_openshift_node_config;
    world.openshift = Input::new(Known::found(hands_over.then_some(blank)));
    if hands_over {
        let appliers = Appliers::new(world, &[], now);
        world.openshift = Projection::run(world.clone(), appliers, now).world.openshift;
    }
}

/// Takes away what would make a handover wait for OpenShift, except for a paused pool.
pub fn finish_work(world: &mut World) {
    let Some(openshift) = world.openshift.edit() else { return };
    openshift.operators = [None, None];
    for pool in world.pools.edit().into_iter().flatten() {
        if let Ok(pool) = &mut Arc::make_mut(pool).0 {
            pool.status.take_if(|_| pool.spec.paused != Some(true));
        }
    }
}

/// The waves, in which each pool goes at the pace of its `maxUnavailable`, and the nodes that wait.
pub fn reboots(before: &World, after: &World, only_new: bool) -> (Vec<Vec<String>>, Vec<Held>) {
    let (old_api, Some(new_api)) = (api(before), api(after)) else { return Default::default() };
    let by_pool = |api: &MachineConfigApi| -> BTreeMap<String, Configuration> {
        api.pools
            .names()
            .filter_map(|pool| Some((pool.into(), Configuration::of(pool, api)?)))
            .collect()
    };
    let (old, new) = (old_api.as_ref().map(by_pool).unwrap_or_default(), by_pool(&new_api));
    let handed = [before, after].map(handed_over);
    let is_handed_over = |field: &str| handed[0][field] != handed[1][field];
    let [old_kubelets, new_kubelets] = [before, after].map(kubelet_configs);
    let must_reboot = |machine: &Machine| {
        let Some(wanted) = machine.pool.and_then(|pool| new.get(pool)) else { return false };
        let former = find(stored(&before.nodes), machine.name());
        let former = former.and_then(|node| pool_of(node, before, old_api.as_ref()));
        let kubelet = machine.pool.and_then(|pool| new_kubelets.get(pool));
        *former.and_then(|pool| old.get(pool)).unwrap_or(&Configuration::default()) != *wanted
            || !only_new && former.is_some_and(|pool| is_behind(machine, pool, before))
            || is_handed_over("cgroupMode")
            || former.and_then(|pool| old_kubelets.get(pool)) != kubelet
            || is_handed_over("workerLatencyProfile") && machine.pool == Some(WORKER)
    };
    let fleet = Fleet::new(stored(&after.nodes), &[], Some(&new_api));
    let mut machines = Vec::from_iter(fleet.machines.iter().filter(|machine| must_reboot(machine)));
    machines.sort_by_key(|machine| machine.node.label("topology.kubernetes.io/zone"));
    let (mut waves, mut held, mut counts) = (Vec::<Vec<_>>::new(), Vec::new(), BTreeMap::new());
    for machine in machines {
        let (node, pool) = (machine.name().to_owned(), fleet.pool_of(machine));
        if pool.is_paused() {
            held.push(Held {
                node,
                reason: "Paused",
                message: "the pool is paused".into(),
                needs_reboot: true,
            });
            continue;
        }
        let count: &mut usize = counts.entry(machine.pool).or_default();
        let wave = *count / pool.max_unavailable.max(1);
        *count += 1;
        waves.resize(waves.len().max(wave + 1), Vec::new());
        waves[wave].push(node);
    }
    held.sort_by(|a, b| a.node.cmp(&b.node));
    (waves, held)
}

/// By pool, what its KubeletConfig asks for.
fn kubelet_configs(world: &World) -> BTreeMap<&str, Value> {
    let of_pool = |pool| {
        let config = openshift::kubelet_config_of(pool, stored(&world.kubelet_configs))?;
        Some((
            name_of(pool),
            json!(KubeletConfigSpec { machine_config_pool_selector: None, ..config.spec.clone() }),
        ))
    };
    stored(&world.pools).iter().filter_map(|pool| of_pool(&**pool)).collect()
}

/// Whether the pool has a rollout to finish, which has not reached this node.
fn is_behind(machine: &Machine, pool: &str, world: &World) -> bool {
    openshift::is_behind(
        machine.node,
        find(stored(&world.pools), pool).and_then(|pool| pool.0.as_ref().ok()),
    )
}
