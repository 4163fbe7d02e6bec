//! Whether a node is as healthy as its policy asks.

use std::collections::HashMap;

use crate::api::Section;
use crate::model::fleet::Machine;
use crate::model::known::Unknown;
use crate::model::object::{name_of, namespace_of};
use crate::model::policy::{self, Rules};
use crate::model::views::PodView;
use crate::model::world::World;

/// The pods are read only once something asks, so that their changes wake no pool that is at rest.
pub struct Pods<'a> {
    world: &'a World,
    by_node: Option<HashMap<&'a str, Vec<&'a PodView>>>,
}

impl<'a> Pods<'a> {
    pub fn new(world: &'a World) -> Self {
        Self { world, by_node: None }
    }

    /// Those that have not finished.
    pub fn on(&mut self, machine: &Machine) -> Result<&[&'a PodView], Unknown> {
        if self.by_node.is_none()
            && *self.world.has_applier.required()?
            && policy::needs_pods(self.world.policies()?)
        {
            let by_node = self.by_node.insert(HashMap::new());
            for pod in self.world.pods.required()?.iter().filter(|pod| !pod.is_finished) {
                by_node.entry(pod.node.as_deref().unwrap_or_default()).or_default().push(pod);
            }
        }
        Ok(self.by_node.as_ref().and_then(|all| all.get(machine.name())).map_or(&[], Vec::as_slice))
    }

    /// What keeps the node from being healthy.
    pub fn complaint(
        &mut self,
        machine: &Machine,
        rules: Option<&Rules>,
    ) -> Result<Option<String>, Unknown> {
        let health = &machine.node.health;
        if !health.is_ready || !machine.is_in_reported_boot(Section::Boot) {
            return Ok(Some("it is not Ready".into()));
        }
        let Some(rules) = rules else { return Ok(None) };
        if let Some((type_, status)) = rules
            .conditions
            .iter()
            .find(|(type_, status)| health.conditions.get(type_) != Some(status))
        {
            return Ok(Some(format!("its condition {type_} is not {status}")));
        }
        let Some(selector) = &rules.healthy_pods else { return Ok(None) };
        let unready = self
            .on(machine)?
            .iter()
            .filter(|pod| !pod.is_ready && selector.matches(|key| pod.labels.get(key)));
        Ok(unready
            .map(|pod| format!("its pod {}/{} is not Ready", namespace_of(*pod), name_of(*pod)))
            .min())
    }
}
