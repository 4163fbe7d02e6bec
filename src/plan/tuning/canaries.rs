//! Under a policy, settings that need no reboot go to a pool's canaries first too. A host applies them
//! without a permit, so the others are not given them yet.

use std::collections::HashMap;

use crate::api::Section;
use crate::message::some_of;
use crate::model::fleet::{Fleet, Machine};
use crate::model::object::name_of;
use crate::model::outcome::WAITING_FOR_CANARIES;
use crate::model::policy::{change_name, failure_of};
use crate::model::problem::Reason;

pub struct Canaries<'a> {
    fleet: &'a Fleet<'a>,
    /// By pool and revision, the nodes that have been given it.
    given: HashMap<(&'a str, String), Vec<&'a str>>,
}

impl<'a> Canaries<'a> {
    pub fn new(fleet: &'a Fleet<'a>) -> Self {
        let mut given = HashMap::<_, Vec<_>>::new();
        for machine in fleet.machines.iter().filter(|one| fleet.rules(one).is_some()) {
            if let Some((pool, revision)) = machine.pool.zip(machine.revision(Section::Runtime)) {
                given.entry((pool, revision.into())).or_default().push(machine.name());
            }
        }
        Self { fleet, given }
    }

    /// If the node may not be given the revision yet, gives the reason and what it waits for.
    pub fn admit(
        &mut self,
        machine: &Machine<'a>,
        revision: &str,
    ) -> Result<(), (&'static str, String)> {
        let Some((pool, policy)) =
            machine.pool.zip(self.fleet.pool_of(machine).and_then(|pool| pool.policy.as_ref()))
        else {
            return Ok(());
        };
        let name = name_of(policy.object);
        let Some((rules, record)) = policy.rules.as_ref().ok().zip(policy.record) else {
            return Err((
                Reason::InvalidPolicy.name(),
                format!("until RolloutPolicy {name} is in force"),
            ));
        };
        if let Some(failure) = failure_of(record, Section::Runtime, revision) {
            return Err((
                Reason::RolloutFailed.name(),
                format!("since the change has failed on {}", failure.node),
            ));
        }
        let has_passed = record.passed.contains(&change_name(Section::Runtime, revision));
        let Some((count, _)) = rules.canary.filter(|_| !has_passed) else { return Ok(()) };
        let given = self.given.entry((pool, revision.into())).or_default();
        if given.len() >= count {
            return Err((
                WAITING_FOR_CANARIES,
                format!("until the change has proved healthy on {}", some_of(&*given)),
            ));
        }
        if !machine.node.health.is_ready {
            return Err((WAITING_FOR_CANARIES, "until a canary has stayed healthy".into()));
        }
        given.push(machine.name());
        Ok(())
    }
}
