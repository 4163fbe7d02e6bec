//! How the operator and the applier read one section of a NodeState.

use crate::api::{Acknowledgement, NodeState, Section, SectionState};
use crate::telemetry::{Cause, TRACE_ANNOTATION};

impl Section {
    pub(crate) fn field(self) -> &'static str {
        match self {
            Self::Boot => "boot",
            Self::Runtime => "runtime",
            Self::Kubelet => "kubelet",
            Self::ControlPlane => "controlPlane",
        }
    }

    /// Each section has its own, as it has its own writer.
    pub(crate) fn trace_annotation(self) -> String {
        format!("{TRACE_ANNOTATION}-{}", self.field())
    }

    pub(crate) fn cause(self, state: &NodeState) -> Option<Cause> {
        Cause::read(&state.metadata.annotations, &self.trace_annotation())
    }

    pub(crate) fn revision(self, NodeState { spec, .. }: &NodeState) -> Option<&str> {
        Some(match self {
            Self::Boot => &spec.boot.as_ref()?.revision,
            Self::Runtime => &spec.runtime.as_ref()?.revision,
            Self::Kubelet => &spec.kubelet.as_ref()?.revision,
            Self::ControlPlane => &spec.control_plane.as_ref()?.revision,
        })
    }

    /// The host's last word, which may be about an earlier revision.
    pub(crate) fn acknowledgement(self, state: &NodeState) -> Option<&Acknowledgement> {
        let status = state.status.as_ref()?;
        match self {
            Self::Boot => status.boot.as_ref(),
            Self::Runtime => status.runtime.as_ref(),
            Self::Kubelet => status.kubelet.as_ref(),
            Self::ControlPlane => status.control_plane.as_ref(),
        }
    }

    /// The host's answer to the section as it now stands.
    pub(crate) fn answer(self, state: &NodeState) -> Option<&Acknowledgement> {
        self.acknowledgement(state).filter(|answer| Some(&*answer.revision) == self.revision(state))
    }

    pub(crate) fn state(self, state: &NodeState) -> Option<SectionState> {
        self.answer(state).map(|answer| answer.state)
    }

    /// Whether the host may disrupt itself for the section as it now stands.
    pub(crate) fn is_permitted(self, state: &NodeState) -> bool {
        state.spec.permit.as_ref().is_some_and(|permit| {
            permit.section == self && Some(&*permit.revision) == self.revision(state)
        })
    }
}
