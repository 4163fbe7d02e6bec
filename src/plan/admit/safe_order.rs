//! The order in which kubelets and controller managers may change, so that no heartbeat is ever too
//! slow for a grace period in force.
//!
//! Every host is given its final settings at once, but acts only on a permit. It reports its
//! Lease duration or grace period, as it is and as it would be. A grace period fits a Lease that is
//! no longer than itself: four heartbeats. Where both are the hosts' original values, they are not questioned.

use crate::api::{NodeState, Section, SectionState, Timing};
use crate::model::fleet::Fleet;

/// In seconds. A kubelet that nodesmith has not changed is taken to fit any grace period from this one up.
pub const USUAL_LEASE: i64 = 40;

/// The timing of every host, and the nodes whose change has failed.
pub struct Order<'a> {
    control_plane: Vec<Part<'a>>,
    workers: Vec<Part<'a>>,
    /// They count only for a grace period below [`USUAL_LEASE`].
    control_plane_kubelets: Vec<Part<'a>>,
    failed: Vec<&'a str>,
}

/// One node's part: its control plane, or the kubelet of a worker.
struct Part<'a> {
    name: &'a str,
    has_section: bool,
    /// Whether it is, or is to be, at the value that it had before nodesmith.
    keeps_original: bool,
    state: Option<SectionState>,
    timing: Option<Timing>,
    /// A permit for another revision counts too: it is valid again if the NodeConfig is changed back.
    has_permit: bool,
    /// Whether a KubeletConfig has a say in it.
    has_config: bool,
}

impl<'a> Part<'a> {
    fn new(name: &'a str, section: Section, state: Option<&NodeState>) -> Self {
        let spec = state.map(|state| &state.spec);
        let status = state.and_then(|state| section.status(state));
        let is_set = match section {
            Section::Kubelet => {
                spec.and_then(|spec| spec.kubelet.as_ref()?.node_lease_duration_seconds).is_some()
            }
            _ => spec
                .and_then(|spec| spec.control_plane.as_ref()?.node_monitor_grace_period.as_ref())
                .is_some(),
        };
        Self {
            name,
            has_section: state.and_then(|state| section.revision(state)).is_some(),
            keeps_original: !is_set,
            has_config: spec
                .and_then(|spec| spec.kubelet.as_ref())
                .is_some_and(|kubelet| !kubelet.config.is_empty()),
            state: status.map(|status| status.state),
            timing: status.and_then(|status| status.timing),
            has_permit: spec
                .and_then(|spec| spec.permit.as_ref())
                .is_some_and(|permit| permit.section == section),
        }
    }

    /// Of a control plane: whether `worker` may lengthen its Lease to `lease`.
    fn is_ready_for(&self, worker: &Self, lease: i64) -> bool {
        let both_original = self.keeps_original && worker.keeps_original;
        let is_settled = self.state == Some(SectionState::Applied) && !self.has_permit;
        let fits = self.timing.is_some_and(|grace| grace.current_seconds >= lease);
        both_original && !self.has_section || is_settled && (both_original || fits)
    }

    /// Of a worker: whether `control_plane` may shorten its grace period to `grace`.
    fn is_safe_under(&self, control_plane: &Self, grace: i64) -> bool {
        let both_original = self.keeps_original && control_plane.keeps_original;
        let fits = self.timing.is_some_and(|lease| {
            lease.current_seconds <= lease.wanted_seconds
                && (both_original || lease.wanted_seconds <= grace)
        });
        // A change that is under way may be to a value that neither figure shows.
        let is_at_rest = self.state != Some(SectionState::Applying) && !self.has_permit;
        // An unsupported kubelet is as its owner made it, unless only its KubeletConfig is refused.
        both_original && !self.has_section
            || self.state == Some(SectionState::Unsupported)
                && !self.has_config
                && grace >= USUAL_LEASE
            || fits && is_at_rest
    }
}

impl<'a> Order<'a> {
    pub fn new(fleet: &Fleet<'a>) -> Self {
        let mut order = Self {
            control_plane: Vec::new(),
            workers: Vec::new(),
            control_plane_kubelets: Vec::new(),
            failed: Vec::new(),
        };
        for machine in &fleet.machines {
            let (node, name, state) = (machine.node, machine.name(), machine.state);
            let kubelet = Part::new(name, Section::Kubelet, state);
            if node.is_control_plane() {
                order.control_plane.push(Part::new(name, Section::ControlPlane, state));
                order.control_plane_kubelets.push(kubelet);
            } else {
                order.workers.push(kubelet);
            }
            let has_failed = |section| machine.is(section, SectionState::Failed);
            if has_failed(Section::Kubelet)
                || has_failed(Section::ControlPlane)
                || machine.unreadable.is_some()
            {
                order.failed.push(name);
            }
        }
        order
    }

    /// Whether the change repairs a heartbeat that is too slow for a grace period in force, as after
    /// `kubeadm upgrade`. Until it is made, healthy nodes may lose their pods.
    pub fn is_urgent(&self, section: Section, state: &NodeState) -> bool {
        let Some(Timing { current_seconds: own, wanted_seconds: wanted }) =
            Part::new("", section, Some(state)).timing
        else {
            return false;
        };
        let ours = |all: &[Part]| {
            Vec::from_iter(
                all.iter()
                    .filter(|part| !part.keeps_original)
                    .filter_map(|part| part.timing)
                    .filter(|timing| timing.current_seconds == timing.wanted_seconds),
            )
        };
        match section {
            Section::Kubelet => {
                wanted < own
                    && ours(&self.control_plane).iter().any(|grace| grace.current_seconds < own)
            }
            Section::ControlPlane => {
                wanted > own && ours(&self.workers).iter().any(|lease| lease.current_seconds > own)
            }
            Section::Boot | Section::Runtime | Section::Reboot => false,
        }
    }

    /// The nodes that must change, or be fixed, before this section may be applied.
    pub fn waits_for(&self, section: Section, state: &NodeState) -> Vec<&'a str> {
        let host = Part::new("", section, Some(state));
        match (section, host.timing) {
            (Section::Boot | Section::Runtime | Section::Reboot, _) => Vec::new(),
            // After an upgrade or a join, slow workers cannot wait for another node to be fixed.
            (Section::ControlPlane, Some(grace))
                if grace.wanted_seconds > grace.current_seconds
                    && self.workers.iter().any(|worker| {
                        worker
                            .timing
                            .is_some_and(|lease| lease.current_seconds > grace.current_seconds)
                    }) =>
            {
                Vec::new()
            }
            // A kubelet whose Lease stays as it is has no part in the order.
            (Section::Kubelet, lease)
                if lease.is_none_or(|lease| lease.wanted_seconds == lease.current_seconds) =>
            {
                Vec::new()
            }
            _ if !self.failed.is_empty() => self.failed.clone(),
            (Section::Kubelet, Some(lease)) if lease.wanted_seconds > lease.current_seconds => {
                if self.control_plane.is_empty() && !host.keeps_original {
                    return vec!["a control-plane node"];
                }
                let others = self.control_plane.iter();
                let late = others.filter(|other| !other.is_ready_for(&host, lease.wanted_seconds));
                late.map(|other| other.name).collect()
            }
            (Section::ControlPlane, Some(grace))
                if grace.wanted_seconds < grace.current_seconds =>
            {
                let is_short = grace.wanted_seconds < USUAL_LEASE;
                let own_kubelets = if is_short { &self.control_plane_kubelets[..] } else { &[] };
                let others = self.workers.iter().chain(own_kubelets);
                let late = others.filter(|other| !other.is_safe_under(&host, grace.wanted_seconds));
                late.map(|other| other.name).collect()
            }
            _ => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use e2e::objects::{node, object};
    use serde_json::json;

    use super::*;
    use crate::model::views::Guarded;
    use crate::testing::decode;

    fn state(section: Section, answer: &str, [current, wanted]: [i64; 2]) -> NodeState {
        let content = json!({section.field(): {"revision": "1"}});
        let timing = json!({"currentSeconds": current, "wantedSeconds": wanted});
        let mut state = object("nodesmith.io/v1alpha1", "NodeState", "any", content);
        state["status"] =
            json!({section.field(): {"revision": "1", "state": answer, "timing": timing}});
        decode(state)
    }

    #[test]
    fn a_grace_period_is_not_shortened_while_a_kubelet_is_still_restarting() {
        let nodes = [Arc::new(decode(node("any", "")))];
        let mut shorten = state(Section::ControlPlane, "Pending", [300, 40]);
        shorten.spec.control_plane.as_mut().unwrap().node_monitor_grace_period = Some("40s".into());
        for (kubelet, expected) in [("Applying", vec!["any"]), ("Applied", vec![])] {
            let states = [Arc::new(Guarded(Ok(state(Section::Kubelet, kubelet, [40, 40]))))];
            let order = Order::new(&Fleet::new(&nodes, &states, None));
            assert_eq!(order.waits_for(Section::ControlPlane, &shorten), expected);
        }
    }

    #[test]
    fn a_lease_is_urgent_only_while_it_is_too_long_for_our_grace_period() {
        let nodes = [Arc::new(decode(node("any", "node-role.kubernetes.io/control-plane")))];
        for (grace, expected) in [([8, 8], true), ([50, 8], false)] {
            let mut control_plane = state(Section::ControlPlane, "Applied", grace);
            control_plane.spec.control_plane.as_mut().unwrap().node_monitor_grace_period =
                Some("8s".into());
            let states = [Arc::new(Guarded(Ok(control_plane)))];
            let order = Order::new(&Fleet::new(&nodes, &states, None));
            assert_eq!(
                order.is_urgent(Section::Kubelet, &state(Section::Kubelet, "Pending", [40, 8])),
                expected
            );
        }
    }

    #[test]
    fn only_a_grace_period_that_is_too_short_rises_past_a_failed_node() {
        let nodes = ["broken", "slow"].map(|name| Arc::new(decode(node(name, ""))));
        let broken = state(Section::Kubelet, "Failed", [40, 240]);
        let raise = state(Section::ControlPlane, "Pending", [50, 300]);
        for (lease, expected) in [(240, vec![]), (40, vec!["broken"])] {
            let slow = state(Section::Kubelet, "Applied", [lease, lease]);
            let named = [("broken", broken.clone()), ("slow", slow)].map(|(name, mut state)| {
                state.metadata.name = Some(name.into());
                Arc::new(Guarded(Ok(state)))
            });
            let order = Order::new(&Fleet::new(&nodes, &named, None));
            assert_eq!(order.waits_for(Section::ControlPlane, &raise), expected);
        }
    }
}
