//! Keeps arguments such as `nosmt` from feeding back through the CPUs that they change.
//!
//! When a pool agrees, each node is annotated with the facts that its arguments were computed from.
//! Those facts stay in use until the profile's text changes. Where the arguments have taken CPUs
//! offline, they also outlast an edit that leaves the arguments as they are.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use super::select::{NodeFacts, Rule};
use crate::compact::Pairs;
use crate::model::effect::PIN_ANNOTATION;
use crate::model::fleet::Fleet;
use crate::model::machine_configs::{self, MachineConfigApi};
use crate::model::views::NodeView;
use crate::profiles::{
    self, Catalog, CpuFacts, Error, Expansion, Expansions, Question, Resolution,
};
use crate::syntax::cpu_list::CpuList;

#[derive(Deserialize)]
struct Pin {
    profile: String,
    facts: Pairs,
    /// The CPUs that the profile has had taken offline.
    #[serde(default)]
    offlined: String,
}

/// What a profile comes to on one node, and the facts behind it.
#[derive(Clone)]
pub struct NodeResult {
    pub resolution: Resolution,
    pub facts: Option<CpuFacts>,
    pub is_pinned: bool,
}

/// Resolves each profile once for each kind of CPU, however many nodes have it.
pub struct Resolver<'a> {
    earlier: Expansions,
    /// The arguments of the MachineConfigs that NodeTunings have written.
    written: Vec<&'a [String]>,
    asked: RefCell<HashMap<Question, Expansion>>,
    /// By NodeTuning, the steps that its rules have taken in this pass.
    steps: RefCell<HashMap<String, usize>>,
}

/// For all the rules of one NodeTuning, on all kinds of CPU.
const MAX_STEPS: usize = 8 * profiles::MAX_STEPS;

/// All that [`Resolver::on_node`] reads of a node, so nodes that share this share their result.
pub fn basis<'h>(host: &'h NodeFacts) -> (Option<&'h CpuFacts>, &'h str, Option<&'h str>) {
    (host.cpus.as_ref(), host.provider(), host.node.annotation(PIN_ANNOTATION))
}

fn pin_of(node: &NodeView) -> Option<Pin> {
    serde_json::from_str(node.annotation(PIN_ANNOTATION)?).ok()
}

impl Pin {
    fn facts_on(&self, host: &NodeFacts) -> CpuFacts {
        CpuFacts(
            self.facts.clone(),
            host.cpus.as_ref().map(|live| live.1.clone()).unwrap_or_default(),
        )
    }
}

/// Whether the node has the `pinned` CPUs, except that these are offline.
fn lacks_only(offlined: &str, pinned: &CpuFacts, host: &NodeFacts) -> bool {
    let compare = || {
        let (offlined, live) = (CpuList::parse(offlined).ok()?, host.cpus.as_ref()?);
        let is_alike = pinned.0.get("present") == live.0.get("present");
        Some(
            is_alike
                && pinned.list("online").ok()?.without(&offlined) == live.list("online").ok()?,
        )
    };
    !offlined.is_empty() && compare() == Some(true)
}

pub fn is_pinned(node: &NodeView) -> bool {
    node.annotation(PIN_ANNOTATION).is_some()
}

/// A pin stays for as long as its node may still run the arguments that it was made for.
pub fn may_go(node: &NodeView, fleet: &Fleet) -> bool {
    fleet
        .machine(node.name())
        .is_none_or(|machine| machine.boot().is_none() || fleet.is_updated(machine))
}

impl<'a> Resolver<'a> {
    pub fn new(catalog: Catalog, earlier: &Expansions, api: Option<&MachineConfigApi<'a>>) -> Self {
        let written =
            api.iter().flat_map(|api| api.configs()).filter(|config| super::has_written(config));
        Self {
            earlier: earlier.with_catalog(catalog),
            written: written.map(machine_configs::arguments).collect(),
            asked: RefCell::default(),
            steps: RefCell::default(),
        }
    }

    /// For the next pass. What this one has not asked is forgotten.
    pub fn expansions(&self) -> Expansions {
        self.earlier.with_only(self.asked.borrow().clone())
    }

    pub fn resolve(&self, rule: &Rule, facts: Option<&CpuFacts>, provider: &str) -> Resolution {
        let (mut asked, mut steps) = (self.asked.borrow_mut(), self.steps.borrow_mut());
        let key = (rule.written.profile.clone(), facts.cloned(), provider.into());
        if let Some(known) = asked.get(&key) {
            return known.resolution.clone();
        }
        let steps = steps.entry(rule.owner().into()).or_default();
        if *steps > MAX_STEPS {
            let problem = format!(
                "its rules are over the limit of {MAX_STEPS} steps; use fewer or simpler profiles"
            );
            return Arc::new(Err(problem.into()));
        }
        let expansion = self.earlier.ask(&key);
        *steps += expansion.steps;
        asked.entry(key).or_insert(expansion).resolution.clone()
    }

    /// The arguments with the node's pinned facts, whichever profile they were pinned for.
    pub fn with_any_pin(&self, rule: &Rule, host: &NodeFacts) -> Option<Vec<String>> {
        let resolution =
            self.resolve(rule, Some(&pin_of(host.node)?.facts_on(host)), host.provider());
        Some(resolution.as_ref().as_ref().ok()?.kernel_arguments.clone())
    }

    pub fn on_node(&self, rule: &Rule, host: &NodeFacts) -> NodeResult {
        let without_facts = self.resolve(rule, None, host.provider());
        if *without_facts != Err(Error::NeedsCpuFacts) {
            return NodeResult { resolution: without_facts, facts: None, is_pinned: false };
        }
        let pinned = pin_of(host.node).and_then(|pin| {
            let facts = pin.facts_on(host);
            let resolution = self.resolve(rule, Some(&facts), host.provider());
            let result =
                NodeResult { resolution: resolution.clone(), facts: Some(facts), is_pinned: true };
            let resolved = resolution.as_ref().as_ref().ok()?;
            let changes_nothing = || {
                result.has_same_hardware(host)
                    && self.written.contains(&&*resolved.kernel_arguments)
            };
            // CPUs that a profile has taken offline are still the node's, whatever the profile now says.
            let is_as_pinned = || {
                result.facts.as_ref().is_some_and(|facts| lacks_only(&pin.offlined, facts, host))
            };
            (resolved.text_digest == pin.profile || is_as_pinned() || changes_nothing())
                .then_some(result)
        });
        pinned.unwrap_or_else(|| NodeResult {
            resolution: self.resolve(rule, host.cpus.as_ref(), host.provider()),
            facts: host.cpus.clone(),
            is_pinned: false,
        })
    }
}

impl NodeResult {
    /// The annotation's value for this result, if facts went into it.
    pub fn pin(&self) -> Option<String> {
        let facts: BTreeMap<_, _> = self.facts.as_ref()?.0.iter().collect();
        let mut pin =
            json!({"profile": self.resolution.as_ref().as_ref().ok()?.text_digest, "facts": facts});
        if let Some(offlined) = Some(self.offlined()).filter(|cpus| !cpus.is_empty()) {
            pin["offlined"] = offlined.into();
        }
        Some(pin.to_string())
    }

    fn offlined(&self) -> String {
        let resolved = self.resolution.as_ref().as_ref();
        resolved.map(|one| one.before_kubelet.offline_cpus.packed()).unwrap_or_default()
    }

    /// Whether a new node has this pinned node's CPUs, some of which the arguments have taken offline.
    /// On OpenShift a new node has the pool's arguments before its agent first reports.
    pub fn has_same_hardware(&self, newcomer: &NodeFacts) -> bool {
        let hides_cpus =
            |argument: &String| argument.contains("nosmt") || argument.starts_with("maxcpus=");
        let (Some(pinned), Some(live), Ok(resolved)) =
            (&self.facts, &newcomer.cpus, &*self.resolution)
        else {
            return false;
        };
        let is_equal = |fact| pinned.0.get(fact) == live.0.get(fact);
        let has_fewer =
            || Some(live.list("online").ok()?.0.is_subset(&pinned.list("online").ok()?.0));
        lacks_only(&self.offlined(), pinned, newcomer)
            || resolved.kernel_arguments.iter().any(hides_cpus)
                && is_equal("present")
                && is_equal("model_name")
                && has_fewer() == Some(true)
    }

    pub fn has_drifted_on(&self, host: &NodeFacts) -> bool {
        let differs = |(pinned, live): (&CpuFacts, &CpuFacts)| {
            ["online", "present"].iter().any(|fact| pinned.0.get(fact) != live.0.get(fact))
                && !lacks_only(&self.offlined(), pinned, host)
        };
        self.facts.as_ref().zip(host.cpus.as_ref()).is_some_and(differs)
    }
}
