//! Whatever makes a node wait. Each gate is a file, and a row in [`GATES`].

mod applier;
mod assigned;
pub mod canary;
mod hold;
mod hooks;
mod neighbours;
mod order;
mod pause;
pub mod queries;
mod ready;
mod refused;
mod removal;
mod reported;
mod request;
pub mod retry;
mod uninstall;
mod whole;
pub mod window;

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;

use super::safe_order::Order;
use crate::api::{Impact, Section, SectionState};
use crate::model::fleet::Machine;
use crate::model::wait::Wait;
use crate::plan::assign::NodePlan;
use crate::plan::health;
use crate::plan::scene::Scene;

/// A node is told of the first that is closed. The budget comes after all of them.
const GATES: &[Gate] = &[
    Gate { check: applier::check, stops_a_drain: true, stops_a_repair: true },
    Gate { check: uninstall::check, stops_a_drain: true, stops_a_repair: true },
    Gate { check: hold::check, stops_a_drain: true, stops_a_repair: true },
    Gate { check: refused::check, stops_a_drain: false, stops_a_repair: true },
    Gate { check: pause::check, stops_a_drain: true, stops_a_repair: true },
    Gate { check: assigned::check, stops_a_drain: true, stops_a_repair: true },
    Gate { check: reported::check, stops_a_drain: true, stops_a_repair: true },
    Gate { check: request::check, stops_a_drain: true, stops_a_repair: true },
    Gate { check: whole::check, stops_a_drain: true, stops_a_repair: true },
    Gate { check: order::check, stops_a_drain: true, stops_a_repair: true },
    Gate { check: removal::check, stops_a_drain: false, stops_a_repair: true },
    Gate { check: neighbours::check, stops_a_drain: true, stops_a_repair: true },
    Gate { check: ready::check, stops_a_drain: false, stops_a_repair: false },
    Gate { check: retry::check, stops_a_drain: false, stops_a_repair: false },
    Gate { check: hooks::check, stops_a_drain: false, stops_a_repair: false },
    Gate { check: window::check, stops_a_drain: true, stops_a_repair: false },
    Gate { check: queries::check, stops_a_drain: false, stops_a_repair: false },
    Gate { check: canary::check, stops_a_drain: true, stops_a_repair: false },
];

/// The number of gates.
pub const COUNT: usize = GATES.len();

struct Gate {
    check: fn(&Applicant, &Situation) -> Result<(), Wait>,
    /// Whether it also keeps the permit from a node that has started. If not, that node finishes.
    stops_a_drain: bool,
    /// Whether it also holds a node that is broken, or is between two revisions.
    stops_a_repair: bool,
}

/// What gates may look at, besides the node.
pub struct Situation<'a> {
    pub scene: &'a Scene<'a>,
    pub order: Order<'a>,
    /// By pool, why nothing of it may start.
    pub holds: BTreeMap<&'a str, Wait>,
    /// By pool, why nothing of its target may start: the target is about to change.
    pub settling: BTreeMap<&'a str, Wait>,
    /// By pool, while none of its windows is open: when the next one opens.
    pub next_windows: BTreeMap<&'a str, Timestamp>,
}

/// A node that asks to apply one of its sections.
#[derive(Clone, Copy)]
pub struct Applicant<'a> {
    pub machine: &'a Machine<'a>,
    pub plan: &'a NodePlan,
    pub section: Section,
}

/// A gate that is closed.
pub struct Closed {
    /// Its place in the table.
    pub gates_passed: usize,
    pub wait: Wait,
}

impl Applicant<'_> {
    /// Whether the section mends the node: it is broken or between two revisions, or it has lost what it was given.
    pub fn is_repair(&self, situation: &Situation) -> bool {
        let (machine, fleet) = (self.machine, situation.scene.fleet);
        let rollout = fleet.pool_of(machine).rollout();
        if let Some(offer) = machine.offer_of(self.section) {
            let is_unproven =
                machine.given().is_some_and(|given| !rollout.has_proved(&given.revision.id));
            let is_harmed = machine.fault().is_some()
                || is_unproven && health::has_new_fault(machine, fleet.rules(machine));
            return rollout.is_stable(&offer.revision.id) && is_harmed;
        }
        match self.section {
            Section::Boot => machine.given().is_some(),
            // A kubelet that does not start with its file cannot become Ready before that is put right.
            Section::Kubelet => {
                machine.owes(Section::Kubelet)
                    || machine.fault().is_some()
                    || !machine.node.health.is_ready && machine.given().is_some()
            }
            Section::Runtime | Section::ControlPlane | Section::Reboot => false,
        }
    }

    /// The most that the turn which begins with this section costs.
    pub fn impact(&self) -> Impact {
        let offered =
            self.machine.offer_of(self.section).into_iter().flat_map(|offer| &offer.sections);
        let pending = offered
            .chain([&self.section])
            .filter(|section| self.machine.is(**section, SectionState::Pending));
        pending.map(|section| self.machine.impact(*section)).max().unwrap_or(Impact::None)
    }

    /// Hooks are for turns that restart something on a node that runs pods.
    pub fn has_hooks(&self, scene: &Scene) -> bool {
        let hooks = &scene.fleet.rules(self.machine).hooks;
        (hooks.before_drain.is_some() || hooks.after_change.is_some())
            && !self.machine.is_idle()
            && self.impact() > Impact::None
    }

    fn pass(
        &self,
        situation: &Situation,
        counts: impl Fn(usize, &Gate) -> bool,
    ) -> Result<(), Closed> {
        let is_repair = self.is_repair(situation);
        for (gates_passed, gate) in GATES.iter().enumerate() {
            if counts(gates_passed, gate) && (gate.stops_a_repair || !is_repair) {
                (gate.check)(self, situation).map_err(|wait| Closed { gates_passed, wait })?;
            }
        }
        Ok(())
    }

    /// For a node that has yet to start. It asks every gate.
    pub fn may_start(&self, situation: &Situation) -> Result<(), Closed> {
        self.pass(situation, |_, _| true)
    }

    /// As [`Self::may_start`], if it were a canary. That is the last gate.
    pub fn may_be_canary(&self, situation: &Situation) -> Result<(), Closed> {
        self.pass(situation, |at, _| at + 1 < COUNT)
    }

    /// For a node that has started.
    pub fn may_have_permit(&self, situation: &Situation) -> Result<(), Closed> {
        self.pass(situation, |_, gate| gate.stops_a_drain)
    }
}
