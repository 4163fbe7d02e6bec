//! The CronJobs that hooks name, and the Jobs that are made of them.

use k8s_openapi::api::batch::v1::{CronJob, Job};
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

use super::View;

/// A CronJob. Its spec stays JSON, so that a pod's newer fields reach the Job.
#[derive(Clone, Debug, kube::Resource, Deserialize)]
#[resource(inherit = "CronJob")]
pub struct CronJobView {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: Value,
}

/// A Job.
#[derive(Clone, Debug, kube::Resource, Deserialize)]
#[resource(inherit = "Job")]
pub struct JobView {
    pub metadata: ObjectMeta,
    #[serde(default)]
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
    reason: String,
}

impl JobView {
    /// On each Job of a hook. Its value stands for the node's turn.
    pub const TURN_LABEL: &str = "nodesmith.io/turn";

    /// `None` while it runs. An error has the reason.
    pub fn result(&self) -> Option<Result<(), &str>> {
        let mut holding = self.status.conditions.iter().filter(|one| one.status == "True");
        holding.find_map(|one| match &*one.r#type {
            "Complete" => Some(Ok(())),
            "Failed" => Some(Err(&*one.reason)),
            _ => None,
        })
    }
}

impl View for CronJobView {}
impl View for JobView {}
