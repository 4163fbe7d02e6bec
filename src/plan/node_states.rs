//! Puts planners' sections into a node's NodeState, which exists only while it has one.

use crate::api::Section;
use crate::model::effect::Effect;
use crate::model::fleet::Machine;
use crate::model::object::Seen;
use crate::model::sections::Content;

/// What a section should hold next. A host that has acted on it is first asked for its original
/// values.
pub fn next(section: Section, wanted: Option<Content>, machine: &Machine) -> Option<Content> {
    wanted.or_else(|| {
        Some(Content::restore(section))
            .filter(|restore| machine.needs_restoring(section, restore.revision()))
    })
}

/// The writes that give the node these sections, where `None` removes one.
pub fn effects(machine: &Machine, wanted: &[(Section, Option<Content>)]) -> Vec<Effect> {
    let Machine { node, state, unreadable: None, .. } = machine else { return Vec::new() };
    // A Node that was made again must own its NodeState anew, or the garbage collector takes it.
    let mut owners = state.iter().flat_map(|state| &state.metadata.owner_references).flatten();
    let is_owned = owners.any(|owner| Some(&owner.uid) == node.metadata.uid.as_ref());
    let (mut removals, mut puts) = (Vec::new(), Vec::new());
    for (section, content) in wanted {
        match (content, state) {
            (Some(content), Some(state)) if is_owned && content.is_in(&state.spec) => {}
            (Some(content), _) => {
                puts.push(Effect::PutSection { node: Seen::of(*node), content: content.clone() })
            }
            (None, Some(state)) if section.revision(state).is_some() => {
                removals.push(Effect::RemoveSection { state: Seen::of(*state), section: *section })
            }
            (None, _) => {}
        }
    }
    if let Some(state) = state.filter(|_| wanted.iter().all(|(_, content)| content.is_none())) {
        let goes = |section: Section| {
            section.revision(state).is_none() || wanted.iter().any(|(one, _)| *one == section)
        };
        if state.spec.permit.is_none() && Section::ALL.into_iter().all(goes) {
            return vec![Effect::DeleteState(Seen::of(state))];
        }
    }
    // A removal needs the version that was read, so only one fits in a pass, and it goes first.
    removals.into_iter().take(1).chain(puts).collect()
}
