//! Once the faults stop: the fleet converges, reboots as `plan` has foretold, and then stays still.

use std::sync::Arc;

use serde_json::json;

use super::events::{FILES, PROFILES, TUNINGS};
use super::fleet::Fleet;
use super::host::SWAPPINESS;
use super::invariants::{Violation, require};
use super::node::{Node, STARTUP_TAINT};
use super::policy::{HARMFUL, HARMFUL_FILE, HARMFUL_SYSCTL, condition, harms};
use super::scenario::{Event, Pool, Scenario, Target};
use crate::api::{HostReport, RolloutStage, Section, SectionState};
use crate::execute::replica::stored;
use crate::inspect::plan::{Appliers, Projection};
use crate::model::object::{find, name_of};
use crate::model::views::Guarded;
use crate::model::{claim, leftovers};
use crate::plan::steering::SteeringRequest;

const MAX_STEPS: usize = 5000;

pub fn check(fleet: &mut Fleet, scenario: &Scenario) -> Result<(), Violation> {
    stop_faults(fleet, scenario)?;
    check_plan(fleet, &Pool::ALL.map(|pool| Event::Pause(pool, false)))?;
    if let Some(edit) = scenario.last_edit.map(harmless) {
        check_plan(fleet, &[edit])?;
    }
    let requests = fleet.api.store().requests;
    fleet.happen(Event::CrashOperator)?;
    come_to_rest(fleet)?;
    require(fleet.api.store().requests == requests, "no change, no request", || {
        "after a restart".into()
    })
}

fn come_to_rest(fleet: &mut Fleet) -> Result<(), Violation> {
    require(fleet.work(MAX_STEPS)?, "the fleet comes to rest", || {
        format!("not in {MAX_STEPS} steps")
    })
}

/// Does what the manual advises for each fault. The rollout stays where it has come to, so that the
/// plan is made in the middle of its work.
fn stop_faults(fleet: &mut Fleet, scenario: &Scenario) -> Result<(), Violation> {
    (fleet.is_calm, fleet.holds_rollout) = (true, true);

    fleet.api.store().note(|| "=== the faults stop".into());
    fleet.api.store().next_failure = None;
    fleet.operator.watches.iter_mut().for_each(|watch| watch.lags = false);
    for node in &mut fleet.nodes {
        let mut host = node.host.touch();
        (node.watch_lags, host.fault, host.changes_left) = (false, None, None);
    }
    if let Some(policy) = fleet.wishes.policy {
        fleet.set_policy(policy.without_windows());
    }
    let repairs = [
        Event::CrashOperator,
        Event::InstallApplier(true),
        Event::BlockEvictions(false),
        Event::Kured(false),
        Event::Alert(false),
        Event::FailHooks(false),
    ];
    // After a day, a host no longer holds its moves between pools against them.
    let repairs = repairs
        .into_iter()
        .chain((0..fleet.nodes.len()).map(|at| Event::CutLink(Target::Node(at), false)))
        .chain(Pool::ALL.map(Event::CreatePool))
        .chain([Event::Sleep { minutes: 1500 }]);
    repairs.into_iter().try_for_each(|event| fleet.happen(event))?;
    come_to_rest(fleet)?;
    for at in 0..fleet.nodes.len() {
        fleet.happen(Event::LoseLabel(Target::Node(at), false))?;
        fleet.happen(Event::Hold(Target::Node(at), false))?;
        fleet.happen(Event::CpuFacts(Target::Node(at), true))?;
        fleet.happen(Event::Sicken(Target::Node(at), false))?;

        if fleet.nodes[at].has_ignored_loader {
            fleet.happen(Event::PowerCycle(Target::Node(at)))?;
        }
        let node = fleet.api.store().node(&fleet.nodes[at].name).cloned().unwrap();
        let is_ours = node
            .annotation(claim::ANNOTATION)
            .is_some_and(|text| claim::Claim::parse(text, None).unwrap().cordoned);
        if node.health.is_cordoned && !is_ours {
            fleet.happen(Event::Cordon(Target::Node(at), false))?;
        }
    }
    come_to_rest(fleet)?;
    join_a_stopped_pool(fleet)?;
    let has_failed_hooks = super::day_two::delete_failed_jobs(&mut fleet.api.store());
    fleet.happen(Event::Sleep { minutes: 0 })?;
    let has_mended = mend_harm(fleet)? || has_failed_hooks;
    let has_lost_state = scenario
        .events
        .iter()
        .any(|event| matches!(event, Event::DeleteState(_) | Event::DeleteNode(_)));
    let has_trials =
        fleet.nodes.iter().any(|node| node.has_fallen_back() || node.end_of_trial().is_some());
    let is_failure_unrecorded = has_mended
        || has_trials
        || has_lost_state
        || fleet.nodes.iter().any(|node| has_failed(fleet, node));
    // A host that has fallen back without a NodeState tells of that only when it is offered the change again.
    for _ in 0..if has_trials && has_lost_state { 2 } else { 1 } {
        fleet.holds_rollout = !is_failure_unrecorded;
        come_to_rest(fleet)?;
        fleet.holds_rollout = true;
        retry(fleet)?;
    }
    try_again_where_stable_has_fallen_back(fleet)?;
    promote_where_none_is_well(fleet)?;
    // A component's change that was taken back is tried again only for another NodeConfig.
    if fleet.nodes.iter().any(Node::has_taken_back_a_change) {
        // One that is being deleted cannot be changed, so its finalizer is taken off.
        fleet.api.store().replica.remove(|world| &mut world.configs, "cluster");
        fleet.configure(
            fleet.wishes.profile,
            json!({"eventedPleg": "Disabled", "controlPlaneProbes": {}}),
        );
        fleet.happen(Event::Sleep { minutes: 0 })?;
    }
    come_to_rest(fleet)
}

/// A failure must not end a pool's autoscaling.
fn join_a_stopped_pool(fleet: &mut Fleet) -> Result<(), Violation> {
    let is_stopped = |fleet: &Fleet| {
        let store = fleet.api.store();
        let rollout = find(stored(&store.replica.world.rollouts), Pool::Worker.name());
        rollout.and_then(|rollout| rollout.0.as_ref().ok()).is_some_and(|rollout| {
            rollout.spec.stage == RolloutStage::Failed
                && rollout.spec.stable.as_ref().is_some_and(|stable| !stable.id.is_empty())
        })
    };
    // Under a latency profile, a new node also waits for the control plane.
    if !is_stopped(fleet) || PROFILES[fleet.wishes.profile].is_some() {
        return Ok(());
    }
    let count = fleet.nodes.len();
    fleet.holds_rollout = false;
    fleet.happen(Event::Join { is_control_plane: false, is_tainted: true })?;
    come_to_rest(fleet)?;
    fleet.holds_rollout = true;
    let store = fleet.api.store();
    fleet.nodes[count..].iter().try_for_each(|node| {
        let is_tainted = store.node(&node.name).unwrap().has_taint(STARTUP_TAINT);
        require(!is_tainted, "a node that joins a stopped pool is tuned", || node.name.clone())
    })
}

fn harmless(edit: Event) -> Event {
    match edit {
        Event::Tune(pool, HARMFUL | HARMFUL_SYSCTL) => Event::Tune(pool, 3),
        other => other,
    }
}

/// Edits what is harmful. Gives whether anything was.
fn mend_harm(fleet: &mut Fleet) -> Result<bool, Violation> {
    if fleet.wishes.policy.is_none() {
        return Ok(false);
    }
    let mut edits = Vec::new();
    for pool in Pool::ALL {
        let (tuning, file) =
            (fleet.wishes.tunings[pool as usize], fleet.wishes.files[pool as usize]);
        if [HARMFUL, HARMFUL_SYSCTL].iter().any(|number| TUNINGS[*number] == tuning) {
            edits.push(Event::Tune(pool, 3));
        }
        edits.extend((file == FILES[HARMFUL_FILE]).then_some(Event::WriteFile(pool, 1)));
    }
    edits.iter().try_for_each(|edit| fleet.happen(*edit))?;
    Ok(!edits.is_empty() || fleet.nodes.iter().any(|node| harms(node).contains(&true)))
}

/// A host that has fallen back from its pool's stable revision stays so until its NodeState is deleted.
fn try_again_where_stable_has_fallen_back(fleet: &mut Fleet) -> Result<(), Violation> {
    if !fleet.nodes.iter().any(Node::has_fallen_back) {
        return Ok(());
    }
    fleet.holds_rollout = false;
    come_to_rest(fleet)?;
    for at in 0..fleet.nodes.len() {
        let node = &fleet.nodes[at];
        if node.has_fallen_back() && super::invariants::has_stable(node, &fleet.api.store()) {
            fleet.happen(Event::DeleteState(Target::Node(at)))?;
        }
    }
    come_to_rest(fleet)?;
    fleet.holds_rollout = true;
    Ok(())
}

/// A pool whose only nodes were harmed and then lost their NodeStates asks for this.
fn promote_where_none_is_well(fleet: &mut Fleet) -> Result<(), Violation> {
    for pool in Pool::ALL {
        let mut members = fleet.nodes.iter().filter(|node| node.pool == pool).peekable();
        if members.peek().is_some() && members.all(|node| condition(node).1 == "False") {
            fleet.holds_rollout = false;
            come_to_rest(fleet)?;
            fleet.steer(pool, |rollout| {
                Some(SteeringRequest::Promote { revision: rollout.target.number, now: false })
            });
            fleet.happen(Event::Sleep { minutes: 0 })?;
            come_to_rest(fleet)?;
            fleet.holds_rollout = true;
        }
    }
    Ok(())
}

/// What has failed or was undone stays out until someone asks for it again.
fn retry(fleet: &mut Fleet) -> Result<(), Violation> {
    Pool::ALL.into_iter().try_for_each(|pool| {
        if find(stored(&fleet.api.store().replica.world.tunings), pool.name()).is_some() {
            fleet.write_tuning(pool, "");
        }
        fleet.happen(Event::Retry(pool))
    })
}

/// Whether the host reports a failure, or is being repaired after one.
fn has_failed(fleet: &Fleet, node: &Node) -> bool {
    let store = fleet.api.store();
    store.state(&node.name).is_some_and(|state| {
        Section::ALL.iter().any(|section| section.state(state) == Some(SectionState::Failed))
            || state.spec.assignment.as_ref().is_some_and(|assignment| !assignment.owed.is_empty())
    })
}

/// Plans the edits, makes them, and compares.
fn check_plan(fleet: &mut Fleet, edits: &[Event]) -> Result<(), Violation> {
    let (before, now) = {
        let store = fleet.api.store();
        (store.replica.world.clone(), store.now)
    };
    let report = |node: &Node| {
        let spec = node.applier.as_ref().unwrap().report(&node.host, now);
        Arc::new(Guarded(Ok(HostReport::new(&node.name, spec))))
    };
    let mut reports = Vec::from_iter(fleet.nodes.iter().map(report));
    reports.sort_by(|a, b| name_of(&**a).cmp(name_of(&**b)));
    edits.iter().try_for_each(|edit| fleet.happen(*edit))?;
    let changed = fleet.api.store().replica.world.clone();
    let mut planned =
        Projection::run(changed, Appliers::new(&before, &reports, now), now).waves.concat();

    let earlier = Vec::from_iter(fleet.nodes.iter().map(|node| node.reboots_for_us));
    // The planned rollout starts from what is stored, so the caches catch up first.
    come_to_rest(fleet)?;
    fleet.holds_rollout = false;
    come_to_rest(fleet)?;
    let nodes = fleet.nodes.iter().zip(earlier);
    let mut made = Vec::from_iter(
        nodes.flat_map(|(node, earlier)| vec![node.name.clone(); node.reboots_for_us - earlier]),
    );
    [&mut planned, &mut made].into_iter().for_each(|names| names.sort());
    require(planned == made, "plan foretells the reboots", || {
        format!("{planned:?} were planned, and {made:?} made")
    })?;
    remove_leftovers(fleet)?;
    check_converged(fleet)
}

/// As `status` advises, for each host that says that it has some.
fn remove_leftovers(fleet: &mut Fleet) -> Result<(), Violation> {
    for node in &fleet.nodes {
        let store = &mut *fleet.api.store();
        if node
            .applier
            .as_ref()
            .is_some_and(|applier| applier.has_leftovers(store.state(&node.name)))
        {
            let request = [(leftovers::ANNOTATION, Some("true"))];
            store.replica.edit_node(&node.name, |node| node.content.annotations.change(&request));
        }
    }
    fleet.happen(Event::Sleep { minutes: 0 })?;
    come_to_rest(fleet)
}

fn check_converged(fleet: &Fleet) -> Result<(), Violation> {
    let store = fleet.api.store();
    for node in &fleet.nodes {
        let (host, stored, state) =
            (node.host.look(), store.node(&node.name).unwrap(), store.state(&node.name));
        let holds = |holds, what: &str| {
            require(holds, "the fleet converges", || format!("{what} of {}", node.name))
        };
        holds(stored.annotation(claim::ANNOTATION).is_none(), "the claim")?;
        holds(!stored.health.is_cordoned, "the cordon")?;
        holds(!stored.has_taint(STARTUP_TAINT), "the start-up taint")?;
        holds(node.end_of_trial().is_none(), "the trial")?;
        holds(state.is_none_or(|state| state.spec.permit.is_none()), "the permit")?;
        holds(host.arguments() == host.next_arguments(), "the boot loader")?;

        let (arguments, swappiness) = fleet.wishes.tunings[node.pool as usize];
        holds(host.arguments() == arguments, "the arguments")?;
        holds(host.booted_file.as_deref() == fleet.wishes.files[node.pool as usize], "the file")?;
        let of_worker = || fleet.wishes.tunings[Pool::Worker as usize].1;
        let is_inherited =
            node.pool == Pool::Realtime && Some(&*host.files[SWAPPINESS]) == of_worker();
        let is_set = host.files[SWAPPINESS] == swappiness.unwrap_or("60");
        holds(is_set || swappiness.is_none() && is_inherited, "the sysctl")?;
        let pins_cpus = fleet.wishes.pins_cpus[node.pool as usize];
        holds(host.pins_cpus() == pins_cpus, "the CPU policy")?;

        let has_control_plane = fleet.nodes.iter().any(|node| node.pool == Pool::Master);
        let profile = PROFILES[fleet.wishes.profile].filter(|_| has_control_plane);
        let seconds =
            profile.map(|(_, lease, grace)| if node.pool == Pool::Master { grace } else { lease });
        holds(host.timing() == [seconds.unwrap_or(node.original_timing); 2], "the timing")?;
    }
    let mut rollouts = stored(&store.replica.world.rollouts).iter().flat_map(|rollout| &rollout.0);
    require(
        rollouts.all(|rollout| rollout.spec.open_rounds().next().is_none()),
        "the fleet converges",
        || "a reboot is still asked for".into(),
    )?;
    require(store.kured.text().is_none(), "the fleet converges", || "kured's lock".into())?;
    stored(&store.replica.world.pools).iter().try_for_each(|pool| {
        let updated = &pool.0.as_ref().unwrap().status.as_ref().unwrap().conditions[0];
        require(updated.status == "True", "the fleet converges", || updated.message.clone())
    })
}
