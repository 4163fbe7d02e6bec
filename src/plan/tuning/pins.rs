//! Keeps arguments such as `nosmt` from feeding back through the CPUs that they change.
//!
//! When a pool agrees, each node is annotated with the facts that its arguments were computed from.
//! Those facts stay in use until the profile's text changes.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde::Deserialize;
use serde_json::json;

use super::select::NodeFacts;
use crate::compact::Pairs;
use crate::model::effect::PIN_ANNOTATION;
use crate::model::views::NodeView;
use crate::profiles::{self, Catalog, CpuFacts, Error, Resolved};

/// What a profile comes to. Nodes with the same CPUs share one.
pub type Resolution = Rc<Result<Resolved, Error>>;

#[derive(Deserialize)]
struct Pin {
    profile: String,
    facts: Pairs,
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
    catalog: &'a Catalog,
    resolutions: RefCell<HashMap<(String, Option<CpuFacts>), Resolution>>,
}

pub fn is_pinned(node: &NodeView) -> bool {
    node.annotation(PIN_ANNOTATION).is_some()
}

impl<'a> Resolver<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        Self { catalog, resolutions: RefCell::default() }
    }

    pub fn resolve(&self, profile: &str, facts: Option<&CpuFacts>) -> Resolution {
        let mut resolutions = self.resolutions.borrow_mut();
        let entry = resolutions.entry((profile.to_owned(), facts.cloned()));
        entry.or_insert_with(|| Rc::new(profiles::resolve(self.catalog, profile, facts))).clone()
    }

    pub fn on_node(&self, profile: &str, host: &NodeFacts) -> NodeResult {
        let without_facts = self.resolve(profile, None);
        if *without_facts != Err(Error::NeedsCpuFacts) {
            return NodeResult { resolution: without_facts, facts: None, is_pinned: false };
        }
        let pin = host
            .node
            .annotation(PIN_ANNOTATION)
            .and_then(|text| serde_json::from_str::<Pin>(text).ok());
        let pinned = pin.and_then(|pin| {
            let facts = CpuFacts(pin.facts);
            let resolution = self.resolve(profile, Some(&facts));
            let is_for_this_text = resolution
                .as_ref()
                .as_ref()
                .is_ok_and(|resolved| resolved.text_digest == pin.profile);
            is_for_this_text.then_some(NodeResult {
                resolution,
                facts: Some(facts),
                is_pinned: true,
            })
        });
        pinned.unwrap_or_else(|| NodeResult {
            resolution: self.resolve(profile, host.cpus.as_ref()),
            facts: host.cpus.clone(),
            is_pinned: false,
        })
    }
}

impl NodeResult {
    /// The annotation's value for this result, if facts went into it.
    pub fn pin(&self) -> Option<String> {
        let facts: BTreeMap<_, _> = self.facts.as_ref()?.0.iter().collect();
        Some(
            json!({"profile": self.resolution.as_ref().as_ref().ok()?.text_digest, "facts": facts})
                .to_string(),
        )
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
        resolved.kernel_arguments.iter().any(hides_cpus)
            && is_equal("present")
            && is_equal("model_name")
            && has_fewer() == Some(true)
    }

    pub fn has_drifted_on(&self, host: &NodeFacts) -> bool {
        let differs = |(pinned, live): (&CpuFacts, &CpuFacts)| {
            ["online", "present"].iter().any(|fact| pinned.0.get(fact) != live.0.get(fact))
        };
        self.facts.as_ref().zip(host.cpus.as_ref()).is_some_and(differs)
    }
}
