//! The kubelet and the control plane. A change to a component's file stands only once the component
//! is seen to run with it, and is taken back otherwise. That needs no API server.

mod act;
mod decide;
mod observe;

pub use act::put_back;
pub use decide::Action;
pub use observe::{Confirmed, Facts};

use super::step::{Driver, Inputs, Step};
use crate::api::Section;
use crate::applier::error::Result;
use crate::applier::host::Host;
use crate::applier::journal::Journal;

/// The components of one section.
pub struct Components {
    section: Section,
    confirmed: Confirmed,
}

impl Components {
    pub fn of(section: Section) -> Self {
        Self { section, confirmed: Confirmed::new() }
    }
}

impl Driver for Components {
    type Facts = Facts;
    type Action = Action;

    fn observe(&mut self, host: &dyn Host, inputs: &Inputs) -> Result<Facts> {
        observe::observe(host, self.section, inputs, &mut self.confirmed)
    }

    fn decide(facts: &Facts, inputs: &Inputs) -> Step<Action> {
        decide::decide(facts, inputs)
    }

    fn act(
        &mut self,
        host: &dyn Host,
        journal: &mut Journal,
        action: Action,
    ) -> Result<Option<Action>> {
        if !matches!(action.change, decide::Change::Record(_)) {
            self.confirmed.remove(action.component.name());
        }
        act::act(host, journal, action).map(|()| None)
    }
}
