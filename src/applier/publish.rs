//! Keeps the node's HostReport as the host's thread describes it.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::api::PostParams;
use kube::{Api, Client, Resource, ResourceExt};
use tokio::sync::{Notify, watch};
use tracing::warn;

use crate::api::{HostReport, HostReportSpec};
use crate::cluster::{self, Backoff, Connection, status_code};
use crate::message::describe;
use crate::model::leftovers;

const LONGEST_RETRY: Duration = Duration::from_secs(60);
const TIMEOUT: Duration = Duration::from_secs(20);

/// What the host's thread has found.
#[derive(Clone, Default)]
pub struct Report {
    pub spec: HostReportSpec,
    /// `None` until the applier knows whether it has a NodeState.
    pub has_leftovers: Option<bool>,
}

/// A report that cannot be written holds no change up. `tried` is told of each attempt.
pub async fn run(
    connection: Connection,
    name: String,
    mut wanted: watch::Receiver<Report>,
    tried: Arc<Notify>,
) {
    let (sender, mut stored) = watch::channel(None);
    let backoff = || Backoff::up_to(LONGEST_RETRY);
    let follow = cluster::follow_one(&connection, Api::all, &name, backoff(), |report| {
        _ = sender.send(report)
    });
    let publish = async {
        _ = tokio::join!(wanted.changed(), stored.changed());
        let mut backoff = backoff();
        loop {
            let report = wanted.borrow_and_update().clone();
            let current: Option<HostReport> = stored.borrow_and_update().clone();
            let written = write(&connection.client, &name, report, current);
            let written = tokio::time::timeout(TIMEOUT, written).await;
            tried.notify_one();
            match written {
                Ok(Ok(())) => {
                    backoff.reset();
                    tokio::select! {
                        Ok(()) = wanted.changed() => {}
                        _ = stored.changed() => {}
                    }
                    continue;
                }
                Ok(Err(error)) if status_code(&error) != Some(409) => {
                    warn!(error = describe(&error), "cannot write the HostReport")
                }
                _ => {}
            }
            tokio::time::sleep(backoff.delay()).await;
        }
    };
    tokio::join!(follow, publish);
}

async fn write(
    client: &Client,
    name: &str,
    Report { spec, has_leftovers }: Report,
    current: Option<HostReport>,
) -> kube::Result<()> {
    let (api, params) = (Api::<HostReport>::all(client.clone()), PostParams::default());
    let mut report = HostReport::new(name, spec);
    current.iter().for_each(|current| report.metadata.clone_from(&current.metadata));
    match has_leftovers {
        Some(true) => _ = report.labels_mut().insert(leftovers::LABEL.into(), "true".into()),
        Some(false) => _ = report.labels_mut().remove(leftovers::LABEL),
        None => {}
    }
    match current {
        Some(current) if (&current.spec, current.labels()) == (&report.spec, report.labels()) => {
            Ok(())
        }
        Some(_) => api.replace(name, &params, &report).await.map(drop),
        None => {
            // The Node owns the report, so that the garbage collector takes it with the Node.
            let node = Api::<Node>::all(client.clone()).get_metadata(name).await?;
            report.owner_references_mut().extend(node.owner_ref(&()));
            api.create(&params, &report).await.map(drop)
        }
    }
}
