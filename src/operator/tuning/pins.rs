//! Keeps arguments such as `nosmt` from feeding back through the CPUs that they change.
//!
//! When a pool agrees, each node is annotated with the facts that its arguments were computed from.
//! Those facts stay in use until the profile's text changes.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde::Deserialize;
use serde_json::json;

use super::select::Host;
use crate::compact::Pairs;
use crate::operator::cache::NodeView;
use crate::profiles::{self, Catalog, CpuFacts, Error, Resolved};

pub const ANNOTATION: &str = "nodesmith.io/pinned-cpu-facts";

pub type Outcome = Rc<Result<Resolved, Error>>;

#[derive(Deserialize)]
struct Pin {
    profile: String,
    facts: Pairs,
}

/// A profile's outcome on one node, and the facts behind it.
#[derive(Clone)]
pub struct Vote {
    pub outcome: Outcome,
    pub facts: Option<CpuFacts>,
    pub is_pinned: bool,
}

/// Resolves each profile once for each kind of CPU, however many nodes have it.
pub struct Resolver<'a> {
    catalog: &'a Catalog,
    outcomes: RefCell<HashMap<(String, Option<CpuFacts>), Outcome>>,
}

pub fn is_pinned(node: &NodeView) -> bool {
    node.annotation(ANNOTATION).is_some()
}

impl<'a> Resolver<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        Self { catalog, outcomes: RefCell::default() }
    }

    pub fn resolve(&self, profile: &str, facts: Option<&CpuFacts>) -> Outcome {
        let mut outcomes = self.outcomes.borrow_mut();
        let entry = outcomes.entry((profile.to_owned(), facts.cloned()));
        entry.or_insert_with(|| Rc::new(profiles::resolve(self.catalog, profile, facts))).clone()
    }

    pub fn vote(&self, profile: &str, host: &Host) -> Vote {
        let without_facts = self.resolve(profile, None);
        if *without_facts != Err(Error::NeedsCpuFacts) {
            return Vote { outcome: without_facts, facts: None, is_pinned: false };
        }
        let pin = host
            .node
            .annotation(ANNOTATION)
            .and_then(|text| serde_json::from_str::<Pin>(text).ok());
        let pinned = pin.and_then(|pin| {
            let facts = CpuFacts(pin.facts);
            let outcome = self.resolve(profile, Some(&facts));
            let is_for_this_text =
                outcome.as_ref().as_ref().is_ok_and(|resolved| resolved.text_digest == pin.profile);
            is_for_this_text.then_some(Vote { outcome, facts: Some(facts), is_pinned: true })
        });
        pinned.unwrap_or_else(|| Vote {
            outcome: self.resolve(profile, host.cpus.as_ref()),
            facts: host.cpus.clone(),
            is_pinned: false,
        })
    }
}

impl Vote {
    /// The annotation's value for this vote, if facts went into it.
    pub fn pin(&self) -> Option<String> {
        let facts: BTreeMap<_, _> = self.facts.as_ref()?.0.iter().collect();
        Some(
            json!({"profile": self.outcome.as_ref().as_ref().ok()?.text_digest, "facts": facts})
                .to_string(),
        )
    }

    /// Whether a newcomer is this pinned node's like, booted with arguments that take CPUs offline.
    /// On OpenShift a new node has the pool's arguments before its agent first reports.
    pub fn speaks_for(&self, newcomer: &Host) -> bool {
        let hides_cpus =
            |argument: &String| argument.contains("nosmt") || argument.starts_with("maxcpus=");
        let (Some(pinned), Some(live), Ok(resolved)) =
            (&self.facts, &newcomer.cpus, &*self.outcome)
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

    pub fn has_drifted_on(&self, host: &Host) -> bool {
        let differs = |(pinned, live): (&CpuFacts, &CpuFacts)| {
            ["online", "present"].iter().any(|fact| pinned.0.get(fact) != live.0.get(fact))
        };
        self.facts.as_ref().zip(host.cpus.as_ref()).is_some_and(differs)
    }
}
