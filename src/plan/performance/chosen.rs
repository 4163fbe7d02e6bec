//! Whether a pool's nodes really get the profile that is made of a PerformanceProfile.

use crate::model::fleet::Fleet;
use crate::model::known::Unknown;
use crate::model::machine_configs::MachineConfigApi;
use crate::model::outcome::Outcome;
use crate::model::world::World;
use crate::plan::tuning::pins::Resolver;
use crate::plan::tuning::{self, select};
use crate::profiles::{Error, Expansions};

/// Says which rule gives a node of `pool` a profile that is broken, or does not include `profile`.
pub fn find_other(
    world: &World,
    api: &MachineConfigApi,
    fleet: &Fleet,
    pool: &str,
    profile: &str,
    earlier: &Expansions,
    outcome: &mut Outcome,
) -> Result<Option<String>, Unknown> {
    let tunings = select::in_force(world.tunings.required()?);
    let (catalog, rules) = (tuning::catalog(&tunings), select::rules(&tunings, &api.pools));
    let resolver = Resolver::new(catalog, earlier, Some(api));
    let members = fleet.machines.iter().filter(|one| one.pool == Some(pool));
    let hosts = tuning::node_facts(world, members.map(|one| one.node))?;
    let (by_pool, _) = tuning::members_by_pool(hosts.iter(), &rules, &api.pools, &resolver);
    outcome.expansions = resolver.expansions();
    Ok(by_pool.values().flatten().find_map(|member| {
        let (select::Choice { rule, .. }, on_node) = member.result.as_ref()?;
        let problem = match &*on_node.resolution {
            Ok(resolved) if resolved.profiles.iter().any(|name| name == profile) => return None,
            Err(Error::NeedsCpuFacts) => return None,
            Ok(_) => format!("add include={profile} to its [main]"),
            Err(error) => error.to_string(),
        };
        Some(format!(
            "node {} gets the profile {:?} of NodeTuning {} instead: {problem}",
            member.host.node.name(),
            rule.written.profile,
            rule.owner()
        ))
    }))
}
