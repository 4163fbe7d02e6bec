//! A cluster in memory, which takes effects by the API server's rules.

use std::sync::Arc;

use kube::core::PartialObjectMetaExt;
use kube::{Resource, ResourceExt};
use parking_lot::Mutex;
use serde_json::Value;

use super::{Cluster, Eviction};
use crate::api::NodeState;
use crate::model::claim;
use crate::model::effect::{
    Annotations, Effect, OwnKind, OwnObject, UNFINISHED_POOLS_ANNOTATION, WINDOW_PAUSE_ANNOTATION,
};
use crate::model::known::Input;
use crate::model::machine_configs::{NTO_MARK, ORIGIN_ANNOTATION, OUR_MARK};
use crate::model::object::{self, Objects, Seen, find, name_of};
use crate::model::openshift::{self, OpenShift};
use crate::model::pools::WORKER;
use crate::model::views::{Guarded, NodeView, Workload};
use crate::model::world::World;

/// The stored objects. As on an API server, a write that changes nothing gives no new version.
#[derive(Clone)]
pub struct Replica {
    pub world: World,
    /// Counts the writes.
    version: u64,
}

/// The object is not as it was read: it has changed, has gone, or has come.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0} is not as it was read")]
pub struct Stale(pub String);

/// Picks the objects of one kind.
pub type Kind<K> = fn(&mut World) -> &mut Input<Objects<K>>;

/// The stored objects of a kind. A copy of a cluster has nothing that is unknown.
pub fn stored<K>(input: &Input<Objects<K>>) -> &[Arc<K>] {
    input.optional().ok().flatten().map_or(&[], Vec::as_slice)
}

impl Replica {
    pub fn new(world: World) -> Self {
        Self { world, version: 0 }
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    /// Stores the object at a new version. One without a UID is given one.
    pub fn put<K: Resource + Clone>(&mut self, kind: Kind<K>, mut object: K) {
        self.version += 1;
        // No version of a real cluster looks like this.
        let version = format!("copy-{}", self.version);
        object.meta_mut().uid.get_or_insert(version.clone());
        object.meta_mut().resource_version = Some(version);
        if let Some(all) = kind(&mut self.world).edit() {
            object::put(all, object);
        }
    }

    pub fn remove<K: Resource + Clone>(&mut self, kind: Kind<K>, name: &str) {
        if find(stored(kind(&mut self.world)), name).is_some() {
            self.version += 1;
            kind(&mut self.world).edit().into_iter().for_each(|all| object::remove(all, name, ""));
        }
    }

    /// For what is not a list of objects.
    pub fn edit_world(&mut self, edit: impl FnOnce(&mut World)) {
        self.version += 1;
        edit(&mut self.world);
    }

    /// Changes a Node at whatever version it has.
    pub fn edit_node(&mut self, name: &str, edit: impl FnOnce(&mut NodeView)) {
        let Some(before) = find(stored(&self.world.nodes), name) else { return };
        let mut after = before.clone();
        edit(&mut after);
        if (&after.content, &after.health) != (&before.content, &before.health) {
            self.put(|world| &mut world.nodes, after);
        }
    }

    /// Changes a readable NodeState at whatever version it has.
    pub fn edit_state(&mut self, name: &str, edit: impl FnOnce(&mut NodeState)) {
        let Some(Guarded(Ok(before))) = find(stored(&self.world.states), name) else { return };
        let mut after = before.clone();
        edit(&mut after);
        if (&after.metadata, &after.spec, &after.status)
            != (&before.metadata, &before.spec, &before.status)
        {
            self.put(|world| &mut world.states, Guarded(Ok(after)));
        }
    }

    pub fn apply(&mut self, effect: Effect) -> Result<(), Stale> {
        let World { nodes, states, pools, machine_configs: configs, .. } = &self.world;
        match effect {
            Effect::ConfirmPools(read) => {
                let now = stored(pools).iter();
                let now = now.map(|pool| ((pool.name_any(), pool.uid()), pool.meta().generation));
                require(read == now.collect(), "a pool")?;
            }
            Effect::ConfirmNoState(node) => require(find(stored(states), &node).is_none(), &node)?,

            Effect::SetClaim { node, claim, cordon, mut annotations, labels } => {
                as_read(nodes, &node)?;
                annotations.push((claim::ANNOTATION, claim.map(|claim| claim.annotation())));
                self.edit_node(&node.name, |node| {
                    annotate(node, &annotations);
                    if !labels.is_empty() {
                        node.content.labels.change(&Vec::from_iter(
                            labels.iter().map(|(key, value)| (*key, value.as_deref())),
                        ));
                    }
                    node.health.is_cordoned = cordon.unwrap_or(node.health.is_cordoned);
                });
            }
            Effect::Annotate { node, annotations } => {
                let found = find(stored(nodes), &node.name);
                require(found.is_some_and(|found| found.metadata.uid == node.uid), &node.name)?;
                self.edit_node(&node.name, |node| annotate(node, &annotations));
            }

            Effect::SetTaints { node, taints } => {
                as_read(nodes, &node)?;
                self.edit_node(&node.name, |node| node.content.taints = taints);
            }
            Effect::SetCondition { node, condition } => self.edit_node(&node.name, |node| {
                node.health.tuned = condition.reason.and_then(|one| one.parse().ok())
            }),

            Effect::Put(object) => match *object {
                OwnObject::State(state) => self.put_state(state)?,
                OwnObject::Rollout(object) => {
                    self.store(|world| &mut world.rollouts, Guarded(Ok(object)))?
                }
                OwnObject::Revision(object) => {
                    self.store(|world| &mut world.revisions, Guarded(Ok(object)))?
                }
                OwnObject::Source(object) => {
                    self.store(|world| &mut world.sources, Guarded(Ok(object)))?
                }
                OwnObject::Pin(object) => {
                    self.store(|world| &mut world.pins, Guarded(Ok(object)))?
                }
                OwnObject::Files(object) => self
                    .store(|world| &mut world.file_sets, object.metadata.into_response_partial())?,
            },
            Effect::Delete(kind, seen) => match kind {
                OwnKind::State => self.delete(|world| &mut world.states, &seen)?,
                OwnKind::Rollout => self.delete(|world| &mut world.rollouts, &seen)?,
                OwnKind::Revision => self.delete(|world| &mut world.revisions, &seen)?,
                OwnKind::Source => self.delete(|world| &mut world.sources, &seen)?,
                OwnKind::Pin => self.delete(|world| &mut world.pins, &seen)?,
                OwnKind::Files => self.delete(|world| &mut world.file_sets, &seen)?,
            },
            Effect::CreateMachineConfig(wanted) => {
                require(find(stored(configs), &wanted.name).is_none(), &wanted.name)?;
                self.put(|world| &mut world.machine_configs, Guarded(Ok(wanted.object())));
            }
            Effect::UpdateMachineConfig { config, wanted, .. } => self.update(
                |world| &mut world.machine_configs,
                &config,
                |config| {
                    config.spec = wanted.object().spec;
                    config.metadata.labels = Some(wanted.labels);
                    config
                        .annotations_mut()
                        .extend(wanted.origin.map(|origin| (ORIGIN_ANNOTATION.into(), origin)));
                    config.annotations_mut().remove(NTO_MARK);
                    config.annotations_mut().insert(OUR_MARK.into(), crate::VERSION.into());
                },
            )?,
            Effect::DeleteMachineConfig(config) => {
                as_read(configs, &config)?;
                self.remove(|world| &mut world.machine_configs, &config.name);
            }

            Effect::CreatePool(pool) => {
                require(find(stored(pools), name_of(&*pool)).is_none(), name_of(&*pool))?;
                self.put(|world| &mut world.pools, Guarded(Ok(*pool)));
            }
            Effect::FinishDefaultPools => {
                let mut pool = find(stored(pools), WORKER).ok_or(Stale(WORKER.into()))?.clone();
                pool.annotations_mut().remove(UNFINISHED_POOLS_ANNOTATION);
                self.put(|world| &mut world.pools, pool);
            }
            Effect::PauseForWindow { pool, is_paused } => self.update(
                |world| &mut world.pools,
                &pool,
                |pool| {
                    pool.spec.paused = Some(is_paused);
                    pool.annotations_mut().remove(WINDOW_PAUSE_ANNOTATION);
                    pool.annotations_mut()
                        .extend(is_paused.then(|| (WINDOW_PAUSE_ANNOTATION.into(), "true".into())));
                },
            )?,
            // A replica has no kured.
            Effect::SetKuredLock { daemon_set, .. } => return Err(Stale(daemon_set.name)),

            Effect::SetFinalizers { config, finalizers } => {
                let is_deleted =
                    as_read(&self.world.configs, &config)?.meta().deletion_timestamp.is_some();
                match is_deleted && finalizers.is_empty() {
                    true => self.remove(|world| &mut world.configs, &config.name),
                    false => self.update(
                        |world| &mut world.configs,
                        &config,
                        |config| config.metadata.finalizers = Some(finalizers),
                    )?,
                }
            }
            Effect::HandOver { record, fields, .. } => self.edit_world(|world| {
                let Some(OpenShift { node_config, .. }) = world.openshift.edit() else { return };
                node_config.annotations_mut().remove(openshift::ANNOTATION);
                node_config
                    .annotations_mut()
                    .extend(record.map(|one| (openshift::ANNOTATION.into(), one)));
                fields.into_iter().for_each(|(key, value)| node_config.data["spec"][key] = value);
                if let Value::Object(spec) = &mut node_config.data["spec"] {
                    spec.retain(|_, value| !value.is_null());
                }
            }),

            Effect::PutTuning(tuning) => self.replace(|world| &mut world.tunings, *tuning)?,
            Effect::PutKubeletConfig(config) => {
                self.replace(|world| &mut world.kubelet_configs, *config)?
            }
            Effect::PutKubeadmConfig(config) => self.put(|world| &mut world.kubeadm, *config),
            Effect::DeleteTuning(tuning) => {
                as_read(&self.world.tunings, &tuning)?;
                self.remove(|world| &mut world.tunings, &tuning.name);
            }
            Effect::DeleteKubeletConfig(config) => {
                as_read(&self.world.kubelet_configs, &config)?;
                self.remove(|world| &mut world.kubelet_configs, &config.name);
            }
            Effect::SetKubeletConfigStatus(seen, status) => self.update(
                |world| &mut world.kubelet_configs,
                &seen,
                |one| one.status = Some(status),
            )?,
            Effect::SetPerformanceStatus(seen, status) => self.update(
                |world| &mut world.performance_profiles,
                &seen,
                |one| one.status = Some(status),
            )?,
            Effect::SetTuningStatus(seen, status) => {
                self.update(|world| &mut world.tunings, &seen, |one| one.status = Some(status))?
            }
            // No planner reads it, and a new version would have every revision compiled again.
            Effect::SetMachineConfigStatus(..) => {}
            Effect::SetPoolStatus(seen, status) => {
                self.update(|world| &mut world.pools, &seen, |one| one.status = Some(status))?
            }
            Effect::SetPolicyStatus(seen, status) => {
                self.update(|world| &mut world.policies, &seen, |one| one.status = Some(status))?
            }
            Effect::SetConfigStatus(seen, status) => {
                self.update(|world| &mut world.configs, &seen, |one| one.status = Some(status))?
            }
            Effect::PutMachineConfig(config) => {
                self.replace(|world| &mut world.machine_configs, *config)?
            }
            Effect::SetHostConfigStatus(seen, status) => self.update(
                |world| &mut world.host_configs,
                &seen,
                |one| one.status = Some(status),
            )?,
            // A replica has no Secrets, Jobs or webhooks.
            Effect::StoreCopy(_)
            | Effect::DeleteCopy(_)
            | Effect::RunHook(_)
            | Effect::Notify { .. }
            | Effect::Tell(_) => {}
        }
        Ok(())
    }

    fn replace<K: Resource<DynamicType = ()> + Clone>(
        &mut self,
        kind: Kind<Guarded<K>>,
        mut object: K,
    ) -> Result<(), Stale> {
        let current = find(stored(kind(&mut self.world)), name_of(&object));
        require(
            current.is_none_or(|current| Seen::of(current) == Seen::of(&object)),
            name_of(&object),
        )?;
        *object.meta_mut().generation.get_or_insert(0) += 1;
        self.put(kind, Guarded(Ok(object)));
        Ok(())
    }

    /// Makes the object, or replaces it at the version that it carries.
    fn store<K: Resource + Clone>(&mut self, kind: Kind<K>, object: K) -> Result<(), Stale> {
        let current = find(stored(kind(&mut self.world)), name_of(&object));
        let is_as_read = current
            .map_or(object.meta().uid.is_none(), |current| Seen::of(current) == Seen::of(&object));
        require(is_as_read, name_of(&object))?;
        self.put(kind, object);
        Ok(())
    }

    fn put_state(&mut self, mut state: NodeState) -> Result<(), Stale> {
        if let Some(Guarded(Ok(current))) = find(stored(&self.world.states), name_of(&state)) {
            if (&current.metadata, &current.spec) == (&state.metadata, &state.spec) {
                return Ok(());
            }
            state.status.clone_from(&current.status);
        }
        self.store(|world| &mut world.states, Guarded(Ok(state)))
    }

    fn delete<K: Resource + Clone>(&mut self, kind: Kind<K>, seen: &Seen) -> Result<(), Stale> {
        as_read(kind(&mut self.world), seen)?;
        self.remove(kind, &seen.name);
        Ok(())
    }

    fn update<K: Resource<DynamicType = ()> + Clone>(
        &mut self,
        kind: Kind<Guarded<K>>,
        seen: &Seen,
        edit: impl FnOnce(&mut K),
    ) -> Result<(), Stale> {
        let mut object = as_read(kind(&mut self.world), seen)?.clone();
        if let Ok(readable) = &mut object.0 {
            edit(readable);
        }
        self.put(kind, object);
        Ok(())
    }
}

fn annotate(node: &mut NodeView, annotations: &Annotations) {
    let changes = annotations.iter().map(|(key, value)| (*key, value.as_deref()));
    node.content.annotations.change(&Vec::from_iter(changes));
}

fn require(holds: bool, name: &str) -> Result<(), Stale> {
    if holds { Ok(()) } else { Err(Stale(name.into())) }
}

fn as_read<'a, K: Resource>(input: &'a Input<Objects<K>>, seen: &Seen) -> Result<&'a K, Stale> {
    let found = find(stored(input), &seen.name).filter(|found| Seen::of(*found) == *seen);
    found.ok_or_else(|| Stale(seen.name.clone()))
}

/// A replica has no pods, so each drain ends at once.
impl Cluster for Mutex<Replica> {
    type Error = Stale;

    fn is_stale(_: &Stale) -> bool {
        true
    }

    fn is_refusal(_: &Stale) -> bool {
        false
    }

    fn parallelism(&self) -> usize {
        1
    }

    async fn apply(&self, effect: Effect) -> Result<(), Stale> {
        self.lock().apply(effect)
    }

    async fn pods_on(&self, _: &str) -> Result<Vec<Workload>, Stale> {
        Ok(Vec::new())
    }

    async fn volumes_on(&self, _: &str) -> Result<Vec<String>, Stale> {
        Ok(Vec::new())
    }

    async fn evict(&self, _: &Workload, _: bool) -> Result<Eviction, Stale> {
        Ok(Eviction::Accepted)
    }
}
