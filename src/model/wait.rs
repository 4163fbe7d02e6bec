//! Why a node does not get its change now.

use k8s_openapi::jiff::Timestamp;

use crate::api::Section;

/// The reason in a pool's conditions, and in `plan` and `explain`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
pub enum WaitReason {
    Applying,
    BeingRemoved,
    DrainBlocked,
    DrainTimedOut,
    Draining,
    Held,
    HeldByGate,
    HookFailed,
    InvalidArguments,
    InvalidPolicy,
    KuredLockAbandoned,
    LabelLost,
    NoApplier,
    NoCanary,
    NodeFailed,
    NodeInSeveralPools,
    NodeNotReady,
    Paused,
    PoolDeleted,
    ProfileConflict,
    RolloutFailed,
    Settling,
    Skipped,
    Soaking,
    Stalled,
    WaitingForApproval,
    WaitingForBatch,
    WaitingForBudget,
    WaitingForCanaries,
    #[strum(serialize = "WaitingForCPUFacts")]
    WaitingForCpuFacts,
    WaitingForGate,
    WaitingForHook,
    WaitingForKured,
    WaitingForLabels,
    WaitingForNeighbour,
    WaitingForOrder,
    WaitingForPods,
    WaitingForReboot,
    WaitingForWindow,
    WriteFailed,
}

/// What a node waits for.
#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub reason: WaitReason,
    /// It does not name the node, so that nodes which wait alike share one message.
    pub message: String,
    /// Whether the rollout goes on by itself, rather than needing someone to act.
    pub is_progress: bool,
    /// Whether it goes on only once someone else has finished with a node, which may be routine.
    pub is_up_to_others: bool,
    /// When the wait ends, if time alone ends it.
    pub until: Option<Timestamp>,
}

/// A node that waits.
#[derive(Clone, Debug, PartialEq)]
pub struct Waiting {
    pub node: String,
    pub section: Section,
    pub wait: Wait,
    /// How many gates it has passed.
    pub gates_passed: usize,
}

impl WaitReason {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether it lies in the node itself, rather than in its pool.
    pub fn is_of_one_node(self) -> bool {
        self.degrades()
            || matches!(
                self,
                Self::NodeFailed
                    | Self::PoolDeleted
                    | Self::WaitingForCpuFacts
                    | Self::WaitingForLabels
            )
    }

    /// Whether something is wrong with the node until someone acts.
    pub fn degrades(self) -> bool {
        matches!(
            self,
            Self::HookFailed
                | Self::InvalidArguments
                | Self::KuredLockAbandoned
                | Self::LabelLost
                | Self::ProfileConflict
                | Self::WriteFailed
        )
    }
}

impl Wait {
    /// A wait that ends by itself.
    pub fn in_progress(reason: WaitReason, message: impl Into<String>) -> Self {
        Self { is_progress: true, ..Self::held(reason, message) }
    }

    /// A wait that ends only when someone acts.
    pub fn held(reason: WaitReason, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
            is_progress: false,
            is_up_to_others: false,
            until: None,
        }
    }

    /// This wait, which time ends.
    pub fn until(self, end: Timestamp) -> Self {
        Self { until: Some(end), ..self }
    }
}
