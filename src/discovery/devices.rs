//! How PCI and USB devices are chosen for labels, and named in them.

use serde::Deserialize;

use super::found::Attributes;
use super::host::Host;
use super::settings::or_default;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    device_class_whitelist: Option<Vec<String>>,
    device_label_fields: Option<Vec<String>>,
}

impl Settings {
    pub fn selects(&self, device: &Attributes, default_classes: &str) -> bool {
        let class = device.get("class").map_or("", String::as_str);
        let classes = or_default(&self.device_class_whitelist, default_classes);
        classes.iter().any(|start| class.starts_with(&start.to_lowercase()))
    }

    /// The chosen fields, in the order of `known` however they were listed.
    pub fn label_fields(
        &self,
        known: &[&'static str],
        default: &'static str,
        host: &Host,
    ) -> Vec<&str> {
        let chosen = or_default(&self.device_label_fields, default);
        for unknown in chosen.iter().filter(|field| !known.contains(field)) {
            host.note(format!("deviceLabelFields: {unknown:?} is not one of {}", known.join(", ")));
        }
        let fields: Vec<_> = known.iter().copied().filter(|field| chosen.contains(field)).collect();
        if fields.is_empty() { default.split(' ').collect() } else { fields }
    }
}
