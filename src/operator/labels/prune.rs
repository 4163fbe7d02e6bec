//! `-prune`: takes this instance's outputs off every Node.

use futures::{StreamExt, stream};
use kube::Api;
use kube::api::{ListParams, Patch, PatchParams};
use serde_json::json;
use tracing::info;

use super::edits::Edits;
use super::tracking::Tracking;
use crate::cluster::Connection;
use crate::cluster::request::{Result, send};
use crate::model::views::{NodeView, TUNED_CONDITION};
use crate::operator::{Config, Options};
use crate::rules::Outputs;

const TRIES: usize = 5;

pub async fn prune(connection: Connection, config: &Config, options: &Options) -> Result {
    if config.no_publish {
        info!("noPublish is set, so nothing is pruned");
        return Ok(());
    }
    let api = Api::<NodeView>::all(connection.client);
    let tracking = Tracking::new(&options.instance, options.keep_bare_names);
    let mut page = ListParams::default().limit(100);
    let mut result = Ok(());
    loop {
        let nodes = send(|| "listing Nodes".into(), api.list(&page)).await?;
        let pruned = stream::iter(nodes.items)
            .map(|node| prune_node(&api, node, &tracking, options.instance.is_empty()));
        result = pruned
            .buffer_unordered(config.parallelism().into())
            .fold(result, async |first, next| first.and(next))
            .await;
        page.continue_token = nodes.metadata.continue_.filter(|token| !token.is_empty());
        if page.continue_token.is_none() {
            return result.inspect(|()| info!("every Node is pruned"));
        }
    }
}

async fn prune_node(
    api: &Api<NodeView>,
    mut node: NodeView,
    tracking: &Tracking,
    has_hosts: bool,
) -> Result {
    let name = node.name().to_owned();
    let step = || format!("pruning Node {name}");
    // Only the release without an instance name has an applier, which this condition is about.
    if node.health.tuned.is_some() && has_hosts {
        let gone =
            json!({"status": {"conditions": [{"type": TUNED_CONDITION, "$patch": "delete"}]}});
        node =
            send(step, api.patch_status(&name, &PatchParams::default(), &Patch::Strategic(gone)))
                .await?;
    }
    let mut tries = 1..TRIES;
    loop {
        let mut edits = Edits::between(&node, &Outputs::default(), tracking);
        let bookkeeping =
            node.content.annotations.iter().filter(|(key, _)| key.starts_with(&tracking.prefix));
        edits.annotations.extend(bookkeeping.map(|(key, _)| (key.to_owned(), None)));
        match send(step, edits.send(Api::all(api.clone().into_client()), &node)).await {
            Err(error) if error.is_stale() && tries.next().is_some() => {}
            result => return result.map(drop),
        }
        let Some(fresh) = send(step, api.get_opt(&name)).await? else { return Ok(()) };
        node = fresh;
    }
}
