//! Which pool a node or a MachineConfig belongs to. No result depends on the order of the input.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::error_boundary::InvalidObject;

use crate::api::MachineConfigPoolSpec;
use crate::syntax::selector::{self, Selector};

pub const MASTER: &str = "master";
pub const WORKER: &str = "worker";
pub const ROLE_LABEL: &str = "machineconfiguration.openshift.io/role";
/// With a pool's name after it, the label by which a KubeletConfig selects that pool.
pub const NAME_LABEL_PREFIX: &str = "pools.operator.machineconfiguration.openshift.io/";

/// The selectors of every MachineConfigPool.
#[derive(Default)]
pub struct Pools {
    valid: BTreeMap<String, Pool>,
    /// Pools that are disabled by a selector, with what is wrong with it.
    pub invalid: BTreeMap<String, InvalidPool>,
    /// The MachineConfig selectors of disabled pools, where they can still be read.
    invalid_selecting: Vec<(String, Selector)>,
}

/// The field of a pool that cannot be used, and why.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum InvalidPool {
    #[error("spec: {0}")]
    Unreadable(String),
    #[error("{0}: {1}")]
    Selector(&'static str, selector::Invalid),
}

struct Pool {
    nodes: Option<Selector>,
    machine_configs: Option<Selector>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Membership<'a> {
    None,
    /// `also_worker` is set for a custom pool's node that the `worker` pool selects too.
    In {
        pool: &'a str,
        also_worker: bool,
    },
    /// Several custom pools select the node, so it has none.
    Contested(Vec<&'a str>),
}

impl<'a> Membership<'a> {
    pub fn pool(&self) -> Option<&'a str> {
        if let Self::In { pool, .. } = self { Some(pool) } else { None }
    }
}

impl Pools {
    /// A pool whose object could not be read comes with the reason instead of a spec.
    pub fn new<'a>(
        pools: impl IntoIterator<Item = (&'a str, Result<&'a MachineConfigPoolSpec, &'a InvalidObject>)>,
    ) -> Self {
        let mut all = Self::default();
        for (name, spec) in pools {
            let read =
                |field: &'static str,
                 choose: fn(&MachineConfigPoolSpec) -> &Option<LabelSelector>| {
                    let spec =
                        spec.map_err(|invalid| InvalidPool::Unreadable(invalid.error.clone()))?;
                    let selector = choose(spec).as_ref().map(Selector::new).transpose();
                    let selector =
                        selector.map_err(|problem| InvalidPool::Selector(field, problem))?;
                    Ok::<_, InvalidPool>(
                        selector.filter(|selector| !selector.requirements().is_empty()),
                    )
                };
            let nodes = read("nodeSelector", |spec| &spec.node_selector);
            match (nodes, read("machineConfigSelector", |spec| &spec.machine_config_selector)) {
                (Ok(nodes), Ok(machine_configs)) => {
                    _ = all.valid.insert(name.into(), Pool { nodes, machine_configs })
                }
                (Err(problem), Ok(selector)) => {
                    all.invalid.insert(name.into(), problem);
                    all.invalid_selecting.extend(selector.map(|selector| (name.into(), selector)));
                }
                (_, Err(problem)) => _ = all.invalid.insert(name.into(), problem),
            }
        }
        all
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.valid.keys().map(String::as_str)
    }

    /// The labels that decide which pool a node is in.
    pub fn node_label_keys(&self) -> BTreeSet<&str> {
        let selectors = self.valid.values().filter_map(|pool| pool.nodes.as_ref());
        selectors.flat_map(Selector::requirements).map(|one| &*one.key).collect()
    }

    /// Whether there is a pool of this name, in order or not.
    pub fn has(&self, name: &str) -> bool {
        self.valid.contains_key(name) || self.invalid.contains_key(name)
    }

    /// What to tell the objects that a disabled pool holds up.
    pub fn describe_invalid(&self) -> impl Iterator<Item = (&str, String)> {
        let describe = |(pool, problem)| format!("pool {pool} is disabled; fix its {problem}");
        self.invalid.iter().map(move |entry| (entry.0.as_str(), describe(entry)))
    }

    /// `master` beats a custom pool, which beats `worker`.
    pub fn of_node<'l>(&self, label: impl Fn(&str) -> Option<&'l str>) -> Membership<'_> {
        let selects =
            |pool: &Pool| pool.nodes.as_ref().is_some_and(|selector| selector.matches(&label));
        let selecting =
            self.valid.iter().filter(|(_, pool)| selects(pool)).map(|(name, _)| name.as_str());
        let (standard, custom): (Vec<_>, Vec<_>) =
            selecting.partition(|name| [MASTER, WORKER].contains(name));
        match (&custom[..], standard.contains(&MASTER), standard.contains(&WORKER)) {
            ([_, _, ..], ..) => Membership::Contested(custom),
            (_, true, _) => Membership::In { pool: MASTER, also_worker: false },
            ([pool], _, also_worker) => Membership::In { pool, also_worker },
            ([], _, true) => Membership::In { pool: WORKER, also_worker: false },
            ([], _, false) => Membership::None,
        }
    }

    /// The pools that take a MachineConfig with these labels, by name.
    pub fn taking(&self, labels: &BTreeMap<String, String>) -> Vec<&str> {
        self.names().filter(|name| self.takes(name, labels)).collect()
    }

    pub fn takes(&self, pool: &str, labels: &BTreeMap<String, String>) -> bool {
        self.machine_config_selector(pool).is_some_and(|selector| accepts(selector, labels))
    }

    /// The disabled pools that would take a MachineConfig with these labels.
    pub fn invalid_taking(&self, labels: &BTreeMap<String, String>) -> Vec<&str> {
        let taking =
            self.invalid_selecting.iter().filter(|(_, selector)| accepts(selector, labels));
        Vec::from_iter(taking.map(|(name, _)| name.as_str()).collect::<BTreeSet<_>>())
    }

    pub fn machine_config_selector(&self, pool: &str) -> Option<&Selector> {
        self.valid.get(pool)?.machine_configs.as_ref()
    }
}

fn accepts(selector: &Selector, labels: &BTreeMap<String, String>) -> bool {
    selector.matches(|key| labels.get(key).map(String::as_str))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::{decode, map};

    fn specs() -> Vec<(&'static str, MachineConfigPoolSpec)> {
        let pool = |name: &'static str, operator: &str| {
            let roles = if name == MASTER { vec![name] } else { vec![WORKER, name] };
            let spec = json!({
                "nodeSelector": {"matchExpressions": [{"key": name, "operator": operator}]},
                "machineConfigSelector": {"matchExpressions": [{"key": "role", "operator": "In", "values": roles}]},
            });
            (name, decode(spec))
        };
        let mut specs = [MASTER, WORKER, "gpu", "rt"].map(|name| pool(name, "Exists")).to_vec();
        specs.push(pool("broken", "Near"));
        specs.push(("empty", decode(json!({"nodeSelector": {}, "machineConfigSelector": {}}))));
        specs.push(("absent", MachineConfigPoolSpec::default()));
        specs
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn membership_follows_the_precedence_in_any_order(specs in Just(specs()).prop_shuffle()) {
            let pools = Pools::new(specs.iter().map(|(name, spec)| (*name, Ok(spec))));
            for (labels, expected) in [
                ("", Membership::None),
                ("worker broken", Membership::In { pool: WORKER, also_worker: false }),
                ("worker rt", Membership::In { pool: "rt", also_worker: true }),
                ("rt", Membership::In { pool: "rt", also_worker: false }),
                ("master worker rt", Membership::In { pool: MASTER, also_worker: false }),
                ("worker rt gpu", Membership::Contested(vec!["gpu", "rt"])),
            ] {
                let labels = map(labels);
                prop_assert_eq!(pools.of_node(|key| labels.get(key).map(String::as_str)), expected);
            }
            prop_assert_eq!(pools.taking(&map("role=worker")), ["gpu", "rt", WORKER]);
            prop_assert_eq!(pools.taking(&map("role=rt")), ["rt"]);
            prop_assert_eq!(pools.invalid_taking(&map("role=broken")), ["broken"]);
            prop_assert_eq!(Vec::from_iter(pools.invalid.keys()), ["broken"]);
        }
    }
}
