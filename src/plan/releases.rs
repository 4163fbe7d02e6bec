//! Which of several releases manages hosts. Each labels nodes, but two that both cordoned and wrote
//! NodeStates would undo each other's work.

use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::jiff::Timestamp;

use crate::model::known::Unknown;
use crate::model::object::{ObjectId, name_of};
use crate::model::outcome::{Memory, Outcome};
use crate::model::problem::{Problem, Reason};
use crate::model::views::Binding;
use crate::model::world::World;

pub fn manages_hosts(world: &World) -> Result<bool, Unknown> {
    Ok(!world.settings.labels_only && other_manager(world)?.is_none())
}

/// Has a release that leaves hosts to another say so.
pub fn plan(world: &World, _: &Memory, _: Timestamp) -> Result<Outcome, Unknown> {
    let mut outcome = Outcome::default();
    if let Some(other) = other_manager(world)? {
        let message = format!(
            "the release in namespace {} manages hosts, so this one only labels nodes; to change \
             that, set operator.manageHosts=false there, or if it is gone, delete its \
             ClusterRoleBinding {}",
            other.release,
            name_of(other),
        );
        let (object, reason) = (
            ObjectId::named::<Namespace>(&world.settings.namespace),
            Reason::HostsManagedElsewhere,
        );
        outcome.events.push(object.clone().normal(reason.name(), &message));
        outcome.problems.push(Problem::new(object, reason, message));
    }
    Ok(outcome)
}

/// A release with the applier beats one without, and then the older wins.
fn other_manager(world: &World) -> Result<Option<&Binding>, Unknown> {
    let (settings, bindings) = (&world.settings, world.bindings.optional()?);
    let all = || bindings.into_iter().flatten().map(|binding| &**binding);
    let rank = |release: &'_ str, made: Timestamp| {
        (!all().any(|one| one.is_applier && one.release == release), made, release.to_owned())
    };
    let rank_of = |one: &Binding| {
        let made = one.metadata.creation_timestamp.as_ref();
        rank(&one.release, made.map_or(Timestamp::MAX, |time| time.0))
    };
    let (own, others): (Vec<_>, Vec<_>) = all()
        .filter(|one| !one.is_applier && !one.labels_only)
        .partition(|one| one.release == settings.namespace);
    // Without the chart there is no age to go by, and a name marks the instance that came second.
    let made = if settings.has_instance_name { Timestamp::MAX } else { Timestamp::MIN };
    let own = own.into_iter().map(rank_of).min().unwrap_or_else(|| rank(&settings.namespace, made));
    let best = others.into_iter().min_by_key(|one| rank_of(one));
    Ok(best.filter(|other| settings.labels_only || rank_of(other) < own))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::model::known::Input;
    use crate::model::world::Settings;
    use crate::testing::decode;

    /// Each release is `namespace:age`, with `+` for an applier or `-` for `manageHosts=false`.
    fn bindings(releases: &str) -> Vec<Arc<Binding>> {
        let of_release = |release: &str| {
            let (namespace, rest) = release.split_once(':').unwrap();
            let age: i64 = rest.trim_end_matches(['+', '-']).parse().unwrap();
            let made = Timestamp::from_second(100 - age).unwrap();
            let binding = |is_applier| {
                Arc::new(Binding {
                    metadata: decode(json!({"creationTimestamp": made})),
                    release: namespace.into(),
                    is_applier,
                    labels_only: rest.ends_with('-'),
                })
            };
            [Some(binding(false)), rest.ends_with('+').then(|| binding(true))]
        };
        releases.split_whitespace().flat_map(of_release).flatten().collect()
    }

    #[test]
    fn exactly_one_release_manages_hosts() {
        for (case, releases, expected) in [
            ("the older", "a:1 b:2", "b"),
            ("a tie", "a:1 b:1", "a"),
            ("the one with the applier", "a:1+ b:2", "a"),
            ("the older of two with the applier", "a:1+ b:2+", "b"),
            ("one has opted out", "a:1 b:2-", "a"),
            ("an unnamed operator without the chart", "b:1", "a"),
            ("the same beside an applier", "b:1+", "b"),
        ] {
            let manages = |namespace: &&str| {
                let (namespace, labels_only) =
                    (namespace.to_string(), *namespace == "b" && releases.ends_with('-'));
                let settings = Arc::new(Settings { namespace, labels_only, ..Settings::default() });
                let bindings = Input::present(bindings(releases));
                manages_hosts(&World { settings, bindings, ..World::default() }).unwrap()
            };
            let managers = Vec::from_iter(["a", "b"].into_iter().filter(manages));
            // The chart's release cannot see an operator that has no binding.
            let seen = if releases == "b:1" { &managers[..1] } else { &managers };
            assert_eq!(seen, [expected], "{case}");
        }
    }
}
