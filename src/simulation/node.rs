//! One machine: its power, its kubelet, and the real applier on its host.

use std::time::Duration;

use fastrand::Rng;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::api::{Api, Store};
use super::host::{Fault, JOURNAL, MemoryHost};
use super::scenario::Pool;
use crate::api::{Acknowledgement, NodeState, Section, SectionState, TrialState};
use crate::applier::engine::{Applier, Environment};
use crate::applier::error::{Error, Result};
use crate::model::sealing::ApplierKey;
use crate::model::views::CONTROL_PLANE_LABEL;
use crate::testing::decode;

/// The label of the pool `rt` counts as one of ours.
const TRACKING: &str = "nfd.node.kubernetes.io/feature-labels";
pub const STARTUP_TAINT: &str = "nodesmith.io/untuned";
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(120);
/// A Node stays Ready this long after its kubelet has gone.
const GRACE: SignedDuration = SignedDuration::from_secs(50);

pub struct Node {
    pub name: String,
    pub host: MemoryHost,
    /// The pool that its labels ask for.
    pub pool: Pool,
    pub original_timing: i64,
    pub power: Power,
    /// Whether it is out for a reboot that the applier has asked for.
    pub is_rebooting_for_us: bool,
    pub reboots_for_us: usize,
    pub has_ignored_loader: bool,
    pub registers_tainted: bool,
    /// It lacks its condition, whatever it runs.
    pub is_sick: bool,
    pub clock_error: SignedDuration,
    pub has_cpu_facts: bool,
    /// While its link is cut: since when.
    pub cut_off_since: Option<Timestamp>,
    booted_at: Timestamp,
    pub applier: Option<Applier>,
    /// The NodeState as the applier's watch has last shown it.
    orders: Option<NodeState>,
    pub watch_lags: bool,
    /// An idle applier would find nothing new, so it runs only when something has changed.
    pub applier_wakes_at: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Power {
    On,
    ShuttingDown { until: Timestamp },
    Off { since: Timestamp, until: Timestamp },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Activity {
    Applier,
    Power,
    /// The timer of a trial runs out.
    FallBack,
    Component,
    /// The kubelet registers or reports, or the node controller notices its silence.
    NodeStatus,
    EndPod,
    DetachVolume,
    CollectState,
}

/// The API server, for an applier that may have died or be cut off.
struct Connection<'a> {
    api: &'a Api,
    host: &'a MemoryHost,
    is_cut: bool,
    clock_error: SignedDuration,
}

impl Connection<'_> {
    fn open(&self) -> Result<&Api> {
        match self.host.look().changes_left {
            Some(0) => Err(Error::Missing("the applier".into())),
            _ if self.is_cut => Err(Error::Request { code: None, message: "no route".into() }),
            _ => Ok(self.api),
        }
    }
}

impl Environment for Connection<'_> {
    fn now(&self) -> Timestamp {
        self.api.now() + self.clock_error
    }

    fn server_time(&self) -> Option<Timestamp> {
        self.api.server_time()
    }

    fn is_connected(&self) -> bool {
        self.open().is_ok()
    }

    fn read_file_set(&self, name: &str) -> Result<String> {
        self.open()?.read_file_set(name)
    }

    fn write_status(
        &self,
        state: &NodeState,
        section: Section,
        status: Option<&Acknowledgement>,
    ) -> Result<Option<String>> {
        self.open()?.write_status(state, section, status)
    }
}

impl Node {
    pub fn new(name: String, pool: Pool, original_timing: i64) -> Self {
        let host = match pool {
            Pool::Master => MemoryHost::new(40, Some(original_timing)),
            _ => MemoryHost::new(original_timing, None),
        };
        Self {
            name,
            host,
            pool,
            original_timing,
            power: Power::On,
            is_rebooting_for_us: false,
            reboots_for_us: 0,
            has_ignored_loader: false,
            registers_tainted: false,
            is_sick: false,
            clock_error: SignedDuration::ZERO,
            has_cpu_facts: false,
            cut_off_since: None,
            booted_at: Timestamp::UNIX_EPOCH,
            applier: None,
            orders: None,
            watch_lags: false,
            applier_wakes_at: None,
        }
    }

    pub fn is_up(&self) -> bool {
        !matches!(self.power, Power::Off { .. })
    }

    /// Whether it has fallen back, or is falling back.
    pub fn has_fallen_back(&self) -> bool {
        let host = self.host.look();
        host.is_going_back()
            || host.files.get(JOURNAL).is_some_and(|text| text.contains("fallenBack"))
    }

    pub fn has_taken_back_a_change(&self) -> bool {
        let host = self.host.look();
        host.files.get(JOURNAL).is_some_and(|text| text.contains("did not come back"))
    }

    pub fn end_of_trial(&self) -> Option<Timestamp> {
        let seconds =
            self.host.look().timers.values().copied().min().filter(|_| self.power == Power::On)?;
        Some(self.booted_at + SignedDuration::from_secs(seconds))
    }

    pub fn timers(&self) -> impl Iterator<Item = Timestamp> {
        let stays_down = self.host.look().fault == Some(Fault::StaysDown);
        let timers = match self.power {
            Power::On => [self.applier_wakes_at, self.end_of_trial()],
            Power::ShuttingDown { until } => [self.applier_wakes_at, Some(until)],
            Power::Off { since, until } => [Some(since + GRACE), (!stays_down).then_some(until)],
        };
        timers.into_iter().flatten().chain(self.cut_off_since.map(|since| since + GRACE))
    }

    pub fn possible(&self, store: &Store, mut add: impl FnMut(Activity)) {
        let (host, now) = (self.host.look(), store.now);
        let (node, state) = (store.node(&self.name), store.state(&self.name));
        let owner = state.and_then(|state| state.metadata.owner_references.as_ref()?.first());
        if owner.is_some_and(|owner| {
            node.and_then(|node| node.metadata.uid.as_ref()) != Some(&owner.uid)
        }) {
            add(Activity::CollectState);
        }
        if store.volumes.contains(&self.name) {
            add(Activity::DetachVolume);
        }
        match self.power {
            Power::Off { since, until } => {
                if until <= now && host.fault != Some(Fault::StaysDown) {
                    add(Activity::Power);
                }
                if since + GRACE <= now && node.is_some_and(|node| node.health.is_ready) {
                    add(Activity::NodeStatus);
                }
                return;
            }
            Power::ShuttingDown { until } if until <= now => add(Activity::Power),
            _ => {}
        }
        let has_news = match self.cut_off_since {
            Some(since) => since + GRACE <= now && node.is_some_and(|node| node.health.is_ready),
            None => node.is_none_or(|node| {
                let (type_, status) = super::policy::condition(self);
                !node.health.is_ready
                    || node.health.boot_id.parse() != Ok(host.boots)
                    || node.health.conditions.get(type_) != Some(status)
                    || super::policy::is_pod_outdated(self, store)
            }),
        };
        if has_news {
            add(Activity::NodeStatus);
        }
        if self.end_of_trial().is_some_and(|end| end <= now) {
            add(Activity::FallBack);
        }
        if host.can_start_a_component() {
            add(Activity::Component);
        }
        if store
            .pods
            .iter()
            .any(|pod| pod.node == self.name && pod.metadata.deletion_timestamp.is_some())
            && self.cut_off_since.is_none()
        {
            add(Activity::EndPod);
        }
        let [stored, seen] =
            [state, self.orders.as_ref()].map(|one| one.map(|one| &one.metadata.resource_version));
        let has_news = stored != seen && !self.watch_lags && self.cut_off_since.is_none();
        if store.replica.world.has_applier.required() == Ok(&true)
            && (self.applier.is_none()
                || has_news
                || self.applier_wakes_at.is_some_and(|time| time <= now))
        {
            add(Activity::Applier);
        }
    }

    pub fn act(&mut self, activity: Activity, api: &Api, rng: &mut Rng) {
        if activity == Activity::Applier {
            return self.run_applier(api, rng);
        }
        let (store, name) = (&mut *api.store(), &self.name);
        match activity {
            Activity::Applier => {}
            Activity::Power if self.is_up() => self.switch_off(store, rng),
            Activity::Power => {
                let intended = self.host.look().next_arguments().to_owned();
                self.host.boot(store.now);
                let host = self.host.look();
                self.has_ignored_loader = host.arguments() != intended;
                self.booted_at = store.now;
                (self.power, self.is_rebooting_for_us) = (Power::On, false);
                let manner = if host.timers.is_empty() { "" } else { " on trial" };
                store.note(|| format!("{name} boots with [{}]{manner}", host.arguments()));
                drop(host);
                self.follow_fall_back(store, rng);
            }
            Activity::FallBack => {
                store.note(|| format!("{name} falls back"));
                self.host.fall_back(store.now);
                self.applier_wakes_at = self.applier.as_ref().map(|_| store.now);
                self.follow_fall_back(store, rng);
            }
            Activity::Component => {
                let component = self.host.touch().start_a_component();
                store.note(|| format!("{name}: {} restarts", component.unwrap()));
                self.applier_wakes_at = self.applier.as_ref().map(|_| store.now);
            }
            Activity::NodeStatus => self.report(store),
            Activity::EndPod => {
                store.pods.retain(|pod| pod.node != *name);
                store.volumes.insert(name.clone());
            }
            Activity::DetachVolume => _ = store.volumes.remove(name),
            Activity::CollectState => store.replica.remove(|world| &mut world.states, name),
        }
    }

    /// A reboot that the host has asked for by itself follows no drain of its own.
    fn follow_fall_back(&mut self, store: &mut Store, rng: &mut Rng) {
        if self.host.look().is_stopping && self.power == Power::On {
            self.is_rebooting_for_us = true;
            self.switch_off(store, rng);
        }
    }

    pub fn report(&self, store: &mut Store) {
        let (name, is_up) = (&self.name, self.is_up() && self.cut_off_since.is_none());
        if store.node(name).is_none() {
            let labels = match self.pool {
                Pool::Master => format!("role/master {CONTROL_PLANE_LABEL}"),
                Pool::Worker => "role/worker".into(),
                Pool::Realtime => "role/worker role/rt".into(),
            };
            let labels = format!("{labels} {}={}", super::day_two::RACK, name.as_bytes()[1] % 2);
            let taint = json!({"key": STARTUP_TAINT, "effect": "NoSchedule"});
            let node = json!({
                "metadata": {"name": name, "creationTimestamp": format!("{:.0}", store.now), "labels": e2e::objects::map(&labels), "annotations": {TRACKING: "role/rt"}},
                "spec": {"taints": Vec::from_iter(self.registers_tainted.then_some(taint))},
            });
            store.replica.put(|world| &mut world.nodes, decode(node));
        }
        store.replica.edit_node(name, |node| {
            node.health.is_ready = is_up;
            if is_up {
                node.health.conditions =
                    [super::policy::condition(self), ("Ready", "True")].into_iter().collect();
                node.health.boot_id = self.host.look().boots.to_string();
            } else {
                node.health.conditions = [
                    ("Healthy", node.health.conditions.get("Healthy").unwrap_or("True")),
                    ("Ready", "Unknown"),
                ]
                .into_iter()
                .collect();
            }
        });
        if is_up {
            super::policy::report_pod(self, store);
        }
        store.note(|| format!("{name} is {}", if is_up { "Ready" } else { "not Ready" }));
    }

    pub fn switch_off(&mut self, store: &mut Store, rng: &mut Rng) {
        let until = store.now + SignedDuration::from_secs(rng.i64(5..100));
        self.power = Power::Off { since: store.now, until };
        self.stop_applier();
        store.note(|| format!("{} is off", self.name));
    }

    pub fn stop_applier(&mut self) {
        (self.applier, self.applier_wakes_at) = (None, None);
    }

    fn run_applier(&mut self, api: &Api, rng: &mut Rng) {
        let is_cut = self.cut_off_since.is_some();
        if !is_cut && (self.applier.is_none() || !self.watch_lags) {
            self.orders = api.store().state(&self.name).cloned();
        } else if self.applier.is_none() {
            self.orders = None;
        }
        let was_on_trial = self.host.look().is_in_trial_boot();
        let uptime = api.store().now.duration_since(self.booted_at).as_secs();
        self.host.touch().files.insert("/proc/uptime".into(), uptime.to_string());
        let applier = self.applier.get_or_insert_with(|| {
            Applier::new(RECOVERY_TIMEOUT, ApplierKey::new(std::array::from_fn(|_| rng.u8(..))))
        });
        let is_busy = applier.pass(
            &self.host,
            &Connection { api, host: &self.host, is_cut, clock_error: self.clock_error },
            self.orders.clone().map(Into::into),
        );

        let store = &mut *api.store();
        if was_on_trial && self.end_of_trial().is_none() {
            store.note(|| format!("{} has passed its trial", self.name));
        }
        let has_failed = |state: &NodeState| {
            Section::Boot.status(state).is_some_and(|status| {
                status.state == SectionState::Failed && status.trial != Some(TrialState::FellBack)
            })
        };
        let pause = match () {
            () if is_cut => None,
            () if is_busy => Some(SignedDuration::from_secs(30)),
            () if self.orders.as_ref().is_some_and(has_failed) && !self.has_ignored_loader => {
                Some(SignedDuration::from_mins(6))
            }
            () => None,
        };
        self.applier_wakes_at = pause.map(|pause| store.now + pause);
        if self.host.look().is_going_back() {
            self.follow_fall_back(store, rng);
        }
        if self.host.look().is_stopping && self.power == Power::On {
            self.power = Power::ShuttingDown {
                until: store.now + SignedDuration::from_secs(rng.i64(0..20)),
            };
            self.is_rebooting_for_us = true;
            self.reboots_for_us += 1;
            store.note(|| format!("{} shuts down", self.name));
        }
        if self.host.touch().changes_left.take_if(|left| *left == 0).is_some() {
            store.note(|| format!("{}: the applier has died", self.name));
            self.stop_applier();
        }
    }
}
