//! The settings that need no reboot go straight to the NodeStates of the nodes that chose them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use kube::ResourceExt;

use super::canaries::Canaries;
use super::pins::Resolver;
use super::pool::Member;
use super::select::{Route, Rule};
use super::status::{Finding, Findings};
use crate::api::{Deferred, OnDrift, RuntimeSpec, Section};
use crate::message::some_of;
use crate::model::fleet::{Fleet, Machine};
use crate::model::known::Known;
use crate::model::outcome::{Change, Scope, Wait, Waiting};
use crate::model::problem::Reason;
use crate::model::sections::Content;
use crate::plan::node_states;
use crate::profiles::{Error, Resolved};

pub struct RuntimePlanner<'a, 'r> {
    pub fleet: &'a Fleet<'a>,
    pub rules: &'r [Rule<'a>],
    pub resolver: &'r Resolver<'r>,
    /// The NodeTunings whose nodes stay as they are, since their rules cannot be trusted now.
    pub held: Vec<&'a str>,
}

const DEFERRED_ANNOTATION: &str = "tuned.openshift.io/deferred";

/// Each section, by its rule, its resolution and whether it may be deferred, so that its digest is computed once.
type Sections<'a> = HashMap<(&'a str, usize, *const Result<Resolved, Error>, bool), Content>;

impl<'a: 'r, 'r> RuntimePlanner<'a, 'r> {
    /// Gives the writes for each node that needs any, and the nodes that must wait for theirs.
    pub fn plan(
        &self,
        members: impl Iterator<Item = &'r Member<'a, 'r>>,
        findings: &mut Findings,
    ) -> (Vec<Change>, Vec<Waiting>) {
        let (mut canaries, mut held) = (Canaries::new(self.fleet), Vec::new());
        let (mut changes, mut sections) = (Vec::new(), Sections::new());
        let mut waiting = BTreeMap::<_, Vec<_>>::new();
        for member in members {
            let Some(machine) = self.fleet.machine(member.host.node.name()) else { continue };
            let stored = machine.state.and_then(|state| state.spec.runtime.as_ref());
            let owner = stored.and_then(|stored| stored.node_tuning.as_deref());
            let chosen = member.result.as_ref().map(|(choice, _)| choice.rule.owner());
            let wanted = match self.wanted(member, machine, &mut sections, findings) {
                _ if owner.is_some_and(|owner| self.held.contains(&owner)) => continue,
                Known::Unknown => continue,
                Known::Absent => None,
                Known::Present(content) => Some(content),
            };
            let next = node_states::next(Section::Runtime, wanted, machine);
            let revision = next
                .as_ref()
                .map(Content::revision)
                .filter(|next| machine.revision(Section::Runtime) != Some(next));
            let admitted = revision.map_or(Ok(()), |revision| {
                match self.paused_pool(machine, owner.filter(|_| owner != chosen)) {
                    Some(pool) => Err(("Paused", format!("while pool {pool} is paused"))),
                    None => canaries.admit(machine, revision),
                }
            });
            if let Err((reason, why)) = admitted {
                let wait = Wait::held(reason, format!("its settings stay as they are {why}"));
                held.push(Waiting {
                    node: machine.name().into(),
                    section: Section::Runtime,
                    wait,
                    gates_passed: 0,
                });
                waiting.entry((chosen.or(owner), why)).or_default().push(machine.name());
                continue;
            }
            let effects = node_states::effects(machine, &[(Section::Runtime, next)]);
            let scope =
                chosen.map_or(Scope::Cluster, |tuning| Scope::Settings { tuning: tuning.into() });
            changes.extend((!effects.is_empty()).then(|| Change {
                scope,
                effects,
                ..Change::default()
            }));
        }
        for ((tuning, why), nodes) in waiting {
            let message = format!("the settings of {} stay as they are {why}", some_of(nodes));
            tuning.into_iter().for_each(|tuning| findings.warning(tuning, message.clone()));
        }
        (changes, held)
    }

    /// A node without arguments has no pool on record. But if the NodeTuning that it is `leaving`
    /// leads only to paused pools, it has come from one of them.
    fn paused_pool(&self, machine: &Machine<'a>, leaving: Option<&str>) -> Option<&'a str> {
        let paused = |rule: &Rule<'a>| {
            let is_paused =
                |pool: &&str| self.fleet.pools.get(pool).is_some_and(|pool| pool.is_paused);
            rule.pools.iter().copied().find(is_paused).filter(|_| rule.written.matches.is_empty())
        };
        self.fleet.paused_pool(machine).or_else(|| {
            let rules = self.rules.iter().filter(|rule| Some(rule.owner()) == leaving);
            rules.map(paused).collect::<Option<Vec<_>>>()?.pop()
        })
    }

    fn wanted(
        &self,
        member: &Member<'a, 'r>,
        machine: &Machine,
        sections: &mut Sections<'a>,
        findings: &mut Findings,
    ) -> Known<Content> {
        let Some((choice, _)) = &member.result else { return Known::Absent };
        if choice.route == Route::Undecided || !choice.rule.is_managed() {
            return Known::Unknown;
        }
        // The CPUs as they are, not as pinned: these settings cannot feed back through a reboot.
        let owner = choice.rule.owner();
        let resolution =
            self.resolver.resolve(choice.rule, member.host.cpus.as_ref(), member.host.provider());
        let Ok(Resolved { settings: Some(settings), .. }) = &*resolution else {
            return Known::Unknown;
        };
        if let Some(excess) = &settings.excess {
            findings.invalid(owner, excess.into());
            findings.degraded(owner, Reason::InvalidConfiguration, Finding::from(excess));
            return Known::Unknown;
        }
        if settings.is_empty() {
            return Known::Absent;
        }
        // A node that has just joined runs nothing, so it has no reason to wait.
        let may_defer = !machine.is_starting;
        let Rule { tuning, written, index, .. } = choice.rule;
        let section = sections
            .entry((owner, *index, Arc::as_ptr(&resolution), may_defer))
            .or_insert_with(|| {
                let deferral = tuning.annotations().get(DEFERRED_ANNOTATION);
                let deferral = deferral
                    .filter(|one| may_defer && ["always", "update"].contains(&one.as_str()));
                let spec = RuntimeSpec {
                    revision: String::new(),
                    node_tuning: Some(owner.into()),
                    sysctl: settings.sysctl.clone(),
                    sysfs: settings.sysfs.clone(),
                    settings: settings.others.to_vec(),
                    reapply: tuning.spec.on_drift == Some(OnDrift::Reapply),
                    reapply_sysctl: written
                        .operand
                        .as_ref()
                        .and_then(|one| one.tuned_config.as_ref()?.reapply_sysctl),
                    deferred: deferral.map(|one| Deferred {
                        profile: written.profile.clone(),
                        always: one == "always",
                    }),
                };
                Content::Runtime(Arc::new(spec)).with_revision()
            });
        Known::Present(section.clone())
    }
}
