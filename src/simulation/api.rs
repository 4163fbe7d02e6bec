//! The API server: the replica's write rules, pods, and one request at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::task::Poll;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};

use super::kured::Kured;
use crate::api::{Acknowledgement, NodeState, Section};
use crate::applier::engine::Environment;
use crate::execute::replica::{Replica, Stale, stored};
use crate::execute::{Cluster, Eviction};
use crate::model::effect::{Effect, OwnKind, OwnObject};
use crate::model::object::{Seen, find, name_of};
use crate::model::views::{NodeView, Workload};
use crate::model::world::World;

pub struct Api(Mutex<Store>);

pub struct Store {
    pub replica: Replica,
    pub pods: Vec<Workload>,
    /// The nodes whose pod has ended, and has left its volume attached.
    pub volumes: BTreeSet<String>,
    /// The replica keeps only the names of SealedFileSets.
    pub file_sets: BTreeMap<String, String>,
    pub blocks_evictions: bool,
    pub fails_hooks: bool,
    pub kured: Kured,
    pub now: Timestamp,
    /// While it is set, one of the operator's requests may go.
    pub has_turn: bool,
    /// The next request fails. This says whether it takes effect first.
    pub next_failure: Option<bool>,
    /// The node that was last looked at, and whether it had neither a pod nor a volume.
    pub listed: Option<(String, bool)>,
    pub requests: usize,
    pub log: Option<Vec<String>>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("stale")]
    Stale(#[from] Stale),
    #[error("no answer")]
    Lost,
}

impl Api {
    pub fn new(world: World, is_logged: bool) -> Self {
        Self(Mutex::new(Store {
            replica: Replica::new(world),
            pods: Vec::new(),
            volumes: BTreeSet::new(),
            file_sets: BTreeMap::new(),
            blocks_evictions: false,
            fails_hooks: false,
            kured: Kured::default(),
            now: Timestamp::UNIX_EPOCH,
            has_turn: false,
            next_failure: None,
            listed: None,
            requests: 0,
            log: is_logged.then(Vec::new),
        }))
    }

    pub fn store(&self) -> MutexGuard<'_, Store> {
        self.0.lock()
    }

    /// Waits for a turn, so that anything can happen between two requests.
    async fn request<T>(
        &self,
        describe: impl Fn() -> String,
        serve: impl FnOnce(&mut Store) -> Result<T, Stale>,
    ) -> Result<T, Error> {
        let turn = std::future::poll_fn(|context| {
            context.waker().wake_by_ref();
            if std::mem::take(&mut self.store().has_turn) { Poll::Ready(()) } else { Poll::Pending }
        });
        turn.await;
        let store = &mut *self.store();
        store.requests += 1;
        let result = match store.next_failure.take() {
            None => serve(store).map_err(Error::from),
            Some(true) => serve(store).map_err(Error::from).and(Err(Error::Lost)),
            Some(false) => Err(Error::Lost),
        };
        let failure =
            || result.as_ref().err().map(|error| format!(" ({error})")).unwrap_or_default();
        store.note(|| format!("operator: {}{}", describe(), failure()));
        result
    }
}

impl Store {
    pub fn note(&mut self, text: impl FnOnce() -> String) {
        if let Some(log) = &mut self.log {
            log.push(format!("{:>6}s {}", self.now.as_second() % 100_000, text()));
        }
    }

    pub fn node(&self, name: &str) -> Option<&NodeView> {
        find(stored(&self.replica.world.nodes), name)
    }

    pub fn state(&self, name: &str) -> Option<&NodeState> {
        find(stored(&self.replica.world.states), name)?.0.as_ref().ok()
    }
}

impl Cluster for Api {
    type Error = Error;

    fn is_stale(error: &Error) -> bool {
        matches!(error, Error::Stale(_))
    }

    fn is_refusal(_: &Error) -> bool {
        false
    }

    fn parallelism(&self) -> usize {
        3
    }

    async fn apply(&self, effect: Effect) -> Result<(), Error> {
        if matches!(effect, Effect::Tell(_)) {
            return Ok(());
        }
        let serve = |store: &mut Store| match effect.clone() {
            Effect::SetKuredLock { daemon_set, lock, .. } => {
                store.kured.set_lock(&daemon_set, lock)
            }
            Effect::RunHook(job) => {
                if find(
                    stored(&store.replica.world.jobs),
                    job["metadata"]["name"].as_str().unwrap(),
                )
                .is_none()
                {
                    store.replica.put(|world| &mut world.jobs, crate::testing::decode(job));
                }
                Ok(())
            }
            effect => {
                if let Effect::Put(object) = &effect
                    && let OwnObject::Files(set) = &**object
                {
                    store.file_sets.insert(name_of(set).into(), set.spec.content.clone());
                }
                store.replica.apply(effect)
            }
        };
        self.request(|| describe(&effect), serve).await
    }

    async fn pods_on(&self, node: &str) -> Result<Vec<Workload>, Error> {
        let list = |store: &mut Store| {
            let pods = Vec::from_iter(store.pods.iter().filter(|pod| pod.node == node).cloned());
            store.listed = Some((node.into(), pods.is_empty() && !store.volumes.contains(node)));
            Ok(pods)
        };
        self.request(|| format!("list the pods of {node}"), list).await
    }

    async fn volumes_on(&self, node: &str) -> Result<Vec<String>, Error> {
        let list = |store: &mut Store| {
            let volumes = Vec::from_iter(store.volumes.get(node).cloned());
            store.listed = Some((node.into(), volumes.is_empty()));
            Ok(volumes)
        };
        self.request(|| format!("list the volumes of {node}"), list).await
    }

    async fn evict(&self, pod: &Workload, is_dry_run: bool) -> Result<Eviction, Error> {
        let evict = |store: &mut Store| {
            let found = store.pods.iter_mut().find(|one| one.metadata.uid == pod.metadata.uid);
            let found = found.ok_or(Stale("the pod".into()))?;
            if store.blocks_evictions {
                return Ok(Eviction::Refused("a budget".into()));
            }
            found.metadata.deletion_timestamp = (!is_dry_run).then_some(Time(store.now));
            Ok(Eviction::Accepted)
        };
        self.request(|| format!("evict the pod of {}", pod.node), evict).await
    }
}

impl Environment for Api {
    fn now(&self) -> Timestamp {
        self.store().now
    }

    fn server_time(&self) -> Option<Timestamp> {
        Some(self.now())
    }

    fn is_connected(&self) -> bool {
        true
    }

    fn read_file_set(&self, name: &str) -> crate::applier::error::Result<String> {
        let store = self.store();
        let set = find(stored(&store.replica.world.file_sets), name)
            .map(|_| store.file_sets[name].clone());
        set.ok_or(crate::applier::error::Error::Request {
            code: Some(404),
            message: "not found".into(),
        })
    }

    fn write_status(
        &self,
        state: &NodeState,
        section: Section,
        status: Option<&Acknowledgement>,
    ) -> crate::applier::error::Result<Option<String>> {
        let (store, name) = (&mut *self.store(), name_of(state));
        if store.state(name).map(Seen::of) != Some(Seen::of(state)) {
            let message = "stale".into();
            return Err(crate::applier::error::Error::Request { code: Some(409), message });
        }
        store.replica.edit_state(name, |state| section.set_status(state, status.cloned()));
        let found =
            || status.map(|one| format!("{:?} {:.6} {}", one.state, one.revision, one.message));
        store.note(|| format!("{name}: {section:?} is {}", found().unwrap_or("gone".into())));
        Ok(store.state(name).and_then(|state| state.metadata.resource_version.clone()))
    }
}

fn describe(effect: &Effect) -> String {
    match effect {
        Effect::SetClaim { node, claim, cordon, .. } => {
            let claim = claim.as_ref().map(|claim| (claim.section, claim.phase));
            format!("claim of {} is {claim:?}, cordon {cordon:?}", node.name)
        }
        Effect::Put(object) => describe_own(object),
        Effect::Delete(kind, seen) => format!("delete {kind:?} {}", seen.name),
        Effect::CreateMachineConfig(wanted) | Effect::UpdateMachineConfig { wanted, .. } => {
            format!("{} is {:?}", wanted.name, wanted.arguments)
        }
        Effect::SetPoolStatus(pool, status) => {
            format!("pool {}: {}", pool.name, status.conditions[0].message)
        }
        other => format!("{other:?}").split(['(', ' ']).next().unwrap().into(),
    }
}

fn describe_own(object: &OwnObject) -> String {
    match object {
        OwnObject::State(state) => {
            let (spec, assignment) =
                (&state.spec, state.spec.assignment.clone().unwrap_or_default());
            let sections = Section::ALL
                .map(|section| format!("{:.6}", section.revision_in(spec).unwrap_or("-")));
            let given = assignment.given().map(|given| given.revision.number.0);
            let offer = assignment
                .offer
                .as_ref()
                .map(|offer| (offer.revision.number.0, &offer.sections, offer.is_permitted));
            let permit = spec.permit.as_ref().map(|permit| permit.section);
            format!(
                "{} of {} has {sections:?}, given {given:?}, offer {offer:?}, owes {:?}, permit {permit:?}",
                name_of(state),
                assignment.pool.0,
                assignment.owed
            )
        }
        OwnObject::Rollout(rollout) => {
            let (spec, attempt) = (&rollout.spec, &rollout.spec.attempt);
            let canaries = Vec::from_iter(attempt.canaries.iter().map(|canary| &canary.name));
            let left_out =
                Vec::from_iter(spec.left_out.iter().map(|edit| (&edit.object.name, edit.reason)));
            format!(
                "pool {} is at {:?} of {}, canaries {canaries:?}, left out {left_out:?}, failure {:?}, rounds {:?}",
                name_of(rollout),
                spec.stage,
                spec.describe_target(),
                attempt.failure,
                Vec::from_iter(spec.open_rounds().map(|round| (
                    round.describe(),
                    &round.canaries,
                    &round.failure
                )))
            )
        }
        other => format!("put {:?}", OwnKind::from(other)),
    }
}
