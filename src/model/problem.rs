//! What a planner has found wrong, in a form that statuses and `nodesmith plan` both read.

use super::object::ObjectId;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    pub reason: Reason,
    pub message: String,
    /// The object on which it is reported.
    pub object: ObjectId,
    pub at: Option<Location>,
}

/// A place in an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// The keys and indexes that lead to a field.
    pub path: Vec<String>,
    /// For a field of text, the line in it, counted from 1.
    pub line: Option<usize>,
}

/// The kind of a problem. Its name is the reason in conditions and Events. Where a NodeTuning has
/// several, the first in this order is the one that it shows.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::EnumIter,
)]
pub enum Reason {
    /// The object's own text is wrong, whatever it leads to.
    #[strum(serialize = "InvalidConfiguration")]
    InvalidText,
    #[strum(serialize = "MachineConfigAPIMissing")]
    MachineConfigApiMissing,
    InvalidConfiguration,
    InvalidArguments,
    WriteFailed,
    LabelsSelectSeveralPools,
    ProfileConflict,
    AdoptionRefused,
    NameTaken,
    #[strum(serialize = "WaitingForCPUFacts")]
    WaitingForCpuFacts,

    InvalidPool,
    NoMatchingPool,
    NodeInSeveralPools,
    PodLabelsOff,

    Malformed,
    #[strum(serialize = "ManagedByMCO")]
    ManagedByMco,
    #[strum(serialize = "ManagedByNTO")]
    ManagedByNto,
    Unsupported,
    CgroupV1Unsupported,
    ControlPlaneOutOfReach,
    KubeletConflict,
    Conflict,
    ContentMissing,
    SelectsNoNode,
    PoolUnreachable,
    NodeInNoPool,
    RenderFailed,
    InvalidPolicy,
    NodeFailed,
    RolloutFailed,
    Undone,
    Forbidden,
    LabelLost,
    WaitingForLabels,
    WaitingForTuning,
    HostsManagedElsewhere,

    /// It blocks nothing, but may surprise.
    Warning,
    /// A limit of the product. It is in the status, and is no Event.
    NotCarriedOut,
}

impl Reason {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the object is at fault, rather than waiting for something in the cluster.
    pub fn is_mistake(self) -> bool {
        use Reason::*;
        matches!(
            self,
            InvalidText
                | InvalidConfiguration
                | InvalidArguments
                | LabelsSelectSeveralPools
                | ProfileConflict
                | NameTaken
                | Malformed
                | Unsupported
                | CgroupV1Unsupported
                | KubeletConflict
                | Conflict
                | SelectsNoNode
                | RenderFailed
                | InvalidPolicy
        )
    }
}

impl Problem {
    pub fn new(object: ObjectId, reason: Reason, message: impl Into<String>) -> Self {
        Self { object, reason, at: None, message: message.into() }
    }
}

impl Location {
    /// `spec.<list>[<index>]`.
    pub fn item(list: &str, index: usize) -> Self {
        Self { path: vec!["spec".into(), list.into(), index.to_string()], line: None }
    }

    /// From a path such as `spec.cpu.reserved`.
    pub fn field(path: &str) -> Self {
        Self { path: path.split('.').map(String::from).collect(), line: None }
    }

    /// A line of the text in one of this place's fields.
    pub fn line_of(mut self, field: &str, line: usize) -> Self {
        self.path.push(field.into());
        Self { line: Some(line), ..self }
    }
}
