//! Keeps arguments such as `nosmt` from feeding back through the CPUs that they change.
//!
//! When a pool agrees, each node gets a CpuPin with the facts that its arguments were computed from.
//! Those facts stay in use until the profile's text changes. Where the arguments have taken CPUs
//! offline, they outlast that too.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use super::select::{NodeFacts, Rule};
use crate::api::CpuPinSpec;
use crate::compact::Pairs;
use crate::model::machine_configs::{self, MachineConfigApi};
use crate::profiles::{
    self, Catalog, CpuFacts, Error, Expansion, Expansions, Question, Resolution,
};
use crate::syntax::cpu_list::CpuList;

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
pub fn basis<'h>(host: &'h NodeFacts) -> (Option<&'h CpuFacts>, &'h str, Option<&'h CpuPinSpec>) {
    (host.cpus.as_ref(), host.provider(), host.pin)
}

/// The pinned CPUs, on the kernel that the node runs now.
pub fn facts_of(pin: &CpuPinSpec, live: Option<&CpuFacts>) -> CpuFacts {
    let platform = live.map(|live| live.1.clone()).unwrap_or_default();
    with_cores_of(Some(pin), CpuFacts(pin.facts.iter().collect(), platform))
}

/// These facts, with the cores that the node's reserved CPUs were chosen from.
pub fn with_cores_of(pin: Option<&CpuPinSpec>, mut facts: CpuFacts) -> CpuFacts {
    if let Some(cores) = pin.and_then(|pin| pin.cores.as_ref()) {
        facts.1.cores = cores.iter().collect();
    }
    facts
}

/// Whether the node has the pinned hardware, with fewer of its CPUs online.
fn hides_cpus(pin: &CpuPinSpec, live: &CpuFacts) -> bool {
    let is_equal = |fact: &str| pin.facts.get(fact).map(String::as_str) == live.0.get(fact);
    let has_fewer = || {
        Some(
            live.list("online")
                .ok()?
                .0
                .is_subset(&CpuList::parse(pin.facts.get("online")?).ok()?.0),
        )
    };
    is_equal("present")
        && is_equal("model_name")
        && !is_equal("online")
        && has_fewer() == Some(true)
}

/// Gives each of a pool's nodes that has lost its pin, and whose CPUs are hidden, that of a node like it.
pub fn lend(hosts: &mut [NodeFacts], members: &[usize]) {
    let mut pins = Vec::new();
    for pin in members.iter().filter_map(|at| hosts[*at].pin) {
        if !pins.contains(&pin) {
            pins.push(pin);
        }
    }
    for at in members.iter().filter(|_| !pins.is_empty()) {
        if let NodeFacts { pin: own @ None, cpus: Some(live), .. } = &mut hosts[*at] {
            *own = pins.iter().copied().find(|pin| hides_cpus(pin, live));
        }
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

/// A pin that no profile needs stays for as long as CPUs are hidden, since the pool may go back to it.
pub fn may_go(host: &NodeFacts) -> bool {
    host.pin.zip(host.cpus.as_ref()).is_none_or(|(pin, live)| !hides_cpus(pin, live))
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

    pub fn on_node(&self, rule: &Rule, host: &NodeFacts) -> NodeResult {
        let without_facts = self.resolve(rule, None, host.provider());
        if *without_facts != Err(Error::NeedsCpuFacts) {
            return NodeResult { resolution: without_facts, facts: None, is_pinned: false };
        }
        let pinned = host.pin.and_then(|pin| {
            let facts = facts_of(pin, host.cpus.as_ref());
            let resolution = self.resolve(rule, Some(&facts), host.provider());
            let result =
                NodeResult { resolution: resolution.clone(), facts: Some(facts), is_pinned: true };
            let resolved = resolution.as_ref().as_ref().ok()?;
            let is_hidden_by_us = || {
                self.written.iter().copied().flatten().any(|argument| takes_cpus_offline(argument))
                    && host.cpus.as_ref().is_some_and(|live| hides_cpus(pin, live))
            };
            // CPUs that a profile has taken offline are still the node's, whatever the profile now says.
            let is_as_pinned = || {
                result.facts.as_ref().is_some_and(|facts| lacks_only(&pin.offlined, facts, host))
            };
            (resolved.text_digest == pin.profile || is_as_pinned() || is_hidden_by_us())
                .then_some(result)
        });
        pinned.unwrap_or_else(|| NodeResult {
            resolution: self.resolve(rule, host.cpus.as_ref(), host.provider()),
            facts: host.cpus.clone(),
            is_pinned: false,
        })
    }
}

fn takes_cpus_offline(argument: &str) -> bool {
    argument.contains("nosmt") || argument.starts_with("maxcpus=")
}

impl NodeResult {
    /// The pin for this result, if facts went into it.
    pub fn pin(&self) -> Option<CpuPinSpec> {
        let (facts, resolved) = (self.facts.as_ref()?, self.resolution.as_ref().as_ref().ok()?);
        let copy =
            |pairs: &Pairs| pairs.iter().map(|(name, value)| (name.into(), value.into())).collect();
        Some(CpuPinSpec {
            profile: resolved.text_digest.clone(),
            facts: copy(&facts.0),
            cores: resolved.reserved_cpus.as_ref().map(|_| copy(&facts.1.cores)),
            offlined: self.offlined(),
        })
    }

    fn offlined(&self) -> String {
        let resolved = self.resolution.as_ref().as_ref();
        resolved.map(|one| one.before_kubelet.offline_cpus.packed()).unwrap_or_default()
    }

    /// Whether a new node has this pinned node's CPUs, some of which the arguments have taken offline.
    /// On OpenShift a new node has the pool's arguments before its agent first reports.
    pub fn has_same_hardware(&self, newcomer: &NodeFacts) -> bool {
        let (Some(pinned), Some(live), Ok(resolved)) =
            (&self.facts, &newcomer.cpus, &*self.resolution)
        else {
            return false;
        };
        let is_equal = |fact| pinned.0.get(fact) == live.0.get(fact);
        let has_fewer =
            || Some(live.list("online").ok()?.0.is_subset(&pinned.list("online").ok()?.0));
        lacks_only(&self.offlined(), pinned, newcomer)
            || resolved.kernel_arguments.iter().any(|argument| takes_cpus_offline(argument))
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
