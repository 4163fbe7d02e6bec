//! The features found so far: sources add to them, and labels are derived from them.

use std::collections::BTreeMap;

use crate::api::{AttributeSet, Features, Flag, FlagSet, Instance, InstanceSet};

pub type Attributes = BTreeMap<String, String>;

#[derive(Default)]
pub struct Found(Features);

impl Found {
    pub fn set_flags(&mut self, feature: &str, names: impl IntoIterator<Item: ToString>) {
        let elements = names.into_iter().map(|name| (name.to_string(), Flag {})).collect();
        self.0.flags.insert(feature.into(), FlagSet { elements });
    }

    pub fn set_attributes<K: ToString, V: ToString>(
        &mut self,
        feature: &str,
        values: impl IntoIterator<Item = (K, V)>,
    ) {
        let values = values.into_iter().map(|(name, value)| (name.to_string(), value.to_string()));
        self.0.attributes.insert(feature.into(), AttributeSet { elements: values.collect() });
    }

    pub fn set_instances(
        &mut self,
        feature: &str,
        instances: impl IntoIterator<Item = Attributes>,
    ) {
        let elements = instances.into_iter().map(|attributes| Instance { attributes }).collect();
        self.0.instances.insert(feature.into(), InstanceSet { elements });
    }

    pub fn flags(&self, feature: &str) -> impl Iterator<Item = &String> {
        self.0.flags.get(feature).into_iter().flat_map(|set| set.elements.keys())
    }

    pub fn attributes(&self, feature: &str) -> impl Iterator<Item = (&String, &String)> {
        self.0.attributes.get(feature).into_iter().flat_map(|set| &set.elements)
    }

    pub fn attribute(&self, feature: &str, name: &str) -> Option<&str> {
        self.0.attributes.get(feature)?.elements.get(name).map(String::as_str)
    }

    pub fn is_true(&self, feature: &str, name: &str) -> bool {
        self.attribute(feature, name) == Some("true")
    }

    pub fn instances(&self, feature: &str) -> impl Iterator<Item = &Attributes> {
        let instances = self.0.instances.get(feature).into_iter().flat_map(|set| &set.elements);
        instances.map(|instance| &instance.attributes)
    }

    /// Whether some instance's attribute `name` passes `test`.
    pub fn any_instance(&self, feature: &str, name: &str, test: impl Fn(&str) -> bool) -> bool {
        self.instances(feature).filter_map(|instance| instance.get(name)).any(|value| test(value))
    }

    /// Drops the features named by `pattern`, which may end in `*`, and says if there were any.
    pub fn withhold(&mut self, pattern: &str) -> bool {
        let mut any = false;
        let mut keep = |name: &str| {
            let named =
                pattern.strip_suffix('*').map_or(name == pattern, |start| name.starts_with(start));
            any |= named;
            !named
        };
        self.0.flags.retain(|name, _| keep(name));
        self.0.attributes.retain(|name, _| keep(name));
        self.0.instances.retain(|name, _| keep(name));
        any
    }

    pub fn features(&self) -> &Features {
        &self.0
    }

    pub fn into_features(self) -> Features {
        self.0
    }
}
