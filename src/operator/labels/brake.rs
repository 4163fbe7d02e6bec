//! Decides on waiting losses of labels, by what pods select on, and reports those that it holds.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Namespace, NodeSelectorRequirement};
use kube::api::ListParams;
use tokio::time::Instant;

use super::Labeller;
use super::losses::{ALLOW_ANNOTATION, Decision};
use crate::cluster::request::{Result, send};
use crate::message::some_of;
use crate::model::object::ObjectId;
use crate::model::views::{Daemons, View, Workload};
use crate::operator::cache::changes_of;
use crate::operator::context::Context;
use crate::operator::events::Deduplicator;
use crate::operator::repeat;

/// While something is held, deleted Nodes are forgotten this often.
const RECHECK: Duration = Duration::from_secs(60);

pub async fn run(labeller: Arc<Labeller>) {
    let context = &labeller.context;
    let changes =
        vec![changes_of(labeller.losses_changed.subscribe()), changes_of(context.config.clone())];
    let events = Deduplicator::default();
    repeat::on_changes("brake", context, changes, || reconcile(&labeller, &events)).await;
}

async fn reconcile(labeller: &Labeller, events: &Deduplicator) -> Result<Option<Duration>> {
    let (context, nodes) = (&*labeller.context, &labeller.context.caches.nodes);
    let epoch = labeller.rule_set().await.epoch;
    labeller.losses.lock().tidy(|node| nodes.get(node).is_some(), Instant::now());
    let (is_open, waiting) = labeller.losses.lock().open_labels();
    let decision = match context.config().restrictions.max_label_loss.filter(|_| is_open) {
        None => Decision::default(),
        Some(limit) => {
            // Until a new rule has reached every node, its losses cannot be counted.
            let is_evaluated = |node: &str| {
                labeller
                    .records
                    .lock()
                    .get(node)
                    .is_some_and(|record| record.verdict.epoch == epoch)
            };
            if !nodes.store().state().iter().all(|node| is_evaluated(node.name())) {
                return Ok(Some(Duration::from_millis(500)));
            }
            let pods = pods_selecting_on(context, &waiting).await?;
            let is_felt = |key: &str, before: &str, after: Option<&str>| {
                waiting.contains(key).then(|| {
                    pods.as_ref()
                        .is_none_or(|pods| pods.iter().any(|pod| pod.loses(key, before, after)))
                })
            };
            labeller.losses.lock().decide(limit, nodes.store().len(), is_felt, Instant::now())
        }
    };
    for node in decision.nodes {
        labeller.records.lock().entry(node.clone()).and_modify(|record| record.unsettle());
        labeller.decided.lock().iter().for_each(|sender| _ = sender.unbounded_send(node.clone()));
    }
    labeller.metrics.held_losses.set(decision.held.values().map(Vec::len).sum::<usize>() as i64);
    let held = decision.held.iter().map(|(label, nodes)| {
        let message = format!(
            "{} nodes would lose the label {label}, which pods may select on; that is over restrictions.maxLabelLoss, so they \
             keep it: {}. Undo the change, raise the limit, or run: kubectl annotate nodes -l {label} {ALLOW_ANNOTATION}={label}",
            nodes.len(),
            some_of(nodes),
        );
        ObjectId::named::<Namespace>(&context.connection.namespace).warning("LabelLossHeld", &message)
    });
    events.publish_new(held.collect(), context).await?;
    Ok(decision.wait.or((!decision.held.is_empty()).then_some(RECHECK)))
}

/// One pod for each set of requirements. `None` without the right to list pods.
async fn pods_selecting_on(
    context: &Context,
    labels: &BTreeSet<String>,
) -> Result<Option<Vec<Workload>>> {
    let mut found = Vec::<Workload>::new();
    let mut note = |mut requirements: Vec<NodeSelectorRequirement>| {
        requirements.retain(|one| labels.contains(&one.key));
        if found.iter().all(|known| known.requirements != requirements) {
            found.push(Workload { requirements, ..Workload::default() });
        }
    };
    let is_known = labels.is_empty()
        || for_each(context, |pod: Workload| note(pod.requirements)).await?
            && for_each(context, |set: Daemons| note(set.requirements)).await?;
    Ok(is_known.then_some(found))
}

/// Says whether the operator may list this kind.
async fn for_each<K: View>(context: &Context, mut take: impl FnMut(K)) -> Result<bool> {
    let (api, mut params) = (context.api::<K>(), ListParams::default().limit(200));
    loop {
        let page = match send(|| format!("listing {}", K::plural(&())), api.list(&params)).await {
            Err(error) if error.code() == Some(403) => return Ok(false),
            listed => listed?,
        };
        page.items.into_iter().for_each(&mut take);
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(true);
        }
    }
}
