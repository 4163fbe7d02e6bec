//! The settings that need no reboot go straight to the NodeStates of the nodes that chose them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::findings::Findings;
use super::pins::Resolver;
use super::pool::Member;
use super::select::{Route, Rule};
use crate::api::{NodeState, RuntimeSpec, Section, SectionState};
use crate::message::some_of;
use crate::operator::cache::NodeView;
use crate::operator::node_states::{self, Edit, States, with_revision};

pub type Write<'a> = (&'a NodeView, Option<&'a NodeState>, Vec<Edit>);

pub struct RuntimePlanner<'a, 'r> {
    pub states: &'r States<'a>,
    pub resolver: &'r Resolver<'r>,
    /// The NodeTunings whose nodes stay as they are, since their rules cannot be trusted now.
    pub held: Vec<&'a str>,
}

impl<'a, 'r> RuntimePlanner<'a, 'r> {
    pub fn plan(
        &self,
        members: impl Iterator<Item = &'r Member<'a, 'r>>,
        findings: &mut Findings,
    ) -> Vec<Write<'a>> {
        let mut writes = Vec::new();
        let mut failures = BTreeMap::<_, Vec<_>>::new();
        for member in members.filter(|member| member.host.node.is_linux()) {
            let node = member.host.node;
            let state = self.states.get(node.name()).copied();
            let owner = state.and_then(|state| state.spec.runtime.as_ref()?.node_tuning.as_deref());
            let answer = state.and_then(|state| Section::Runtime.status(state));
            if let Some((owner, answer)) =
                owner.zip(answer.filter(|one| one.state == SectionState::Failed))
            {
                failures.entry((owner, &answer.message)).or_default().push(node.name());
            }
            let Some(wanted) =
                self.wanted(member).filter(|_| owner.is_none_or(|one| !self.held.contains(&one)))
            else {
                continue;
            };
            let next = node_states::next(Section::Runtime, wanted, state);
            let edits = node_states::edits(node, state, vec![(Section::Runtime, next)]);
            writes.extend((!edits.is_empty()).then_some((node, state, edits)));
        }
        for ((owner, message), nodes) in failures {
            findings.warning(owner, format!("not set on {}: {message}", some_of(nodes)));
        }
        writes
    }

    /// The outer `None` is "not known", which changes nothing. The inner is "none".
    fn wanted(&self, Member { host, ballot }: &Member) -> Option<Option<Value>> {
        let Some((choice, _)) = ballot else { return Some(None) };
        let rule: &Rule = choice.rule;
        if choice.route == Route::Undecided || !rule.is_managed() {
            return None;
        }
        // The CPUs as they are, not as pinned: these settings cannot feed back through a reboot.
        let outcome = self.resolver.resolve(&rule.written.profile, host.cpus.as_ref());
        let settings = outcome.as_ref().as_ref().ok()?.settings.as_ref()?;
        let section = RuntimeSpec {
            node_tuning: Some(rule.owner().into()),
            sysctl: settings.sysctl.clone(),
            sysfs: settings.sysfs.clone(),
            ..RuntimeSpec::default()
        };
        Some((!settings.is_empty()).then(|| with_revision(&section)))
    }
}
