//! The status of each RolloutPolicy, and its windows where the Machine Config Operator reboots.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use crate::api::{
    PoolRollout, RolloutPolicySpec, RolloutPolicyStatus, Section, SectionState, TrialState,
};
use crate::message::{some_of, some_sentences};
use crate::model::conditions::Conditions;
use crate::model::effect::{Effect, WINDOW_PAUSE_ANNOTATION};
use crate::model::fleet::Fleet;
use crate::model::object::{ObjectId, Seen, name_of};
use crate::model::outcome::Outcome;
use crate::model::policy::{self, Policies, Rules};
use crate::model::problem::{Problem, Reason};
use crate::plan::arguments::RolledOutBy;

/// By pool.
pub type Records<'a> = BTreeMap<&'a str, PoolRollout>;

pub fn report(
    all: &Policies,
    fleet: &Fleet,
    records: &Records,
    by: RolledOutBy,
    now: Timestamp,
    outcome: &mut Outcome,
) {
    for policy in all {
        let (name, object) = (name_of(&**policy), ObjectId::of(&**policy));
        let is_served = |pool: &&str| {
            fleet.pools[pool].policy.as_ref().is_some_and(|one| name_of(one.object) == name)
        };
        let pools = Vec::from_iter(fleet.pools.keys().copied().filter(is_served));
        let invalid = Rules::of(policy).err();
        let mut warnings = plain_boots(fleet, &pools);
        let reverts =
            by == RolledOutBy::Applier && Rules::of(policy).is_ok_and(|rules| rules.reverts);
        let has_no_way_back = |pool: &&&str| {
            records.get(**pool).is_some_and(|one| one.good_kernel_arguments.is_none())
                && fleet.machines.iter().any(|one| one.pool == Some(**pool))
        };
        warnings.extend(pools.iter().filter(|_| reverts).filter(has_no_way_back).map(|pool| {
            format!(
                "no arguments of pool {pool} are known to be good yet, so a failure only stops it"
            )
        }));
        if pools.is_empty() && name != policy::DEFAULT {
            warnings.push(format!(
                "there is no pool {name}; name the policy after its pool, or {}",
                policy::DEFAULT
            ));
        }
        let ignored = policy
            .0
            .iter()
            .filter(|_| by == RolledOutBy::Mco)
            .flat_map(|one| beyond_windows(&one.spec));
        warnings.extend(
            ignored.map(|field| {
                format!("{field} is unsupported where the Machine Config Operator runs")
            }),
        );
        let errors = invalid.iter().map(|one| Problem {
            at: one.at.clone(),
            ..Problem::new(object.clone(), Reason::InvalidPolicy, one.to_string())
        });
        let warning = |message| Problem::new(object.clone(), Reason::Warning, message);
        for problem in errors.chain(warnings.iter().map(warning)) {
            outcome.events.push(object.clone().warning(problem.reason.name(), &problem.message));
            outcome.problems.push(problem);
        }
        let Ok(decoded) = &policy.0 else { continue };
        let before = decoded.status.clone().unwrap_or_default();
        let conditions = Conditions {
            previous: &before.conditions,
            generation: decoded.metadata.generation,
            now,
        };
        let valid = match &invalid {
            Some(invalid) => {
                conditions.make("Valid", false, Reason::InvalidPolicy.name(), &invalid.to_string())
            }
            None if warnings.is_empty() => {
                conditions.make("Valid", true, "AsExpected", "the policy is in force")
            }
            None => conditions.make("Valid", true, "HasWarnings", &some_sentences(&warnings)),
        };
        // A pool that is deleted and made again does not forget what was good, or has failed.
        let missed = before.pools.iter().filter(|one| {
            (!one.failures.is_empty() || one.good_kernel_arguments.is_some())
                && !fleet.pools.contains_key(&*one.name)
        });
        let pools =
            pools.iter().filter_map(|pool| records.get(pool)).chain(missed).cloned().collect();
        let status = RolloutPolicyStatus { conditions: vec![valid], pools };
        if status != before {
            outcome.reports.push(Effect::SetPolicyStatus(Seen::of(decoded), status));
        }
    }
}

/// The hosts that are asked for a trial boot, and will do without.
fn plain_boots(fleet: &Fleet, pools: &[&str]) -> Vec<String> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for machine in
        fleet.machines.iter().filter(|one| one.pool.is_some_and(|pool| pools.contains(&pool)))
    {
        let is_plain = machine.boot().is_some_and(|boot| boot.trial.is_some())
            && machine.trial() != Some(TrialState::Planned);
        if let Some(status) = machine
            .status(Section::Boot)
            .filter(|one| is_plain && one.state == SectionState::Pending)
        {
            alike.entry(&status.message).or_default().push(machine.name());
        }
    }
    alike
        .into_iter()
        .take(10)
        .map(|(message, nodes)| format!("node {}: {message}", some_of(nodes)))
        .collect()
}

fn beyond_windows(spec: &RolloutPolicySpec) -> impl Iterator<Item = &'static str> {
    let fields = [
        ("canary", spec.canary.is_some()),
        ("soak", spec.soak.is_some()),
        ("health", spec.health.is_some()),
        ("drain", spec.drain.is_some()),
        ("onFailure", spec.on_failure.is_some()),
        ("trialBoot", spec.trial_boot.is_some()),
    ];
    fields.into_iter().filter_map(|(name, is_set)| is_set.then_some(name))
}

/// Pauses each pool while no window is open or its policy cannot be read. Only a pause that has our
/// annotation is ever lifted.
pub fn pause_for_windows<'a>(
    fleet: &Fleet<'a>,
    now: Timestamp,
    outcome: &mut Outcome,
) -> Records<'a> {
    let mut records = Records::new();
    for (name, pool) in &fleet.pools {
        let rules = pool.policy.as_ref().map(|policy| policy.rules.as_ref());
        let schedule = rules.and_then(|rules| Some(&rules.ok()?.schedule));
        let next_window = schedule.and_then(|one| one.next_opening(now)).map(Time);
        schedule
            .and_then(|one| one.next_change(now))
            .into_iter()
            .for_each(|time| outcome.wake_by(time));
        let is_closed = next_window.is_some() || rules.is_some_and(|rules| rules.is_err());
        let is_ours = pool.object.annotations().contains_key(WINDOW_PAUSE_ANNOTATION);
        if is_closed && !pool.is_paused || !is_closed && is_ours {
            outcome.change(vec![Effect::PauseForWindow {
                pool: Seen::of(pool.object),
                is_paused: is_closed,
            }]);
        }
        records.insert(
            name,
            PoolRollout { name: name.to_string(), next_window, ..PoolRollout::default() },
        );
    }
    records
}
