//! A host whose NodeState was lost may still have a section that nothing asks for any more. Its applier
//! says so in a label of its HostReport, so the operator needs to watch no other report.

use kube::ResourceExt;

use crate::api::Section;

/// Its value has the sections' names, with dots between them.
pub const LABEL: &str = "nodesmith.io/leftovers";

/// The label's value. There is none without sections.
pub fn label_of(sections: &[Section]) -> Option<String> {
    let names = Vec::from_iter(sections.iter().map(|section| section.field()));
    (!names.is_empty()).then(|| names.join("."))
}

/// The sections that a HostReport names.
pub fn named_by(report: &impl ResourceExt) -> impl Iterator<Item = Section> {
    let names = report.labels().get(LABEL).map_or("", String::as_str);
    Section::ALL.into_iter().filter(|section| names.split('.').any(|name| name == section.field()))
}
