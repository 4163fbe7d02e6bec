//! Which outputs may go on a Node. Whatever passes here, the API server accepts.

use k8s_openapi::api::core::v1::Taint;
use regex::Regex;

use crate::nfd;
use crate::syntax::names::{self, is_within};
use crate::syntax::quantity::Quantity;

const MAX_ANNOTATION_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum OutputKind {
    Label,
    Annotation,
    Resource,
    Taint,
}

impl std::fmt::Display for OutputKind {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(match self {
            Self::Label => "label",
            Self::Annotation => "annotation",
            Self::Resource => "extended resource",
            Self::Taint => "taint",
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// Bare names stay bare instead of moving under `feature.node.kubernetes.io/`.
    pub keep_bare_names: bool,
    pub extra_label_namespaces: Vec<String>,
    pub denied_label_namespaces: Vec<String>,
    pub label_whitelist: Option<Regex>,
    /// Labels that become extended resources where their value is an integer.
    pub resource_labels: Vec<String>,
    pub disabled: Vec<OutputKind>,
}

impl Policy {
    pub fn full_name(&self, name: &str) -> String {
        if self.keep_bare_names { name.to_owned() } else { nfd::with_default_prefix(name) }
    }

    pub fn check_label(&self, key: &str, value: &str) -> Result<(), String> {
        names::check_key(key)?;
        let (namespace, name) = names::split(key);
        let denied = |entry: &String| match entry.strip_prefix('*') {
            Some(suffix) => namespace.ends_with(suffix.trim_start_matches('*')),
            None => namespace == entry,
        };
        if !self.extra_label_namespaces.iter().any(|extra| extra == namespace) {
            if is_reserved(key) && !is_within(namespace, "profile.node.kubernetes.io") {
                return Err("Kubernetes reserves its namespace; extraLabelNs can open it".into());
            }
            if self.denied_label_namespaces.iter().any(denied) {
                return Err("its namespace is in denyLabelNs".into());
            }
        }
        names::check_value(value)?;
        if self.label_whitelist.as_ref().is_some_and(|whitelist| !whitelist.is_match(name)) {
            return Err("its name does not match labelWhiteList".into());
        }
        self.check_enabled(OutputKind::Label, "restrictions.disableLabels is set")
    }

    pub fn check_annotation(&self, key: &str, value: &str) -> Result<(), String> {
        check_name(key)?;
        refuse_our_namespace(key)?;
        if value.len() > MAX_ANNOTATION_BYTES {
            return Err(format!("the value is longer than {MAX_ANNOTATION_BYTES} bytes"));
        }
        self.check_enabled(OutputKind::Annotation, "restrictions.disableAnnotations is set")
    }

    pub fn check_resource(&self, key: &str, value: &str) -> Result<(), String> {
        check_name(key)?;
        let kubelets_own = ["cpu", "memory", "pods", "ephemeral-storage"].contains(&key);
        if kubelets_own || key.starts_with("hugepages-") && !key.contains('/') {
            return Err("the kubelet owns that resource".into());
        }
        let is_extended = key.contains('/') && !key.contains("kubernetes.io/");
        if !Quantity::parse(value)?.is_whole() && is_extended {
            return Err("the value must be a whole number".into());
        }
        self.check_enabled(OutputKind::Resource, "restrictions.disableExtendedResources is set")
    }

    pub fn check_taint(&self, taint: &Taint) -> Result<(), String> {
        self.check_enabled(OutputKind::Taint, "taints are off; set enableTaints")?;
        check_name(&taint.key)?;
        refuse_our_namespace(&taint.key)?;
        names::check_value(taint.value.as_deref().unwrap_or_default())?;
        if !taint.key.contains('/') {
            Err("its key needs a namespace, such as feature.node.kubernetes.io/".into())
        } else if !["NoSchedule", "PreferNoSchedule", "NoExecute"].contains(&taint.effect.as_str())
        {
            Err("its effect must be NoSchedule, PreferNoSchedule or NoExecute".into())
        } else {
            Ok(())
        }
    }

    fn check_enabled(&self, kind: OutputKind, otherwise: &str) -> Result<(), String> {
        if self.disabled.contains(&kind) { Err(otherwise.into()) } else { Ok(()) }
    }
}

fn check_name(key: &str) -> Result<(), &'static str> {
    names::check_key(key)?;
    if is_reserved(key) { Err("Kubernetes reserves its namespace") } else { Ok(()) }
}

/// The operator keeps its own state in such annotations and taints.
fn refuse_our_namespace(key: &str) -> Result<(), &'static str> {
    if is_within(names::split(key).0, "nodesmith.io") {
        return Err("nodesmith reserves its namespace");
    }
    Ok(())
}

fn is_reserved(key: &str) -> bool {
    let (namespace, _) = names::split(key);
    is_within(namespace, "kubernetes.io") && !is_within(namespace, "feature.node.kubernetes.io")
}
