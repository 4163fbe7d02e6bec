//! The nodes that a PerformanceProfile reaches, and what its status should say of them.

use std::collections::BTreeMap;

use super::check::{self, Checked};
use super::{Planner, overrides};
use crate::api::{Section, SectionState};
use crate::message::some_of;
use crate::model::fleet::Machine;
use crate::profiles::CpuFacts;

const MAX_NOTES: usize = 10;

impl Planner<'_> {
    /// The nodes of the profile's pool, with their CPUs where those are known.
    pub(super) fn members(&self, checked: &Checked) -> Vec<(&Machine<'_>, Option<&CpuFacts>)> {
        let (pools, facts) = (self.pools(checked), self.world.cpu_facts.optional().ok().flatten());
        let members = self
            .fleet
            .machines
            .iter()
            .filter(|one| one.pool.is_some_and(|pool| pools.contains(&pool)));
        members.map(|one| (one, facts.and_then(|all| all.get(one.name())))).collect()
    }

    /// What its hosts have to say, and the CPUs that it leaves out.
    pub(super) fn notes_of_nodes(&self, checked: &Checked) -> Vec<String> {
        let named = [&checked.reserved, &checked.isolated, &checked.offlined, &checked.shared];
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for (machine, facts) in self.members(checked) {
            let online = facts.and_then(|facts| facts.list("online").ok()).unwrap_or_default();
            let others = named.iter().fold(online, |rest, cpus| rest.without(cpus));
            let unnamed = (!others.0.is_empty() && checked.spec.cpu.reserved_cores.is_none()).then(|| format!("the CPUs {} are in no list, so a pod may get them as its own although they are not isolated", others.packed()));
            let said = machine.status(Section::Runtime).filter(|status| {
                status.state == SectionState::Applied && !status.message.is_empty()
            });
            for note in unnamed.into_iter().chain(said.map(|status| status.message.clone())) {
                alike.entry(note).or_default().push(machine.name());
            }
        }
        alike
            .into_iter()
            .take(MAX_NOTES)
            .map(|(note, nodes)| format!("on {}: {note}", some_of(nodes)))
            .collect()
    }

    /// The nodes that do not run the real-time kernel which the profile asks for.
    pub(super) fn without_real_time_kernel(&self, checked: &Checked) -> String {
        let is_stock = |facts: &CpuFacts| {
            facts.kernel().is_ok_and(|name| !name.contains("rt") && !name.contains("realtime"))
        };
        let members =
            self.members(checked).into_iter().filter(|_| check::has_real_time_kernel(checked.spec));
        some_of(
            members
                .filter(|(_, facts)| facts.is_some_and(is_stock))
                .map(|(machine, _)| machine.name()),
        )
    }

    /// A pool gets the profile as a whole, whatever the profile's `nodeSelector` says.
    pub(super) fn note_unselected(&self, checked: &Checked) -> Option<String> {
        let (key, value) = checked.spec.node_selector.first_key_value()?;
        let members = self.members(checked).into_iter().map(|(machine, _)| machine);
        let others =
            some_of(members.filter(|one| one.node.label(key) != Some(value)).map(|one| one.name()));
        (!others.is_empty()).then(|| format!("its pool also has nodes that nodeSelector does not select, and they get it too: {others}"))
    }

    pub(super) fn overridden(&self, checked: &Checked) -> Option<String> {
        let configs = self.world.host_configs().ok()?.iter().flat_map(|config| &config.0);
        overrides::find(
            configs,
            &Vec::from_iter(self.members(checked).into_iter().map(|one| one.0)),
        )
    }
}
