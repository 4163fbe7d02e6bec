//! The one transition function of a disruption. `docs/rollout.md` draws it.

use crate::api::SectionState;
use crate::model::claim::Phase;

/// What is seen of a node that has a claim. All of it is about the claim's section.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    /// What the host reports for the present revision.
    pub status: Option<SectionState>,
    /// Whether the NodeState holds a permit for the present revision.
    pub is_permitted: bool,
    pub has_applier: bool,
    /// Whether there is, or is about to be, a section for the host to report on.
    pub has_section: bool,
    /// Whether the change needs a drain, and the node is not cordoned.
    pub lacks_cordon: bool,
    pub is_ready: bool,
    /// Whether the Node's status is from the boot that the host reports.
    pub is_in_reported_boot: bool,
    /// Whether the Node's status is from a later boot than the permit, which cannot be a trial.
    pub has_rebooted: bool,
    pub is_overdue: bool,
    /// Whether the host may yet reboot by itself, into its earlier arguments.
    pub is_on_trial: bool,
    /// Whether it has done so, and that is on record, so that no other node tries the change.
    pub has_fallen_back: bool,
    /// Whether the node has yet to stay healthy for as long as a policy asks.
    pub must_soak: bool,
    /// Whether its drain has outlasted a policy's limit.
    pub is_out_of_time: bool,
    /// Whether this is a reboot, after which a change of the kubelet needs the node empty too.
    pub has_kubelet_next: bool,
    /// What the gates say: all of them, or for a node that is draining, those that stop a drain.
    pub gates: Gates,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gates {
    Open,
    /// They are about to open, so the node is not put back to work in between.
    Shortly,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Stay,
    /// Enters `Draining` with a new start, and cordons the node if its change needs a drain.
    Start,
    /// Evicts pods, and once none is left, enters `Permitted` and gives the permit.
    Drain,
    Enter(Phase),
    /// Enters `Verifying`, and cordons the node again.
    Cordon,
    /// Enters `Draining` for the kubelet's change, with the cordon still on.
    GoOnToKubelet,
    /// Ends the claim, and lifts our cordon.
    Release,
    /// The same, and has the node go behind the others.
    GiveWay,
}

/// Every step but `Stay` and `Drain` first takes the permit away, in a write that fails if the
/// host's status is newer than `facts`. So a step never rests on a status that is out of date.
pub fn next(phase: Phase, facts: Facts) -> Step {
    use SectionState::{Applied, Applying, Failed, Pending, Unsupported};
    let enter = |next| if next == phase { Step::Stay } else { Step::Enter(next) };
    let when_open = |step| match facts.gates {
        Gates::Open => step,
        Gates::Shortly => Step::Stay,
        Gates::Closed => Step::Release,
    };
    let is_back = facts.is_ready && facts.is_in_reported_boot && !facts.is_on_trial;
    let will_report = facts.has_applier && facts.has_section;
    match (phase, facts.status) {
        (Phase::Reserved, _) if facts.gates == Gates::Open => Step::Start,
        (Phase::Reserved, _) => Step::Release,

        (Phase::Draining, Some(Pending)) if facts.is_out_of_time => Step::GiveWay,
        (Phase::Draining, Some(Pending)) if facts.lacks_cordon => when_open(Step::Start),
        (Phase::Draining, Some(Pending)) => when_open(Step::Drain),
        (Phase::Draining, None | Some(Applying)) if will_report => Step::Stay,
        (Phase::Draining, None | Some(Applying)) => Step::Release,

        (Phase::Permitted, Some(Pending | Applying))
            if facts.is_permitted && facts.has_applier && !facts.lacks_cordon =>
        {
            Step::Stay
        }

        (_, Some(_)) if facts.is_on_trial && facts.lacks_cordon => Step::Cordon,
        (_, Some(Failed)) if facts.has_fallen_back && is_back => Step::Release,
        (_, Some(Failed)) if facts.has_applier => enter(Phase::Failed),
        (_, Some(Failed)) => Step::Release,
        (Phase::Soaking, Some(Applied)) if facts.must_soak => Step::Stay,
        (_, Some(Applied | Unsupported | Pending)) if !is_back => enter(Phase::Verifying),
        (_, Some(Applied)) if facts.must_soak && phase.may_have_acted() => enter(Phase::Soaking),
        (_, Some(Applied)) if facts.has_kubelet_next => Step::GoOnToKubelet,
        (_, Some(Applied | Unsupported)) => Step::Release,
        // Pods may have come since the last drain, so each try has a drain of its own.
        (_, Some(Pending)) if facts.gates == Gates::Shortly => enter(Phase::Verifying),
        (_, Some(Pending)) => when_open(Step::Start),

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
                for bits in 0..8192 {
                    let bit = |at: u32| bits >> at & 1 == 1;
                    let facts = Facts {
                        status,
                        gates,
                        is_permitted: bit(0),
                        has_applier: bit(1),
                        has_section: bit(2),
                        lacks_cordon: bit(3),
                        is_ready: bit(4),
                        is_in_reported_boot: bit(5),
                        has_rebooted: bit(6),
                        is_overdue: bit(7),
                        is_on_trial: bit(8),
                        has_fallen_back: bit(9),
                        must_soak: bit(10),
                        is_out_of_time: bit(11),
                        has_kubelet_next: bit(12),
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
    fn the_manual_draws_every_phase() {
        let manual = include_str!("../../../docs/rollout.md");
        let diagram = manual.split("stateDiagram").nth(1).unwrap().split("```").next().unwrap();
        for phase in PHASES {
            assert!(diagram.contains(&format!("--> {phase:?}")), "{phase:?}");
        }
    }
}
