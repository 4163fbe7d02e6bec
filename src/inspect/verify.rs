//! Each setting of each node as it is wanted, and as its host has read it.

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use super::{Setup, Snapshot};
use crate::api::{
    Acknowledgement, HostFiles, NodeStateSpec, ReadingState, RevisionNumber, Section, SectionState,
};
use crate::execute::replica::stored;
use crate::model::fleet::Machine;
use crate::model::leftovers;
use crate::model::readings::{self, Setting};

/// The fields are those of `verify -o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    /// Whether every setting that the hosts can have was read in effect, in their present boots.
    pub is_in_effect: bool,
    pub nodes: Vec<NodeReadings>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeReadings {
    pub node: String,
    /// The number of the revision that it was last given whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<RevisionNumber>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Whether its host has settings that nothing asks for.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_leftovers: bool,
    pub sections: Vec<SectionReadings>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SectionReadings {
    pub section: Section,
    /// `None` until the applier has answered.
    pub state: Option<SectionState>,
    pub message: String,
    /// When the host first read this.
    pub time: Option<Timestamp>,
    #[serde(rename = "bootID")]
    pub boot_id: Option<String>,
    /// Why that no longer shows how the host is.
    pub stale: Option<&'static str>,
    pub settings: Vec<Setting>,
}

impl Verification {
    pub fn of(nodes: Vec<NodeReadings>) -> Self {
        let is_in_effect =
            nodes.iter().flat_map(|node| &node.sections).all(SectionReadings::is_in_effect)
                && nodes.iter().all(|node| !node.has_leftovers);
        Self { is_in_effect, nodes }
    }
}

impl SectionReadings {
    /// `None` if the spec has no such section.
    pub fn new(
        section: Section,
        spec: &NodeStateSpec,
        files: Option<&HostFiles>,
        status: Option<&Acknowledgement>,
        stale: Option<&'static str>,
    ) -> Option<Self> {
        let readings = match (stale, status) {
            (Some(why), _) => Err(why),
            (_, None) => Err("no applier has reported on it"),
            (_, Some(status)) => status.readings.as_deref().ok_or("the applier has not read it"),
        };
        Some(Self {
            section,
            state: status.map(|status| status.state),
            message: status.map(|status| status.message.clone()).unwrap_or_default(),
            time: status.and_then(|status| Some(status.time.as_ref()?.0)),
            boot_id: status.and_then(|status| status.boot_id.clone()),
            stale,
            settings: readings::settings(section, spec, files, readings)?,
        })
    }

    /// What the node's NodeState says.
    pub fn of(section: Section, machine: &Machine, files: Option<&HostFiles>) -> Option<Self> {
        Self::new(
            section,
            &machine.state?.spec,
            files,
            machine.status(section),
            machine.why_stale(section),
        )
    }

    pub fn is_in_effect(&self) -> bool {
        let is_fine =
            |setting: &Setting| matches!(setting.state, ReadingState::Read | ReadingState::Skipped);
        self.state == Some(SectionState::Applied)
            && self.stale.is_none()
            && self.settings.iter().all(is_fine)
    }
}

/// With `only`, that node alone. Otherwise those of which something is wanted.
pub fn verify(snapshot: &Snapshot, setup: &Setup, only: Option<&str>) -> Verification {
    let world = snapshot.world(setup);
    let (files, waiting) =
        (crate::plan::files_of_nodes(&world), crate::plan::waiting(&world, Timestamp::now()));
    let nodes = snapshot.nodes().iter().filter(|node| only.is_none_or(|name| name == node.name()));
    let readings = nodes.map(|node| {
        let machine = Machine::without_pool(node, stored(&world.states));
        let set = machine
            .boot()
            .and_then(|boot| files.get(&boot.files.as_ref()?.digest))
            .map(|set| &**set);
        let wait = waiting.iter().find(|one| one.node == node.name());
        let wait = wait.map(|one| format!("its next change waits: {}", one.wait.message));
        let notes = [
            machine.unreadable.as_ref().map(ToString::to_string).or(wait),
            node.health.has_leftovers.then(leftovers::advice),
        ];
        NodeReadings {
            node: node.name().into(),
            revision: machine.given().map(|given| given.revision.number),
            note: notes.into_iter().flatten().reduce(|first, next| format!("{first}. {next}")),
            has_leftovers: node.health.has_leftovers,
            sections: Section::ALL
                .into_iter()
                .filter_map(|section| SectionReadings::of(section, &machine, set))
                .collect(),
        }
    });
    Verification::of(
        readings
            .filter(|node| only.is_some() || !node.sections.is_empty() || node.note.is_some())
            .collect(),
    )
}
