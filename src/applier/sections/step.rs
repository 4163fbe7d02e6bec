//! What the engine asks of each section.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::api::{Acknowledgement, NodeStateSpec, SectionState};
use crate::applier::error::Result;
use crate::applier::host::Host;
use crate::applier::journal::Journal;

/// Applies one section. All of its judgement is in `decide`, which touches nothing.
pub trait Driver {
    /// What was seen on the host.
    type Facts;
    type Action: Action;

    /// Only reads the host.
    fn observe(&mut self, host: &dyn Host, inputs: &Inputs) -> Result<Self::Facts>;

    fn decide(facts: &Self::Facts, inputs: &Inputs) -> Step<Self::Action>;

    /// It may give a second part, which runs only if the permit still stands by then.
    fn act(
        &mut self,
        host: &dyn Host,
        journal: &mut Journal,
        action: Self::Action,
    ) -> Result<Option<Self::Action>>;
}

/// What a decision rests on, besides the facts.
pub struct Inputs<'a> {
    /// Without the section, only what is under way is finished or taken back.
    pub spec: &'a NodeStateSpec,
    pub is_permitted: bool,
    pub journal: &'a Journal,
    /// How long a restarted component may take to come back.
    pub recovery_timeout: Duration,
    pub now: Timestamp,
    /// Asks whether the API server answers.
    pub is_connected: &'a dyn Fn() -> bool,
}

impl<'a> Inputs<'a> {
    /// For work without the API server, and without a permit.
    pub fn on_its_own(spec: &'a NodeStateSpec, journal: &'a Journal, now: Timestamp) -> Self {
        let recovery_timeout = Duration::MAX;
        Self { spec, is_permitted: false, journal, recovery_timeout, now, is_connected: &|| false }
    }
}

/// Where a section stands, and what to do next.
pub struct Step<A> {
    pub status: Acknowledgement,
    pub action: Option<A>,
}

/// One change to the host or its journal. Its name tells a failure of it from that of another.
pub trait Action {
    fn name(&self) -> &'static str;

    /// Whether it takes a permit.
    fn disrupts(&self) -> bool;

    /// Whether it is the first step of a change, which a trial must cover.
    fn begins_change(&self) -> bool {
        false
    }

    fn retry(&self) -> Retry;

    /// Whether a running host always has more of this to do, so that it does not keep a section from `Applied`.
    fn is_upkeep(&self) -> bool {
        false
    }
}

/// When an action that has failed is tried again.
#[derive(Clone, Copy, PartialEq)]
pub enum Retry {
    NextPass,
    /// It is costly or disruptive, so only after a pause or for another revision.
    Later,
}

/// The engine fills in the revision.
pub fn status(state: SectionState, message: impl Into<String>) -> Acknowledgement {
    Acknowledgement {
        revision: String::new(),
        state,
        message: message.into(),
        boot_id: None,
        cgroup_mode: None,
        time: None,
        readings: None,
        trial: None,
        trial_id: None,
        timing: None,
        one_at_a_time: false,
        impact: None,
        needs_drain: false,
        after_kubelet: false,
        has_sentinel: false,
        public_key: None,
    }
}
