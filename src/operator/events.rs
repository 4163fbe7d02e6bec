//! Kubernetes Events, each also a log line. kube's Recorder would lose a changed message.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::{self as core, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use parking_lot::Mutex;
use tracing::{info, warn};

use super::context::Context;
use crate::cluster::request::Result;
use crate::model::object::{Event, ObjectId};

/// A fault that a whole fleet shares is not worth an Event for each node.
const MAX_AT_ONCE: usize = 50;

pub async fn publish(event: Event, context: &Context) -> Result {
    let Event {
        object: ObjectId { api_version, kind, namespace, name, uid },
        is_warning,
        reason,
        message,
    } = event;
    if is_warning {
        warn!(kind, namespace, name, detail = message, "{reason}");
    } else {
        info!(kind, namespace, name, detail = message, "{reason}");
    }
    let api = context.api_in(namespace.as_deref().unwrap_or("default"));
    let now = Some(Time(Timestamp::now()));
    let event = core::Event {
        metadata: ObjectMeta {
            generate_name: Some(format!("{}-", kind.to_lowercase())),
            ..Default::default()
        },
        involved_object: ObjectReference {
            api_version: Some(api_version),
            kind: Some(kind),
            name: Some(name),
            namespace,
            uid,
            ..Default::default()
        },
        type_: Some(if is_warning { "Warning" } else { "Normal" }.into()),
        reason: Some(reason.into()),
        message: Some(message),
        source: Some(EventSource { component: Some("nodesmith".into()), host: None }),
        first_timestamp: now.clone(),
        last_timestamp: now,
        count: Some(1),
        ..Default::default()
    };
    let step = || format!("writing the Event {reason}");
    context.write(step, api.create(&PostParams::default(), &event)).await.map(drop)
}

/// Publishes a standing problem when it appears, not on every pass.
#[derive(Default)]
pub struct Deduplicator(Mutex<HashSet<Event>>);

impl Deduplicator {
    pub async fn publish_new(&self, standing: Vec<Event>, context: &Context) -> Result {
        let before = std::mem::replace(&mut *self.0.lock(), standing.iter().cloned().collect());
        let mut new: Vec<_> =
            standing.into_iter().filter(|event| !before.contains(event)).collect();
        new.dedup();
        if new.len() > MAX_AT_ONCE {
            warn!(count = new.len() - MAX_AT_ONCE, "more problems have appeared than get an Event");
        }
        let mut result = Ok(());
        for event in new.into_iter().take(MAX_AT_ONCE) {
            let published = publish(event.clone(), context).await;
            // It is tried again, unless it was refused, as it is in a namespace that is going away.
            if published.as_ref().is_err_and(|error| !matches!(error.code(), Some(400..429))) {
                self.0.lock().remove(&event);
                result = published;
            }
        }
        result
    }
}
