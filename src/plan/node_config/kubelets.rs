//! Decides on each node's kubelet section, from the NodeConfig and the KubeletConfigs.

use k8s_openapi::jiff::Timestamp;

use super::kubelet_configs::Request;
use crate::api::{KubeletSpec, Section, SectionState};
use crate::model::fleet::Machine;
use crate::model::known::Known;
use crate::model::outcome::{Memory, Outcome};
use crate::model::sections::Content;
use crate::model::world::Settings;
use crate::plan::kubelet::Composer;
use crate::plan::node_states;

pub struct Kubelets<'a> {
    pub composer: Composer,
    /// Without the KubeletConfigs.
    pub of_node_config: Composer,
    pub requests: &'a [Request<'a>],
    pub memory: &'a Memory,
    pub settings: &'a Settings,
    pub now: Timestamp,
}

fn spec_of(content: &Option<Content>) -> Option<&KubeletSpec> {
    if let Some(Content::Kubelet(spec)) = content { Some(spec) } else { None }
}

impl Kubelets<'_> {
    /// Whether the stored section has just what the NodeConfig asks for.
    pub fn has_node_config(&mut self, machine: &Machine) -> bool {
        let part = |spec: Option<&KubeletSpec>| {
            spec.map_or((None, None), |spec| (spec.node_lease_duration_seconds, spec.evented_pleg))
        };
        let stored = part(machine.state.and_then(|state| state.spec.kubelet.as_ref()));
        let is_in_effect =
            stored == (None, None) || machine.is(Section::Kubelet, SectionState::Applied);
        is_in_effect
            && self
                .of_node_config
                .section(machine)
                .is_ok_and(|wanted| part(spec_of(wanted)) == stored)
    }

    /// `Unknown` if the section stays as it is for now.
    pub fn next(&mut self, machine: &Machine, outcome: &mut Outcome) -> Known<Content> {
        let Ok(wanted) = self.composer.section(machine) else { return Known::Unknown };
        let none = serde_json::Map::new();
        let stored = machine.state.and_then(|state| state.spec.kubelet.as_ref());
        let [before, after] =
            [stored, spec_of(wanted)].map(|spec| spec.map_or(&none, |spec| &spec.config));
        let loses_fields = before.keys().any(|field| !after.contains_key(field));
        let has_lost_its_pool = loses_fields && (machine.hold.is_some() || machine.pool.is_none());
        if has_lost_its_pool || self.requests.iter().any(|one| one.holds(machine, loses_fields)) {
            return Known::Unknown;
        }
        // A change may cost a drain. So objects that are applied together make one change, and one
        // that is deleted has time to come back.
        if before != after && !machine.is_starting {
            let key = [stored, spec_of(wanted)]
                .map(|spec| spec.map(|spec| spec.revision.clone()).unwrap_or_default());
            let since = self.memory.kubelet_changes.get(&key).copied().unwrap_or(self.now);
            outcome.kubelet_changes.insert(key, since);
            let delay = self.settings.settle_time + self.settings.prune_delay * loses_fields.into();
            if let Some(end) = since.checked_add(delay).ok().filter(|end| self.now < *end) {
                outcome.wake_by(end);
                return Known::Unknown;
            }
        }
        Known::found(node_states::next(Section::Kubelet, wanted.clone(), machine))
    }
}

/// Whether the host has shown that only KubeletConfigs have a say in this section.
pub fn is_beside_node_config(machine: &Machine, next: &Option<Content>) -> bool {
    spec_of(next).is_some_and(|spec| {
        let status =
            machine.status(Section::Kubelet).filter(|status| status.revision == spec.revision);
        let is_unchanged = status.is_some_and(|status| {
            !status.one_at_a_time
                && status.timing.is_none_or(|lease| lease.current_seconds == lease.wanted_seconds)
        });
        !spec.config.is_empty()
            && spec.node_lease_duration_seconds.is_none()
            && spec.evented_pleg.is_none()
            && is_unchanged
    })
}
