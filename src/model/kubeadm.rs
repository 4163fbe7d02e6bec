//! The control plane's flags in the configuration from which `kubeadm upgrade` and `kubeadm join`
//! write their static pods.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const NAMESPACE: &str = "kube-system";
pub const NAME: &str = "kubeadm-config";
pub const GRACE_PERIOD: &str = "node-monitor-grace-period";
const KEY: &str = "ClusterConfiguration";
const ANNOTATION: &str = "nodesmith.io/original-flags";

/// Values by name, without the dashes. An empty value stands for a flag that is not there.
pub type Flags = BTreeMap<String, String>;

/// What was there before nodesmith. It is kept on the ConfigMap for as long as that has our flags.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub flags: Flags,
    /// The UIDs of the control-plane nodes that kubeadm had set up by then.
    pub nodes: Vec<String>,
    text: String,
}

pub struct Configuration<'a> {
    stored: &'a ConfigMap,
    text: &'a str,
    tree: Value,
    pub record: Option<Record>,
}

fn component(flag: &str) -> &'static str {
    if flag == GRACE_PERIOD { "controllerManager" } else { "apiServer" }
}

fn parse(text: &str) -> Option<Value> {
    let tree: Value = serde_saphyr::from_str(text).ok()?;
    let is_sound = |part: &Value| part.is_null() || part.is_object();
    (tree["kind"] == KEY && is_sound(&tree["apiServer"]) && is_sound(&tree["controllerManager"]))
        .then_some(tree)
}

/// The flags are a map up to `v1beta3`, and a list from then on.
fn with(mut tree: Value, flags: &Flags) -> Value {
    let is_map = tree["apiVersion"] == "kubeadm.k8s.io/v1beta3";
    for (name, value) in flags {
        let mut part = tree[component(name)].as_object().cloned().unwrap_or_default();
        let own = part.remove("extraArgs").unwrap_or_default();
        let all = if is_map {
            let mut all = own.as_object().cloned().unwrap_or_default();
            all.remove(name);
            all.extend((!value.is_empty()).then(|| (name.clone(), json!(value))));
            (!all.is_empty()).then(|| all.into())
        } else {
            let mut all = own.as_array().cloned().unwrap_or_default();
            all.retain(|one| one["name"] != *name);
            all.extend((!value.is_empty()).then(|| json!({"name": name, "value": value})));
            (!all.is_empty()).then(|| all.into())
        };
        part.extend(all.map(|all| ("extraArgs".into(), all)));
        tree[component(name)] = part.into();
    }
    tree
}

impl<'a> Configuration<'a> {
    /// `None` if kubeadm could not read it either.
    pub fn of(stored: &'a ConfigMap) -> Option<Self> {
        let text = stored.data.as_ref()?.get(KEY)?;
        let record =
            stored.annotations().get(ANNOTATION).and_then(|text| serde_json::from_str(text).ok());
        Some(Self { stored, text, tree: parse(text)?, record })
    }

    pub fn flag(&self, name: &str) -> String {
        let all = &self.tree[component(name)]["extraArgs"];
        let listed = all.as_array().and_then(|all| all.iter().rfind(|one| one["name"] == name));
        listed.map_or(&all[name], |one| &one["value"]).as_str().unwrap_or_default().into()
    }

    /// The ConfigMap with these flags, unless it has them. `nodes` are the control plane's.
    pub fn setting(&self, flags: &Flags, nodes: Vec<String>) -> Option<ConfigMap> {
        if self.record.is_some() && flags.iter().all(|(name, value)| self.flag(name) == *value) {
            return None;
        }
        let own = flags.keys().map(|name| (name.clone(), self.flag(name))).collect();
        let record =
            self.record.clone().unwrap_or(Record { flags: own, nodes, text: self.text.into() });
        let mut next = self.holding(serde_saphyr::to_string(&with(self.tree.clone(), flags)).ok()?);
        next.annotations_mut().insert(ANNOTATION.into(), json!(record).to_string());
        Some(next)
    }

    /// The ConfigMap without our flags, unless it has none.
    pub fn restored(&self) -> Option<ConfigMap> {
        let Record { flags, text, .. } = self.record.as_ref()?;
        let tree = with(self.tree.clone(), flags);
        let is_as_before = parse(text).is_some_and(|before| with(before, flags) == tree);
        let mut next = self.holding(if is_as_before {
            text.clone()
        } else {
            serde_saphyr::to_string(&tree).ok()?
        });
        next.annotations_mut().remove(ANNOTATION);
        Some(next)
    }

    fn holding(&self, text: String) -> ConfigMap {
        let mut next = self.stored.clone();
        next.data.get_or_insert_default().insert(KEY.into(), text);
        next
    }
}
