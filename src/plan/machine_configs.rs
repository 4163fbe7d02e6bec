//! Creating, changing and pruning the MachineConfigs that are ours.

use kube::ResourceExt;

use crate::api::MachineConfig;
use crate::model::effect::Effect;
use crate::model::machine_configs::{
    ORIGIN_ANNOTATION, Wanted, arguments, has_only_arguments, has_only_boot_values, is_ours,
};
use crate::model::object::{ObjectId, Seen, name_of};

/// From one state of a MachineConfig to another, where `None` is absence.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit<'a> {
    pub from: Option<&'a MachineConfig>,
    pub to: Option<Wanted>,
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
                && current.annotations().get(ORIGIN_ANNOTATION) == wanted.origin.as_ref()
                && has_only_boot_values(&current.spec, wanted.boot_values.as_deref())
        });
        (!is_settled).then_some(Self { from: current, to: Some(wanted) })
    }

    pub fn prune(current: &'a MachineConfig) -> Self {
        Self { from: Some(current), to: None }
    }

    /// The write, and its Event. That goes on `cause`, or else on the MachineConfig.
    pub fn effects(&self, cause: Option<ObjectId>) -> Vec<Effect> {
        let (write, name, verb, reason) = match (self.from, &self.to) {
            (None, None) => return Vec::new(),
            (Some(current), None) => {
                let write = Effect::DeleteMachineConfig(Seen::of(current));
                (write, name_of(current), "deleted", "MachineConfigDeleted")
            }
            (None, Some(wanted)) => {
                let write = Effect::CreateMachineConfig(wanted.clone());
                (write, &*wanted.name, "created", "MachineConfigCreated")
            }
            (Some(current), Some(wanted)) => {
                let write = Effect::UpdateMachineConfig {
                    config: Seen::of(current),
                    wanted: wanted.clone(),
                    old_labels: current.labels().keys().cloned().collect(),
                    has_more: !has_only_arguments(&current.spec),
                };
                match is_ours(current) {
                    true => (write, &*wanted.name, "updated", "MachineConfigUpdated"),
                    false => (write, &*wanted.name, "adopted", "MachineConfigAdopted"),
                }
            }
        };
        let after = self.to.as_ref().map_or(&[][..], |wanted| &wanted.arguments);
        let change = difference(self.from.map_or(&[], arguments), after);
        let own = || self.from.map_or(ObjectId::named::<MachineConfig>(name), ObjectId::of);
        let message = format!("{verb} MachineConfig {name}: {change}");
        vec![write, Effect::Tell(cause.unwrap_or_else(own).normal(reason, &message))]
    }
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
