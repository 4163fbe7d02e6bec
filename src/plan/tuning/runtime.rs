//! The settings that need no reboot go straight to the NodeStates of the nodes that chose them.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use super::pins::Resolver;
use super::pool::Member;
use super::select::Route;
use super::status::Findings;
use crate::api::{NodeState, RuntimeSpec, Section, SectionState};
use crate::message::some_of;
use crate::model::effect::Effect;
use crate::model::fleet::Machine;
use crate::model::known::Known;
use crate::model::sections::Content;
use crate::model::views::Guarded;
use crate::plan::node_states;
use crate::profiles::{Error, Resolved};

pub struct RuntimePlanner<'a, 'r> {
    pub states: &'a [Arc<Guarded<NodeState>>],
    pub resolver: &'r Resolver<'r>,
    /// The NodeTunings whose nodes stay as they are, since their rules cannot be trusted now.
    pub held: Vec<&'a str>,
}

/// Each section, by its NodeTuning and its resolution, so that its digest is computed once.
type Sections<'a> = HashMap<(&'a str, *const Result<Resolved, Error>), Content>;

impl<'a: 'r, 'r> RuntimePlanner<'a, 'r> {
    /// Gives the writes for each node that needs any.
    pub fn plan(
        &self,
        members: impl Iterator<Item = &'r Member<'a, 'r>>,
        findings: &mut Findings,
    ) -> Vec<Vec<Effect>> {
        let (mut writes, mut sections) = (Vec::new(), Sections::new());
        let mut failures = BTreeMap::<_, Vec<_>>::new();
        for member in members.filter(|member| member.host.node.is_linux()) {
            let machine = Machine::without_pool(member.host.node, self.states);
            let stored = machine.state.and_then(|state| state.spec.runtime.as_ref());
            let owner = stored.and_then(|stored| stored.node_tuning.as_deref());
            let failed =
                machine.status(Section::Runtime).filter(|one| one.state == SectionState::Failed);
            if let Some((owner, status)) = owner.zip(failed) {
                failures.entry((owner, &status.message)).or_default().push(machine.name());
            }
            let wanted = match self.wanted(member, &mut sections) {
                _ if owner.is_some_and(|owner| self.held.contains(&owner)) => continue,
                Known::Unknown => continue,
                Known::Absent => None,
                Known::Present(content) => Some(content),
            };
            let next = node_states::next(Section::Runtime, wanted, &machine);
            let effects = node_states::effects(&machine, &[(Section::Runtime, next)]);
            writes.extend((!effects.is_empty()).then_some(effects));
        }
        for ((owner, message), nodes) in failures {
            findings.warning(owner, format!("not set on {}: {message}", some_of(nodes)));
        }
        writes
    }

    fn wanted(&self, member: &Member<'a, 'r>, sections: &mut Sections<'a>) -> Known<Content> {
        let Some((choice, _)) = &member.result else { return Known::Absent };
        if choice.route == Route::Undecided || !choice.rule.is_managed() {
            return Known::Unknown;
        }
        // The CPUs as they are, not as pinned: these settings cannot feed back through a reboot.
        let (owner, profile) = (choice.rule.owner(), &choice.rule.written.profile);
        let resolution = self.resolver.resolve(profile, member.host.cpus.as_ref());
        let Ok(Resolved { settings: Some(settings), .. }) = &*resolution else {
            return Known::Unknown;
        };
        if settings.is_empty() {
            return Known::Absent;
        }
        let section = sections.entry((owner, Rc::as_ptr(&resolution))).or_insert_with(|| {
            let (sysctl, sysfs) = (settings.sysctl.clone(), settings.sysfs.clone());
            let node_tuning = Some(owner.into());
            Content::Runtime(RuntimeSpec { node_tuning, sysctl, sysfs, ..Default::default() })
                .with_revision()
        });
        Known::Present(section.clone())
    }
}
