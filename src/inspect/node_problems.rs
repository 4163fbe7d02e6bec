//! The nodes that have a problem, grouped by that problem.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Serialize;

use crate::api::{MachineConfigPool, NodeState, Section, SectionState};
use crate::model::fleet::Machine;
use crate::model::leftovers;
use crate::model::object::find;
use crate::model::views::{Guarded, NodeView};
use crate::operator::labels::{ALLOW_ANNOTATION, HELD_ANNOTATION};

pub const NO_AGENT: &str = "no agent has reported; check that the agent's pod runs on the node";

pub const NO_SHARED_FEATURE: &str = "a SharedFeature is missing, so the labels stay as they are until the node's agent stores it again";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeProblem {
    pub message: String,
    pub needs_person: bool,
    pub nodes: Vec<String>,
}

pub fn held_labels(node: &NodeView) -> Option<String> {
    let (_, labels) =
        node.content.annotations.iter().find(|(key, _)| {
            key.ends_with(&format!("{}{HELD_ANNOTATION}", crate::nfd::NFD_PREFIX))
        })?;
    Some(format!(
        "restrictions.maxLabelLoss keeps a label in place; undo the change, or annotate the Node with {ALLOW_ANNOTATION}={labels}"
    ))
}

/// Those that need a person come first. `with_features` has the nodes with a NodeFeature, and whether that
/// lacks a shared part. It is `None` if NodeFeatures cannot be read.
pub fn group(
    nodes: &[Arc<NodeView>],
    states: &[Arc<Guarded<NodeState>>],
    pools: &[Arc<Guarded<MachineConfigPool>>],
    with_features: Option<&HashMap<&str, bool>>,
) -> Vec<NodeProblem> {
    let mut alike = BTreeMap::<_, Vec<String>>::new();
    for node in nodes.iter().filter(|node| node.is_linux()) {
        let machine = Machine::without_pool(node, states);
        let failures = Section::ALL.into_iter().filter_map(|section| {
            let status = machine.status(section).filter(|status| {
                matches!(status.state, SectionState::Failed | SectionState::Unsupported)
            })?;
            let verb = if status.state == SectionState::Failed {
                "have failed"
            } else {
                "cannot be changed"
            };
            Some(format!("{} {verb}: {}", section.title(), status.message))
        });
        let no_reboot = machine
            .status(Section::Reboot)
            .filter(|status| status.state == SectionState::Unsupported);
        let has_failed_section =
            Section::ALL.into_iter().any(|section| machine.is(section, SectionState::Failed));
        let broken = machine
            .fault()
            .filter(|_| !has_failed_section)
            .map(|fault| format!("a change has broken it: {fault}"));
        // A node in its turn is expected to be away.
        let unseen = Section::ALL
            .into_iter()
            .find_map(|section| machine.why_stale(section))
            .filter(|_| machine.claim.is_none());
        let urgent = failures
            .chain(broken)
            .chain(no_reboot.map(|status| format!("a reboot is asked for, but {}", status.message)))
            .chain(unseen.map(|why| format!("its settings are not known to be in effect: {why}")))
            .chain(machine.unreadable.as_ref().map(ToString::to_string))
            .chain(node.health.has_leftovers.then(leftovers::advice))
            .chain(held_labels(node))
            .chain(
                with_features
                    .filter(|all| all.get(node.name()) == Some(&true))
                    .map(|_| NO_SHARED_FEATURE.into()),
            );
        // A new node lacks its reports for a moment, and a hold is someone's wish.
        let is_silent = machine.state.is_some_and(|state| state.status.is_none())
            && Section::ALL.into_iter().any(|section| machine.revision(section).is_some());
        // No pool's status tells of it.
        let waits_without_pool =
            Section::ALL.iter().any(|one| machine.is(*one, SectionState::Pending))
                && machine.assignment().is_some_and(|own| find(pools, &own.pool.0).is_none());
        let others = [
            waits_without_pool.then(|| "it is in no pool, and waits for its turn to change".into()),
            with_features.filter(|all| !all.contains_key(node.name())).map(|_| NO_AGENT.to_owned()),
            is_silent.then(|| {
                "no applier has answered; check that the applier's pod runs on the node".into()
            }),
            node.annotation("nodesmith.io/hold")
                .map(|why| format!("on hold by the annotation nodesmith.io/hold: {why}")),
        ];
        for key in urgent
            .map(|message| (false, message))
            .chain(others.into_iter().flatten().map(|message| (true, message)))
        {
            alike.entry(key).or_default().push(node.name().into());
        }
    }
    alike
        .into_iter()
        .map(|((can_wait, message), nodes)| NodeProblem { message, needs_person: !can_wait, nodes })
        .collect()
}
