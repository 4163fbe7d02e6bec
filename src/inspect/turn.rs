//! A node's part in a rollout, in one sentence.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::api::{PoolProgress, RolloutFailure, UnhealthyNode};
use crate::model::claim::Phase;
use crate::model::fleet::Machine;
use crate::model::policy::{Rules, Watch};
use crate::model::world::Settings;

/// The operator takes a moment to write its verdict, and this machine's clock may be ahead.
const GRACE: SignedDuration = SignedDuration::from_secs(30);

/// `None` if it is not the node's turn, and nobody is watching it.
pub fn describe(
    machine: &Machine,
    rules: &Rules,
    record: Option<&PoolProgress>,
    settings: &Settings,
    now: Timestamp,
) -> Option<String> {
    let watch = record
        .and_then(|record| Watch::of(machine.name(), record))
        .map(|watch| describe_watch(watch, now));
    let Some(claim) = &machine.claim else { return watch };
    let what = match claim.phase {
        Phase::Reserved => "its turn is about to start",
        Phase::Draining if claim.impact().drains() => "it is being drained",
        Phase::Draining => "it is about to restart a component",
        Phase::Permitted if claim.impact().reboots() => "it is rebooting",
        Phase::Permitted => "it is restarting a component",
        Phase::Verifying if watch.is_some() && machine.node.health.is_ready => return watch,
        Phase::Verifying => "its host has finished, and its Node is not yet Ready and healthy",
        Phase::Soaking if watch.is_some() => return watch,
        Phase::Soaking => "it is back at work, and its health is being checked",
        Phase::Failed => {
            &format!("its change has failed: {}", claim.fault.as_deref().unwrap_or("see below"))
        }
        Phase::Unconfirmed => "its host has not said whether it had begun its change",
    };
    let since = claim.since.map(|time| format!(" (since {time:.0})")).unwrap_or_default();
    let limit = match (claim.end_of_drain(rules), claim.phase) {
        (Some(end), _) => ("the drain is given up at", Some(end)),
        (_, Phase::Draining) => {
            ("unless a pod is being left to finish, it times out at", claim.deadline(settings))
        }
        (_, phase) => {
            ("it times out at", claim.deadline(settings).filter(|_| phase != Phase::Failed))
        }
    };
    let can_be_stopped = matches!(claim.phase, Phase::Reserved | Phase::Draining);
    let closing = rules.schedule.closing(now).filter(|_| can_be_stopped);
    let ends = [limit, ("its window closes at", closing)].into_iter();
    let ends = ends.filter_map(|(words, time)| Some(format!("; {words} {:.0}", time?)));
    Some(format!("{what}{since}{}", String::from_iter(ends)))
}

fn describe_watch(watch: Watch, now: Timestamp) -> String {
    match watch {
        Watch::Soaking(end) | Watch::Canary(end) if now.duration_since(end) > GRACE => {
            format!("the operator was to judge its health at {end}, and has yet to do so")
        }
        Watch::Failed(RolloutFailure { revision, message, .. }) => {
            format!("revision {revision} has failed on it: {message}")
        }
        Watch::Unhealthy(UnhealthyNode { message, fails_at, .. }) => {
            format!(
                "it is not healthy: {message}; if that lasts until {}, its change has failed",
                fails_at.0
            )
        }
        Watch::Soaking(until) => format!("it is back at work, and must stay healthy until {until}"),
        Watch::Canary(until) => format!("it is a canary, and must stay healthy until {until}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_end_that_has_long_passed_is_not_given_as_one_to_come() {
        let [end, just_after, long_after] =
            [2, 3, 60].map(|second| Timestamp::from_second(second).unwrap());
        assert_eq!(
            [just_after, long_after].map(|now| describe_watch(Watch::Canary(end), now)),
            [
                "it is a canary, and must stay healthy until 1970-01-01T00:00:02Z",
                "the operator was to judge its health at 1970-01-01T00:00:02Z, and has yet to do so"
            ]
        );
    }
}
