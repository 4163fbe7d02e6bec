//! The names in a RolloutPolicy that fit nothing in the cluster, which is what a typo looks like.

use crate::api::RolloutPolicySpec;
use crate::model::fleet::Pool;
use crate::model::known::Unknown;
use crate::model::object::position;
use crate::model::policy::{self, Rules};
use crate::plan::hooks;
use crate::plan::scene::Scene;

/// A warning for each. `pools` are those that the policy serves.
pub fn find(
    spec: &RolloutPolicySpec,
    rules: &Rules,
    pools: &[&Pool],
    scene: &Scene,
) -> Result<Vec<String>, Unknown> {
    let mut warnings = Vec::from_iter(hooks::obstacle(rules, scene));
    let namespace = &scene.settings.namespace;
    for name in policy::secrets_of(spec) {
        let Some(all) = scene.world.secrets.optional()? else { break };
        match position(all, name, namespace) {
            Err(_) => {
                warnings.push(format!("there is no Secret {name} in the namespace {namespace}"))
            }
            Ok(at) if rules.webhook.as_ref() == Some(name) && !all[at].data.contains_key("url") => {
                warnings.push(format!("notify: Secret {name} has no key url"))
            }
            Ok(_) => {}
        }
    }
    if pools.iter().all(|pool| pool.members.is_empty()) {
        return Ok(warnings);
    }
    let nodes = || scene.fleet.machines.iter().map(|machine| machine.node);
    for limit in
        rules.topology.iter().filter(|limit| nodes().all(|node| node.label(&limit.key).is_none()))
    {
        warnings.push(format!(
            "topology: no node has the label {}, so each is a domain of its own",
            limit.key
        ));
    }
    if !nodes().any(|node| rules.prefers(node)) {
        warnings.push("canary.nodeSelector: it selects no node, so none can go first".into());
    }
    for (type_, _) in rules
        .conditions
        .iter()
        .filter(|(type_, _)| nodes().all(|node| node.health.conditions.get(type_).is_none()))
    {
        warnings.push(format!(
            "health.nodeConditions: no node has the condition {type_}, so none is healthy"
        ));
    }
    Ok(warnings)
}
