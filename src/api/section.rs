//! How the operator and the applier read one section of a NodeState.

use super::{Acknowledgement, NodeState, Section, SectionState};

impl super::BootSpec {
    pub(crate) fn asks_for_nothing(&self) -> bool {
        self.kernel_arguments.is_empty() && self.files.is_none() && self.host_files.is_none()
    }
}

impl super::Impact {
    /// The least that a change of each section costs. A host may ask for a drain before a restart.
    pub(crate) fn of(section: Section) -> Self {
        match section {
            Section::Runtime => Self::None,
            Section::Kubelet | Section::ControlPlane => Self::Restart,
            Section::Boot | Section::Reboot => Self::DrainAndReboot,
        }
    }

    /// What the section costs on a host that has said this of it.
    pub(crate) fn reported(section: Section, status: Option<&Acknowledgement>) -> Self {
        let Some(status) = status else { return Self::of(section) };
        status.impact.unwrap_or(Self::of(section)).with_drain(status.needs_drain)
    }

    pub(crate) fn with_drain(self, needs_drain: bool) -> Self {
        if needs_drain { self.max(Self::DrainAndRestart) } else { self }
    }

    pub(crate) fn drains(self) -> bool {
        self >= Self::DrainAndRestart
    }

    pub(crate) fn reboots(self) -> bool {
        self == Self::DrainAndReboot
    }
}

impl Section {
    /// Those that a pool's revision fills.
    pub(crate) const OF_REVISION: [Self; 3] = [Self::Boot, Self::Kubelet, Self::Runtime];
    /// Those that hold settings.
    pub(crate) const ALL: [Self; 4] =
        [Self::Boot, Self::Runtime, Self::Kubelet, Self::ControlPlane];
    pub(crate) const WITH_REBOOT: [Self; 5] =
        [Self::Boot, Self::Runtime, Self::Kubelet, Self::ControlPlane, Self::Reboot];

    pub(crate) fn field(self) -> &'static str {
        match self {
            Self::Boot => "boot",
            Self::Runtime => "runtime",
            Self::Kubelet => "kubelet",
            Self::ControlPlane => "controlPlane",
            Self::Reboot => "reboot",
        }
    }

    /// What it holds, for people.
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Boot => "kernel arguments and files",
            Self::Runtime => "sysctls and other settings",
            Self::Kubelet => "kubelet settings",
            Self::ControlPlane => "control-plane settings",
            Self::Reboot => "requested reboots",
        }
    }

    /// What a node does in a turn for it.
    pub(crate) fn deed(self) -> String {
        if self == Self::Reboot { "reboot".into() } else { format!("change its {}", self.title()) }
    }

    pub(crate) fn revision(self, state: &NodeState) -> Option<&str> {
        self.revision_in(&state.spec)
    }

    pub(crate) fn revision_in(self, spec: &super::NodeStateSpec) -> Option<&str> {
        Some(match self {
            Self::Boot => &spec.boot.as_ref()?.revision,
            Self::Runtime => &spec.runtime.as_ref()?.revision,
            Self::Kubelet => &spec.kubelet.as_ref()?.revision,
            Self::ControlPlane => &spec.control_plane.as_ref()?.revision,
            Self::Reboot => &spec.reboot.as_ref()?.revision,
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
            Self::Reboot => status.reboot.as_ref(),
        }
    }

    /// The host's status for the section's present revision.
    pub(crate) fn status(self, state: &NodeState) -> Option<&Acknowledgement> {
        let status = self.last_status(state)?;
        // An applier that asks for the files' key has yet to look at them.
        let is_answer =
            Some(&*status.revision) == self.revision(state) && status.public_key.is_none();
        is_answer.then_some(status)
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
            Self::Reboot => &mut status.reboot,
        } = found;
    }

    /// Whether the host may disrupt itself for the section as it now stands.
    pub(crate) fn is_permitted(self, state: &NodeState) -> bool {
        state.spec.permit.as_ref().is_some_and(|permit| {
            permit.section == self && Some(&*permit.revision) == self.revision(state)
        })
    }
}
