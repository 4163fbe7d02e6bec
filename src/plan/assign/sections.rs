//! Puts a revision's settings and the NodeConfig's timing into a NodeState's sections.

use serde_json::json;

use crate::api::{
    BootSpec, ControlPlaneSpec, KubeletSpec, NodeStateSpec, PoolRolloutSpec, Section, SectionState,
};
use crate::digest::digest;
use crate::model::claim::Phase;
use crate::model::fleet::Machine;
use crate::model::sections::{
    Content, kubelet_of_revision, remove, restoring_revision, revision_of,
};
use crate::plan::compile::NodeSettings;
use crate::plan::node_config::LatencyTiming;

const MAX_SIZES: usize = 8;

/// A section that is not there asks for the same as one that restores the host's own values.
fn revision_or_restoring(section: Section, spec: &NodeStateSpec) -> &str {
    section.revision_in(spec).unwrap_or(restoring_revision())
}

/// Those among `sections` in which the NodeState differs from `settings`.
pub fn changed(
    spec: &NodeStateSpec,
    settings: &NodeSettings,
    sections: &[Section],
) -> Vec<Section> {
    let differs = |section: &Section| match section {
        Section::Boot => {
            let wanted = &settings.boot.spec;
            let is_edited = |boot: &BootSpec| boot.kernel_arguments != wanted.kernel_arguments;
            revision_or_restoring(Section::Boot, spec) != wanted.revision
                || spec.boot.as_ref().is_some_and(is_edited)
        }
        Section::Runtime => settings
            .runtime
            .as_ref()
            .is_some_and(|wanted| revision_or_restoring(Section::Runtime, spec) != wanted.revision),
        Section::Kubelet => {
            let stored = spec.kubelet.clone().unwrap_or_default();
            let has_timing = stored.node_lease_duration_seconds.is_some();
            kubelet_of_revision(&stored, has_timing)
                != kubelet_of_revision(&settings.kubelet, has_timing)
        }
        Section::ControlPlane | Section::Reboot => false,
    };
    sections.iter().copied().filter(differs).collect()
}

/// Sets these sections as `settings` has them.
pub fn put(spec: &mut NodeStateSpec, settings: &NodeSettings, pool: &str, sections: &[Section]) {
    for size in &settings.sizes {
        let kept = &mut spec.assignment.get_or_insert_default().sizes;
        if !kept.contains(size) {
            // An undo comes back to the value that the node had.
            let unused = kept
                .iter()
                .position(|old| !settings.sizes.contains(old))
                .filter(|_| kept.len() >= MAX_SIZES);
            unused.inspect(|at| drop(kept.remove(*at)));
            kept.push(size.clone());
        }
    }
    for section in sections {
        match (section, &settings.runtime) {
            (Section::Boot, _) => {
                spec.boot = Some(BootSpec { pool: Some(pool.into()), ..settings.boot.spec.clone() })
            }
            (Section::Runtime, Some(runtime)) => spec.runtime = Some(runtime.clone()),
            (Section::Kubelet, _) => put_kubelet(spec, &settings.kubelet),
            _ => {}
        }
    }
}

/// Sets all of the kubelet's settings but the NodeConfig's timing.
pub fn put_kubelet(spec: &mut NodeStateSpec, settings: &KubeletSpec) {
    let stored = spec.kubelet.clone().unwrap_or_default();
    let mut next = KubeletSpec {
        node_lease_duration_seconds: stored.node_lease_duration_seconds,
        ..settings.clone()
    };
    if stored.node_lease_duration_seconds.is_some() {
        next.node_status_update_frequency = stored.node_status_update_frequency;
    } else if settings.node_lease_duration_seconds.is_some() {
        next.node_status_update_frequency = None;
    }
    let mut next = Content::Kubelet(next).with_revision();
    // A section that comes back as it was keeps its format, so that the host reads it as before.
    if next.revision() == settings.revision {
        next = Content::Kubelet(settings.clone());
    }
    replace(spec, Section::Kubelet, Some(next));
}

/// Without `content`, the section asks for the host's own values. One that says the same stays as it is.
pub fn replace(spec: &mut NodeStateSpec, section: Section, content: Option<Content>) {
    let revision = content.as_ref().map_or(restoring_revision(), Content::revision);
    if revision_or_restoring(section, spec) != revision {
        content.unwrap_or_else(|| Content::restore(section)).put_in(spec);
    }
}

/// Of all that revisions have put in the sections.
pub fn digest_of_written(spec: &NodeStateSpec) -> String {
    let mut text = String::from_iter(
        [Section::Boot, Section::Runtime].map(|section| revision_or_restoring(section, spec)),
    );
    text.extend(
        spec.boot
            .iter()
            .flat_map(|boot| &boot.kernel_arguments)
            .flat_map(|argument| [" ", argument]),
    );
    if let Some(kubelet) = spec
        .kubelet
        .as_ref()
        .filter(|kubelet| !kubelet.config.is_empty() || kubelet.evented_pleg.is_some())
    {
        text += &json!([kubelet.config, kubelet.evented_pleg]).to_string();
    }
    digest(text.as_bytes())
}

/// Records the sections' digest, by which an edit of someone else's shows later.
pub fn note_written(spec: &mut NodeStateSpec) {
    spec.assignment.get_or_insert_default().written = digest_of_written(spec);
}

/// Whether the kubelet's section has the NodeConfig's timing. Without `timing`, that stays as it is.
pub fn has_timing(spec: &NodeStateSpec, machine: &Machine, timing: Option<&LatencyTiming>) -> bool {
    let stored = spec.kubelet.as_ref();
    timing.is_none_or(|timing| match timing.heartbeat(machine) {
        Some(wanted) => stored.is_some_and(|stored| {
            stored.node_lease_duration_seconds == Some(wanted.node_lease_duration_seconds)
                && stored.node_status_update_frequency.as_ref()
                    == Some(&wanted.node_status_update_frequency)
        }),
        None => stored.is_none_or(|stored| stored.node_lease_duration_seconds.is_none()),
    })
}

/// The timing stays outside revisions: its safe order spans pools, and going back must not break it.
pub fn set_timing(
    spec: &mut NodeStateSpec,
    machine: &Machine,
    timing: Option<&LatencyTiming>,
    own_frequency: Option<String>,
) {
    let Some(wanted) = timing else { return };
    if !has_timing(spec, machine, timing) {
        let heartbeat = wanted.heartbeat(machine);
        let kubelet = KubeletSpec {
            node_lease_duration_seconds: heartbeat
                .map(|settings| settings.node_lease_duration_seconds),
            node_status_update_frequency: heartbeat
                .map(|settings| settings.node_status_update_frequency.clone())
                .or(own_frequency),
            ..spec.kubelet.clone().unwrap_or_default()
        };
        Content::Kubelet(kubelet).with_revision().put_in(spec);
    }
    let flags = wanted.control_plane(machine);
    let is_edited = |stored: &ControlPlaneSpec| revision_of(stored) != stored.revision;
    if spec.control_plane.as_ref().is_some_and(is_edited) {
        Content::restore(Section::ControlPlane).put_in(spec);
    }
    replace(spec, Section::ControlPlane, flags);
}

/// Removes each section that asks for the host's own values, once it has nothing more to say. Until then
/// it stays, since a missing section would leave the host as it is, and silent.
pub fn tidy(spec: &mut NodeStateSpec, machine: &Machine, rollout: &PoolRolloutSpec) {
    let assignment = spec.assignment.as_ref();
    let is_on_stable = assignment.is_none_or(|assignment| {
        assignment.offer.is_none()
            && assignment.given().is_none_or(|given| rollout.has_proved(&given.revision.id))
    });
    // A host on trial must be able to hear that it is confirmed.
    let has_started = machine.is_on_trial()
        || machine.claim.as_ref().is_some_and(|claim| claim.phase != Phase::Reserved);
    for section in Section::ALL {
        if section.revision_in(spec) != Some(restoring_revision())
            || has_started
            || machine.is_offered(section) && !is_on_stable
        {
            continue;
        }
        let has_reported = machine.revision(section).is_some()
            && machine.state.and_then(|state| section.last_status(state)).is_some();
        let is_restored = machine.revision(section) == Some(restoring_revision())
            && machine.is(section, SectionState::Applied);
        let is_being_offered = spec
            .assignment
            .iter()
            .flat_map(|assignment| &assignment.offer)
            .any(|offer| offer.sections.contains(&section));
        if !is_being_offered
            && (!has_reported || is_restored && (is_on_stable || section == Section::ControlPlane))
        {
            remove(section, spec);
        }
    }
}
