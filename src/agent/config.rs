//! nfd-worker's config file.

use std::time::Duration;

use regex::Regex;
use serde::Deserialize;

use crate::config::{self, Klog};
use crate::discovery::{Selection, SourceSettings};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub core: Core,
    pub sources: SourceSettings,
}

#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Core {
    #[serde(deserialize_with = "config::go_duration")]
    sleep_interval: Duration,
    feature_sources: Vec<String>,
    label_sources: Vec<String>,
    #[serde(deserialize_with = "config::go_pattern")]
    label_white_list: Option<Regex>,
    no_publish_features: Vec<String>,
    pub no_publish: bool,
    owner_refs: Vec<Owner>,
    no_owner_refs: bool,
    klog: Klog,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Owner {
    Node,
    Pod,
    Ds,
}

impl Default for Core {
    fn default() -> Self {
        Self {
            sleep_interval: Duration::from_secs(60),
            feature_sources: vec!["all".into()],
            label_sources: vec!["all".into()],
            label_white_list: None,
            no_publish_features: Vec::new(),
            no_publish: false,
            owner_refs: vec![Owner::Node],
            no_owner_refs: false,
            klog: Klog::default(),
        }
    }
}

impl Core {
    /// Zero means never, and the shortest interval is a second.
    pub fn interval(&self) -> Duration {
        if self.sleep_interval.is_zero() {
            Duration::MAX
        } else {
            self.sleep_interval.max(Duration::from_secs(1))
        }
    }

    pub fn owners(&self) -> &[Owner] {
        if self.no_owner_refs { &[] } else { &self.owner_refs }
    }

    pub fn selection(&self) -> Selection<'_> {
        Selection {
            feature_sources: &self.feature_sources,
            label_sources: &self.label_sources,
            label_whitelist: self.label_white_list.as_ref(),
            unpublished_features: &self.no_publish_features,
        }
    }
}

impl config::Config for Config {
    const RENAMED: &[(&str, &str, &str)] = &[("core", "sources", "labelSources")];

    fn check(&self, warnings: &mut Vec<String>) -> Result<(), String> {
        if self.core.no_owner_refs {
            warnings.push("-no-owner-refs (core.noOwnerRefs) is deprecated; use an empty -owner-refs (core.ownerRefs)".into());
        }
        Ok(())
    }

    fn klog(&self) -> &Klog {
        &self.core.klog
    }
}
