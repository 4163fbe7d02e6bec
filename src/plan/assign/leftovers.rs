//! Takes from a host, at a person's request, what it has kept from a NodeState that was lost.

use crate::api::{NodeStateSpec, Offer, ReplacedSections, Section};
use crate::model::effect::Effect;
use crate::model::fleet::Machine;
use crate::model::leftovers::ANNOTATION;
use crate::model::object::Seen;
use crate::model::sections::Content;

pub fn is_requested(machine: &Machine) -> bool {
    machine.node.annotation(ANNOTATION).is_some_and(|value| value.trim() == "true")
}

/// Asks for the host's own values in each section that is missing. Those that disrupt are offered as the
/// node's present revision, so that they share one turn. Gives whether there are such.
pub fn ask(spec: &mut NodeStateSpec, machine: &Machine) -> bool {
    let mut missing = Vec::from_iter(
        Section::ALL.into_iter().filter(|section| section.revision_in(spec).is_none()),
    );
    missing.iter().for_each(|section| Content::restore(*section).put_in(spec));
    missing.retain(|section| [Section::Boot, Section::Kubelet].contains(section));
    let Some(assignment) = spec.assignment.as_mut().filter(|_| !missing.is_empty()) else {
        return false;
    };
    assignment.offer = assignment.given().map(|given| Offer {
        revision: given.revision.clone(),
        sections: missing,
        boot_id: machine.node.health.boot_id.clone(),
        basis: assignment.basis().map(String::from),
        is_permitted: false,
        before: Some(ReplacedSections::default()),
    });
    true
}

/// The request is for one time. It has been heard once the host has answered every section.
pub fn end_request(machine: &Machine) -> Option<Effect> {
    let is_heard = is_requested(machine)
        && Section::ALL.into_iter().all(|section| machine.status(section).is_some());
    is_heard.then(|| Effect::Annotate {
        node: Seen::of(machine.node),
        annotations: vec![(ANNOTATION, None)],
    })
}
