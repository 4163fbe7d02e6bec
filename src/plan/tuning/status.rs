//! What a pass has to tell each NodeTuning, and the status that says it.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;

use crate::api::{ManagementState, NodeTuning, NodeTuningStatus, PoolTuning};
use crate::message::shorten;
use crate::model::conditions::Conditions;
use crate::model::object::{Event, ObjectId, name_of};
use crate::model::outcome::Health;
use crate::model::problem::{Location, Problem, Reason};
use crate::model::views::Guarded;
use crate::profiles::{Line, Mistake};

const MAX_WARNINGS: usize = 50;
const MAX_WARNING_BYTES: usize = 1024;

/// By NodeTuning name.
#[derive(Debug, Default, PartialEq)]
pub struct Findings(BTreeMap<String, Found>);

#[derive(Debug, Default, PartialEq)]
struct Found {
    /// The gravest first.
    problems: BTreeSet<(Reason, Finding)>,
    pools: BTreeMap<String, PoolTuning>,
    failed_nodes: BTreeSet<String>,
    /// The pools in which a node has chosen it.
    chosen_in: BTreeSet<String>,
}

/// A message, and the part of the NodeTunings that it is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub message: String,
    pub place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Rule(usize),
    /// The profile may be another NodeTuning's, or built in.
    Profile(Line),
}

impl Finding {
    pub fn of_rule(index: usize, problem: &str) -> Self {
        Self { message: format!("recommend[{index}]: {problem}"), place: Some(Place::Rule(index)) }
    }
}

impl From<String> for Finding {
    fn from(message: String) -> Self {
        Self { message, place: None }
    }
}

impl From<&Mistake> for Finding {
    fn from(mistake: &Mistake) -> Self {
        Self { message: mistake.to_string(), place: mistake.line.clone().map(Place::Profile) }
    }
}

impl Place {
    fn locate(&self, tuning: &NodeTuning) -> Option<Location> {
        match self {
            Self::Rule(index) => Some(Location::item("recommend", *index)),
            Self::Profile(Line { profile, number }) => {
                let index = tuning.spec.profile.iter().position(|one| one.name == *profile)?;
                Some(Location::item("profile", index).line_of("data", *number))
            }
        }
    }
}

/// Whether a problem holds up a pool.
pub fn degrades(reason: Reason) -> bool {
    !matches!(reason, Reason::InvalidText | Reason::Warning | Reason::NotCarriedOut)
}

impl Findings {
    fn of(&mut self, tuning: &str) -> &mut Found {
        self.0.entry(tuning.to_owned()).or_default()
    }

    fn all(&self, tuning: &str) -> impl Iterator<Item = &(Reason, Finding)> {
        self.0.get(tuning).into_iter().flat_map(|found| &found.problems)
    }

    pub fn degraded(&mut self, tuning: &str, reason: Reason, finding: impl Into<Finding>) {
        self.of(tuning).problems.insert((reason, finding.into()));
    }

    pub fn invalid(&mut self, tuning: &str, finding: Finding) {
        self.of(tuning).problems.insert((Reason::InvalidText, finding));
    }

    pub fn warning(&mut self, tuning: &str, finding: impl Into<Finding>) {
        self.of(tuning).problems.insert((Reason::Warning, finding.into()));
    }

    pub fn not_carried_out(&mut self, tuning: &str, message: String) {
        self.of(tuning).problems.insert((Reason::NotCarriedOut, message.into()));
    }

    pub fn pool(&mut self, tuning: &str, pool: PoolTuning) {
        self.of(tuning).pools.entry(pool.name.clone()).or_insert(pool);
    }

    /// The pool's entry goes, since it describes a write that did not happen.
    pub fn write_failed(&mut self, tuning: &str, pool: &str, error: String) {
        self.of(tuning).pools.remove(pool);
        self.degraded(tuning, Reason::WriteFailed, error);
    }

    pub fn is_degraded(&self, tuning: &str) -> bool {
        self.all(tuning).any(|(reason, _)| degrades(*reason))
    }

    pub fn giving_arguments_to(&self, pool: &str) -> Option<&str> {
        let gives =
            |found: &Found| found.pools.get(pool).is_some_and(|pool| pool.machine_config.is_some());
        self.0.iter().find(|(_, found)| gives(found)).map(|(name, _)| &**name)
    }

    pub fn note_chosen(&mut self, tuning: &str, pool: &str) {
        self.of(tuning).chosen_in.insert(pool.into());
    }

    pub fn is_chosen_in(&self, tuning: &str, pool: &str) -> bool {
        self.0.get(tuning).is_some_and(|found| found.chosen_in.contains(pool))
    }

    pub fn count_failed(&mut self, tuning: &str, nodes: &[&str]) {
        self.of(tuning).failed_nodes.extend(nodes.iter().map(|node| node.to_string()));
    }

    pub fn health(&self, tuning: &Guarded<NodeTuning>) -> Health {
        let name = name_of(tuning);
        let state = tuning.0.as_ref().ok().and_then(|one| one.spec.management_state);
        let is_idle = matches!(state, Some(ManagementState::Removed | ManagementState::Unmanaged));
        Health {
            kind: "NodeTuning",
            name: name.into(),
            is_degraded: !is_idle && self.is_degraded(name),
            failed_nodes: self.0.get(name).map_or(0, |found| found.failed_nodes.len()),
        }
    }

    pub fn problems(&self, tuning: &Guarded<NodeTuning>) -> Vec<Problem> {
        let problem = |(reason, Finding { message, place }): &(Reason, Finding)| Problem {
            at: place.as_ref().and_then(|place| place.locate(tuning.0.as_ref().ok()?)),
            ..Problem::new(ObjectId::of(tuning), *reason, message)
        };
        self.all(name_of(tuning)).map(problem).collect()
    }

    pub fn events(&self, tuning: &Guarded<NodeTuning>) -> Vec<Event> {
        let all = self.all(name_of(tuning));
        let told = all.filter(|(reason, _)| degrades(*reason) || *reason == Reason::Warning);
        told.map(|(reason, one)| ObjectId::of(tuning).warning(reason.name(), &one.message))
            .collect()
    }

    pub fn status(&self, tuning: &NodeTuning, now: Timestamp) -> NodeTuningStatus {
        let name = name_of(tuning);
        let previous = tuning.status.as_ref().map_or(&[][..], |status| &status.conditions);
        let conditions = Conditions { previous, generation: tuning.metadata.generation, now };
        let messages = |is_wanted: fn(Reason) -> bool| {
            let wanted = self.all(name).filter(|(reason, _)| is_wanted(*reason));
            Vec::from_iter(wanted.map(|(_, finding)| &*finding.message))
        };
        let valid = match &messages(|reason| reason == Reason::InvalidText)[..] {
            [] => {
                let message = "no mistake was found in its profiles and rules";
                conditions.make("Valid", true, "AsExpected", message)
            }
            mistakes => {
                conditions.make("Valid", false, Reason::InvalidText.name(), &mistakes.join("; "))
            }
        };
        let fine = |reason, message: &str| conditions.make("Degraded", false, reason, message);
        let gravest = self.all(name).map(|(reason, _)| *reason).find(|reason| degrades(*reason));
        let mut warnings = messages(|reason| reason == Reason::Warning);
        let degraded = match (tuning.spec.management_state, gravest) {
            (Some(ManagementState::Removed), _) => {
                fine("Removed", "managementState is Removed, so it has no effect")
            }
            (Some(ManagementState::Unmanaged), _) => fine(
                "Unmanaged",
                "managementState is Unmanaged, so its MachineConfigs stay as they are",
            ),
            (_, Some(gravest)) => {
                conditions.make("Degraded", true, gravest.name(), &messages(degrades).join("; "))
            }
            _ if !warnings.is_empty() => fine("HasWarnings", &warnings.join("; ")),
            _ => fine("AsExpected", "nothing holds up its pools"),
        };
        warnings.extend(messages(|reason| reason == Reason::NotCarriedOut));
        let warnings = warnings.into_iter().take(MAX_WARNINGS);
        NodeTuningStatus {
            observed_generation: conditions.generation,
            conditions: vec![valid, degraded],

            warnings: warnings.map(|warning| shorten(warning, MAX_WARNING_BYTES)).collect(),
            pools: self
                .0
                .get(name)
                .iter()
                .flat_map(|found| found.pools.values())
                .cloned()
                .collect(),
        }
    }
}
