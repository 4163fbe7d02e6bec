//! Holds kured's lock for as long as any node has a claim, so that the two never take a node each.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::message::shorten;
use crate::model::effect::Effect;
use crate::model::kured::{Holder, Lock};
use crate::model::outcome::Outcome;
use crate::model::wait::{Wait, WaitReason};
use crate::plan::scene::Scene;

/// The lock is read, not watched.
const POLL: SignedDuration = SignedDuration::from_secs(10);

/// A node starts only once the lock has been read back as ours.
pub fn check(lock: Option<&Lock>, scene: &Scene) -> Result<(), Wait> {
    let now = scene.now;
    let (message, until) = match lock.map(|lock| lock.holder(now)) {
        None | Some(Holder::Us) => return Ok(()),
        Some(Holder::Nobody) => ("kured's lock is being taken".into(), now + POLL / 10),
        // kured's manual has people pause it with the name `manual`.
        Some(Holder::Other(node)) if node != "manual" && scene.fleet.machine(&node).is_none() => {
            let key = lock.map_or("", |lock| &lock.annotation);
            let message = format!(
                "kured's lock is held for {}, and there is no such Node; remove the annotation {key} from kured's DaemonSet",
                shorten(&node, 253)
            );
            return Err(Wait::held(WaitReason::KuredLockAbandoned, message).until(now + POLL));
        }
        Some(Holder::Other(node)) => (format!("kured holds its lock for {node}"), now + POLL),
    };
    Err(Wait { until: Some(until), ..Wait::in_progress(WaitReason::WaitingForKured, message) })
}

/// Takes the lock while a node needs it, and gives it back afterwards.
pub fn keep(lock: &Lock, is_needed: bool, now: Timestamp, outcome: &mut Outcome) {
    let next = match (lock.holder(now), is_needed) {
        (Holder::Nobody, true) => Some(lock.taken(now)),
        (Holder::Us, false) => None,
        _ => return,
    };
    let (daemon_set, annotation) = (lock.daemon_set.clone(), lock.annotation.clone());
    outcome.change(vec![Effect::SetKuredLock { daemon_set, annotation, lock: next }]);
}
