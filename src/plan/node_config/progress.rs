//! How far the NodeConfig has come on each node, and the status that says it.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;

use super::profiles::Latency;
use super::wanted;
use crate::api::{CgroupMode, NodeConfig, NodeConfigStatus, Section, SectionState, Stage};
use crate::message::some_of;
use crate::model::conditions::{Conditions, Verdict};
use crate::model::fleet::{Fleet, Machine};
use crate::model::machine_configs::MachineConfigApi;
use crate::model::outcome::Health;
use crate::model::problem::Reason;
use crate::model::world::Settings;
use crate::model::{cgroups, render};
use crate::plan::admit::Order;

const TURN_ON: &str =
    "settings reach hosts through the applier, which the Helm value applier.enabled=true turns on";

/// What a node's progress depends on, besides the node.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub fleet: &'a Fleet<'a>,
    pub api: Option<&'a MachineConfigApi<'a>>,
    pub order: &'a Order<'a>,
    pub mode: CgroupMode,
    pub settings: &'a Settings,
    pub now: Timestamp,
}

/// The tally over all nodes.
#[derive(Default)]
pub struct Progress {
    pub problems: Vec<(Reason, String)>,
    /// Whether something is asked for, with no node to confirm it.
    pub lacks_hosts: bool,
    /// The reason for which a pool is not at rest, such as its window.
    pub wait_of_pools: Option<String>,
    /// What OpenShift has yet to confirm.
    pub handover: Option<String>,
    /// Whether the cgroup MachineConfigs are only now being deleted.
    pub is_pruning: bool,
    done: usize,
    pending: Vec<String>,
    /// Nodes with a section that their host has not reported on.
    silent: BTreeSet<String>,
    /// The nodes whose turn has come in the safe order, and what each is at.
    due: BTreeMap<Stage, Vec<String>>,
    /// Nodes that use up the budget for reasons of their own.
    unavailable: Vec<String>,
}

impl Progress {
    /// Takes the sections that the NodeConfig has a say in, each with the revision that it is to have.
    pub fn note(
        &mut self,
        machine: &Machine,
        sections: &[(Section, String)],
        around: &Surroundings,
    ) {
        let Surroundings { fleet, api, order, mode, settings, now } = *around;
        let name = machine.name();
        let mut statuses = Vec::new();
        for (section, revision) in sections {
            statuses.push((
                *section,
                machine.status(*section).filter(|status| status.revision == *revision),
            ));
        }
        if mode != CgroupMode::Unset {
            let has_mode = machine
                .boot()
                .is_some_and(|boot| cgroups::take_mode(&boot.kernel_arguments).0 == mode);
            statuses.push((Section::Boot, machine.status(Section::Boot).filter(|_| has_mode)));
        }
        let mut is_done = true;
        if mode == CgroupMode::Unset && self.has_yet_to_leave_cgroup_mode(api, machine) {
            self.due
                .entry(Stage::Reboots)
                .or_default()
                .push(format!("{name} (back to its own cgroup mode)"));
            is_done = false;
        }
        for (section, status) in &statuses {
            let state = status.map(|status| status.state);
            let has_claim = machine.claim_for(*section).is_some();
            if state == Some(SectionState::Applied) && !has_claim {
                // A control plane names what it has had to pass over.
                let left_out = status.filter(|status| {
                    *section == Section::ControlPlane && !status.message.is_empty()
                });
                self.problems.extend(left_out.map(|status| {
                    (Reason::Unsupported, format!("node {name}: {}", status.message))
                }));
                continue;
            }
            is_done = false;
            if let Some(unreadable) = &machine.unreadable {
                self.problems.push((Reason::NodeFailed, format!("node {name}: {unreadable}")));
                break;
            }
            // A drain is the pool's to report, and a host that has reported is about to be freed.
            let is_silent = matches!(state, None | Some(SectionState::Applying));
            let overdue = machine.claim_for(*section).filter(|claim| {
                claim.phase.may_have_acted()
                    && claim.is_overdue(settings, now)
                    && (is_silent
                        || !machine.node.health.is_ready && state != Some(SectionState::Failed))
            });
            if let Some(claim) = overdue {
                self.problems.push((Reason::NodeFailed, claim.describe_overdue(name, settings)));
                continue;
            }
            let detail = match (status, machine.state) {
                (Some(status), _)
                    if matches!(status.state, SectionState::Failed | SectionState::Unsupported) =>
                {
                    let reason = match (status.state, section) {
                        (SectionState::Unsupported, Section::ControlPlane) => {
                            Reason::ControlPlaneOutOfReach
                        }
                        _ => Reason::NodeFailed,
                    };
                    self.problems.push((reason, format!("node {name}: {}", status.message)));
                    continue;
                }
                (Some(status), Some(stored))
                    if status.state == SectionState::Pending && !has_claim =>
                {
                    match fleet.paused_pool(machine).is_some() {
                        _ if !order.waits_for(*section, stored).is_empty() => continue,
                        true => " (its pool is paused)".into(),
                        false => String::new(),
                    }
                }
                (Some(status), _) if status.state == SectionState::Applying => {
                    format!(" ({})", status.message)
                }
                (Some(_), _) => " (changing now)".into(),
                (None, _) if *section == Section::Boot && machine.lost_label.is_some() => continue,
                (None, _) if *section == Section::Boot && machine.pool.is_none() => {
                    self.problems.push((
                        Reason::NodeInNoPool,
                        format!("cgroupMode does not reach node {name}; put it in one pool"),
                    ));
                    continue;
                }
                (None, _) => {
                    self.silent.insert(name.into());
                    continue;
                }
            };
            let stage = match section {
                Section::ControlPlane => Stage::ControlPlane,
                Section::Kubelet => Stage::Kubelets,
                Section::Boot | Section::Runtime | Section::Reboot => Stage::Reboots,
            };
            self.due.entry(stage).or_default().push(format!("{name}{detail}"));
        }
        self.done += usize::from(is_done && !statuses.is_empty());
        self.pending.extend((!is_done).then(|| name.into()));
        self.unavailable
            .extend((machine.is_unavailable() && machine.claim.is_none()).then(|| name.into()));
    }

    /// For a node whose kubelet has yet to be given the NodeConfig's settings.
    pub fn hold_up(&mut self, machine: &Machine) {
        self.pending
            .push(format!("{} (its kubelet has yet to be given the settings)", machine.name()));
    }

    /// A hand-written MachineConfig may choose a mode too, which is none of the NodeConfig's business.
    fn has_yet_to_leave_cgroup_mode(
        &self,
        api: Option<&MachineConfigApi>,
        machine: &Machine,
    ) -> bool {
        let is_kept = || {
            let merged =
                api.zip(machine.pool).and_then(|(api, pool)| render::merge(pool, api).ok());
            merged.is_some_and(|merged| {
                cgroups::take_mode(&merged.boot.kernel_arguments).0 != CgroupMode::Unset
            })
        };
        let status = machine.state.and_then(|state| Section::Boot.last_status(state));
        status.is_some_and(|status| status.cgroup_mode.is_some()) && (!is_kept() || self.is_pruning)
    }

    pub fn health(&self) -> Health {
        let failed_nodes =
            self.problems.iter().filter(|(reason, _)| *reason == Reason::NodeFailed).count();
        Health {
            kind: "NodeConfig",
            name: "cluster".into(),
            is_degraded: !self.problems.is_empty(),
            failed_nodes,
        }
    }

    /// Whether no host has anything of the NodeConfig's left, or on its way.
    pub fn is_clear(&self) -> bool {
        self.done == 0 && self.pending.is_empty() && self.handover.is_none()
    }

    fn activity(&self) -> Option<(Stage, String)> {
        let Some((stage, nodes)) = self.due.first_key_value() else {
            return self.handover.clone().map(|message| (Stage::OpenShift, message));
        };
        let mut message = format!(
            "{} done, {} pending; at {stage:?}: {}",
            self.done,
            self.pending.len(),
            some_of(nodes)
        );
        if !self.unavailable.is_empty() {
            message += &format!(
                "; unavailable, and so using up maxUnavailable: {}",
                some_of(&self.unavailable)
            );
        }
        Some((*stage, message))
    }

    pub fn status(&self, config: &NodeConfig, now: Timestamp) -> NodeConfigStatus {
        let previous = config.status.as_ref().map_or(&[][..], |status| &status.conditions);
        let conditions = Conditions { previous, generation: config.metadata.generation, now };
        let messages = self.problems.iter().take(10).map(|(_, message)| &**message);
        let problem = self
            .problems
            .first()
            .map(|(reason, _)| (reason.name(), Vec::from_iter(messages).join("; ")));
        let activity = self.activity();
        let obstacle = match (&problem, &activity) {
            (Some(problem), _) => Some(problem.clone()),
            (_, Some((Stage::OpenShift, message))) => Some(("HandedOver", message.clone())),
            (_, Some((_, message))) => Some(("Applying", message.clone())),
            _ if !self.silent.is_empty() => Some((
                "NoApplier",
                format!("no applier has reported for {}; {TURN_ON}", some_of(&self.silent)),
            )),
            _ if !self.pending.is_empty() => {
                Some(("Applying", format!("waiting for {}", some_of(&self.pending))))
            }
            _ if self.lacks_hosts => {
                Some(("NoApplier", format!("no host has confirmed the settings; {TURN_ON}")))
            }
            _ => None,
        };
        let is_applied = obstacle.is_none();
        let (reason, message) = obstacle.unwrap_or_else(|| {
            ("AsExpected", "everything that is set has been observed in effect".into())
        });
        let progressing = match &activity {
            Some((_, message)) => conditions.make("Progressing", true, "Applying", message),
            None => conditions.make("Progressing", false, "Idle", "no host is changing"),
        };
        let degraded = match &problem {
            Some((reason, message)) => conditions.make("Degraded", true, reason, message),
            None => conditions.make(
                "Degraded",
                false,
                "AsExpected",
                "nothing is refused and nothing has failed",
            ),
        };
        let profile = wanted::latency(&config.spec);
        let is_within_reach = self.problems.iter().all(|(reason, _)| {
            ![Reason::ControlPlaneOutOfReach, Reason::ManagedByMco].contains(reason)
        });
        let silence = profile.filter(|_| is_within_reach).map(Latency::silence_until_eviction);
        let resting = if is_applied { Stage::Done } else { Stage::Waiting };
        let verdict = match () {
            () if problem.is_some() => Verdict::stalled(reason, &message),
            () if is_applied => Verdict::ready(reason, &message),
            () => Verdict::reconciling(self.wait_of_pools.as_deref().unwrap_or(reason), &message),
        };
        let own = [conditions.make("Applied", is_applied, reason, &message), progressing, degraded];
        NodeConfigStatus {
            observed_generation: conditions.generation,
            conditions: [own, conditions.of_verdict(&verdict)].concat(),
            settings: profile.map(Latency::settings),
            silent_node_keeps_pods_for: silence.clone().map(|[least, _]| least),
            silent_node_loses_pods_within: silence.map(|[_, most]| most),
            stage: Some(activity.map_or(resting, |(stage, _)| stage)),
            nodes_done: self.done as i32,
            nodes_pending: self.pending.len() as i32,
        }
    }
}
