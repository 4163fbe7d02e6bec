//! The changes that a pool's nodes are to have, and how far each has spread.

use std::collections::BTreeMap;

use crate::api::{PoolRollout, Section, SectionState};
use crate::model::claim::Phase;
use crate::model::fleet::Machine;
use crate::model::policy::{Rules, change_name};
use crate::model::sections::Impact;

/// One section's revision, and the nodes of a pool that are to have it.
pub struct Change<'a> {
    pub section: Section,
    pub revision: &'a str,
    pub nodes: Vec<&'a Machine<'a>>,
}

/// By their names.
pub fn changes<'a>(members: &[&'a Machine<'a>]) -> BTreeMap<String, Change<'a>> {
    let mut all = BTreeMap::new();
    for (machine, section) in
        members.iter().flat_map(|one| Section::ALL.map(|section| (*one, section)))
    {
        if let Some(revision) = machine.revision(section) {
            let change = all.entry(change_name(section, revision)).or_insert(Change {
                section,
                revision,
                nodes: Vec::new(),
            });
            change.nodes.push(machine);
        }
    }
    all
}

impl<'a> Change<'a> {
    fn is_taken_by(&self, machine: &Machine) -> bool {
        let has_acted = |state| {
            matches!(state, SectionState::Applying | SectionState::Applied | SectionState::Failed)
        };
        Impact::of(self.section) == Impact::None
            || machine.is_permitted(self.section)
            || machine.status(self.section).is_some_and(|status| has_acted(status.state))
    }

    /// Those that have taken it, then those that are on their way.
    pub fn first(&self, count: usize) -> Vec<&'a Machine<'a>> {
        let phase = |one: &Machine| one.claim_for(self.section).map(|claim| claim.phase);
        let mut ahead = Vec::from_iter(
            self.nodes.iter().copied().filter(|one| self.is_taken_by(one) || phase(one).is_some()),
        );
        ahead.sort_by_key(|one| (!self.is_taken_by(one), phase(one) == Some(Phase::Reserved)));
        ahead.truncate(count);
        ahead
    }
}

/// What has spread beyond the canaries when a policy is made counts as good.
pub fn first_record<'a>(pool: &str, members: &[&'a Machine<'a>], rules: &Rules) -> PoolRollout {
    let enough = rules.canary.map_or(1, |(count, _)| count + 1).min(members.len());
    let mut record = PoolRollout { name: pool.into(), ..PoolRollout::default() };
    let mut good = members.iter().any(|one| one.boot().is_none()).then(Vec::new);
    for (name, Change { section, nodes, .. }) in changes(members) {
        let done = nodes
            .iter()
            .filter(|one| one.is(section, SectionState::Applied) && one.claim.is_none());
        if done.count() >= enough {
            record.passed.push(name);
            let boot = nodes[0].boot().filter(|_| section == Section::Boot);
            good = boot.map(|boot| boot.kernel_arguments.clone()).or(good);
        }
    }
    PoolRollout { good_kernel_arguments: good, ..record }
}
