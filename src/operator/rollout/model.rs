//! The latency and rollout plans on a model of hosts and of an API server, with caches that lag
//! by any amount and writes that stop anywhere.

use std::sync::Arc;

use e2e::objects;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::fleet::Fleet;
use super::plan::{Planner, Step};
use super::slot::{self, Slot};
use crate::api::{NodeConfig, NodeState, Permit, Section};
use crate::operator::cache::{CONTROL_PLANE_LABEL, MachineConfigApi, NodeView};
use crate::operator::latency::plan::{self as latency, Observed};
use crate::operator::node_states::{Edit, States};
use crate::operator::safe_order::Order;
use crate::syntax::duration;
use crate::testing::decode;

const PROFILES: [Option<&str>; 4] =
    [None, Some("Default"), Some("MediumUpdateAverageReaction"), Some("LowUpdateSlowReaction")];
const CONTROL_PLANES: usize = 2;
const MAX_UNAVAILABLE: usize = 2;

#[derive(Clone, Debug)]
enum Action {
    Choose(usize),
    /// The bits say which nodes' writes happen.
    Latency(u8),
    Rollout {
        node_lag: usize,
        state_lag: usize,
        writes: u8,
    },
    Hosts(u8),
    Join,
}

/// A worker's Lease duration, or a control plane's grace period.
struct Host {
    own: i64,
    in_force: i64,
    on_trial: Option<i64>,
}

struct World {
    config: NodeConfig,
    api: MachineConfigApi,
    hosts: Vec<Host>,
    /// Every version of all Nodes, and of all NodeStates. Unchanged objects share their `Arc`.
    nodes: Vec<Vec<Arc<NodeView>>>,
    states: Vec<Vec<Option<Arc<NodeState>>>>,
}

fn section_of(index: usize) -> Section {
    if index < CONTROL_PLANES { Section::ControlPlane } else { Section::Kubelet }
}

fn node(index: usize, slot: Option<&Slot>) -> Arc<NodeView> {
    let mut node = objects::node(
        &index.to_string(),
        if index < CONTROL_PLANES { CONTROL_PLANE_LABEL } else { "role/worker" },
    );
    node["metadata"]["uid"] = "uid".into();
    node["metadata"]["annotations"] =
        Value::from_iter(slot.map(|slot| (slot::ANNOTATION, json!(slot).to_string())));
    node["status"]["conditions"] = json!([{"type": "Ready", "status": "True"}]);
    decode(node)
}

fn by_name(states: &[Option<Arc<NodeState>>]) -> States<'_> {
    states
        .iter()
        .flatten()
        .map(|state| (state.metadata.name.as_deref().unwrap(), &**state))
        .collect()
}

fn lagging<T: Clone>(history: &[T], lag: usize) -> T {
    history[(history.len() - 1).saturating_sub(lag)].clone()
}

impl World {
    fn new(own_lease: i64, own_grace: i64) -> Self {
        let mut pool = objects::pool("worker", &["worker"]);
        pool["spec"]["maxUnavailable"] = MAX_UNAVAILABLE.into();
        let mut world = Self {
            config: decode(objects::node_config(json!({}))),
            api: MachineConfigApi::new(&[decode(pool)], Vec::new()),
            hosts: Vec::new(),
            nodes: vec![Vec::new()],
            states: vec![Vec::new()],
        };
        [own_grace, own_grace, own_lease, 40, 40].into_iter().for_each(|own| world.join(own));
        world
    }

    fn join(&mut self, own: i64) {
        self.nodes.push([lagging(&self.nodes, 0), vec![node(self.hosts.len(), None)]].concat());
        self.states.push([lagging(&self.states, 0), vec![None]].concat());
        self.hosts.push(Host { own, in_force: own, on_trial: None });
    }

    fn edit_state(&mut self, index: usize, edit: impl FnOnce(&mut Value)) {
        let mut states = lagging(&self.states, 0);
        let owner = json!({"apiVersion": "v1", "kind": "Node", "name": "", "uid": "uid"});
        let blank = json!({"metadata": {"name": index.to_string(), "ownerReferences": [owner]}, "spec": {}});
        let before = states[index].as_ref().map_or(blank, |state| json!(state));
        let mut after = before.clone();
        edit(&mut after);
        let after: Option<Arc<NodeState>> = decode(after);
        if json!(after) != before {
            states[index] = after;
            self.states.push(states);
        }
    }

    fn act(&mut self, action: &Action) {
        let chosen = |bits: u8| move |index: &usize| bits >> index & 1 == 1;
        match *action {
            Action::Choose(profile) => {
                self.config.spec.worker_latency_profile = decode(json!(PROFILES[profile]))
            }
            Action::Latency(bits) => self.latency(chosen(bits)),
            Action::Rollout { node_lag, state_lag, writes } => {
                self.rollout(node_lag, state_lag, chosen(writes))
            }
            Action::Hosts(bits) => {
                (0..self.hosts.len()).filter(chosen(bits)).for_each(|index| self.apply(index))
            }
            Action::Join if self.hosts.len() < 8 => self.join(40),
            Action::Join => {}
        }
    }

    fn latency(&mut self, is_written: impl Fn(&usize) -> bool) {
        let (nodes, states, config) =
            (lagging(&self.nodes, 0), lagging(&self.states, 0), self.config.clone());
        let observed = Observed {
            config: Some(&config),
            nodes: &nodes,
            states: by_name(&states),
            api: None,
            mco_runs: false,
            hands_over: false,
        };
        for (node, _, edits) in latency::plan(&observed).states {
            let index = node.name().parse().unwrap();
            for edit in edits.into_iter().filter(|_| is_written(&index)) {
                self.edit_state(index, |state| match edit {
                    Edit::Set(section, content) => state["spec"][section.field()] = json!(content),
                    Edit::Delete => *state = Value::Null,
                });
            }
        }
    }

    /// As `steps::take`: a write goes through only on the version that it was planned on.
    fn rollout(&mut self, node_lag: usize, state_lag: usize, is_written: impl Fn(&usize) -> bool) {
        let (nodes, states) = (lagging(&self.nodes, node_lag), lagging(&self.states, state_lag));
        let named = by_name(&states);
        let (fleet, order) =
            (Fleet::new(&nodes, &named, Some(&self.api)), Order::new(&nodes, &named));
        let now = Timestamp::UNIX_EPOCH;
        let steps = Planner { fleet: &fleet, order: &order, has_applier: true, now }.plan();
        let steps: Vec<(usize, _)> =
            steps.into_iter().map(|(one, step)| (one.node.name().parse().unwrap(), step)).collect();
        for (index, step) in steps.into_iter().filter(|(index, _)| is_written(index)) {
            let state = states.get(index).cloned().flatten();
            let mut live = lagging(&self.nodes, 0);
            let has_node = Arc::ptr_eq(&live[index], &nodes[index]);
            let live_state = lagging(&self.states, 0)[index].as_ref().map(Arc::as_ptr);
            let has_state = live_state == state.as_ref().map(Arc::as_ptr);
            let (permit, slot) = match step {
                Step::Hold(slot) => (None, Some(Some(slot))),
                Step::Permit(Slot { section, .. }) => {
                    let revision = section.revision(state.as_ref().unwrap()).unwrap().into();
                    (
                        Some(Some(Permit { section, revision, time: Time(now) }))
                            .filter(|_| has_node),
                        None,
                    )
                }
                Step::Revoke => (Some(None), None),
                Step::Release => (Some(None), Some(None).filter(|_| has_state)),
            };
            if let Some(permit) = permit.filter(|_| has_state && state.is_some()) {
                self.edit_state(index, |state| state["spec"]["permit"] = json!(permit));
            }
            if let Some(slot) = slot.filter(|_| has_node) {
                live[index] = node(index, slot.as_ref());
                self.nodes.push(live);
            }
        }
    }

    /// As the applier, whose trial takes some passes and outlasts a change of mind.
    fn apply(&mut self, index: usize) {
        let (section, host) = (section_of(index), &mut self.hosts[index]);
        let Some(state) = lagging(&self.states, 0).swap_remove(index) else { return };
        let Some(revision) = section.revision(&state) else { return };
        let grace = state
            .spec
            .control_plane
            .as_ref()
            .and_then(|spec| spec.node_monitor_grace_period.as_ref());
        let lease = state.spec.kubelet.as_ref().and_then(|spec| spec.node_lease_duration_seconds);
        let wanted = grace
            .map(|text| duration::parse(text).unwrap().as_secs() as i64)
            .or(lease.map(i64::from))
            .unwrap_or(host.own);
        if section.status(&state).is_some() {
            host.in_force = host.on_trial.take().unwrap_or(host.in_force);
        }
        if host.on_trial.is_none() && wanted != host.in_force && section.is_permitted(&state) {
            host.on_trial = Some(wanted);
        }
        let found = match host.on_trial {
            Some(_) => "Applying",
            None if wanted == host.in_force => "Applied",
            None => "Pending",
        };
        let answer = json!({"revision": revision, "state": found, "timing": {"currentSeconds": host.in_force, "wantedSeconds": wanted}});
        self.edit_state(index, |state| state["status"] = json!({section.field(): answer}));
    }

    fn check(&self) -> Result<(), TestCaseError> {
        let (control_planes, workers) = self.hosts.split_at(CONTROL_PLANES);
        let values = |hosts: &[Host]| {
            Vec::from_iter(
                hosts.iter().flat_map(|host| host.on_trial.into_iter().chain([host.in_force])),
            )
        };
        let (graces, leases) = (values(control_planes), values(workers));
        prop_assert!(
            leases.iter().max() <= graces.iter().min(),
            "Leases {leases:?} under grace periods {graces:?}"
        );
        let nodes = lagging(&self.nodes, 0);
        let is_out = |index: &usize| {
            self.hosts[*index].on_trial.is_some()
                || Slot::of(&nodes[*index]).is_some_and(|slot| slot.started.is_some())
        };
        prop_assert!((0..CONTROL_PLANES).filter(is_out).count() <= 1);
        prop_assert!((CONTROL_PLANES..nodes.len()).filter(is_out).count() <= MAX_UNAVAILABLE);
        Ok(())
    }
}

fn actions() -> impl Strategy<Value = Vec<Action>> {
    let bits = || prop_oneof![2 => Just(u8::MAX), 1 => any::<u8>()];
    let lag = || prop_oneof![3 => Just(0), 1 => 0..12usize];
    let rollout = (lag(), lag(), bits())
        .prop_map(|(node_lag, state_lag, writes)| Action::Rollout { node_lag, state_lag, writes });
    let action = prop_oneof![
        3 => (0..PROFILES.len()).prop_map(Action::Choose),
        10 => bits().prop_map(Action::Latency),
        60 => rollout,
        25 => bits().prop_map(Action::Hosts),
        1 => Just(Action::Join),
    ];
    prop::collection::vec(action, 200..400)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 30, ..crate::testing::seeded() })]
    #[test]
    fn no_heartbeat_is_ever_too_slow_and_no_budget_overspent(
        (own_lease, own_grace) in prop::sample::select(&[(40, 50), (200, 400)]),
        actions in actions(),
        last in 0..PROFILES.len(),
    ) {
        let mut world = World::new(own_lease, own_grace);
        let round = [Action::Latency(u8::MAX), Action::Hosts(u8::MAX), Action::Rollout { node_lag: 0, state_lag: 0, writes: u8::MAX }];
        for action in actions.iter().chain(&[Action::Choose(last)]).chain(round.iter().cycle().take(150)) {
            world.act(action);
            world.check()?;
        }
        for (index, host) in world.hosts.iter().enumerate() {
            let values = if index < CONTROL_PLANES { [host.own, 40, 120, 300] } else { [host.own, 40, 80, 240] };
            prop_assert_eq!(host.in_force, values[last]);
        }
        prop_assert!(last != 0 || lagging(&world.states, 0).iter().all(Option::is_none));
    }
}

#[test]
fn a_change_of_mind_waits_for_a_kubelet_that_is_still_restarting() {
    let mut world = World::new(40, 50);
    let rollout = Action::Rollout { node_lag: 0, state_lag: 0, writes: u8::MAX };
    world.act(&Action::Choose(3));
    while world.hosts[CONTROL_PLANES].on_trial.is_none() {
        [&Action::Latency(u8::MAX), &rollout, &Action::Hosts(u8::MAX)]
            .into_iter()
            .for_each(|action| world.act(action));
    }
    [Action::Choose(1), Action::Latency(u8::MAX), Action::Hosts(u8::MAX)]
        .iter()
        .for_each(|action| world.act(action));
    // Only the control planes go on.
    [Action::Hosts(0b11), rollout].iter().cycle().take(40).for_each(|action| world.act(action));
    assert_eq!((world.hosts[CONTROL_PLANES].on_trial, world.hosts[0].in_force), (Some(240), 300));
}
