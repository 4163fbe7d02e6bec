//! The one transition function of a disruption. `docs/rollout.md` draws it.

use crate::api::{Section, SectionState};
use crate::model::claim::Phase;

/// What is seen of a node that has a claim. All of it is about the claim's section.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    /// What the host reports for the present revision.
    pub status: Option<SectionState>,
    /// Whether the NodeState holds a permit for the present revision.
    pub is_permitted: bool,
    /// Whether the host has let that permit's time pass without beginning.
    pub has_permit_run_out: bool,
    pub has_applier: bool,
    /// Whether there is, or is about to be, a section for the host to report on.
    pub has_section: bool,
    /// Whether the change needs a drain, and the node is not cordoned.
    pub lacks_cordon: bool,
    /// Whether the Node is Ready in the boot that the host reports.
    pub is_ready: bool,
    /// Whether the Node's status is from a later boot than the permit, which cannot be a trial.
    pub has_rebooted: bool,
    pub is_overdue: bool,
    /// Whether the host may yet undo its change by itself.
    pub is_on_trial: bool,
    pub health: Recovery,
    /// Whether the change mends the node, which then need not be Ready.
    pub is_repair: bool,
    /// Whether its drain has outlasted a policy's limit.
    pub is_out_of_time: bool,
    /// Another section of the same turn, which may have its permit now.
    pub next_section: Option<Section>,
    /// What the gates say: all of them, or for a node that is draining, those that stop a drain.
    pub gates: Gates,
}

/// How far the node has come back from its change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Recovery {
    Broken,
    /// It is not finished, not healthy, or silent.
    InDoubt,
    Healthy,
    /// It has stayed healthy for as long as its policy asks.
    Soaked,
}

/// What the gates say of a node that has a claim.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gates {
    Open,
    /// They are about to open, so the node is not put back to work in between.
    Shortly,
    Closed,
}

/// What is done for a node that has a claim.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Stay,
    /// Gives the permit more time.
    Renew,
    /// Enters `Failed` with the cause, and cordons a node that must take no pods.
    Fail,
    /// Enters `Draining` with a new start, and cordons the node if its change needs a drain.
    Start,
    /// Evicts pods, and once none is left, enters `Permitted` and gives the permit.
    Drain,
    Enter(Phase),
    /// Enters `Verifying`, and cordons the node again.
    Cordon,
    /// Enters `Draining` for another section of the same turn, with the cordon still on.
    GoOn(Section),
    /// Ends the claim, and lifts our cordon.
    Release,
    /// The same, and has the node go behind the others.
    GiveWay,
}

/// Every step but `Stay`, `Renew` and `Drain` first takes the permit away, in a write that fails if the
/// host's status is newer than `facts`. So a step never rests on a status that is out of date.
pub fn next(phase: Phase, facts: Facts) -> Step {
    use SectionState::{Applied, Applying, Failed, Pending, Unsupported};
    let enter = |next| if next == phase { Step::Stay } else { Step::Enter(next) };
    let when_open = |step| match facts.gates {
        Gates::Open => step,
        Gates::Shortly => Step::Stay,
        Gates::Closed => Step::Release,
    };
    let is_back = facts.is_ready && !facts.is_on_trial;
    let will_report = facts.has_applier && facts.has_section;
    match (phase, facts.status) {
        (Phase::Reserved, _) if facts.gates == Gates::Open => Step::Start,
        (Phase::Reserved, _) => Step::Release,

        (Phase::Draining, Some(Pending)) if facts.is_out_of_time => Step::GiveWay,
        (_, Some(Pending))
            if let (Some(section), false, false) =
                (facts.next_section, facts.gates == Gates::Open, facts.is_permitted) =>
        {
            Step::GoOn(section)
        }
        (Phase::Draining, Some(Pending)) if facts.lacks_cordon => when_open(Step::Start),
        (Phase::Draining, Some(Pending)) => when_open(Step::Drain),
        (Phase::Draining, None | Some(Applying)) if will_report => Step::Stay,
        (Phase::Draining, None | Some(Applying)) => Step::Release,

        (Phase::Permitted, Some(Pending | Applying))
            if facts.is_permitted && facts.has_applier && !facts.lacks_cordon =>
        {
            if facts.has_permit_run_out { Step::Renew } else { Step::Stay }
        }
        (_, Some(_)) if facts.is_on_trial && facts.lacks_cordon => Step::Cordon,
        // Pods may have come since the last drain, so each try has a drain of its own.
        (_, Some(Pending)) if facts.gates == Gates::Open && (facts.is_repair || facts.is_ready) => {
            Step::Start
        }
        (_, Some(Applied)) if let Some(section) = facts.next_section => Step::GoOn(section),

        (_, Some(Failed)) if !facts.has_applier => Step::Release,
        (_, Some(Failed)) => Step::Fail,
        (_, Some(Applied)) if facts.health == Recovery::Broken => Step::Fail,
        (Phase::Failed | Phase::Soaking, Some(Applied)) if facts.health == Recovery::InDoubt => {
            Step::Stay
        }
        (_, Some(Applied | Unsupported | Pending)) if !is_back => enter(Phase::Verifying),
        (_, Some(Applied | Unsupported)) => match facts.health {
            Recovery::Soaked => Step::Release,
            Recovery::Healthy => enter(Phase::Soaking),
            Recovery::Broken | Recovery::InDoubt => enter(Phase::Verifying),
        },
        (_, Some(Pending)) if facts.gates == Gates::Shortly => enter(Phase::Verifying),
        (_, Some(Pending)) => Step::Release,

        // No host will speak, so only the Node can show that it is not going down.
        (Phase::Unconfirmed, None | Some(Applying))
            if !will_report && facts.is_ready && (facts.has_rebooted || facts.is_overdue) =>
        {
            Step::Release
        }
        (_, None | Some(Applying)) => enter(Phase::Unconfirmed),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PHASES: [Phase; 7] = [
        Phase::Reserved,
        Phase::Draining,
        Phase::Permitted,
        Phase::Verifying,
        Phase::Soaking,
        Phase::Failed,
        Phase::Unconfirmed,
    ];

    fn every_case() -> Vec<(Phase, Facts)> {
        use SectionState::*;
        let statuses = [Pending, Applying, Applied, Failed, Unsupported].map(Some);
        let mut all = Vec::new();
        for status in statuses.into_iter().chain([None]) {
            for gates in [Gates::Open, Gates::Shortly, Gates::Closed] {
                for bits in 0..1 << 14 {
                    let bit = |at: u32| bits >> at & 1 == 1;
                    let facts = Facts {
                        status,
                        gates,
                        is_permitted: bit(0),
                        has_applier: bit(1),
                        has_section: bit(2),
                        lacks_cordon: bit(3),
                        is_ready: bit(4),
                        has_permit_run_out: bit(5),
                        has_rebooted: bit(6),
                        is_overdue: bit(7),
                        is_on_trial: bit(8),
                        is_repair: bit(9),
                        is_out_of_time: bit(10),
                        next_section: bit(11).then_some(Section::Kubelet),
                        health: [
                            Recovery::Broken,
                            Recovery::InDoubt,
                            Recovery::Healthy,
                            Recovery::Soaked,
                        ][bits >> 12],
                    };
                    all.extend(PHASES.map(|phase| (phase, facts)));
                }
            }
        }
        all
    }

    #[test]
    fn a_permit_follows_only_an_unbroken_drain_through_open_gates() {
        for (phase, facts) in every_case() {
            let may_permit = phase == Phase::Draining
                && facts.status == Some(SectionState::Pending)
                && facts.gates == Gates::Open
                && !facts.is_out_of_time
                && !facts.lacks_cordon;
            assert_eq!(next(phase, facts) == Step::Drain, may_permit, "{phase:?} {facts:?}");
        }
    }

    #[test]
    fn a_host_that_may_be_going_down_is_freed_only_by_a_new_boot_or_the_time_limit() {
        for (phase, facts) in every_case() {
            let is_silent = matches!(facts.status, None | Some(SectionState::Applying));
            let is_freed = matches!(next(phase, facts), Step::Release | Step::Start);
            if phase.may_have_acted() && is_silent && is_freed {
                let is_up = facts.is_ready && (facts.has_rebooted || facts.is_overdue);
                assert!(is_up && phase == Phase::Unconfirmed, "{phase:?} {facts:?}");
            }
        }
    }

    #[test]
    fn a_host_that_may_fall_back_takes_no_pods() {
        for (phase, facts) in every_case() {
            let has_answered = facts.has_applier && facts.status.is_some() && facts.has_section;
            if facts.is_on_trial && has_answered && phase.may_have_acted() {
                assert!(
                    ![Step::Release, Step::Enter(Phase::Soaking)].contains(&next(phase, facts)),
                    "{phase:?} {facts:?}"
                );
            }
        }
    }

    #[test]
    fn a_node_that_is_not_healthy_after_its_change_is_not_put_back_to_work() {
        for (phase, facts) in every_case() {
            if facts.status == Some(SectionState::Applied)
                && matches!(facts.health, Recovery::Broken | Recovery::InDoubt)
                && phase.may_have_acted()
            {
                assert!(
                    ![Step::Release, Step::Enter(Phase::Soaking)].contains(&next(phase, facts)),
                    "{phase:?} {facts:?}"
                );
            }
        }
    }

    #[test]
    fn the_manual_draws_every_phase() {
        let manual = include_str!("../../../docs/rollout.md");
        let diagram = manual.split("stateDiagram").nth(1).unwrap().split("```").next().unwrap();
        for phase in PHASES {
            assert!(diagram.contains(&format!("--> {phase:?}")), "{phase:?}");
        }
    }
}
