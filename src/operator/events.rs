//! Kubernetes Events, each also a log line. kube's Recorder would lose a changed message.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::{Resource, ResourceExt};
use parking_lot::Mutex;
use tracing::{info, warn};

use super::context::{Context, Result};
use crate::message::shorten;

const MAX_MESSAGE_BYTES: usize = 4096;
/// A fault that a whole fleet shares is not worth an Event for each node.
const MAX_AT_ONCE: usize = 50;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    api_version: String,
    kind: String,
    pub namespace: Option<String>,
    pub name: String,
    uid: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Notice {
    pub subject: Subject,
    pub is_warning: bool,
    pub reason: &'static str,
    pub message: String,
}

impl Subject {
    pub fn of<K: Resource<DynamicType = ()>>(object: &K) -> Self {
        let (api_version, kind) = (K::api_version(&()).into(), K::kind(&()).into());
        Self {
            api_version,
            kind,
            namespace: object.namespace(),
            name: object.name_any(),
            uid: object.uid(),
        }
    }

    pub fn warning(self, reason: &'static str, message: &str) -> Notice {
        Notice {
            subject: self,
            is_warning: true,
            reason,
            message: shorten(message, MAX_MESSAGE_BYTES),
        }
    }

    pub fn news(self, reason: &'static str, message: &str) -> Notice {
        Notice { is_warning: false, ..self.warning(reason, message) }
    }
}

impl Notice {
    pub async fn publish(self, context: &Context) -> Result {
        let Self {
            subject: Subject { api_version, kind, namespace, name, uid },
            is_warning,
            reason,
            message,
        } = self;
        if is_warning {
            warn!(kind, namespace, name, detail = message, "{reason}");
        } else {
            info!(kind, namespace, name, detail = message, "{reason}");
        }
        let api = context.api_in(namespace.as_deref().unwrap_or("default"));
        let now = Some(Time(Timestamp::now()));
        let event = Event {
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
}

/// Publishes a standing problem when it appears, not on every pass.
#[derive(Default)]
pub struct Noticeboard(Mutex<HashSet<Notice>>);

impl Noticeboard {
    pub async fn show(&self, standing: Vec<Notice>, context: &Context) -> Result {
        let before = std::mem::replace(&mut *self.0.lock(), standing.iter().cloned().collect());
        let mut new: Vec<_> =
            standing.into_iter().filter(|notice| !before.contains(notice)).collect();
        new.dedup();
        if new.len() > MAX_AT_ONCE {
            warn!(count = new.len() - MAX_AT_ONCE, "more problems have appeared than get an Event");
        }
        let mut result = Ok(());
        for notice in new.into_iter().take(MAX_AT_ONCE) {
            let published = notice.clone().publish(context).await;
            // It is tried again, unless it was refused, as it is in a namespace that is going away.
            if published.as_ref().is_err_and(|error| !matches!(error.code(), Some(400..429))) {
                self.0.lock().remove(&notice);
                result = published;
            }
        }
        result
    }
}
