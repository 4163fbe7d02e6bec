//! What the agent's config says about discovery.

use regex::Regex;
use serde::Deserialize;

use super::{cpu, custom, devices, fake, kernel};

/// Which sources run, and what is published.
pub struct Selection<'a> {
    pub feature_sources: &'a [String],
    pub label_sources: &'a [String],
    pub label_whitelist: Option<&'a Regex>,
    pub unpublished_features: &'a [String],
}

/// The config's `sources` key.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SourceSettings {
    pub(super) cpu: cpu::Settings,
    pub(super) custom: Vec<custom::CustomRule>,
    pub(super) fake: fake::Settings,
    pub(super) kernel: kernel::Settings,
    pub(super) pci: devices::Settings,
    pub(super) usb: devices::Settings,
}

/// A configured list, or the words of its default.
pub fn or_default<'a>(list: &'a Option<Vec<String>>, default: &'a str) -> Vec<&'a str> {
    match list {
        Some(list) => list.iter().map(String::as_str).collect(),
        None => default.split_whitespace().collect(),
    }
}
