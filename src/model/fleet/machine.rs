//! Where one node stands, as stored: its pool, its NodeState and its claim.

use std::sync::Arc;

use super::NO_POOL;
use crate::api::{
    Acknowledgement, Assignment, BootSpec, GivenRevision, Impact, NodeState, Offer, Section,
    SectionState, TrialState,
};
use crate::model::claim::{self, Claim, Phase};
use crate::model::machine_configs::MachineConfigApi;
use crate::model::membership::stranded;
use crate::model::neighbours;
use crate::model::object::find;
use crate::model::pools::Membership;
use crate::model::views::{Guarded, NodeView};

/// A Node, with what nodesmith has stored about its host.
pub struct Machine<'a> {
    pub node: &'a NodeView,
    pub state: Option<&'a NodeState>,
    /// Its MachineConfigPool.
    pub pool: Option<&'a str>,
    /// Whether the pool `worker` selects it besides its own.
    pub is_also_worker: bool,
    /// Why it has no pool although several select it.
    pub contested_by: Vec<&'a str>,
    /// Set while it counts in its pool only because of a label that it has lost.
    pub lost_label: Option<String>,
    pub claim: Option<Claim>,
    /// A later release may have written it, and the host may be down. Such a node is left alone.
    pub unreadable: Option<Unreadable<'a>>,
    /// Whether it has joined with the start-up taint, and so runs nothing yet.
    pub is_starting: bool,
    /// Whether its pods leave before its reboot.
    pub is_drained: bool,
    /// Whether it is kept from new pods meanwhile. A cluster's only node has them nowhere else to go.
    pub may_be_cordoned: bool,
    /// Another operator that is working on it.
    pub neighbour: Option<&'static str>,
}

/// What is stored about a node and cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable<'a> {
    #[error("its NodeState cannot be read ({0}); run the release that wrote it, or delete it")]
    State(&'a str),
    #[error(
        "its annotation {key} cannot be read ({0}); run the release that wrote it, or remove it",
        key = claim::ANNOTATION
    )]
    Claim(serde_json::Error),
}

impl<'a> Machine<'a> {
    pub fn without_pool(node: &'a NodeView, states: &'a [Arc<Guarded<NodeState>>]) -> Self {
        Self::with_state(node, find(states, node.name()))
    }

    pub(super) fn with_state(node: &'a NodeView, state: Option<&'a Guarded<NodeState>>) -> Self {
        let state = state.map(|state| state.0.as_ref()).transpose();
        let read = state.map_err(|invalid| Unreadable::State(&invalid.error)).and_then(|state| {
            let claim = node.annotation(claim::ANNOTATION).map(|text| Claim::parse(text, state));
            Ok((state, claim.transpose().map_err(Unreadable::Claim)?))
        });
        let (state, claim, unreadable) = match read {
            Ok((state, claim)) => (state, claim, None),
            Err(why) => (None, None, Some(why)),
        };
        Self {
            node,
            state,
            pool: None,
            is_also_worker: false,
            contested_by: Vec::new(),
            lost_label: None,
            claim,
            unreadable,
            is_starting: false,
            is_drained: true,
            may_be_cordoned: true,
            neighbour: neighbours::at_work_on(node),
        }
    }

    pub(super) fn find_pool(&mut self, api: &'a MachineConfigApi) {
        if let Some(stranded) = stranded(self.node, self.assignment(), &api.pools) {
            (self.pool, self.lost_label) = (Some(stranded.pool), Some(stranded.message));
            return;
        }
        match api.pools.of_node(|key| self.node.label(key)) {
            Membership::In { pool, also_worker } => {
                (self.pool, self.is_also_worker) = (Some(pool), also_worker)
            }
            Membership::Contested(pools) => self.contested_by = pools,
            Membership::None => {}
        }
    }

    pub fn name(&self) -> &'a str {
        self.node.name()
    }

    /// Its pool's name, or [`NO_POOL`].
    pub fn pool_name(&self) -> &'a str {
        self.pool.unwrap_or(NO_POOL)
    }

    pub fn boot(&self) -> Option<&'a BootSpec> {
        self.state?.spec.boot.as_ref()
    }

    pub fn assignment(&self) -> Option<&'a Assignment> {
        self.state?.spec.assignment.as_ref()
    }

    /// The revision that its host has been given whole.
    pub fn given(&self) -> Option<&'a GivenRevision> {
        self.assignment()?.given()
    }

    pub fn offer(&self) -> Option<&'a Offer> {
        self.assignment()?.offer.as_ref()
    }

    /// Whether the section belongs to a revision that the host has yet to begin on.
    pub fn is_offered(&self, section: Section) -> bool {
        self.offer_of(section).is_some()
    }

    /// The offer that the section belongs to.
    pub fn offer_of(&self, section: Section) -> Option<&'a Offer> {
        self.offer().filter(|offer| offer.sections.contains(&section))
    }

    /// Whether the section belongs to a turn that has begun.
    pub fn owes(&self, section: Section) -> bool {
        self.assignment().is_some_and(|assignment| assignment.owed.contains(&section))
    }

    /// The pool that the node has left, for as long as it may still run that pool's settings.
    pub fn former_pool(&self) -> Option<&'a str> {
        let assignment = self.assignment()?;
        // A reservation must not change the budgets that it was made in.
        let has_started = self.claim.as_ref().is_some_and(|claim| claim.phase != Phase::Reserved);
        let is_arriving = !assignment.owed.is_empty() || has_started && assignment.offer.is_none();
        let recent = assignment.history.iter().rev().take(if is_arriving { 2 } else { 1 });
        recent
            .map(|given| &*given.pool.0)
            .find(|pool| *pool != self.pool_name() && *pool != NO_POOL)
    }

    pub fn revision(&self, section: Section) -> Option<&'a str> {
        section.revision(self.state?)
    }

    /// The host's status for the section's present revision.
    pub fn status(&self, section: Section) -> Option<&'a Acknowledgement> {
        section.status(self.state?)
    }

    pub fn is(&self, section: Section, state: SectionState) -> bool {
        self.status(section).is_some_and(|status| status.state == state)
    }

    /// Whether the NodeState has the section, and the host has not reported on it as it stands.
    pub fn is_unanswered(&self, section: Section) -> bool {
        self.revision(section).is_some() && self.status(section).is_none()
    }

    /// Whether the host has nothing left to do for the section. A deferred change waits for a reboot
    /// that someone else makes.
    pub fn has_applied(&self, section: Section) -> bool {
        self.revision(section).is_none()
            || self.is(section, SectionState::Applied) && self.is_in_reported_boot(section)
            || section == Section::Runtime && self.is(section, SectionState::Pending)
    }

    /// Why what its host has said of this section no longer shows how the host is, if it does not.
    pub fn why_stale(&self, section: Section) -> Option<&'static str> {
        self.status(section)?;
        match () {
            () if !self.is_in_reported_boot(section) => {
                Some("the node has booted since, and no applier has looked at it in this boot")
            }
            () if self.node.health.conditions.get("Ready") == Some("Unknown") => {
                Some("the node is out of reach")
            }
            () if self.node.health.lacks_applier => {
                Some("the applier's pod is not Ready on the node, so nothing reads it again")
            }
            () => None,
        }
    }

    /// The sections that a revision has a part in. The kubelet's may hold only the NodeConfig's timing.
    pub fn revision_sections(&self) -> impl Iterator<Item = Section> {
        let kubelet = self.state.and_then(|state| state.spec.kubelet.as_ref());
        let is_only_timing = kubelet.is_some_and(|kubelet| {
            kubelet.node_lease_duration_seconds.is_some()
                && kubelet.config.is_empty()
                && kubelet.evented_pleg.is_none()
        });
        let is_left_out =
            is_only_timing && !self.owes(Section::Kubelet) && !self.is_offered(Section::Kubelet);
        Section::OF_REVISION
            .into_iter()
            .filter(move |section| *section != Section::Kubelet || !is_left_out)
    }

    /// Of the sections that a revision has a part in.
    pub fn has_applied_all(&self) -> bool {
        self.revision_sections().all(|section| self.has_applied(section))
    }

    /// What the section's present revision costs this node.
    pub fn impact(&self, section: Section) -> Impact {
        Impact::reported(section, self.status(section))
    }

    /// What the host has last said of each section whose trial is in this state.
    pub fn trials(
        &self,
        state: TrialState,
    ) -> impl Iterator<Item = (Section, &'a Acknowledgement)> + use<'a> {
        let stored = self.state;
        let all = Section::OF_REVISION
            .into_iter()
            .filter_map(move |section| Some((section, section.last_status(stored?)?)));
        all.filter(move |(_, status)| status.trial == Some(state))
    }

    /// Whether the host would undo its last reboot or restart if nobody confirmed it.
    pub fn is_on_trial(&self) -> bool {
        self.trials(TrialState::Running).next().is_some()
    }

    /// Whether that would take a reboot.
    pub fn is_in_trial_boot(&self) -> bool {
        self.trials(TrialState::Running)
            .any(|(section, status)| section == Section::Boot && status.impact.is_none())
    }

    /// Whether the host has undone a section as it stands.
    pub fn has_fallen_back(&self) -> bool {
        self.trials(TrialState::FellBack).any(|(section, _)| self.is(section, SectionState::Failed))
    }

    /// Whether it is the first of its pool to try the settings that its labels or CPUs have chosen.
    pub fn is_on_first_try(&self) -> bool {
        self.state.and_then(|state| state.spec.baseline.as_ref()).is_some_and(|one| one.first_try)
    }

    /// What such a try is known by: the live settings, or for a change that has taken a permit, the node's objects.
    pub fn tried_settings(&self) -> Option<&'a str> {
        match self.state?.spec.baseline.as_ref().is_none_or(|baseline| baseline.live) {
            true => self.revision(Section::Runtime),
            false => self.assignment()?.basis(),
        }
    }

    /// Whether it had failed on the stable revision before its last change.
    pub fn was_broken(&self) -> bool {
        self.state.and_then(|state| state.spec.baseline.as_ref()).is_some_and(|one| one.was_broken)
    }

    pub fn is_permitted(&self, section: Section) -> bool {
        self.state.is_some_and(|state| section.is_permitted(state))
    }

    /// Whether the Node's status is from the boot that the host reports. A Node stays Ready through
    /// a short reboot, until its kubelet reports again.
    pub fn is_in_reported_boot(&self, section: Section) -> bool {
        let own = &self.node.health.boot_id;
        let reported = self.status(section).and_then(|status| status.boot_id.as_ref());
        own.is_empty() || reported.is_none_or(|boot| boot == own)
    }

    /// Whether the host has rebooted since this boot.
    pub fn has_ended(&self, boot: &str) -> bool {
        let (own, asked) = (
            &self.node.health.boot_id,
            self.state.and_then(|state| state.spec.reboot.as_ref()?.boot_id.as_deref()),
        );
        !own.is_empty() && own != boot
            || asked == Some(boot) && self.is(Section::Reboot, SectionState::Applied)
    }

    /// If the host has its sentinel file: the boot that it is in, and whether the file has outlived a reboot.
    pub fn sentinel(&self) -> Option<(&'a str, bool)> {
        let status =
            Section::Reboot.last_status(self.state?).filter(|status| status.has_sentinel)?;
        let (boot, first) =
            (status.boot_id.as_ref()?, self.state?.spec.reboot.as_ref()?.file_seen_in.as_ref()?);
        Some((boot, boot != first))
    }

    /// Whether it takes neither a place in a budget nor a window.
    pub fn is_idle(&self) -> bool {
        self.is_starting && !self.node.is_control_plane()
    }

    pub fn claim_for(&self, section: Section) -> Option<&Claim> {
        self.claim.as_ref().filter(|claim| claim.section == section)
    }

    /// What a change has broken on the node, until it is healthy again.
    pub fn fault(&self) -> Option<&str> {
        self.claim.as_ref()?.fault.as_deref()
    }

    pub fn has_permit(&self) -> bool {
        self.state.is_some_and(|state| state.spec.permit.is_some())
    }

    /// Whether the node counts against `maxUnavailable`. A reservation alone does not.
    pub fn is_unavailable(&self) -> bool {
        !self.node.health.is_ready
            || self.node.health.is_cordoned
            || self.claim.as_ref().is_some_and(|claim| claim.phase != Phase::Reserved)
            || self.has_permit()
            || self.unreadable.is_some()
            || self.neighbour.is_some()
            // The host is going down, a component is down, or kubeadm is at work.
            || self.is(Section::Boot, SectionState::Applying)
            || self.is(Section::Reboot, SectionState::Applying)
            || self.is(Section::ControlPlane, SectionState::Applying)
    }
}
