//! Whatever makes a node wait. Each gate is a file, and a row in [`GATES`].

mod applier;
mod arguments;
pub mod canary;
mod hold;
mod kept;
mod order;
mod pause;
mod policy;
mod ready;
mod reboot_first;
mod removal;
mod reported;
pub mod retry;
mod trial;
mod window;

use std::collections::HashMap;

use k8s_openapi::jiff::Timestamp;

use super::progress::Progress;
use super::safe_order::Order;
use crate::api::Section;
use crate::model::fleet::{Fleet, Machine};
use crate::model::outcome::{Settling, Wait};
use crate::model::world::Settings;

/// A node is told of the first that is closed. The budget comes after all of them.
const GATES: &[Gate] = &[
    Gate { check: applier::check, stops_a_drain: true },
    Gate { check: hold::check, stops_a_drain: true },
    Gate { check: kept::check, stops_a_drain: true },
    Gate { check: pause::check, stops_a_drain: false },
    Gate { check: policy::check, stops_a_drain: true },
    Gate { check: arguments::check, stops_a_drain: true },
    Gate { check: reported::check, stops_a_drain: true },
    Gate { check: order::check, stops_a_drain: true },
    Gate { check: reboot_first::check, stops_a_drain: false },
    Gate { check: trial::check, stops_a_drain: true },
    Gate { check: removal::check, stops_a_drain: false },
    Gate { check: ready::check, stops_a_drain: false },
    Gate { check: retry::check, stops_a_drain: false },
    Gate { check: window::check, stops_a_drain: true },
    Gate { check: canary::check, stops_a_drain: true },
];
pub const COUNT: usize = GATES.len();

struct Gate {
    check: fn(&Machine, Section, &Situation) -> Result<(), Wait>,
    /// Whether it also keeps the permit from a node that has started. If not, that node finishes.
    stops_a_drain: bool,
}

/// What gates may look at, besides the node.
pub struct Situation<'a> {
    pub fleet: &'a Fleet<'a>,
    pub order: Order<'a>,
    pub progress: Progress<'a>,
    pub has_applier: bool,
    pub now: Timestamp,
    pub settings: &'a Settings,
    /// By node.
    pub settling: &'a HashMap<String, Settling>,
}

/// The first gate that keeps the node from starting, with its place in the table.
pub fn before_start(
    machine: &Machine,
    section: Section,
    situation: &Situation,
) -> Result<(), (usize, Wait)> {
    let mut gates = GATES.iter().enumerate();
    gates.try_for_each(|(at, gate)| {
        (gate.check)(machine, section, situation).map_err(|wait| (at, wait))
    })
}

pub fn before_permit(
    machine: &Machine,
    section: Section,
    situation: &Situation,
) -> Result<(), Wait> {
    let mut gates = GATES.iter().filter(|gate| gate.stops_a_drain);
    gates.try_for_each(|gate| (gate.check)(machine, section, situation))
}
