//! How the operator and the applier read one section of a NodeState.

use super::{Acknowledgement, NodeState, Section, SectionState};

impl super::BootSpec {
    pub(crate) fn asks_for_nothing(&self) -> bool {
        self.kernel_arguments.is_empty() && self.host_files.is_none()
    }
}

impl Section {
    pub(crate) const ALL: [Self; 4] =
        [Self::Boot, Self::Runtime, Self::Kubelet, Self::ControlPlane];

    pub(crate) fn field(self) -> &'static str {
        match self {
            Self::Boot => "boot",
            Self::Runtime => "runtime",
            Self::Kubelet => "kubelet",
            Self::ControlPlane => "controlPlane",
        }
    }

    /// What it holds, for people.
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Boot => "kernel arguments and files",
            Self::Runtime => "sysctls and other settings",
            Self::Kubelet => "kubelet settings",
            Self::ControlPlane => "control-plane settings",
        }
    }

    pub(crate) fn revision(self, NodeState { spec, .. }: &NodeState) -> Option<&str> {
        Some(match self {
            Self::Boot => &spec.boot.as_ref()?.revision,
            Self::Runtime => &spec.runtime.as_ref()?.revision,
            Self::Kubelet => &spec.kubelet.as_ref()?.revision,
            Self::ControlPlane => &spec.control_plane.as_ref()?.revision,
        })
    }

    /// The status that the host last wrote, which may be about an earlier revision.
    pub(crate) fn last_status(self, state: &NodeState) -> Option<&Acknowledgement> {
        let status = state.status.as_ref()?;
        match self {
            Self::Boot => status.boot.as_ref(),
            Self::Runtime => status.runtime.as_ref(),
            Self::Kubelet => status.kubelet.as_ref(),
            Self::ControlPlane => status.control_plane.as_ref(),
        }
    }

    /// The host's status for the section's present revision.
    pub(crate) fn status(self, state: &NodeState) -> Option<&Acknowledgement> {
        let is_understood = |status: &&Acknowledgement| {
            status.language.is_some() || !self.is_beyond_first_release(state)
        };
        self.last_status(state)
            .filter(|status| Some(&*status.revision) == self.revision(state))
            .filter(is_understood)
    }

    /// Whether an applier of the first release would pass over some of it, and yet say `Applied`.
    fn is_beyond_first_release(self, NodeState { spec, .. }: &NodeState) -> bool {
        match self {
            Self::Boot => spec.boot.as_ref().is_some_and(|boot| boot.host_files.is_some()),
            Self::Runtime => {
                spec.runtime.iter().flat_map(|runtime| &runtime.settings).any(|one| !one.stock)
            }
            Self::Kubelet => {
                spec.kubelet.as_ref().is_some_and(|kubelet| !kubelet.config.is_empty())
            }
            Self::ControlPlane => false,
        }
    }

    pub(crate) fn state(self, state: &NodeState) -> Option<SectionState> {
        self.status(state).map(|status| status.state)
    }

    pub(crate) fn set_status(self, state: &mut NodeState, found: Option<Acknowledgement>) {
        let status = state.status.get_or_insert_default();
        *match self {
            Self::Boot => &mut status.boot,
            Self::Runtime => &mut status.runtime,
            Self::Kubelet => &mut status.kubelet,
            Self::ControlPlane => &mut status.control_plane,
        } = found;
    }

    /// Whether the host may disrupt itself for the section as it now stands.
    pub(crate) fn is_permitted(self, state: &NodeState) -> bool {
        state.spec.permit.as_ref().is_some_and(|permit| {
            permit.section == self && Some(&*permit.revision) == self.revision(state)
        })
    }
}
