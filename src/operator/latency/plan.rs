//! The NodeConfig and the cluster in; NodeState and MachineConfig edits, and the progress, out.

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::{cgroups, profiles};
use crate::api::{
    CgroupMode, ControlPlaneSpec, EventedPleg, KubeletSpec, NodeConfig, NodeConfigSpec,
    NodeConfigStatus, NodeState, SectionState,
};
use crate::operator::cache::{MachineConfigApi, NodeView, name_of};
use crate::operator::conditions::Conditions;
use crate::operator::machine_configs;
use crate::operator::node_states::{self, Edit, Section, with_revision};
use crate::syntax::message::some_of;

pub struct Observed<'a> {
    pub config: Option<&'a NodeConfig>,
    /// Sorted by name.
    pub nodes: &'a [Arc<NodeView>],
    pub states: Vec<&'a NodeState>,
    pub api: Option<&'a MachineConfigApi>,
    pub mco_runs: bool,
}

#[derive(Default)]
pub struct Plan<'a> {
    pub states: Vec<(&'a NodeView, Option<&'a NodeState>, Vec<Edit>)>,
    pub machine_configs: Vec<machine_configs::Edit<'a>>,
    pub progress: Progress<'a>,
}

#[derive(Default)]
pub struct Progress<'a> {
    /// Reasons and messages.
    pub problems: Vec<(&'static str, String)>,
    /// Nodes with a section that their host has not answered.
    silent: Vec<&'a str>,
    applying: Vec<&'a str>,
    /// Whether something is asked for that no host has confirmed, though no node is named.
    unconfirmed: bool,
}

pub fn plan<'a>(observed: &Observed<'a>) -> Plan<'a> {
    let mut plan = Plan::default();
    let spec = observed.config.map(|config| config.spec.clone()).unwrap_or_default();
    let states: HashMap<_, _> =
        observed.states.iter().map(|state| (name_of(*state), *state)).collect();
    let (for_workers, for_control_plane) = (sections(&spec, false), sections(&spec, true));
    for node in observed.nodes {
        let state = states.get(node.name()).copied();
        let wanted = if node.is_control_plane() { &for_control_plane } else { &for_workers };
        let next: Vec<_> = wanted
            .iter()
            .map(|(section, content)| (*section, section.next(content.clone(), state)))
            .collect();
        for (section, content) in &next {
            if let Some(content) = content {
                plan.progress.note(node.name(), *section, content, state);
            }
        }
        let edits = node_states::edits(node, state, next);
        if !edits.is_empty() {
            plan.states.push((node, state, edits));
        }
    }
    let mode = spec.cgroup_mode.unwrap_or(CgroupMode::Unset);
    let asks_of_hosts =
        for_workers.iter().chain(&for_control_plane).any(|(_, content)| content.is_some());
    let has_control_plane = observed.nodes.iter().any(|node| node.is_control_plane());
    let asks_of_control_plane = for_control_plane[1].1.is_some();
    plan.progress.unconfirmed = mode != CgroupMode::Unset
        || asks_of_hosts && observed.nodes.is_empty()
        || asks_of_control_plane && !has_control_plane;
    match (observed.api, mode) {
        (_, CgroupMode::V1 | CgroupMode::V2) if observed.mco_runs => {
            let message = "cgroupMode is left to the Machine Config Operator; set it in nodes.config.openshift.io/cluster";
            plan.progress.problems.push(("ManagedByMCO", message.into()));
        }
        (Some(api), _) => {
            let cgroups = cgroups::plan(mode, observed.nodes, api);
            plan.machine_configs = cgroups.edits;
            plan.progress.problems.extend(cgroups.problems);
        }
        (None, CgroupMode::Unset) => {}
        (None, _) => {
            let message = "cgroupMode needs the MachineConfig API; install its CRDs with the Helm value machineConfigAPI.install=true";
            plan.progress.problems.push(("MachineConfigAPIMissing", message.into()));
        }
    }
    plan
}

/// The heartbeat slows on workers only. What is left out of the NodeConfig is left out here.
fn sections(spec: &NodeConfigSpec, is_control_plane: bool) -> [(Section, Option<Value>); 2] {
    let settings = spec.worker_latency_profile.map(profiles::settings);
    let heartbeat = settings.as_ref().filter(|_| !is_control_plane);
    let kubelet = KubeletSpec {
        node_status_update_frequency: heartbeat
            .map(|settings| settings.node_status_update_frequency.clone()),
        node_lease_duration_seconds: heartbeat.map(|settings| settings.node_lease_duration_seconds),
        evented_pleg: spec
            .evented_pleg
            .filter(|gate| *gate != EventedPleg::Unset)
            .map(|gate| gate == EventedPleg::Enabled),
        ..KubeletSpec::default()
    };
    let control_plane = ControlPlaneSpec {
        node_monitor_grace_period: settings
            .as_ref()
            .map(|settings| settings.node_monitor_grace_period.clone()),
        not_ready_toleration_seconds: settings
            .as_ref()
            .map(|settings| settings.not_ready_toleration_seconds),
        unreachable_toleration_seconds: settings
            .as_ref()
            .map(|settings| settings.unreachable_toleration_seconds),
        probes: spec.control_plane_probes.clone(),
        ..ControlPlaneSpec::default()
    };
    let has_control_plane = is_control_plane && control_plane != ControlPlaneSpec::default();
    [
        (Section::Kubelet, (kubelet != KubeletSpec::default()).then(|| with_revision(&kubelet))),
        (Section::ControlPlane, has_control_plane.then(|| with_revision(&control_plane))),
    ]
}

impl<'a> Progress<'a> {
    fn note(
        &mut self,
        node: &'a str,
        section: Section,
        content: &Value,
        state: Option<&NodeState>,
    ) {
        let answer = state
            .and_then(|state| section.answer(state))
            .filter(|answer| content["revision"] == answer.revision);
        let list = match answer.map(|answer| (answer.state, &answer.message)) {
            Some((SectionState::Applied, _)) => return,
            Some((SectionState::Failed | SectionState::Unsupported, message)) => {
                return self.problems.push(("NodeFailed", format!("node {node}: {message}")));
            }
            Some((SectionState::Applying, _)) => &mut self.applying,
            None => &mut self.silent,
        };
        if list.last() != Some(&node) {
            list.push(node);
        }
    }

    pub fn status(&self, config: &NodeConfig, now: Timestamp) -> NodeConfigStatus {
        const TURN_ON: &str = "settings reach hosts through the applier, which the Helm value applier.enabled=true turns on";
        let previous = config.status.as_ref().map_or(&[][..], |status| &status.conditions);
        let conditions = Conditions { previous, generation: config.metadata.generation, now };
        let problems = self
            .problems
            .iter()
            .take(10)
            .map(|(_, message)| &**message)
            .collect::<Vec<_>>()
            .join("; ");
        let applying = format!("{} is applying its settings", some_of(&self.applying));
        let (reason, message) = match self.problems.first() {
            _ if !self.silent.is_empty() => (
                "NoApplier",
                format!("no applier has answered for {}; {TURN_ON}", some_of(&self.silent)),
            ),
            Some((reason, _)) => (*reason, problems.clone()),
            None if !self.applying.is_empty() => ("Applying", applying.clone()),
            None if self.unconfirmed => {
                ("NoApplier", format!("no host has confirmed the settings; {TURN_ON}"))
            }
            None => ("AsExpected", "everything that is set has been observed in effect".into()),
        };
        let progressing = match self.applying.is_empty() {
            true => conditions.make("Progressing", false, "Idle", "no host is changing"),
            false => conditions.make("Progressing", true, "Applying", &applying),
        };
        let degraded = match self.problems.first() {
            Some((reason, _)) => conditions.make("Degraded", true, reason, &problems),
            None => conditions.make(
                "Degraded",
                false,
                "AsExpected",
                "nothing is refused and nothing has failed",
            ),
        };
        NodeConfigStatus {
            conditions: vec![
                conditions.make("Applied", reason == "AsExpected", reason, &message),
                progressing,
                degraded,
            ],
            settings: config.spec.worker_latency_profile.map(profiles::settings),
        }
    }
}
