use std::sync::Arc;

use e2e::objects::{self, ROLE_LABEL, node, pool, tuning};
use k8s_openapi::jiff::Timestamp;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::check::{Observed, catalog};
use super::decide::{decide, members_by_pool};
use super::pins::Resolver;
use super::select::{self, NodeFacts};
use crate::api::NodeTuning;

use crate::model::object::name_of;
use crate::model::pools::Pools;
use crate::model::views::NodeView;
use crate::model::world::Settings;
use crate::plan::arguments::RolledOutBy;
use crate::profiles::{self, CpuFacts, Expansion, Expansions};
use crate::testing::{decode, machine_config_api, of_kind};

/// The edits as `name=arguments` or `name-`, and each NodeTuning as `name:Valid/Degraded reason`.
fn outcome(objects: &[Value]) -> (String, String) {
    let nodes: Vec<Arc<NodeView>> = of_kind(objects);
    let hosts: Vec<_> = nodes.iter().map(|node| NodeFacts::bare(node)).collect();
    let (api, tunings, settings) =
        (machine_config_api(objects), of_kind(objects), &Settings::default());
    let (spared, earlier) = Default::default();
    let plan = decide(&Observed {
        tunings: &tunings,
        hosts: &hosts,
        api: Some(&api),
        spared: &spared,
        earlier: &earlier,
        has_applier: false,
        by: RolledOutBy::Applier,
        settings,
    });
    let edits =
        plan.pools.iter().filter_map(|change| change.edit.as_ref()).map(|edit| match &edit.to {
            Some(wanted) => format!("{}={}", wanted.name, wanted.arguments.join(",")),
            None => format!("{}-", name_of(edit.from.unwrap())),
        });
    let statuses = tunings.iter().flat_map(|tuning| &tuning.0).map(|tuning| {
        let conditions = plan.findings.status(tuning, Timestamp::UNIX_EPOCH).conditions;
        format!("{}:{}/{}", name_of(tuning), conditions[0].status, conditions[1].reason)
    });
    let sorted = |items: std::collections::BTreeSet<String>| Vec::from_iter(items).join(" ");
    (sorted(edits.collect()).replace("50-nodesmith-", ""), sorted(statuses.collect()))
}

fn boot(name: &str, role: &str, cmdline: &str) -> Value {
    tuning(name, role, &format!("[bootloader]\ncmdline={cmdline}"))
}

fn with(mut object: Value, pointer: &str, field: &str, value: Value) -> Value {
    object.pointer_mut(pointer).unwrap()[field] = value;
    object
}

/// A NodeTuning that is tried first, and only through `match`.
fn matching(name: &str, items: Value) -> Value {
    with(
        boot(name, "", "matched"),
        "/spec",
        "recommend",
        json!([{"profile": name, "priority": 1, "match": items}]),
    )
}

fn existing(name: &str, role: &str, is_ours: bool) -> Value {
    let mut config =
        objects::object("v1", "MachineConfig", name, json!({"kernelArguments": ["old"]}));
    config["metadata"]["labels"] = json!({ROLE_LABEL: role});
    config["metadata"]["annotations"] =
        objects::map(if is_ours { "nodesmith.io/generated-by-controller-version=0" } else { "" });
    config
}

/// Pools `rt` and `gpu`, which inherit from `worker`, each with a node. `rt` has a MachineConfig.
fn cluster(extra: Vec<Value>) -> Vec<Value> {
    let pools = ["worker", "rt", "gpu"].map(|name| pool(name, &["worker", name]));
    let nodes = [node("r1", "role/worker role/rt zone=a"), node("g1", "role/worker role/gpu")];
    pools
        .into_iter()
        .chain(nodes)
        .chain([existing("50-nodesmith-rt", "rt", true)])
        .chain(extra)
        .collect()
}

fn scenarios() -> Vec<(&'static str, Vec<Value>, &'static str, &'static str)> {
    let (rt, gpu) = (|| boot("rt", "rt", "new"), || boot("gpu", "gpu", "g"));
    let state = |state: &str| with(rt(), "/spec", "managementState", state.into());
    let twin = with(
        gpu(),
        "/spec",
        "profile",
        json!([{"name": "gpu", "data": "[bootloader]\ncmdline=g"}, {"name": "rt", "data": "[main]"}]),
    );
    let broken_pool =
        with(pool("odd", &["odd"]), "/spec", "nodeSelector", json!({"matchLabels": {"a b": ""}}));
    let once_for_rt = |tuning| {
        let pool = json!({"name": "rt", "profile": "rt", "machineConfig": "50-nodesmith-rt", "nodeCount": 1});
        with(tuning, "", "status", json!({"pools": [pool]}))
    };
    let heir =
        with(pool("heir", &["rt"]), "/spec", "nodeSelector", json!({"matchLabels": {"a b": ""}}));
    vec![
        (
            "a typo in the labels prunes nothing",
            vec![once_for_rt(boot("rt", "rt ", "new"))],
            "",
            "rt:False/InvalidConfiguration",
        ),
        (
            "unmanaged, and its rule removed",
            vec![
                once_for_rt(with(state("Unmanaged"), "/spec", "recommend", json!([]))),
                boot("z", "rt", "z"),
            ],
            "",
            "rt:True/Unmanaged z:True/HasWarnings",
        ),
        ("a disabled pool takes the labels too", vec![rt(), heir], "", "rt:True/InvalidPool"),
        (
            "a general rule that comes first is for every pool with its role",
            vec![boot("all", "worker", "w"), rt()],
            "gpu=w rt=w",
            "all:True/AsExpected rt:True/AsExpected",
        ),
        ("nothing leads to it", vec![], "rt-", ""),
        (
            "others' objects stay",
            vec![
                existing("50-nto-gpu", "gpu", false),
                existing("97-nodesmith-cgroup-gpu", "gpu", true),
            ],
            "rt-",
            "",
        ),
        (
            "a tie goes by name",
            vec![rt(), boot("a", "rt", "first")],
            "rt=first",
            "a:True/AsExpected rt:True/AsExpected",
        ),
        (
            "priority beats name",
            vec![with(rt(), "/spec/recommend/0", "priority", 3.into()), boot("a", "rt", "x")],
            "rt=new",
            "a:True/AsExpected rt:True/AsExpected",
        ),
        (
            "empty creates nothing but empties",
            vec![boot("rt", "rt", ""), boot("gpu", "gpu", "")],
            "rt=",
            "gpu:True/AsExpected rt:True/AsExpected",
        ),
        (
            "a pool without nodes gets nothing",
            vec![rt(), pool("idle", &["idle"]), boot("idle", "idle", "i")],
            "rt=new",
            "idle:True/AsExpected rt:True/AsExpected",
        ),
        (
            "unmanaged",
            vec![state("Unmanaged"), gpu()],
            "gpu=g",
            "gpu:True/AsExpected rt:True/Unmanaged",
        ),
        ("removed", vec![state("Removed")], "rt-", "rt:True/Removed"),
        ("forced", vec![state("Force")], "rt=new", "rt:True/AsExpected"),
        (
            "a broken one holds only its pool",
            vec![boot("rt", "rt", "${x}"), gpu()],
            "gpu=g",
            "gpu:True/AsExpected rt:False/InvalidConfiguration",
        ),
        (
            "one name with two texts",
            vec![rt(), twin],
            "gpu=g",
            "gpu:False/AsExpected rt:False/InvalidConfiguration",
        ),
        (
            "an inherited role",
            vec![boot("all", "worker", "w")],
            "gpu=w rt=w",
            "all:True/AsExpected",
        ),
        (
            "no such pool",
            vec![rt(), boot("lost", "lost", "l")],
            "rt=new",
            "lost:True/NoMatchingPool rt:True/AsExpected",
        ),
        (
            "a node in two pools",
            vec![rt(), node("both", "role/rt role/gpu")],
            "rt=new",
            "rt:True/NodeInSeveralPools",
        ),
        (
            "a disabled pool",
            vec![rt(), broken_pool, existing("50-nodesmith-odd", "odd", true)],
            "rt=new",
            "rt:True/HasWarnings",
        ),
        (
            "a taken name",
            vec![rt(), gpu(), existing("50-nodesmith-gpu", "gpu", false)],
            "rt=new",
            "gpu:True/NameTaken rt:True/AsExpected",
        ),
        (
            "match beats labels",
            vec![rt(), matching("m", json!([{"label": "x"}, {"label": "zone"}]))],
            "",
            "m:True/HasWarnings rt:True/HasWarnings",
        ),
        (
            "an empty value is a value",
            vec![rt(), matching("m", json!([{"label": "zone", "value": ""}]))],
            "rt=new",
            "m:True/HasWarnings rt:True/AsExpected",
        ),
        (
            "nesting is and",
            vec![rt(), matching("m", json!([{"label": "zone", "match": [{"label": "x"}]}]))],
            "rt=new",
            "m:True/HasWarnings rt:True/AsExpected",
        ),
        (
            "a match on part of a pool",
            vec![rt(), node("r2", "role/rt"), matching("m", json!([{"label": "zone"}]))],
            "",
            "m:True/ProfileConflict rt:True/ProfileConflict",
        ),
        (
            "a malformed match holds only the pools that reach it",
            vec![
                rt(),
                gpu(),
                matching("m", json!([{"label": "zone", "match": [{"label": "x", "vaule": "1"}]}])),
            ],
            "gpu=g",
            "gpu:True/AsExpected m:False/InvalidConfiguration rt:True/HasWarnings",
        ),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20, ..crate::testing::seeded() })]
    #[test]
    fn each_scenario_comes_out_right_in_any_order(seed in any::<u64>()) {
        for (name, extra, edits, statuses) in scenarios() {
            let mut objects = cluster(extra);
            fastrand::Rng::with_seed(seed).shuffle(&mut objects);
            prop_assert_eq!(outcome(&objects), (edits.into(), statuses.into()), "{}", name);
        }
    }
}

#[test]
fn an_unreadable_tuning_stops_every_write() {
    let unreadable =
        json!({"kind": "NodeTuning", "metadata": {"name": "odd"}, "spec": {"recommend": 5}});
    let (api, settings) = (machine_config_api(&cluster(Vec::new())), &Settings::default());
    let tunings = [Arc::new(decode(unreadable))];
    let (spared, earlier) = Default::default();
    let plan = decide(&Observed {
        tunings: &tunings,
        hosts: &[],
        api: Some(&api),
        spared: &spared,
        earlier: &earlier,
        has_applier: false,
        by: RolledOutBy::Applier,
        settings,
    });
    assert_eq!((plan.pools.len(), plan.findings.events(&tunings[0]).len()), (0, 1));
}

#[test]
fn remembered_profiles_count_towards_their_tunings_limit_and_no_others() {
    let first = json!({"profile": "costly", "priority": 1});
    let mut heavy = boot("heavy", "rt", "a");
    heavy["spec"]["recommend"].as_array_mut().unwrap().push(first);
    let tunings: [NodeTuning; 2] = [decode(heavy), decode(boot("light", "gpu", "b"))];
    let (tunings, pools) = (Vec::from_iter(&tunings), Pools::default());
    let empty = Expansions::default().with_catalog(catalog(&tunings));
    let question = ("costly".to_owned(), None, "".into());
    let costly = Expansion { steps: 9 * profiles::MAX_STEPS, ..empty.ask(&question) };

    let are_refused = |earlier: &Expansions| {
        let resolver = Resolver::new(catalog(&tunings), earlier, None);
        Vec::from_iter(select::rules(&tunings, &pools).iter().map(|rule| {
            let resolution = Arc::unwrap_or_clone(resolver.resolve(rule, None, ""));
            resolution.is_err_and(|error| error.to_string().contains("rules are over the limit"))
        }))
    };
    assert_eq!(are_refused(&empty), [false, false, false]);
    assert_eq!(are_refused(&empty.with_only([(question, costly)].into())), [false, true, false]);
}

#[test]
fn nodes_that_differ_in_cpus_cloud_or_pin_do_not_share_a_result() {
    let cmdline = "c=${f:cpulist_invert:0} p=${f:exec:cat:/var/lib/tuned/provider}";
    let rule = json!([{"profile": "p", "priority": 1}]);
    let tuning: NodeTuning = decode(with(boot("p", "", cmdline), "/spec", "recommend", rule));
    let (tunings, pools) = ([&tuning], Pools::default());
    let rules = select::rules(&tunings, &pools);
    let resolver = Resolver::new(catalog(&tunings), &Expansions::default(), None);
    let view = |cloud: &str| -> NodeView {
        decode(with(node("n", ""), "/spec", "providerID", format!("{cloud}://id").into()))
    };
    let host = |node, online: &str| NodeFacts {
        cpus: Some(CpuFacts::new([("online", online), ("present", online)].into_iter().collect())),
        ..NodeFacts::bare(node)
    };
    let (aws, gce) = (view("aws"), view("gce"));
    let pin = resolver.on_node(&rules[0], &host(&aws, "0-2")).pin();
    let pinned = NodeFacts { pin: pin.as_ref(), ..host(&aws, "0-1") };

    let hosts = [host(&aws, "0-1"), host(&aws, "0-3"), host(&gce, "0-1"), pinned];
    let (by_pool, _) = members_by_pool(hosts.iter(), &rules, &pools, &resolver);
    let lines = by_pool[&None].iter().map(|member| {
        let (_, result) = member.result.clone().unwrap();
        Arc::unwrap_or_clone(result.resolution).unwrap().kernel_arguments.join(" ")
    });
    assert_eq!(Vec::from_iter(lines), ["c=1 p=aws", "c=1,2,3 p=aws", "c=1 p=gce", "c=1,2 p=aws"]);
}
