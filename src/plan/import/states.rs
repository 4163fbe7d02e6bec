//! A NodeState's first assignment.

use super::{has_begun, lacks_revision, put_state};
use crate::api::{
    Baseline, GivenRevision, NumberedRevision, Offer, PoolName, RevisionId, RevisionNumber,
    Section, SectionState,
};
use crate::model::fleet::{Machine, Pool};
use crate::model::outcome::{Change, Scope};
use crate::plan::assign;
use crate::plan::compile::FileSet;
use crate::plan::health::{self, whole_second};
use crate::plan::scene::Scene;
use crate::plan::tuning::select::NodeFacts;

/// Gives a NodeState the record of what its sections hold.
pub fn assign(machine: &Machine, host: &NodeFacts, pool: &Pool, scene: &Scene) -> Option<Change> {
    if !lacks_revision(machine) {
        return None;
    }
    let mut spec = machine.state?.spec.clone();
    let (rollout, mut effects) = (pool.rollout(), Vec::new());
    let target = scene.library.get(&rollout.target.id);
    let settings = target.as_ref().and_then(|target| target.settings(machine, host).ok());
    let of_pool = spec.boot.as_ref().and_then(|boot| boot.pool.clone()).unwrap_or(pool.name.into());
    let has_target = of_pool == pool.name
        && (rollout.is_stable(&rollout.target.id)
            || target.as_ref().is_some_and(|target| has_begun(machine, host, target)));
    let unknown = NumberedRevision { number: RevisionNumber(0), id: RevisionId("unknown".into()) };
    let revision = match &rollout.stable {
        _ if has_target => rollout.target.clone(),
        Some(stable) if of_pool == pool.name => stable.clone(),
        _ => unknown.clone(),
    };
    let disruptive = [Section::Boot, Section::Kubelet].into_iter();
    let open = Vec::from_iter(disruptive.filter(|section| {
        machine.is_unanswered(*section)
            || machine.is(*section, SectionState::Pending)
            || machine.is(*section, SectionState::Applying)
    }));
    let has_acted = machine.claim.as_ref().is_some_and(|claim| claim.phase.may_have_acted());
    let is_timing = |section: &Section| {
        *section == Section::Kubelet
            && spec
                .kubelet
                .as_ref()
                .is_some_and(|kubelet| kubelet.node_lease_duration_seconds.is_some())
    };
    let open = Vec::from_iter(open.into_iter().filter(|section| !is_timing(section)));

    let mut assignment = spec.assignment.take().unwrap_or_default();
    assignment.pool = PoolName(of_pool.clone());
    assignment.history = vec![GivenRevision {
        pool: PoolName(of_pool),
        revision: revision.clone(),
        time: whole_second(scene.now),
    }];
    if has_acted || has_target && !rollout.is_stable(&rollout.target.id) {
        assignment.owed = open;
        let baseline = Baseline {
            time: whole_second(scene.now),
            revision: Some(revision.number),
            live: false,
            first_try: false,
            was_broken: false,
            policy: health::policy_of(machine, scene),
            faults: Vec::new(),
            workloads: Vec::new(),
        };
        spec.baseline = Some(baseline);
    } else if !open.is_empty() {
        let is_of_target = settings
            .as_ref()
            .is_some_and(|settings| assign::changed_sections(&spec, settings, &open).is_empty());
        let revision = if is_of_target { rollout.target.clone() } else { unknown };
        assignment.offer = Some(Offer {
            revision,
            sections: open,
            boot_id: machine.node.health.boot_id.clone(),
            basis: None,
            is_permitted: false,
            before: None,
        });
    }
    if let Some(boot) = &mut spec.boot {
        (boot.kept_during, boot.former_pool) = (None, None);
        if let Some(files) = boot.host_files.take() {
            let mut refer_to = |set: &FileSet| {
                effects.extend(scene.library.store_files(set));
                Some(set.reference.clone())
            };
            let of_target = settings.as_ref().and_then(|settings| settings.boot.files.as_ref());
            boot.files = match of_target {
                Some(set) if set.files == files => refer_to(set),
                _ => {
                    refer_to(&scene.memory.memo.get(&boot.revision, || FileSet::new(files.clone())))
                }
            };
        }
    }
    assignment.inputs = scene
        .library
        .get(&revision.id)
        .map(|revision| revision.inputs(machine, host).to_string())
        .unwrap_or_default();
    // A revert used to leave the failed change's sysctls on its node. Without inputs, they are worked out again.
    let has_targets_sysctls = settings.is_some_and(|settings| {
        assign::changed_sections(&spec, &settings, &[Section::Runtime]).is_empty()
    });
    if !has_target && has_targets_sysctls && rollout.attempt.failure.is_some() {
        assignment.inputs.clear();
    }
    assignment.written = assign::digest_of_written(&spec);
    spec.assignment = Some(assignment);
    effects.push(put_state(machine, spec));
    Some(Change { scope: Scope::node(machine), effects, ..Change::default() })
}
