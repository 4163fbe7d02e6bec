//! `restrictions.maxLabelLoss`: which nodes are about to lose which labels, and which of them may.
//!
//! One node cannot tell whether its loss is one of a thousand. So each loss waits until the brake has
//! counted it among the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use tokio::time::Instant;

use super::edits::Edits;
use super::plan::Plan;
use super::ruleset::RuleSet;
use crate::model::views::NodeView;
use crate::rules::Origin;

/// An administrator's. It lists the labels that this node may lose.
pub const ALLOW_ANNOTATION: &str = "nodesmith.io/allow-label-loss";
/// After the tracking prefix. It lists the labels that the node keeps only because of the limit.
pub const HELD_ANNOTATION: &str = "held-labels";
/// Losses that come closer together than this are one change.
const QUIET: Duration = Duration::from_secs(3);
/// Agents take up a wrong config one by one, so earlier losses count for this long.
const MEMORY: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum LossLimit {
    Nodes(usize),
    Percent(u8),
}

impl TryFrom<String> for LossLimit {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let limit = match text.strip_suffix('%') {
            Some(number) => {
                number.trim().parse().ok().filter(|percent| *percent <= 100).map(Self::Percent)
            }
            None => text.trim().parse().ok().map(Self::Nodes),
        };
        limit.ok_or_else(|| {
            format!("{text:?} is neither a number of nodes such as 5 nor a percentage such as 10%")
        })
    }
}

impl LossLimit {
    pub fn of(self, nodes: usize) -> usize {
        match self {
            Self::Nodes(count) => count,
            Self::Percent(percent) => nodes * usize::from(percent) / 100,
        }
    }
}

/// By label and node.
#[derive(Default)]
pub struct Losses {
    all: BTreeMap<String, BTreeMap<String, Loss>>,
    /// The limit under which the held ones were held.
    limit: Option<LossLimit>,
}

#[derive(Clone)]
struct Loss {
    before: String,
    after: Option<String>,
    state: State,
    since: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Waiting,
    Held,
    /// It counts against the limit if a pod selects on the label.
    Allowed {
        counts: bool,
    },
}

/// What the brake has decided.
#[derive(Default)]
pub struct Decision {
    /// The nodes to evaluate again.
    pub nodes: BTreeSet<String>,
    /// By label.
    pub held: BTreeMap<String, Vec<String>>,
    pub wait: Option<Duration>,
}

impl Losses {
    /// Notes the losses in `plan`, and takes out of it those that are not allowed. Says whether there is news.
    pub fn restrain(
        &mut self,
        node: &NodeView,
        plan: &mut Plan,
        rules: &RuleSet,
        now: Instant,
    ) -> bool {
        let (name, mark) = (node.name(), [&rules.tracking.prefix, HELD_ANNOTATION].concat());
        let is_on = rules.config.restrictions.max_label_loss.is_some();
        let lists = |annotation: &str, key: &str| {
            node.annotation(annotation)
                .is_some_and(|list| list.split(',').any(|one| one.trim() == key))
        };
        let lost = plan
            .edits
            .labels
            .iter()
            .filter(|_| is_on)
            .filter_map(|(key, after)| Some((key.clone(), (node.label(key)?, after.clone()))));
        let (mut lost, mut has_news) = (BTreeMap::from_iter(lost), false);
        // Another instance's labels are none of our business.
        let is_addressed = is_on
            && lost
                .keys()
                .chain(plan.outputs.labels.keys())
                .any(|key| lists(ALLOW_ANNOTATION, key));
        lost.retain(|key, _| !lists(ALLOW_ANNOTATION, key));
        for (key, nodes) in &mut self.all {
            let is_over = nodes.get(name).is_some_and(|loss| match (lost.get(key), loss.state) {
                (Some(_), State::Held) => false,
                (Some((before, after)), _) => (*before, after) != (&loss.before, &loss.after),
                (None, State::Allowed { .. }) => node.label(key) == Some(&loss.before),
                (None, _) => true,
            });
            has_news |= is_over && nodes.remove(name).is_some();
        }
        let (mut kept, mut held) = (Vec::new(), Vec::new());
        for (key, (before, after)) in lost {
            let loss =
                self.all.entry(key.clone()).or_default().entry(name.into()).or_insert_with(|| {
                    has_news = true;
                    // An earlier leader may have held it.
                    let state = if lists(&mark, &key) { State::Held } else { State::Waiting };
                    Loss { before: before.into(), after, state, since: now }
                });
            held.extend((loss.state == State::Held).then(|| key.clone()));
            kept.extend(
                (!matches!(loss.state, State::Allowed { .. }))
                    .then(|| (key, (before.to_owned(), Origin::NodeFeature(0)))),
            );
        }
        if !kept.is_empty() {
            Arc::make_mut(&mut plan.outputs).labels.extend(kept);
            plan.edits = Edits::between(node, &plan.outputs, &rules.tracking);
        }
        let held = Some(held.join(",")).filter(|list| !list.is_empty());
        if node.annotation(&mark) != held.as_deref() {
            plan.edits.annotations.insert(mark, held);
        }
        // It is good for the present loss alone, or it would let the next mistake through.
        plan.edits.annotations.extend(is_addressed.then(|| (ALLOW_ANNOTATION.into(), None)));
        has_news
    }

    /// Whether any loss is held or waits, and the labels of those that wait.
    pub fn open_labels(&self) -> (bool, BTreeSet<String>) {
        let with = |state| {
            self.all.iter().filter(move |(_, nodes)| nodes.values().any(|loss| loss.state == state))
        };
        (
            with(State::Held).chain(with(State::Waiting)).next().is_some(),
            with(State::Waiting).map(|(key, _)| key.clone()).collect(),
        )
    }

    /// Forgets the nodes that are gone, and the losses that are long past.
    pub fn tidy(&mut self, exists: impl Fn(&str) -> bool, now: Instant) {
        let is_past =
            |loss: &Loss| matches!(loss.state, State::Allowed { .. }) && now - loss.since > MEMORY;
        self.all
            .values_mut()
            .for_each(|nodes| nodes.retain(|node, loss| exists(node) && !is_past(loss)));
        self.all.retain(|_, nodes| !nodes.is_empty());
    }

    /// `is_felt` says whether a pod selects on a label with the first value and not with the second. It is
    /// `None` for a label that nobody has looked up yet.
    pub fn decide(
        &mut self,
        limit: LossLimit,
        fleet: usize,
        is_felt: impl Fn(&str, &str, Option<&str>) -> Option<bool>,
        now: Instant,
    ) -> Decision {
        let mut decision = Decision::default();
        let is_raised =
            self.limit.replace(limit).is_some_and(|before| before.of(fleet) < limit.of(fleet));
        for (key, nodes) in &mut self.all {
            let counts = |loss: &Loss| match loss.state {
                State::Allowed { counts } => Some(counts),
                // The pod that selects on it may be gone only for a moment.
                State::Held => Some(true),
                State::Waiting => is_felt(key, &loss.before, loss.after.as_deref()),
            };
            // While a mistake is being put right node by node, the last few must not slip through.
            let stays_held = !is_raised && nodes.values().any(|loss| loss.state == State::Held);
            let is_over_limit = stays_held
                || nodes.values().filter(|loss| counts(loss) == Some(true)).count()
                    > limit.of(fleet);
            let latest = nodes
                .values()
                .filter(|loss| loss.state == State::Waiting)
                .map(|loss| loss.since)
                .max();
            let wait = latest.and_then(|latest| QUIET.checked_sub(now - latest));
            for (node, loss) in
                nodes.iter_mut().filter(|(_, loss)| !matches!(loss.state, State::Allowed { .. }))
            {
                let next = match counts(loss) {
                    Some(true) if is_over_limit => State::Held,
                    Some(counts) if !counts || wait.is_none() => State::Allowed { counts },
                    _ => loss.state,
                };
                if std::mem::replace(&mut loss.state, next) != next {
                    decision.nodes.insert(node.clone());
                }
                match next {
                    State::Held => decision.held.entry(key.clone()).or_default().push(node.clone()),
                    State::Waiting => {
                        decision.wait = Some(
                            QUIET.min(wait.unwrap_or_default()).min(decision.wait.unwrap_or(QUIET)),
                        )
                    }
                    State::Allowed { .. } => loss.since = now,
                }
            }
        }
        decision
    }
}
