//! nfd-master's config file.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use regex::Regex;
use serde::Deserialize;
use tokio::sync::watch;
use tracing::warn;

use super::labels::LossLimit;
use crate::config::{self, Klog};
use crate::rules::{OutputKind, Policy};
use crate::syntax::selector::{self, Selector};

#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    pub no_publish: bool,
    enable_taints: bool,
    extra_label_ns: Vec<String>,
    deny_label_ns: Vec<String>,
    #[serde(deserialize_with = "config::go_pattern")]
    label_white_list: Option<Regex>,
    resource_labels: Vec<String>,
    #[serde(deserialize_with = "config::go_duration")]
    pub resync_period: Duration,
    nfd_api_parallelism: u32,
    pub informer_page_size: u32,
    pub leader_election: Timing,
    pub restrictions: Restrictions,
    klog: Klog,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Timing {
    #[serde(deserialize_with = "config::go_duration")]
    pub lease_duration: Duration,
    #[serde(deserialize_with = "config::go_duration")]
    pub renew_deadline: Duration,
    #[serde(deserialize_with = "config::go_duration")]
    pub retry_period: Duration,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Restrictions {
    disable_labels: bool,
    disable_annotations: bool,
    disable_extended_resources: bool,
    pub deny_node_feature_labels: bool,
    allow_overwrite: Option<bool>,
    pub max_label_loss: Option<LossLimit>,
    pub node_feature_namespace_selector: Option<NamespaceSelector>,
}

#[derive(Deserialize)]
#[serde(try_from = "WrittenSelector")]
pub struct NamespaceSelector(pub Selector);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenSelector {
    match_labels: Option<BTreeMap<String, String>>,
    match_expressions: Option<Vec<LabelSelectorRequirement>>,
}

impl TryFrom<WrittenSelector> for NamespaceSelector {
    type Error = selector::Invalid;

    fn try_from(
        WrittenSelector { match_labels, match_expressions }: WrittenSelector,
    ) -> Result<Self, Self::Error> {
        Selector::new(&LabelSelector { match_labels, match_expressions }).map(Self)
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            no_publish: false,
            enable_taints: false,
            extra_label_ns: Vec::new(),
            deny_label_ns: Vec::new(),
            label_white_list: None,
            resource_labels: Vec::new(),
            resync_period: Duration::from_secs(3600),
            nfd_api_parallelism: 10,
            informer_page_size: 200,
            leader_election: Timing::default(),
            restrictions: Restrictions::default(),
            klog: Klog::default(),
        }
    }
}

impl Default for Timing {
    fn default() -> Self {
        let [lease_duration, renew_deadline, retry_period] = [15, 10, 2].map(Duration::from_secs);
        Self { lease_duration, renew_deadline, retry_period }
    }
}

impl Config {
    pub fn parallelism(&self) -> u16 {
        self.nfd_api_parallelism.try_into().unwrap_or(u16::MAX)
    }

    pub fn allows_overwrite(&self) -> bool {
        self.restrictions.allow_overwrite != Some(false)
    }

    pub fn policy(&self, keep_bare_names: bool) -> Policy {
        let disabled = [
            (OutputKind::Label, self.restrictions.disable_labels),
            (OutputKind::Annotation, self.restrictions.disable_annotations),
            (OutputKind::Resource, self.restrictions.disable_extended_resources),
            (OutputKind::Taint, !self.enable_taints),
        ];
        Policy {
            keep_bare_names,
            extra_label_namespaces: self.extra_label_ns.clone(),
            denied_label_namespaces: self.deny_label_ns.clone(),
            label_whitelist: self.label_white_list.clone(),
            resource_labels: self.resource_labels.clone(),
            disabled: disabled.into_iter().filter(|(_, off)| *off).map(|(kind, _)| kind).collect(),
        }
    }
}

impl config::Config for Config {
    fn check(&self, warnings: &mut Vec<String>) -> Result<(), String> {
        if !self.resource_labels.is_empty() {
            warnings.push(
                "-resource-labels (resourceLabels) is deprecated; use a rule's extendedResources"
                    .into(),
            );
        }
        let Timing { lease_duration, renew_deadline, retry_period } = self.leader_election;
        if self.nfd_api_parallelism == 0 {
            Err("nfdApiParallelism must be at least 1".into())
        } else if retry_period.is_zero()
            || renew_deadline <= retry_period
            || lease_duration <= renew_deadline
        {
            Err("leaderElection needs 0 < retryPeriod < renewDeadline < leaseDuration".into())
        } else {
            Ok(())
        }
    }

    fn klog(&self) -> &Klog {
        &self.klog
    }
}

pub async fn report_changes_that_need_a_restart(mut config: watch::Receiver<Arc<Config>>) {
    let fixed = |config: &Config| {
        (config.nfd_api_parallelism, config.informer_page_size, config.leader_election)
    };
    let at_start = fixed(&config.borrow_and_update());
    while config.changed().await.is_ok() {
        if fixed(&config.borrow()) != at_start {
            warn!(
                "nfdApiParallelism, informerPageSize and leaderElection change at the next restart"
            );
        }
    }
}
