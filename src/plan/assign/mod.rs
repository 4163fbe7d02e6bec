//! Decides what each node's NodeState holds. Every write of one starts from here.
//!
//! A revision that takes a reboot or a restart is first only offered: its sections go into the
//! NodeState, and the host says what they cost. The rest of it follows with the permit. A revision that
//! disrupts nothing is given in one write, once it is the node's turn.

mod carry;
mod choice;
mod first_try;
mod fit;
mod leftovers;
mod node_plan;
mod pool_labels;
mod reboots;
mod sections;
mod trial;
mod turn;

pub use carry::carried_forward;
pub use node_plan::{NodePlace, NodePlan};
pub use pool_labels::with_recorded_labels;
pub use sections::{changed as changed_sections, digest_of_written};
pub use turn::has_begun;

use std::collections::BTreeMap;

use super::admit;
use super::arguments::RolledOutBy;
use super::health::{self};
use super::node_config::{self, LatencyTiming};
use super::scene::Scene;
use super::tuning::select::NodeFacts;
use crate::api::{
    Assignment, Baseline, NodeStateSpec, NumberedRevision, Offer, PoolRolloutSpec, RolloutStage,
    Section, TrialState, split_inputs,
};
use crate::model::fleet::{Machine, NO_POOL, Pool};
use crate::model::known::Unknown;
use crate::model::pools::{MASTER, WORKER};
use crate::model::wait::{Wait, WaitReason};
use first_try::FirstTries;
use fit::ArgumentChecks;
use pool_labels::PoolLabels;
use turn::Delivery;

/// Plans the nodes of one pool.
pub struct Assigner<'a> {
    scene: &'a Scene<'a>,
    pool: &'a Pool<'a>,
    rollout: &'a PoolRolloutSpec,
    timing: Option<&'a LatencyTiming<'a>>,
    labels: &'a PoolLabels<'a>,
    /// Why nothing of the pool changes now.
    hold: Option<&'a Wait>,
    /// How many more nodes may be given a change that takes no permit.
    room: usize,
    first_tries: FirstTries,
    arguments: ArgumentChecks,
}

/// Plans every node. `holds` has the pools of which nothing may change, and `rooms` the size of each pool's next batch.
pub fn plan(
    scene: &Scene,
    holds: &BTreeMap<&str, Wait>,
    rooms: &BTreeMap<&str, usize>,
) -> Result<Vec<NodePlan>, Unknown> {
    let (timing, labels) = (node_config::timing(scene.world)?, PoolLabels::new(scene)?);
    let mut assigners = BTreeMap::from_iter(scene.fleet.pools.values().map(|pool| {
        let (hold, room) = (holds.get(pool.name), rooms.get(pool.name).copied().unwrap_or(0));
        let (timing, labels, rollout) = (timing.as_ref(), &labels, pool.rollout());
        let (first_tries, arguments) = Default::default();
        let assigner =
            Assigner { scene, pool, rollout, timing, labels, hold, room, first_tries, arguments };
        (pool.name, assigner)
    }));
    let mut plans = Vec::with_capacity(scene.hosts.len());
    for (machine, host) in scene.fleet.machines.iter().zip(&scene.hosts) {
        let Some(assigner) = assigners.get_mut(machine.pool_name()) else { return Err(Unknown) };
        plans.push(assigner.plan(machine, host)?);
    }
    Ok(plans)
}

impl<'a> Assigner<'a> {
    fn plan(&mut self, machine: &Machine, host: &NodeFacts) -> Result<NodePlan, Unknown> {
        let mut plan = NodePlan::unchanged(machine);
        if machine.unreadable.is_some() {
            plan.place = NodePlace::Kept(Wait::held(
                WaitReason::NodeFailed,
                "what is stored about it cannot be read",
            ));
            return Ok(plan);
        }
        if self.scene.has_applier {
            turn::note_progress(&mut plan.spec, machine, self.scene.now);
            plan.place = self.follow(&mut plan, machine, host)?;
            if leftovers::is_requested(machine)
                && plan.place == NodePlace::Given
                && machine.claim.is_none()
                && self.timing.is_some()
                && self.wait_of_pool(machine).is_none()
                && leftovers::ask(&mut plan.spec, machine)
            {
                plan.place = NodePlace::Offered;
            }
            self.labels.record(&mut plan.spec, machine, self.scene);
            self.keep_up(&mut plan, machine, host);
            trial::ask(&mut plan.spec, machine, self.rollout, &self.pool.policy.rules);
            reboots::ask(&mut plan.spec, machine, self.pool);
            let has_fields =
                plan.spec.kubelet.as_ref().is_some_and(|kubelet| !kubelet.config.is_empty());
            let version = &machine.node.content.kubelet_version;
            plan.spec.kubelet_version =
                (has_fields && !version.is_empty()).then(|| version.clone());
        }
        let own_frequency = self.own_frequency(&plan.spec, machine);
        sections::set_timing(&mut plan.spec, machine, self.timing, own_frequency);
        if !leftovers::is_requested(machine) {
            sections::tidy(&mut plan.spec, machine, self.rollout);
        }
        if !self.needs_state(&plan.spec, machine) {
            plan.spec = NodeStateSpec::default();
        }
        Ok(plan)
    }

    /// Takes the node one step towards the revision that it should have.
    fn follow(
        &mut self,
        plan: &mut NodePlan,
        machine: &Machine,
        host: &NodeFacts,
    ) -> Result<NodePlace, Unknown> {
        if let Some(wait) = choice::move_to_pool(&mut plan.spec, machine, host, self.scene)
            .or_else(|| self.labels.wait_for(machine))
        {
            return Ok(NodePlace::Kept(wait));
        }
        let wanted = match choice::wanted(&plan.spec, machine, self.pool) {
            Ok(wanted) => wanted,
            Err(wait) => {
                turn::withdraw(&mut plan.spec);
                return Ok(NodePlace::Kept(wait));
            }
        };
        let wanted = self.relabelled_repair(machine).unwrap_or(wanted);
        let Some(revision) = self.scene.library.get(&wanted.id) else {
            let message = format!(
                "the stored revision {} is not to be found; restore it from a backup, put your objects back as they were in it, or go on to a new revision",
                wanted.number
            );
            return Ok(NodePlace::Kept(Wait::held(WaitReason::Stalled, message)));
        };
        let inputs = revision.inputs(machine, host);
        let assignment = plan.spec.assignment.as_ref();
        let is_intact = assignment
            .is_some_and(|assignment| assignment.written == digest_of_written(&plan.spec));
        let offer = assignment.and_then(|assignment| assignment.offer.as_ref());
        let basis = split_inputs(&inputs).1;
        let has_same_objects = assignment.and_then(Assignment::basis) == basis;
        let is_offered = offer.is_some_and(|offer| {
            offer.revision.id == wanted.id
                && (offer.is_permitted || offer.basis.as_deref() == basis)
        });
        let is_given = offer.is_none_or(Offer::can_be_withdrawn)
            && assignment.and_then(Assignment::given).is_some_and(|given| {
                given.revision.id == wanted.id && given.pool.0 == self.pool.name
            });
        if is_given
            && offer.is_none()
            && is_intact
            && assignment.is_some_and(|assignment| assignment.inputs == *inputs)
        {
            return Ok(NodePlace::Given);
        }

        let settings = match revision.settings(machine, host) {
            Ok(settings) => settings,
            // Facts that have gone are no reason to call what the node has into question.
            Err(_) if is_given && has_same_objects => {
                turn::withdraw(&mut plan.spec);
                return Ok(NodePlace::Given);
            }
            Err(unfit) => return Ok(NodePlace::Kept(choice::wait_for(unfit))),
        };
        (plan.settings, plan.inputs) = (Some(settings.clone()), inputs.clone());
        if !turn::is_in_turn(&plan.spec, machine)
            && let Some(wait) = self.first_tries.wait(&settings, &inputs, machine, host, self.scene)
        {
            turn::withdraw(&mut plan.spec);
            return Ok(NodePlace::Kept(wait));
        }
        let step = Delivery {
            revision: wanted,
            pool: self.pool.name,
            settings: &settings,
            inputs: &inputs,
        };
        if is_offered && is_intact {
            return self.follow_offer(plan, machine, host, &step);
        }
        // An upgrade of nodesmith or a change of CPUs must not reboot a node that has its revision.
        let sections: &[Section] =
            if self.scene.by == RolledOutBy::Mco || is_given && is_intact && has_same_objects {
                &[Section::Runtime]
            } else {
                &Section::OF_REVISION
            };
        self.replace(plan, machine, host, &step, sections)
    }

    /// A node that its labels have broken on the stable revision is mended there when they change. It is no
    /// canary, so it would otherwise wait for a target that may reach no other node.
    fn relabelled_repair(&self, machine: &Machine) -> Option<&'a NumberedRevision> {
        let stable = self.rollout.stable.as_ref().filter(|stable| {
            machine.fault().is_some()
                && self.rollout.stage == RolloutStage::Canary
                && !self.rollout.is_canary(machine.name())
                && machine.given().is_some_and(|given| given.revision.id == stable.id)
        })?;
        let basis = self.scene.library.get(&stable.id)?.basis(machine.node);
        (machine.assignment()?.basis() != basis.as_deref()).then_some(stable)
    }

    /// For a node whose offer is still the right one.
    fn follow_offer(
        &mut self,
        plan: &mut NodePlan,
        machine: &Machine,
        host: &NodeFacts,
        step: &Delivery,
    ) -> Result<NodePlace, Unknown> {
        // While it waits for its turn, a node may get a newer kubelet, or lose memory or CPUs.
        if machine.offer_of(Section::Boot).is_some_and(|offer| !offer.is_permitted)
            && let Some(wait) = self.arguments.wait(step.settings, host)
        {
            turn::withdraw(&mut plan.spec);
            return Ok(NodePlace::Kept(wait));
        }
        // A host forgets a fallback once it has had something else. Other nodes have proved these arguments since.
        let has_fallen_back =
            machine.trials(TrialState::FellBack).any(|(section, _)| section != Section::Runtime)
                && machine.offer().is_some_and(Offer::can_be_withdrawn);
        let starts_over = if self.rollout.is_stable(&step.revision.id) {
            has_fallen_back
        } else {
            turn::must_look_again(&plan.spec, machine, self.timing)
        };
        if starts_over {
            turn::withdraw(&mut plan.spec);
            return Ok(NodePlace::Busy);
        }
        turn::renumber_offer(&mut plan.spec, step.revision);
        let needs_no_permit = machine.offer().is_some_and(|offer| {
            !offer.is_permitted
                && offer.sections.iter().all(|section| machine.has_applied(*section))
        });
        if !needs_no_permit || machine.claim.is_some() {
            return Ok(NodePlace::Offered);
        }
        self.give_live(plan, machine, step)
    }

    /// For a node that has another revision, or an offer of another.
    fn replace(
        &mut self,
        plan: &mut NodePlan,
        machine: &Machine,
        host: &NodeFacts,
        step: &Delivery,
        sections: &[Section],
    ) -> Result<NodePlace, Unknown> {
        let is_stable = self.rollout.is_stable(&step.revision.id);
        let mut without_offer = plan.spec.clone();
        turn::withdraw(&mut without_offer);
        let changed = sections::changed(&without_offer, step.settings, sections);
        let has_lasting_offer =
            without_offer.assignment.as_ref().is_some_and(|assignment| assignment.offer.is_some());
        let disrupts =
            has_lasting_offer || changed.iter().any(|section| *section != Section::Runtime);
        let has_lost_its_turn = machine.state.is_none()
            && self.rollout.is_canary(machine.name())
            && machine.claim.as_ref().is_some_and(|claim| claim.phase.may_have_acted());
        let is_in_turn = has_lost_its_turn || turn::is_in_turn(&plan.spec, machine);
        let has_it = machine.given().is_some_and(|given| given.revision.id == step.revision.id);
        // A canary that an edit has left as it was has still to prove what it runs.
        let is_unproven =
            machine.given().is_some_and(|given| !self.rollout.has_proved(&given.revision.id));
        let is_unchanged = changed.is_empty() && !has_lasting_offer;
        if is_unchanged && (has_it || !is_in_turn && (is_stable || !is_unproven)) {
            plan.spec = without_offer;
            if !is_stable && !has_it {
                return Ok(NodePlace::Unaffected);
            }
            turn::give(&mut plan.spec, step, &[], self.scene.now);
            return Ok(NodePlace::Given);
        }
        if let Some(wait) = self.wait_of_pool(machine) {
            return Ok(NodePlace::Kept(wait));
        }
        if changed.contains(&Section::Boot)
            && let Some(wait) = self.arguments.wait(step.settings, host)
        {
            return Ok(NodePlace::Kept(wait));
        }

        if is_in_turn {
            // It is out of service already, so it goes on to the next revision without a second turn.
            if !has_it && !self.may_have(machine, step) {
                return Ok(NodePlace::Busy);
            }
            let changed = sections::changed(&plan.spec, step.settings, sections);
            turn::give(&mut plan.spec, step, &changed, self.scene.now);
            if machine.state.is_none() {
                turn::ask_for_every_section(&mut plan.spec);
            }
            if !has_it || machine.offer().is_some() {
                turn::go_on(&mut plan.spec, machine, step.revision, self.scene);
            }
            return Ok(NodePlace::Given);
        }
        let must_forget =
            machine.trials(TrialState::FellBack).any(|(section, _)| machine.is_unanswered(section));
        if must_forget
            || !is_stable
                && turn::must_finish_first(
                    &without_offer,
                    machine,
                    &changed,
                    self.timing,
                    self.rollout,
                )
        {
            plan.spec = without_offer;
            return Ok(NodePlace::Busy);
        }
        if !disrupts {
            plan.spec = without_offer;
            return self.give_live(plan, machine, step);
        }
        plan.spec = without_offer;
        turn::offer(&mut plan.spec, machine, step, &changed);
        Ok(NodePlace::Offered)
    }

    /// A node that has just joined runs nothing, so it gets the stable revision whatever holds its pool.
    fn wait_of_pool(&self, machine: &Machine) -> Option<Wait> {
        if machine.is_starting
            && self.rollout.stable.as_ref().is_some_and(|stable| !stable.id.is_empty())
        {
            return None;
        }
        // A skip does not keep a broken node from going back.
        let needs_repair = machine.fault().is_some()
            && !machine.given().is_some_and(|given| self.rollout.has_proved(&given.revision.id));
        if self.rollout.skips(machine.name()) && !needs_repair {
            return Some(Wait::held(
                WaitReason::Skipped,
                "`nodesmith rollout skip` has left it out of this revision",
            ));
        }
        if let Some(pool) = self.scene.fleet.paused_pool(machine) {
            return Some(Wait::held(WaitReason::Paused, format!("pool {pool} is paused")));
        }
        self.hold.cloned()
    }

    /// Whether the pool's stage lets this node have the revision.
    fn may_have(&self, machine: &Machine, step: &Delivery) -> bool {
        self.rollout.is_stable(&step.revision.id)
            || self.rollout.stage == RolloutStage::Spreading
            || self.rollout.stage == RolloutStage::Canary && self.rollout.is_canary(machine.name())
    }

    fn give_live(
        &mut self,
        plan: &mut NodePlan,
        machine: &Machine,
        step: &Delivery,
    ) -> Result<NodePlace, Unknown> {
        let has_it = machine.given().is_some_and(|given| given.revision.id == step.revision.id);
        if let Some(wait) = self.wait_of_pool(machine) {
            return Ok(NodePlace::Kept(wait));
        }
        if !has_it && !self.may_have(machine, step) {
            return Ok(NodePlace::Due);
        }
        if !has_it
            && !self.rollout.is_stable(&step.revision.id)
            && admit::closed_gate(self.pool, self.scene).is_some()
        {
            return Ok(NodePlace::Due);
        }
        // A node that is down can say nothing of the change, and takes no place in a batch.
        let is_in_batch = self.rollout.stage == RolloutStage::Spreading
            && !self.rollout.is_stable(&step.revision.id);
        if is_in_batch && !has_it && machine.node.health.is_ready {
            let Some(room) = self.room.checked_sub(1) else { return Ok(NodePlace::Due) };
            self.room = room;
        }
        let first_try = match self.first_tries.begin(machine) {
            Ok(is_first) => is_first,
            Err(wait) => return Ok(NodePlace::Kept(wait)),
        };
        turn::give(&mut plan.spec, step, &[Section::Runtime], self.scene.now);
        let baseline = health::baseline(machine, Some(step.revision.number), self.scene)?;
        plan.spec.baseline = Some(Baseline { live: true, first_try, ..baseline });
        Ok(NodePlace::Given)
    }

    /// Gives the applier the key of its files, which it asks for while their revision stays.
    fn keep_up(&self, plan: &mut NodePlan, machine: &Machine, host: &NodeFacts) {
        let assignment = plan.spec.assignment.as_ref();
        let offer = assignment.and_then(|assignment| assignment.offer.as_ref());
        let revision = offer
            .map(|offer| &offer.revision)
            .or(assignment.and_then(|assignment| Some(&assignment.given()?.revision)));
        let (Some(revision), Some(boot)) = (revision.cloned(), plan.spec.boot.as_ref()) else {
            return;
        };
        let is_written = machine.revision(Section::Boot) == Some(&boot.revision);

        let asks_with =
            machine.state.and_then(|state| Section::Boot.last_status(state)?.public_key.as_ref());
        let lacks_key = boot.files.as_ref().is_some_and(|set| {
            asks_with.is_some() && set.sealed_for.as_ref() != asks_with
                || !self.scene.library.has_files(&set.name)
        });
        if is_written && !lacks_key {
            return;
        }
        let settings =
            self.scene.library.get(&revision.id).and_then(|one| one.settings(machine, host).ok());
        plan.settings = settings.or(plan.settings.take());
        let Some(boot) = &mut plan.spec.boot else { return };
        let set = plan.settings.as_ref().and_then(|settings| settings.boot.files.as_ref());
        if let (Some(reference), Some(set), Some(public_key)) = (&mut boot.files, set, asks_with)
            && reference.name == set.reference.name
            && reference.sealed_for.as_ref() != asks_with
        {
            (reference.sealed_for, reference.sealed_key) =
                (Some(public_key.clone()), set.key.seal_for(public_key));
        }
    }

    /// The `nodeStatusUpdateFrequency` of the node's revision, which holds while the NodeConfig sets none.
    fn own_frequency(&self, spec: &NodeStateSpec, machine: &Machine) -> Option<String> {
        if sections::has_timing(spec, machine, self.timing) {
            return None;
        }
        let assignment = spec.assignment.as_ref()?;
        let revision = assignment
            .offer
            .as_ref()
            .map(|offer| &offer.revision)
            .or(assignment.given().map(|given| &given.revision))?;

        self.scene.library.get(&revision.id)?.kubelet().ok()?.node_status_update_frequency
    }

    /// A NodeState exists only while it has something to say.
    fn needs_state(&self, spec: &NodeStateSpec, machine: &Machine) -> bool {
        if Section::WITH_REBOOT.iter().any(|section| section.revision_in(spec).is_some())
            || spec.permit.is_some()
        {
            return true;
        }
        let Some(assignment) = &spec.assignment else { return false };
        // Without the record, a node that has joined would be given the stable revision again, and never the target.
        let is_on_its_way = assignment.given().map(|given| &given.revision.id).is_some_and(|id| {
            !self.rollout.is_stable(id) || !id.is_empty() && *id != self.rollout.target.id
        });
        // If a custom pool is deleted, its nodes fall into `worker`. Only the pool's name in their
        // NodeState then keeps them from taking the settings of `worker`.
        let worker = self.scene.fleet.pools.get(WORKER);
        let needs_pool_on_record = ![MASTER, WORKER, NO_POOL].contains(&&*assignment.pool.0)
            && worker.is_some_and(|worker| !worker.rollout().target.id.is_empty());
        let is_in_turn = machine.state.is_some() && machine.claim.is_some();
        !assignment.labels.is_empty() || needs_pool_on_record || is_on_its_way || is_in_turn
    }
}
