use std::collections::BTreeMap;

use e2e::objects::{self, ROLE_LABEL, pool};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::cgroups;
use crate::api::CgroupMode;
use crate::model::problem::Reason;
use crate::testing::machine_config_api as api;

/// Carries the plan out, and counts the cgroup MachineConfigs that each pool takes then.
fn reach(objects: &mut Vec<Value>) -> BTreeMap<String, usize> {
    let before = api(objects);
    for edit in cgroups::plan(CgroupMode::V2, &[], &before).edits {
        objects.retain(|object| {
            edit.from.is_none_or(|old| {
                object["metadata"]["name"].as_str() != old.metadata.name.as_deref()
            })
        });
        objects.extend(edit.to.map(|wanted| {
            let mut config = objects::object(
                "v1",
                "MachineConfig",
                &wanted.name,
                json!({"kernelArguments": wanted.arguments}),
            );
            config["metadata"]["labels"] = json!(wanted.labels);
            config["metadata"]["annotations"] =
                objects::map("nodesmith.io/generated-by-controller-version=0");
            config
        }));
    }
    let after = api(objects);
    assert_eq!(cgroups::plan(CgroupMode::V2, &[], &after).edits, []);
    let count = |pool| {
        after
            .configs()
            .filter(|config| after.pools.taking(kube::ResourceExt::labels(*config)).contains(&pool))
            .count()
    };
    after.pools.names().map(|pool| (pool.to_owned(), count(pool))).collect()
}

proptest! {
    #![proptest_config(crate::testing::seeded())]
    #[test]
    fn every_pool_is_reached_once_as_pools_are_added(parents in prop::collection::vec(0..6usize, 1..5)) {
        // Each new pool inherits all the roles of an earlier one, or stands alone. Its name sorts first.
        let mut roles = vec![vec!["master"], vec!["worker"]];
        let mut objects = vec![pool("master", &roles[0]), pool("worker", &roles[1])];
        for (name, parent) in ["d", "c", "b", "a"].into_iter().zip(parents) {
            let own = [roles.get(parent).cloned().unwrap_or_default(), vec![name]].concat();
            objects.push(pool(name, &own));
            roles.push(own);
            let reached = reach(&mut objects);
            prop_assert!(reached.len() == roles.len() && reached.values().all(|count| *count == 1), "{reached:?}");
        }
    }
}

#[test]
fn a_pool_that_takes_both_standard_roles_costs_no_one_their_config() {
    let mut objects = vec![
        pool("master", &["master"]),
        pool("worker", &["worker"]),
        pool("rt", &["worker", "rt"]),
    ];
    reach(&mut objects);
    objects.push(pool("greedy", &["master", "worker"]));
    let api = api(&objects);
    let plan = cgroups::plan(CgroupMode::V2, &[], &api);
    assert_eq!((plan.edits, plan.problems[0].0), (Vec::new(), Reason::PoolUnreachable));
}

#[test]
fn a_pool_with_a_selector_of_its_own_kind_is_reached_and_one_without_is_reported() {
    let with_selector = |name, selector: Value| {
        let mut pool = pool(name, &[name]);
        pool["spec"]["machineConfigSelector"] = selector;
        pool
    };
    let mut objects = vec![
        with_selector(
            "edge",
            json!({"matchLabels": {"site": "edge"}, "matchExpressions": [{"key": ROLE_LABEL, "operator": "DoesNotExist"}]}),
        ),
        with_selector("deaf", json!({})),
    ];
    assert_eq!(json!(reach(&mut objects)), json!({"deaf": 0, "edge": 1}));
    assert_eq!(
        cgroups::plan(CgroupMode::V2, &[], &api(&objects)).problems[0].0,
        Reason::PoolUnreachable
    );
}
