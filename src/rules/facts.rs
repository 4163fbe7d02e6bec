//! A node's features in the form that is cached and matched.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde::Deserialize;

use crate::api::Features;
use crate::compact::{Interner, Pairs};

static ALL: Interner<Feature> = Interner::new();

/// Features sorted by name. Each is shared with every node on which it is the same.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Published")]
pub struct Facts(Arc<List>);

/// What all clones of one `Facts` have in common, so that they count as one publisher.
#[derive(Debug, Default, PartialEq)]
struct List {
    features: Box<[Arc<Feature>]>,
    /// How many publishers it counts as. A merged list is none.
    weight: usize,
}

impl Drop for List {
    fn drop(&mut self) {
        for feature in &self.features {
            feature.publishers.0.fetch_sub(self.weight, Relaxed);
        }
    }
}

/// One name can stand for flags, attributes and instances at once.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Feature {
    pub name: String,
    pub flags: Option<Pairs>,
    pub attributes: Option<Pairs>,
    pub instances: Option<Box<[Pairs]>>,
    publishers: Publishers,
}

/// How many NodeFeatures in memory have a feature. It is no part of the feature's value.
#[derive(Debug, Default)]
struct Publishers(AtomicUsize);

impl PartialEq for Publishers {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Publishers {}

impl Hash for Publishers {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Facts {
    pub fn get(&self, name: &str) -> Option<&Arc<Feature>> {
        let found = self.0.features.binary_search_by(|feature| feature.name.as_str().cmp(name));
        found.ok().map(|index| &self.0.features[index])
    }

    pub fn attributes(&self, name: &str) -> Option<&Pairs> {
        self.get(name)?.attributes.as_ref()
    }

    pub fn has_flag(&self, name: &str, flag: &str) -> bool {
        self.get(name).and_then(|feature| feature.flags.as_ref()?.get(flag)).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Feature> {
        self.0.features.iter().map(|feature| &**feature)
    }

    /// The same features, known to be those of several nodes.
    pub fn of_many(&self) -> Self {
        self.iter().for_each(|feature| _ = feature.publishers.0.fetch_add(2, Relaxed));
        Self(Arc::new(List { features: self.0.features.clone(), weight: 2 }))
    }

    /// Flags and instances add up. Of two values for one attribute, the later wins.
    pub fn merge<'a>(layers: impl IntoIterator<Item = &'a Facts>) -> Self {
        let mut merged = BTreeMap::<&str, Arc<Feature>>::new();
        for feature in layers.into_iter().flat_map(|facts| &facts.0.features) {
            merged
                .entry(&feature.name)
                .and_modify(|earlier| *earlier = Arc::new(earlier.overlaid_with(feature)))
                .or_insert_with(|| feature.clone());
        }
        Self(Arc::new(List { features: merged.into_values().collect(), weight: 0 }))
    }
}

impl Feature {
    /// Whether more than one NodeFeature has it.
    pub fn is_shared(&self) -> bool {
        self.publishers.0.load(Relaxed) > 1
    }

    fn overlaid_with(&self, later: &Self) -> Self {
        fn join<T: Clone>(a: &Option<T>, b: &Option<T>, both: fn(&T, &T) -> T) -> Option<T> {
            match (a, b) {
                (Some(a), Some(b)) => Some(both(a, b)),
                _ => a.as_ref().or(b.as_ref()).cloned(),
            }
        }
        let union = |a: &Pairs, b: &Pairs| a.iter().chain(b.iter()).collect();
        Self {
            name: self.name.clone(),
            flags: join(&self.flags, &later.flags, union),
            attributes: join(&self.attributes, &later.attributes, union),
            instances: join(&self.instances, &later.instances, |a, b| [&**a, b].concat().into()),
            publishers: Publishers::default(),
        }
    }
}

/// The shape of `spec.features`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Published {
    flags: BTreeMap<String, Set<FlagNames>>,
    attributes: BTreeMap<String, Set<Pairs>>,
    instances: BTreeMap<String, Set<Vec<Instance>>>,
}

#[derive(Deserialize)]
struct Set<T> {
    elements: T,
}

#[derive(Deserialize)]
struct FlagNames(#[serde(deserialize_with = "Pairs::deserialize_keys")] Pairs);

#[derive(Deserialize)]
struct Instance {
    attributes: Pairs,
}

impl From<Published> for Facts {
    fn from(published: Published) -> Self {
        let mut features = BTreeMap::<String, Feature>::new();
        for (name, set) in published.flags {
            features.entry(name).or_default().flags = Some(set.elements.0);
        }
        for (name, set) in published.attributes {
            features.entry(name).or_default().attributes = Some(set.elements);
        }
        for (name, set) in published.instances {
            let instances = set.elements.into_iter().map(|instance| instance.attributes);
            features.entry(name).or_default().instances = Some(instances.collect());
        }
        let share = |(name, feature)| {
            let shared = ALL.share(Feature { name, ..feature });
            shared.publishers.0.fetch_add(1, Relaxed);
            shared
        };
        Self(Arc::new(List { features: features.into_iter().map(share).collect(), weight: 1 }))
    }
}

impl From<&Features> for Facts {
    fn from(features: &Features) -> Self {
        let mut published = Published::default();
        for (name, set) in &features.flags {
            let elements = FlagNames(set.elements.keys().map(|flag| (flag, "")).collect());
            published.flags.insert(name.clone(), Set { elements });
        }
        for (name, set) in &features.attributes {
            let elements = set.elements.iter().collect();
            published.attributes.insert(name.clone(), Set { elements });
        }
        for (name, set) in &features.instances {
            let attributes = set.elements.iter().map(|one| one.attributes.iter().collect());
            let elements = attributes.map(|attributes| Instance { attributes }).collect();
            published.instances.insert(name.clone(), Set { elements });
        }
        published.into()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::decode;

    #[test]
    fn nodes_share_what_is_equal_between_them() {
        let node = |name: &str| -> Facts {
            decode(json!({"attributes": {
                "kernel.config": {"elements": {"NO_HZ": "y"}},
                "system.name": {"elements": {"nodename": name}},
            }}))
        };
        let (a, b) = (node("a"), node("b"));
        assert!(Arc::ptr_eq(a.get("kernel.config").unwrap(), b.get("kernel.config").unwrap()));
        assert_eq!(b.attributes("system.name").unwrap().get("nodename"), Some("b"));
    }
}
