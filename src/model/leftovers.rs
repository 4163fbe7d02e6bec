//! A host whose NodeState was lost may still have a section that nothing asks for any more. Its applier
//! says so in a label of its HostReport, so the operator needs to watch no other report.

use kube::ResourceExt;

use crate::api::Section;

/// Its value has the sections' names, with dots between them.
pub const LABEL: &str = "nodesmith.io/leftovers";
const TIMING: &str = "timing";

/// What a host has from nodesmith, and its NodeState lacks.
#[derive(Clone, Debug, Default)]
pub struct Leftovers {
    pub sections: Vec<Section>,
    /// Whether all of it is from a NodeConfig, and none from a revision.
    pub is_timing: bool,
}

impl Leftovers {
    /// What a HostReport names.
    pub fn of(report: &impl ResourceExt) -> Self {
        let names = report.labels().get(LABEL).map_or("", String::as_str);
        let has = |wanted: &str| names.split('.').any(|name| name == wanted);
        let sections = Section::ALL.into_iter().filter(|section| has(section.field())).collect();
        Self { sections, is_timing: has(TIMING) }
    }

    /// The label's value. There is none without sections.
    pub fn label(&self) -> Option<String> {
        let names = self.sections.iter().map(|section| section.field());
        let names = Vec::from_iter(names.chain(self.is_timing.then_some(TIMING)));
        (!self.sections.is_empty()).then(|| names.join("."))
    }
}
