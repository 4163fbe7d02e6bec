//! What must hold for one write to a Node, one reboot or one status.

use super::{Invariants, Violation, claim_of, require, state_in};
use crate::api::{Section, SectionState};
use crate::execute::replica::stored;
use crate::model::claim::Phase;
use crate::model::object::find;
use crate::model::views::NodeView;
use crate::model::world::World;
use crate::simulation::api::Store;
use crate::simulation::events::Wishes;
use crate::simulation::host::{OWN_FILE, SWAPPINESS};
use crate::simulation::node::{Node, STARTUP_TAINT};
use crate::simulation::scenario::Pool;
use crate::syntax::duration;

impl Invariants {
    pub(super) fn check_node_write(
        &mut self,
        at: usize,
        node: &Node,
        [old, new]: [&NodeView; 2],
        pass_began: usize,
    ) -> Result<(), Violation> {
        let (history, name) = (&mut self.nodes[at], || node.name.clone());
        // A node that joins gets the stable revision, whatever holds its pool.
        let is_joining = old.has_taint(STARTUP_TAINT);
        if old.health.is_cordoned && !new.health.is_cordoned {
            history.is_drained = false;
            require(!history.has_cordon_by_hand, "an administrator's cordon stays", name)?;
            let is_down = node.is_rebooting_for_us && !history.was_deleted;
            require(!is_down, "a node that is down for us keeps its cordon", name)?;
            let may_fall_back = node.host.look().is_in_trial_boot() && !history.was_deleted;
            require(!may_fall_back, "a node on trial keeps its cordon", name)?;
        }
        let [old, new] = [old, new].map(|node| claim_of(Some(node)).map(|claim| claim.phase));
        let starts = (old, new) == (Some(Phase::Reserved), Some(Phase::Draining)) && !is_joining;
        let is_paused =
            self.paused_since[node.pool as usize].is_some_and(|since| since < pass_began);
        require(
            !(starts && is_paused && !history.has_moved),
            "no node of a paused pool starts",
            name,
        )
    }

    /// For a node whose start-up taint is lifted by a pass that knew of every wish.
    pub(super) fn check_tuned(
        &self,
        node: &Node,
        wishes: &Wishes,
        store: &Store,
    ) -> Result<(), Violation> {
        let (host, (arguments, swappiness)) =
            (node.host.look(), wishes.tunings[node.pool as usize]);
        // A new node gets the pool's stable revision, which is what was wished for once all has spread.
        let rollout = find(stored(&store.replica.world.rollouts), node.pool.name())
            .and_then(|one| one.0.as_ref().ok());
        let has_stable = rollout.is_some_and(|one| {
            one.spec.stable.as_ref().is_some_and(|stable| !stable.id.is_empty())
                || one
                    .spec
                    .left_out
                    .iter()
                    .any(|edit| edit.reason == crate::api::LeftOutReason::Undone)
        });
        let state = store.state(&node.name);
        let given = state
            .and_then(|state| state.spec.boot.as_ref())
            .map(|boot| boot.kernel_arguments.join(" "));
        let is_tuned = match has_stable {
            true => host.arguments() == given.unwrap_or_default(),
            false => {
                arguments.is_empty()
                    || host.arguments() == arguments
                        && (swappiness.is_none() || host.files[SWAPPINESS] != "60")
            }
        };
        let has_no_tuning = store.replica.world.has_applier.required() != Ok(&true)
            || self.budgets[node.pool as usize] == usize::MAX;
        require(has_no_tuning || is_tuned, "a new node is tainted until it is tuned", || {
            node.name.clone()
        })
    }

    pub(super) fn check_reboot(
        &mut self,
        at: usize,
        node: &Node,
        store: &Store,
    ) -> Result<(), Violation> {
        let history = &mut self.nodes[at];
        let pins_cpus = node.host.look().pins_cpus();
        let is_unchanged = std::mem::replace(&mut history.pins_cpus, pins_cpus) == pins_cpus;
        require(
            is_unchanged
                || history.has_clean_permit
                || node.has_taken_back_a_change()
                || node.has_fallen_back(),
            "a new CPU policy follows a drain",
            || node.name.clone(),
        )?;
        if std::mem::replace(&mut history.reboots, node.reboots_for_us) == node.reboots_for_us {
            return Ok(());
        }
        let (host, name) = (node.host.look(), || node.name.clone());
        require(
            std::mem::take(&mut history.has_clean_permit),
            "every reboot follows a drain of its own",
            name,
        )?;
        let has_other_file = host.booted_file.as_ref() != host.files.get(OWN_FILE);
        let permit = store.state(&node.name).and_then(|state| state.spec.permit.as_ref());
        if permit.is_some_and(|permit| permit.section == Section::Reboot) {
            let left = history.requests.checked_sub(1).inspect(|left| history.requests = *left);
            return require(left.is_some(), "a request gives one reboot", name);
        }
        let wanted = store.state(&node.name).and_then(|state| state.spec.boot.as_ref());
        let is_wanted =
            wanted.is_some_and(|boot| boot.kernel_arguments.join(" ") == host.next_arguments());
        require(is_wanted, "a host reboots into the arguments of its NodeState", name)?;
        require(
            host.arguments() != host.next_arguments() || has_other_file,
            "a reboot changes something",
            name,
        )
    }
}

/// Of the statuses that the applier has just written.
pub(super) fn check_statuses(node: &Node, store: &Store, before: &World) -> Result<(), Violation> {
    let (host, Some(state)) = (node.host.look(), store.state(&node.name)) else { return Ok(()) };
    let old = state_in(before, &node.name);
    let is_new = |section: &Section| {
        section.state(state) == Some(SectionState::Applied)
            && old.and_then(|old| section.status(old)) != section.status(state)
    };
    for section in Section::WITH_REBOOT.into_iter().filter(is_new) {
        let spec = &state.spec;
        let runs =
            |seconds: Option<i64>| host.timing() == [seconds.unwrap_or(node.original_timing); 2];
        let is_true = match section {
            Section::Boot => {
                spec.boot.as_ref().unwrap().kernel_arguments.join(" ") == host.arguments()
            }
            Section::Runtime => {
                let set = spec.runtime.as_ref().unwrap().sysctl.first();
                host.files[SWAPPINESS] == set.map_or("60", |setting| &setting.value)
            }
            Section::Kubelet => {
                node.pool == Pool::Master
                    || runs(
                        spec.kubelet.as_ref().unwrap().node_lease_duration_seconds.map(i64::from),
                    )
            }
            Section::Reboot => {
                spec.reboot.as_ref().unwrap().boot_id != Some(host.boots.to_string())
            }
            Section::ControlPlane => {
                let grace = spec.control_plane.as_ref().unwrap().node_monitor_grace_period.as_ref();
                node.pool != Pool::Master
                    || runs(grace.map(|text| duration::parse(text).unwrap().as_secs() as i64))
            }
        };
        require(is_true, "Applied means in effect", || format!("{section:?} of {}", node.name))?;
    }
    Ok(())
}
