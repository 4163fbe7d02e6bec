//! What a policy's webhook is told. Each notice goes with the write that it tells of, so it is sent once.

use super::promote;
use crate::api::{PoolRolloutSpec, RevisionOutcome, RolloutStage};
use crate::message::shorten;
use crate::model::effect::Effect;
use crate::model::fleet::Pool;

/// `None` if the pool's policy has no webhook.
pub fn notice(pool: &Pool, event: &str, what: &str) -> Option<Effect> {
    let text = format!("nodesmith: pool {}: {event}: {}", as_text(pool.name), as_text(what));
    Some(Effect::Notify { secret: pool.policy.rules.webhook.clone()?, text })
}

/// Within backticks, Mattermost reads neither Markdown nor mentions. Slack needs these three escaped too.
fn as_text(text: &str) -> String {
    let line = shorten(text, 2000).replace('`', "'").replace(char::is_control, " ");
    format!("`{}`", line.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}

/// Of the pool's record going to `next`.
pub fn of_record(pool: &Pool, next: &PoolRolloutSpec) -> Vec<Effect> {
    let (stored, mut all) = (pool.rollout(), Vec::new());
    for entry in &next.history {
        let known = stored.entry(entry.revision.number).and_then(|entry| entry.failure.as_ref());
        if let Some(failure) = entry.failure.as_ref().filter(|failure| known != Some(failure)) {
            let of_it = PoolRolloutSpec { target: entry.revision.clone(), ..next.clone() };
            all.push(("failed", promote::describe_failure(&of_it, failure)));
        }
    }
    let number = next.target.number;
    all.extend(match (stored.stage, next.stage) {
        (_, RolloutStage::RollingBack) if next.target != stored.target => {
            Some(("started", format!("going back to revision {number}")))
        }
        _ if next.target != stored.target => Some(("started", next.describe_target())),
        (RolloutStage::RollingBack, RolloutStage::Stable) => {
            Some(("done", format!("back at revision {number}")))
        }
        (before, RolloutStage::Stable) if before != RolloutStage::Stable => {
            Some(("done", next.describe_target()))
        }
        _ => None,
    });
    for round in &next.reboots {
        let known = stored
            .reboots
            .iter()
            .rfind(|known| (&known.time, known.cause) == (&round.time, round.cause));
        if known.is_none_or(|known| known.canaries.is_empty()) && !round.canaries.is_empty() {
            all.push(("started", round.describe()));
        }
        if known.is_some_and(|known| known.outcome != round.outcome) {
            all.extend(
                round
                    .failure
                    .iter()
                    .map(|failure| ("failed", promote::reboots::describe_failure(failure))),
            );
            all.extend(
                (round.outcome == RevisionOutcome::Succeeded).then(|| ("done", round.describe())),
            );
        }
    }
    all.into_iter().filter_map(|(event, what)| notice(pool, event, &what)).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_message_cannot_mention_or_link() {
        assert_eq!(
            super::as_text("a` @all <!here>\n[b](c) &"),
            "`a' @all &lt;!here&gt; [b](c) &amp;`"
        );
    }
}
