//! Creating, changing and pruning the MachineConfigs that are ours.

use std::collections::BTreeMap;

use kube::ResourceExt;
use kube::api::{Patch, PatchParams, PostParams};
use serde_json::{Value, json};

use super::context::{Context, Result};
use super::events::Subject;
use crate::api::{MachineConfig, MachineConfigSpec};
use crate::telemetry::{Cause, TRACE_ANNOTATION};

const OUR_MARK: &str = "nodesmith.io/generated-by-controller-version";
const NTO_MARK: &str = "tuned.openshift.io/generated-by-controller-version";

#[derive(Clone, Debug, PartialEq)]
pub struct Wanted {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub arguments: Vec<String>,
}

/// From one state of a MachineConfig to another, where `None` is absence.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit<'a> {
    pub from: Option<&'a MachineConfig>,
    pub to: Option<Wanted>,
}

pub fn is_ours(config: &MachineConfig) -> bool {
    config.annotations().contains_key(OUR_MARK)
}

pub fn arguments(config: &MachineConfig) -> &[String] {
    config.spec.kernel_arguments.as_deref().unwrap_or_default()
}

/// What it asks for besides kernel arguments. The cache has cut `config` to the names in use.
pub fn other_fields(spec: &MachineConfigSpec) -> Vec<String> {
    let sections = spec.config.iter().filter_map(Value::as_object).flatten();
    let fields = [
        ("kernelType", !matches!(spec.kernel_type.as_str(), "" | "default")),
        ("extensions", spec.extensions.as_ref().is_some_and(|list| !list.is_empty())),
        ("fips", spec.fips == Some(true)),
        ("osImageURL", !spec.os_image_url.is_empty()),
        ("baseOSExtensionsContainerImage", !spec.base_os_extensions_container_image.is_empty()),
    ];
    let set = fields.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name.into());
    sections.map(|(name, _)| format!("config.{name}")).chain(set).collect()
}

pub fn has_only_arguments(spec: &MachineConfigSpec) -> bool {
    other_fields(spec).is_empty()
}

/// Says which arguments come and go, counting duplicates.
pub fn difference(before: &[String], after: &[String]) -> String {
    let beyond = |list: &[String], other: &[String]| {
        let mut other: Vec<_> = other.iter().collect();
        let is_new = |argument: &&String| {
            other
                .iter()
                .position(|known| known == argument)
                .map(|at| other.swap_remove(at))
                .is_none()
        };
        list.iter().filter(is_new).cloned().collect::<Vec<_>>().join(" ")
    };
    match (beyond(after, before), beyond(before, after)) {
        _ if before == after => "the arguments stay the same".into(),
        (added, removed) if added.is_empty() && removed.is_empty() => {
            format!("reordered [{}] to [{}]", before.join(" "), after.join(" "))
        }
        (added, removed) => format!("added [{added}], removed [{removed}]"),
    }
}

impl<'a> Edit<'a> {
    /// The version in our mark is not compared, so a new release alone rewrites nothing.
    pub fn towards(current: Option<&'a MachineConfig>, wanted: Wanted) -> Option<Self> {
        let is_settled = current.is_some_and(|current| {
            is_ours(current)
                && arguments(current) == wanted.arguments
                && *current.labels() == wanted.labels
                && has_only_arguments(&current.spec)
        });
        (!is_settled).then_some(Self { from: current, to: Some(wanted) })
    }

    pub fn prune(current: &'a MachineConfig) -> Self {
        Self { from: Some(current), to: None }
    }

    /// The Event goes on the object that caused the write, or else on the MachineConfig.
    pub async fn write(&self, context: &Context, cause: Option<Subject>) -> Result {
        let api = context.api::<MachineConfig>();
        let (verb, reason, stored) = match (self.from, &self.to) {
            (None, None) => return Ok(()),
            (Some(current), None) => {
                context.delete(&api, current).await?;
                ("deleted", "MachineConfigDeleted", current.clone())
            }
            (None, Some(wanted)) => {
                let spec = MachineConfigSpec {
                    kernel_arguments: Some(wanted.arguments.clone()),
                    ..Default::default()
                };
                let mut new = MachineConfig::new(&wanted.name, spec);
                new.labels_mut().clone_from(&wanted.labels);
                new.annotations_mut().insert(OUR_MARK.into(), crate::VERSION.into());
                new.annotations_mut().extend(
                    Cause::current().map(|cause| (TRACE_ANNOTATION.into(), cause.annotation())),
                );
                let step = || format!("creating MachineConfig {}", wanted.name);
                (
                    "created",
                    "MachineConfigCreated",
                    context.write(step, api.create(&PostParams::default(), &new)).await?,
                )
            }
            (Some(current), Some(wanted)) => {
                let step = || format!("updating MachineConfig {}", wanted.name);
                let patch = Patch::Merge(patch(current, wanted));
                let stored = context
                    .write(step, api.patch(&wanted.name, &PatchParams::default(), &patch))
                    .await?;
                match is_ours(current) {
                    true => ("updated", "MachineConfigUpdated", stored),
                    false => ("adopted", "MachineConfigAdopted", stored),
                }
            }
        };
        let after = self.to.as_ref().map_or(&[][..], |wanted| &wanted.arguments);
        let change = difference(self.from.map_or(&[], arguments), after);
        let message = format!("{verb} MachineConfig {}: {change}", stored.name_any());
        // The write has happened, and is in the log, whatever becomes of its Event.
        _ = cause
            .unwrap_or_else(|| Subject::of(&stored))
            .news(reason, &message)
            .publish(context)
            .await;
        Ok(())
    }
}

fn patch(current: &MachineConfig, wanted: &Wanted) -> Value {
    let stale = current.labels().keys().map(|key| (key, None));
    let labels: BTreeMap<_, _> =
        stale.chain(wanted.labels.iter().map(|(key, value)| (key, Some(value)))).collect();
    let mut spec = json!({"kernelArguments": wanted.arguments});
    if !has_only_arguments(&current.spec) {
        for field in [
            "config",
            "kernelType",
            "extensions",
            "fips",
            "osImageURL",
            "baseOSExtensionsContainerImage",
        ] {
            spec[field] = Value::Null;
        }
    }
    let annotations = json!({OUR_MARK: crate::VERSION, NTO_MARK: null, TRACE_ANNOTATION: Cause::current().map(Cause::annotation)});
    json!({
        "metadata": {"resourceVersion": current.resource_version(), "labels": labels, "annotations": annotations},
        "spec": spec,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_counts_duplicates_and_notices_order() {
        let list = |text: &str| text.split(' ').map(String::from).collect::<Vec<_>>();
        assert_eq!(difference(&list("a b b"), &list("b c a a")), "added [c a], removed [b]");
        assert_eq!(difference(&list("a b"), &list("b a")), "reordered [a b] to [b a]");
    }
}
