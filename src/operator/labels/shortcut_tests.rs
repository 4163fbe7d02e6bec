//! Each way of saving work, against evaluating afresh. The inputs come from small sets, so that
//! most sequences return to an earlier state.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::plan::{self, Plan, Verdict};
use super::record::{CACHE_LAG, Record, hash_inputs};
use super::ruleset::{Inputs, RuleSet};
use super::tests::apply;
use crate::model::views::{FeatureView, NodeView};
use crate::operator::cache::Cached;
use crate::operator::{Config, Options};
use crate::testing::{decode, map};

const CONFIGS: [&str; 3] = [
    "",
    "{denyLabelNs: [acme.io], restrictions: {allowOverwrite: false}}",
    "restrictions: {nodeFeatureNamespaceSelector: {matchLabels: {trusted: '1'}}}",
];

/// A change to what a plan reads besides the Node. The variant 0 of an object deletes it.
#[derive(Clone, Debug)]
enum Change {
    Feature {
        namespace: &'static str,
        variant: u8,
    },
    Rules(u8),
    /// The same generation, with a status that can or cannot be decoded.
    RuleStatus {
        is_sound: bool,
    },
    Group(u8),
    Config(usize),
    Namespace {
        is_trusted: bool,
    },
}

fn change() -> impl Strategy<Value = Change> {
    let namespace = prop::sample::select(&["default", "vendor"][..]);
    prop_oneof![
        6 => (namespace, 0..4u8).prop_map(|(namespace, variant)| Change::Feature { namespace, variant }),
        1 => (0..4u8).prop_map(Change::Rules),
        1 => any::<bool>().prop_map(|is_sound| Change::RuleStatus { is_sound }),
        1 => (0..3u8).prop_map(Change::Group),
        1 => (0..CONFIGS.len()).prop_map(Change::Config),
        1 => any::<bool>().prop_map(|is_trusted| Change::Namespace { is_trusted }),
    ]
}

fn on_card(model: u8) -> Value {
    json!([{"feature": "vendor.card", "matchExpressions": {"model": {"op": "In", "value": [model.to_string()]}}}])
}

fn rules(variant: u8) -> Value {
    let on_team =
        json!([{"feature": "node.labels", "matchExpressions": {"team": {"op": "Exists"}}}]);
    let template = "{{ range .vendor.card }}acme.io/{{ .Name }}={{ .Value }}{{ end }}";
    match variant {
        1 => json!([{"name": "no-output", "matchFeatures": on_card(1)}]),
        2 => json!([
            {"name": "template", "labelsTemplate": template, "matchFeatures": on_card(2)},
            {"name": "team", "labels": {"owned": "1"}, "matchFeatures": on_team},
        ]),
        _ => json!([{"name": "quote", "labels": {"model": "@vendor.card.model"}}]),
    }
}

fn feature(namespace: &str, variant: u8, version: u32) -> Arc<FeatureView> {
    let card = json!({"vendor.card": {"elements": map(&format!("model={variant}"))}});
    let labels = map(if namespace == "default" && variant > 1 { "gpu=1" } else { "" });
    Arc::new(decode(json!({
        "metadata": {"namespace": namespace, "name": "n1", "resourceVersion": version.to_string()},
        "spec": {"labels": labels, "features": {"attributes": card}},
    })))
}

/// The inputs as the caches hold them, with the rule set that is kept between changes.
#[derive(Default)]
struct World {
    version: u32,
    features: BTreeMap<&'static str, Arc<FeatureView>>,
    /// Other nodes' NodeFeatures, since results are remembered only for shared features.
    _fleet: Vec<Arc<FeatureView>>,
    rule: Value,
    group: Value,
    is_trusted: bool,
    config: Arc<Config>,
    kept: Option<Arc<RuleSet>>,
}

impl World {
    fn new() -> Self {
        let fleet = (1..4).map(|variant| feature("default", variant, 0)).collect();
        let mut world = Self { _fleet: fleet, ..Self::default() };
        world.change(&Change::Feature { namespace: "default", variant: 3 });
        world.change(&Change::Group(1));
        world
    }

    fn change(&mut self, change: &Change) {
        self.version += 1;
        // An object that is made again has a new UID, and starts at the first generation.
        let put = |object: &mut Value, variant, spec: Value| {
            let metadata = &object["metadata"];
            let uid = metadata["uid"].as_str().map_or(self.version.to_string(), String::from);
            let generation = metadata["generation"].as_i64().unwrap_or(0) + 1;
            let metadata = json!({"name": "x", "uid": uid, "generation": generation});
            *object = if variant == 0 {
                Value::Null
            } else {
                json!({"metadata": metadata, "spec": spec})
            };
        };
        match *change {
            Change::Feature { namespace, variant: 0 } => _ = self.features.remove(namespace),
            Change::Feature { namespace, variant } => {
                self.features.insert(namespace, feature(namespace, variant, self.version));
            }
            Change::Rules(variant) => {
                put(&mut self.rule, variant, json!({"rules": rules(variant)}))
            }
            Change::RuleStatus { .. } if self.rule.is_null() => {}
            Change::RuleStatus { is_sound } => {
                self.rule["status"] = json!({"matchedNodes": if is_sound { 1 } else { i64::MAX }});
            }
            Change::Group(variant) => {
                let rules = json!([{"name": "g", "matchFeatures": on_card(variant)}]);
                put(&mut self.group, variant, json!({"featureGroupRules": rules}));
            }
            Change::Config(index) => {
                self.config = Arc::new(crate::config::parse(CONFIGS[index]).unwrap().0);
            }
            Change::Namespace { is_trusted } => self.is_trusted = is_trusted,
        }
        self.kept = Some(self.build(self.kept.as_ref()));
    }

    fn build(&self, previous: Option<&Arc<RuleSet>>) -> Arc<RuleSet> {
        fn listed<T: serde::de::DeserializeOwned>(object: &Value) -> Vec<Arc<T>> {
            Vec::from_iter(object.is_object().then(|| Arc::new(decode(object.clone()))))
        }
        let namespaces =
            [("default", true), ("vendor", self.is_trusted)].map(|(name, is_trusted)| {
                let labels = map(if is_trusted { "trusted=1" } else { "" });
                Arc::new(decode(json!({"metadata": {"name": name, "labels": labels}})))
            });
        let inputs = Inputs {
            rules: listed(&self.rule),
            groups: listed(&self.group),
            namespaces: namespaces.into(),
        };
        RuleSet::build(&inputs, self.config.clone(), &Options::default(), "default", previous)
    }

    fn features(&self) -> Vec<Arc<FeatureView>> {
        self.features.values().cloned().collect()
    }

    fn inputs(&self) -> u64 {
        hash_inputs(self.kept.as_ref().unwrap(), &self.features())
    }

    fn plan(&self, node: &NodeView) -> Plan {
        plan::plan(node, self.features(), self.kept.as_ref().unwrap(), |_| ())
    }

    /// With nothing compiled or remembered before. Only the epoch is carried over.
    fn plan_afresh(&self, node: &NodeView) -> Plan {
        let plan = plan::plan(node, self.features(), &self.build(None), |_| ());
        let epoch = self.kept.as_ref().unwrap().epoch;
        Plan { verdict: Verdict { epoch, ..plan.verdict }, ..plan }
    }
}

fn bare_node() -> Value {
    json!({
        "metadata": {"name": "n1", "resourceVersion": "0", "labels": {}, "annotations": {}},
        "status": {"capacity": {}},
    })
}

#[derive(Clone, Debug)]
enum Step {
    Change(Change),
    /// Someone takes the Node back to what it was before its latest change.
    Undo,
    /// Someone sets or removes a label that a rule reads.
    Team(bool),
    /// The watch delivers the Node's next version.
    Watch,
    /// A new list skips to its latest version.
    List,
    Reconcile,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        4 => change().prop_map(Step::Change),
        1 => Just(Step::Undo),
        1 => any::<bool>().prop_map(Step::Team),
        2 => Just(Step::Watch),
        1 => Just(Step::List),
        5 => Just(Step::Reconcile),
    ]
}

/// One Node behind a cache that lags, and a `Record` that is used as `Labeller` uses it.
struct Loop {
    world: World,
    /// Every version of the Node. The index is the resource version.
    stored: Vec<Value>,
    cached: usize,
    record: Record,
    is_queued: bool,
    now: Instant,
}

impl Loop {
    fn new() -> Self {
        let (world, record, now) = (World::new(), Record::default(), Instant::now());
        Self { world, stored: vec![bare_node()], cached: 0, record, is_queued: true, now }
    }

    fn latest(&self) -> usize {
        self.stored.len() - 1
    }

    fn node(&self, version: usize) -> NodeView {
        decode(self.stored[version].clone())
    }

    fn store(&mut self, mut node: Value) {
        node["metadata"]["resourceVersion"] = self.stored.len().to_string().into();
        self.stored.push(node);
    }

    fn take(&mut self, step: &Step) {
        match step {
            Step::Change(change) => {
                let before = self.world.inputs();
                self.world.change(change);
                self.is_queued |= self.world.inputs() != before;
            }
            Step::Undo => self.store(self.stored[self.latest().saturating_sub(1)].clone()),
            Step::Team(is_set) => {
                let mut node = self.stored[self.latest()].clone();
                let labels = node["metadata"]["labels"].as_object_mut().unwrap();
                _ = if *is_set {
                    labels.insert("team".into(), "db".into())
                } else {
                    labels.remove("team")
                };
                self.store(node);
            }
            Step::Watch => self.show(self.latest().min(self.cached + 1)),
            Step::List => self.show(self.latest()),
            Step::Reconcile if self.is_queued => self.is_queued = self.reconcile(),
            Step::Reconcile => {}
        }
    }

    fn show(&mut self, version: usize) {
        let (before, node) = (self.node(self.cached), self.node(version));
        self.cached = version;
        self.is_queued |= self.record.note_cached(&node);
        self.is_queued |=
            node.differs_for_rules(&before) && !self.record.is_settled(&node, self.world.inputs());
    }

    /// Says whether the node is queued again.
    fn reconcile(&mut self) -> bool {
        let (node, inputs) = (self.node(self.cached), self.world.inputs());
        if self.record.is_settled(&node, inputs) {
            return false;
        }
        let Plan { edits, verdict, .. } = self.world.plan(&node);
        self.record.note_evaluation(inputs, verdict.share());
        if edits.is_empty() {
            return false;
        }
        if let Some(delay) = self.record.delay(&node, &edits, self.now) {
            self.now += delay + Duration::from_millis(1);
            return true;
        }
        // The API server refuses a write that was planned on an older version.
        if self.cached != self.latest() {
            return true;
        }
        let mut written = self.stored[self.cached].clone();
        apply(&mut written, &edits);
        self.store(written);
        self.record.note_write(&node, &edits, Some(self.latest().to_string()), self.now);
        false
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded())]
    #[test]
    fn a_kept_rule_set_plans_as_a_new_one_does(changes in prop::collection::vec(change(), 1..30)) {
        let (mut world, node) = (World::new(), decode(bare_node()));
        let mut by_inputs = BTreeMap::new();
        for change in &changes {
            world.change(change);
            let [kept, afresh] = [world.plan(&node), world.plan_afresh(&node)]
                .map(|plan| format!("{:?}", (plan.edits, plan.verdict)));
            prop_assert_eq!(&kept, &afresh);
            // Inputs with the same hash are taken to give the same plan.
            prop_assert_eq!(&*by_inputs.entry(world.inputs()).or_insert(kept), &afresh);
        }
    }

    #[test]
    fn a_node_and_its_verdict_end_as_if_evaluated_afresh(
        rounds in prop::collection::vec(prop::collection::vec(step(), 1..8), 1..10),
    ) {
        let mut run = Loop::new();
        for steps in &rounds {
            steps.iter().for_each(|step| run.take(step));
            for _ in 0..12 {
                run.take(&Step::Watch);
                run.take(&Step::Reconcile);
            }
            prop_assert!(!run.is_queued && run.cached == run.latest());
            let afresh = run.world.plan_afresh(&run.node(run.latest()));
            prop_assert!(afresh.edits.is_empty(), "{:?}", afresh.edits);
            prop_assert_eq!(&*run.record.verdict, &afresh.verdict);
        }
    }
}

#[test]
fn a_write_is_held_back_only_on_a_stale_node_or_in_a_fight_and_only_for_a_while() {
    let mut run = Loop::new();
    let edits = run.world.plan(&run.node(0)).edits;
    let delay = |run: &Loop| run.record.delay(&run.node(run.cached), &edits, run.now);
    for round in 0..=10 {
        assert_eq!(delay(&run), None, "round {round}");
        run.take(&Step::Reconcile);
        assert_eq!(delay(&run), Some(CACHE_LAG));
        [Step::Undo, Step::Watch, Step::Watch].iter().for_each(|step| run.take(step));
    }
    run.now += delay(&run).unwrap() + Duration::from_millis(1);
    assert_eq!(delay(&run), None);
}
