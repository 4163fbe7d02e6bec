//! Decides on waiting losses of labels, by what pods select on, and reports those that it holds.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Namespace;
use kube::api::ListParams;
use tokio::time::Instant;

use super::Labeller;
use super::losses::{ALLOW_ANNOTATION, Decision};
use crate::cluster::request::{Result, send};
use crate::message::some_of;
use crate::model::object::ObjectId;
use crate::model::views::Workload;
use crate::operator::cache::changes_of;
use crate::operator::context::Context;
use crate::operator::events::Deduplicator;
use crate::operator::repeat;

/// Pods are not watched, so they are listed again this often while something is held.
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
    let open = labeller.losses.lock().open_labels();
    let decision = match context.config().restrictions.max_label_loss.filter(|_| !open.is_empty()) {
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
            let pods = pods_selecting_on(context, &open).await?;
            let is_felt = |key: &str, before: &str, after: Option<&str>| {
                open.contains(key).then(|| {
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
    let (api, mut page, mut found) =
        (context.api::<Workload>(), ListParams::default().limit(200), Vec::<Workload>::new());
    loop {
        let pods = match send(|| "listing pods".into(), api.list(&page)).await {
            Err(error) if error.code() == Some(403) => return Ok(None),
            listed => listed?,
        };
        for mut pod in pods.items {
            pod.requirements.retain(|one| labels.contains(&one.key));
            if found.iter().all(|known| known.requirements != pod.requirements) {
                found.push(pod);
            }
        }
        page.continue_token = pods.metadata.continue_.filter(|token| !token.is_empty());
        if page.continue_token.is_none() {
            return Ok(Some(found));
        }
    }
}
