//! A HostConfig's status, in the form that kstatus reads.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;

use crate::api::{HostConfig, HostConfigStatus};
use crate::message::some_sentences;
use crate::model::conditions::{Conditions, Verdict};
use crate::model::effect::Effect;
use crate::model::object::{ObjectId, Seen, name_of};
use crate::model::outcome::{Health, Outcome};
use crate::model::problem::{Location, Problem, Reason};
use crate::model::views::Guarded;

const MAX_WARNINGS: usize = 10;

/// How far one HostConfig has come.
#[derive(Default)]
pub struct Progress {
    pub nodes: usize,
    pub updated: usize,
    pub failed: usize,
    /// What needs a person.
    pub troubles: Vec<(Reason, String)>,
    /// What it waits for otherwise, as a reason and a message.
    pub wait: Option<(&'static str, String)>,
    pub warnings: Vec<String>,
    pub copies: BTreeMap<String, String>,
}

/// The field that a message starts with.
fn location(message: &str) -> Option<Location> {
    let field = message.split_once(": ")?.0;
    field.starts_with("spec").then(|| Location::field(&field.replace('[', ".").replace(']', "")))
}

impl Progress {
    /// Adds a trouble, unless it is known.
    pub fn stall(&mut self, reason: Reason, message: &str) {
        if self
            .troubles
            .iter()
            .all(|(_, known)| !known.ends_with(message) && !message.ends_with(known))
        {
            self.troubles.push((reason, message.into()));
        }
    }

    /// Adds the write of the status, the Events and the problems to `outcome`.
    pub fn report(mut self, config: &Guarded<HostConfig>, now: Timestamp, outcome: &mut Outcome) {
        let id = ObjectId::of(config);
        if self.nodes == 0 && self.troubles.is_empty() {
            self.warnings.insert(0, "spec.nodeSelector: it selects no node".into());
        }
        self.warnings.truncate(MAX_WARNINGS);
        let warnings = self.warnings.iter().map(|message| (Reason::Warning, message));
        for (reason, message) in
            self.troubles.iter().map(|(reason, message)| (*reason, message)).chain(warnings)
        {
            outcome.events.push(id.clone().warning(reason.name(), message));
            outcome.problems.push(Problem {
                at: location(message),
                ..Problem::new(id.clone(), reason, message)
            });
        }
        let is_degraded = !self.troubles.is_empty();
        outcome.health.push(Health {
            kind: "HostConfig",
            name: name_of(config).into(),
            is_degraded,
            failed_nodes: self.failed,
        });

        let Ok(config) = &config.0 else { return };
        let verdict = match (self.troubles.first(), self.wait) {
            (Some((reason, _)), _) => Verdict::stalled(
                reason.name(),
                &some_sentences(self.troubles.iter().map(|(_, message)| message)),
            ),
            (_, Some((reason, message))) => Verdict::reconciling(reason, &message),
            _ if self.nodes == 0 => Verdict::ready("NoNodes", "it selects no node"),
            _ => Verdict::ready("AsExpected", "it is in effect on all of its nodes"),
        };
        let (previous, generation) = (
            config.status.as_ref().map_or(&[][..], |status| &status.conditions),
            config.metadata.generation,
        );
        let conditions = Conditions { previous, generation, now };
        let status = HostConfigStatus {
            observed_generation: generation,
            node_count: self.nodes as i32,
            updated_node_count: self.updated as i32,
            conditions: conditions.of_verdict(&verdict).into(),
            warnings: self.warnings,
            copies: self.copies,
        };
        if config.status.as_ref() != Some(&status) {
            outcome.reports.push(Effect::SetHostConfigStatus(Seen::of(config), status));
        }
    }
}
