//! What the administrator does, and what goes wrong.

use std::sync::Arc;

use e2e::objects;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::SignedDuration;
use kube::{Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::day_two::{self, SENTINEL};
use super::fleet::Fleet;
use super::host::{Fault, JOURNAL, OWN_FILE};
use super::invariants::Violation;
use super::node::{Activity, Node};
use super::policy::{Policy, harms};
use super::scenario::{Event, Pool, Scenario, Target};
use crate::api::PoolRolloutSpec;
use crate::execute::replica::{Kind, Replica, stored};
use crate::model::claim;
use crate::model::known::Input;
use crate::model::membership::LEAVE_ANNOTATION;
use crate::model::object::{find, name_of};
use crate::model::views::{CpusByNode, Guarded};
use crate::nfd::CPU_FEATURE;
use crate::plan::steering::{self, SteeringRequest};
use crate::testing::decode;

/// Kernel arguments, and `vm.swappiness`. Another order is another reboot.
pub const TUNINGS: [(&str, Option<&str>); 8] = [
    ("", None),
    ("a=1", None),
    ("a=2", Some("1")),
    ("a=1 b", Some("2")),
    ("b a=1", None),
    ("a=1", Some("1")),
    ("a=1", Some("13")),
    ("c=1,2,3", None),
];
/// The place in [`TUNINGS`] of arguments that the profile works out from a node's CPUs.
pub const BY_CPUS: usize = 7;
/// The content of the one file.
pub const FILES: [Option<&str>; 4] = [None, Some("one"), Some("two"), Some("bad")];
/// With the Lease's duration and the grace period that each comes to.
pub const PROFILES: [Option<(&str, i64, i64)>; 5] = [
    None,
    Some(("Default", 40, 40)),
    Some(("MediumUpdateAverageReaction", 80, 120)),
    Some(("LowUpdateSlowReaction", 240, 300)),
    Some(("Custom", 16, 20)),
];
const MAX_NODES: usize = 6;

/// What the administrator has asked for. The checks go by this, and not by what the operator stores.
pub struct Wishes {
    /// By pool.
    pub tunings: [(&'static str, Option<&'static str>); 3],
    pub files: [Option<&'static str>; 3],
    pub max_unavailable: [usize; 3],
    pub paused: [bool; 3],
    pub pins_cpus: [bool; 3],
    pub policy: Option<Policy>,
    pub is_harm_deadly: bool,
    /// Its place in [`PROFILES`].
    pub profile: usize,
    original_timing: (i64, i64),
}

impl Wishes {
    pub fn new(scenario: &Scenario) -> Self {
        Self {
            tunings: [TUNINGS[0]; 3],
            files: [None; 3],
            max_unavailable: [scenario.max_unavailable; 3],
            paused: [false; 3],
            pins_cpus: [false; 3],
            policy: scenario.policy.map(Policy::new),
            is_harm_deadly: false,
            profile: 0,
            original_timing: scenario.original_timing,
        }
    }
}

/// As `kubectl apply`, which keeps the status and what others have put in the metadata.
fn apply<K: Resource<DynamicType = ()> + Clone + Serialize + DeserializeOwned>(
    replica: &mut Replica,
    kind: Kind<Guarded<K>>,
    mut object: Value,
) {
    let name = object["metadata"]["name"].as_str().unwrap().to_owned();
    let before =
        find(stored(kind(&mut replica.world)), &name).map(|one| json!(one.0.as_ref().unwrap()));
    if let Some(mut before) = before {
        before["spec"] = object["spec"].take();
        object = before;
    }
    let generation = &mut object["metadata"]["generation"];
    *generation = (generation.as_i64().unwrap_or(0) + 1).into();
    replica.put(kind, decode(object));
}

fn restore<K: Resource<DynamicType = ()> + Clone + Serialize + DeserializeOwned>(
    replica: &mut Replica,
    kind: Kind<Guarded<K>>,
) {
    let mut objects = Vec::from_iter(
        stored(kind(&mut replica.world)).iter().map(|one| json!(one.0.as_ref().unwrap())),
    );
    for object in &mut objects {
        replica.remove(kind, object["metadata"]["name"].as_str().unwrap());
        object["status"].take();
        object["metadata"]["uid"].take();
        object["metadata"]["generation"] = 1.into();
        replica.put(kind, decode(object.take()));
    }
}

impl Fleet {
    fn find(&self, target: Target) -> usize {
        let store = self.api.store();
        let has_claim = |node: &Node| {
            store.node(&node.name).is_some_and(|one| one.annotation(claim::ANNOTATION).is_some())
        };
        match target {
            Target::Node(number) => number % self.nodes.len(),
            Target::Busy => {
                let first_worker = || self.nodes.iter().position(|node| node.pool != Pool::Master);
                self.nodes.iter().position(has_claim).or_else(first_worker).unwrap_or(0)
            }
        }
    }

    pub fn make(&mut self, event: Event) {
        use Event::*;
        let at = match event {
            Move(target)
            | DeleteState(target)
            | DeleteNode(target)
            | Cordon(target, _)
            | LagApplier(target, _)
            | CrashApplier(target, _)
            | Break(target, _)
            | Fix(target)
            | PowerCycle(target)
            | LoseLabel(target, _)
            | Hold(target, _)
            | Drift(target)
            | Reboot(target, _)
            | Sentinel(target, _)
            | CpuFacts(target, _)
            | Sicken(target, _)
            | StepHostClock(target, _)
            | CutLink(target, _)
            | RemoveJournal(target) => self.find(target),
            _ => 0,
        };
        let (api, name) = (
            self.api.clone(),
            &self.nodes.get(at).map(|node| node.name.clone()).unwrap_or_default(),
        );
        self.invariants.allow_for(event, at, &self.nodes, &self.wishes, &api.store(), self.steps);
        match event {
            Work { .. } => {}
            Sleep { minutes } => self.sleep(minutes),

            Tune(pool, number) => {
                self.wishes.tunings[pool as usize] = TUNINGS[number];
                self.write_tuning(pool, "");
            }
            BreakProfile(pool) => self.write_tuning(pool, "[main]\ninclude=nowhere\n"),
            WriteFile(pool, number) => {
                let mut config = objects::machine_config(pool.name(), pool.name(), &[]);
                let file = FILES[number].map(|text| json!({"path": OWN_FILE, "contents": {"source": format!("data:,{text}")}}));
                config["spec"]["config"] = json!({"ignition": {"version": "3.2.0"}, "storage": {"files": Vec::from_iter(file)}});
                apply(&mut api.store().replica, |world| &mut world.machine_configs, config);
                self.wishes.files[pool as usize] = FILES[number];
            }
            Retry(pool) => self.steer(pool, |_| Some(SteeringRequest::Retry)),
            Undo(pool) => self.steer(pool, |rollout| {
                Some(SteeringRequest::Undo { to: steering::way_back(rollout).ok()?, last: false })
            }),
            Reboot(_, is_for_pool) => {
                let nodes = Vec::from_iter((!is_for_pool).then(|| name.clone()));
                self.steer(self.nodes[at].pool, |_| {
                    Some(SteeringRequest::Reboot { nodes: nodes.clone(), now: false })
                })
            }
            Sentinel(_, is_there) => {
                let node = &mut self.nodes[at];
                node.host.touch().files.remove(SENTINEL);
                node.host.touch().files.extend(is_there.then(|| (SENTINEL.into(), String::new())));
                node.applier_wakes_at = node.applier.as_ref().map(|_| api.store().now);
            }
            Alert(is_firing) => {
                api.store().replica.edit_world(|world| world.answers = day_two::answers(is_firing))
            }
            FailHooks(fails) => api.store().fails_hooks = fails,
            Restore => {
                let replica = &mut api.store().replica;
                restore(replica, |world| &mut world.tunings);
                restore(replica, |world| &mut world.policies);
                restore(replica, |world| &mut world.pools);
                restore(replica, |world| &mut world.machine_configs);
                restore(replica, |world| &mut world.kubelet_configs);
                restore(replica, |world| &mut world.rollouts);
                restore(replica, |world| &mut world.states);
            }
            CpuFacts(_, has_facts) => self.publish_cpus(at, has_facts),
            StepHostClock(_, minutes) => {
                self.nodes[at].clock_error = SignedDuration::from_mins(minutes);
                self.nodes[at].stop_applier();
            }
            StepClockBack { minutes } => api.store().now -= SignedDuration::from_mins(minutes),
            MakeHarmDeadly => self.wishes.is_harm_deadly = true,
            Sicken(_, is_sick) => self.nodes[at].is_sick = is_sick,
            CutLink(_, is_cut) => {
                let (node, now) = (&mut self.nodes[at], api.store().now);
                node.cut_off_since = node.cut_off_since.or(Some(now)).filter(|_| is_cut);
                node.applier_wakes_at = node.applier.as_ref().map(|_| now);
            }
            DeleteTuning(pool) => {
                api.store().replica.remove(|world| &mut world.tunings, pool.name());
                self.wishes.tunings[pool as usize] = TUNINGS[0];
            }
            Configure(number) => self.configure(number, json!({})),
            PinCpus(pool, is_wanted) => {
                let replica = &mut api.store().replica;
                let config = objects::kubelet_config(
                    pool.name(),
                    pool.name(),
                    json!({"cpuManagerPolicy": "static", "reservedSystemCPUs": "0"}),
                );
                match is_wanted {
                    true => apply(replica, |world| &mut world.kubelet_configs, config),
                    false => replica.remove(|world| &mut world.kubelet_configs, pool.name()),
                }
                self.wishes.pins_cpus[pool as usize] = is_wanted;
            }

            Hold(_, is_held) => {
                let hold = [("nodesmith.io/hold", is_held.then_some("a test"))];
                api.store().replica.edit_node(name, |node| node.content.annotations.change(&hold));
            }
            Pause(pool, is_paused) => {
                self.wishes.paused[pool as usize] = is_paused;
                self.write_pool(pool, false);
            }
            SetBudget(pool, count) => {
                self.wishes.max_unavailable[pool as usize] = count;
                self.write_pool(pool, false);
            }
            CreatePool(pool) => self.write_pool(pool, true),
            DeletePool(pool) => api.store().replica.remove(|world| &mut world.pools, pool.name()),
            Move(_) => {
                let node = &mut self.nodes[at];
                node.pool = [Pool::Master, Pool::Realtime, Pool::Worker][node.pool as usize];
                let label = [("role/rt", (node.pool == Pool::Realtime).then_some(""))];
                let leave = [(LEAVE_ANNOTATION, (node.pool == Pool::Worker).then_some("rt"))];
                api.store().replica.edit_node(name, |node| {
                    node.content.labels.change(&label);
                    node.content.annotations.change(&leave);
                });
            }
            LoseLabel(..) if self.nodes[at].pool != Pool::Realtime => {}
            LoseLabel(_, is_lost) => {
                let label = [("role/rt", (!is_lost).then_some(""))];
                api.store().replica.edit_node(name, |node| node.content.labels.change(&label));
            }
            Drift(_) => {
                let node = &mut self.nodes[at];
                node.host.touch().drift();
                node.applier_wakes_at = node.applier.as_ref().map(|_| api.store().now);
            }
            RemoveJournal(_) => {
                self.nodes[at].host.touch().files.remove(JOURNAL);
                self.nodes[at].stop_applier();
            }
            DeleteMachineConfig(pool) => {
                let name = format!("50-nodesmith-{}", pool.name());
                api.store().replica.remove(|world| &mut world.machine_configs, &name);
            }
            DeleteState(_) => api.store().replica.remove(|world| &mut world.states, name),
            DeleteNode(_) => {
                let mut store = api.store();
                store.replica.remove(|world| &mut world.nodes, name);
                store.pods.retain(|pod| pod.node != *name);
            }
            Cordon(_, is_cordoned) => {
                api.store().replica.edit_node(name, |node| node.health.is_cordoned = is_cordoned)
            }
            InstallApplier(is_installed) => {
                api.store()
                    .replica
                    .edit_world(|world| world.has_applier = Input::present(is_installed));
                self.nodes.iter_mut().filter(|_| !is_installed).for_each(Node::stop_applier);
            }
            BlockEvictions(blocks) => api.store().blocks_evictions = blocks,
            Join { .. } if self.nodes.len() == MAX_NODES => {}
            Join { is_control_plane, is_tainted } => {
                let ((lease, grace), number) = (self.wishes.original_timing, self.nodes.len());
                let is_first_worker = self.nodes.iter().all(|node| node.pool == Pool::Master);
                let mut node = match is_control_plane {
                    true => Node::new(format!("c{number}"), Pool::Master, grace),
                    false => Node::new(
                        format!("w{number}"),
                        Pool::Worker,
                        if is_first_worker { lease } else { 40 },
                    ),
                };
                node.registers_tainted = is_tainted;
                if self.wishes.policy.is_some_and(|policy| policy.has_trials) {
                    node.host.touch().allow_trials();
                }
                node.report(&mut api.store());
                self.nodes.push(node);
                self.publish_cpus(number, true);
            }
            Kured(is_wanted) => api.store().kured.want_lock(is_wanted),

            Lag(watch, lags) => self.operator.watches[watch].lags = lags,
            LagApplier(_, lags) => self.nodes[at].watch_lags = lags,
            CrashOperator => self.operator.fail_over(),
            FailRequest { takes_effect } => api.store().next_failure = Some(takes_effect),
            CrashApplier(_, changes) => self.nodes[at].host.touch().changes_left = Some(changes),
            Break(_, fault) => self.nodes[at].host.touch().fault = Some(fault),
            Fix(_) => self.nodes[at].host.touch().fault = None,
            PowerCycle(_) => self.nodes[at].switch_off(&mut api.store(), &mut self.rng),
        }
    }

    /// See [`Event::MakeHarmDeadly`].
    pub fn remove_the_dead(&mut self) -> Result<(), Violation> {
        let is_dying = |node: &Node| node.is_up() && harms(node)[..2].contains(&true);
        if self.wishes.is_harm_deadly
            && !self.is_calm
            && let Some(node) = self.nodes.iter().position(is_dying).map(Target::Node)
        {
            self.happen(Event::Break(node, Fault::StaysDown))?;
            self.happen(Event::PowerCycle(node))?;
            self.happen(Event::DeleteNode(node))?;
        }
        Ok(())
    }

    pub fn set_policy(&mut self, policy: Policy) {
        for pool in [Pool::Worker, Pool::Realtime] {
            apply(&mut self.api.store().replica, |world| &mut world.policies, policy.object(pool));
        }
        self.wishes.policy = Some(policy);
    }

    /// Writes what is wished for, after the lines of `head`.
    pub fn write_tuning(&self, pool: Pool, head: &str) {
        let (arguments, swappiness) = self.wishes.tunings[pool as usize];
        let arguments = arguments.replace("1,2,3", "${f:cpulist_invert:0}");
        let sysctl = swappiness.map(|value| format!("[sysctl]\nvm.swappiness={value}"));
        let profile =
            format!("{head}[bootloader]\ncmdline={arguments}\n{}", sysctl.unwrap_or_default());
        let mut tuning = objects::tuning(pool.name(), pool.name(), &profile);
        // A node of `rt` is a worker too, and the rule that comes first chooses its profile.
        tuning["spec"]["recommend"][0]["priority"] = (10 - pool as i64).into();
        tuning["spec"]["onDrift"] = "Reapply".into();
        apply(&mut self.api.store().replica, |world| &mut world.tunings, tuning);
    }

    pub fn steer(&self, pool: Pool, request: impl Fn(&PoolRolloutSpec) -> Option<SteeringRequest>) {
        let replica = &mut self.api.store().replica;
        let Some(Guarded(Ok(mut rollout))) =
            find(stored(&replica.world.rollouts), pool.name()).cloned()
        else {
            return;
        };
        if let Some(request) = request(&rollout.spec) {
            rollout
                .annotations_mut()
                .insert(steering::REQUEST_ANNOTATION.into(), json!(request).to_string());
            replica.put(|world| &mut world.rollouts, Guarded(Ok(rollout)));
        }
    }

    fn publish_cpus(&mut self, at: usize, has_facts: bool) {
        self.nodes[at].has_cpu_facts = has_facts;
        let publish = |node: &Node| {
            let features = objects::attributes(&[(CPU_FEATURE, "online=0-3 present=0-3")]);
            let name = format!("ours/{}", node.name);
            Arc::new(decode(objects::node_feature(&name, &node.name, features)))
        };
        let all = self.nodes.iter().filter(|node| node.has_cpu_facts).map(publish).collect();
        self.api
            .store()
            .replica
            .edit_world(|world| world.cpu_facts = Input::present(CpusByNode::new(all, "ours")));
    }

    /// A number past [`PROFILES`] deletes the NodeConfig.
    pub fn configure(&mut self, number: usize, mut spec: Value) {
        let store = &mut *self.api.store();
        let stored = store.replica.world.node_config().unwrap().cloned();
        match (PROFILES.get(number), stored) {
            (_, Some(config)) if config.meta().deletion_timestamp.is_some() => return,
            (Some(profile), _) => {
                spec["workerLatencyProfile"] = json!(profile.map(|(name, ..)| name));
                if let Some(("Custom", lease, grace)) = *profile {
                    spec["latency"] = objects::latency(lease, grace);
                }
                apply(&mut store.replica, |world| &mut world.configs, objects::node_config(spec));
            }
            (None, Some(mut config)) if config.meta().finalizers.iter().flatten().count() > 0 => {
                config.meta_mut().deletion_timestamp = Some(Time(store.now));
                store.replica.put(|world| &mut world.configs, config);
            }
            (None, _) => store.replica.remove(|world| &mut world.configs, "cluster"),
        }
        self.wishes.profile = number % PROFILES.len();
    }

    fn write_pool(&self, pool: Pool, creates: bool) {
        let (replica, mut object) =
            (&mut self.api.store().replica, objects::pool(pool.name(), &[pool.name()]));
        object["spec"]["paused"] = self.wishes.paused[pool as usize].into();
        object["spec"]["maxUnavailable"] = self.wishes.max_unavailable[pool as usize].into();
        if creates != stored(&replica.world.pools).iter().any(|one| name_of(&**one) == pool.name())
        {
            apply(replica, |world| &mut world.pools, object);
        }
    }

    /// The operator and the appliers stall. Meanwhile components start, and hosts shut down and are missed.
    fn sleep(&mut self, minutes: i64) {
        for node in self.nodes.iter().filter(|node| node.is_up()) {
            while node.host.touch().start_a_component().is_some() {}
        }
        let stopping =
            self.nodes.iter_mut().filter(|node| node.is_up() && node.host.look().is_stopping);
        stopping.for_each(|node| node.act(Activity::Power, &self.api, &mut self.rng));
        let store = &mut *self.api.store();
        store.now += SignedDuration::from_mins(minutes);
        for node in &mut self.nodes {
            node.applier_wakes_at = node.applier.as_ref().map(|_| store.now);
            if !node.is_up() && store.node(&node.name).is_some() {
                node.report(store);
            }
        }
    }
}
