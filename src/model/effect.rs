//! The requests that a planner can ask for. The operator sends them to the API server, and a
//! replica carries them out in memory.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ConfigMap, NodeCondition, Taint};
use serde_json::{Map, Value};

use super::claim::Claim;
use super::machine_configs::Wanted;
use super::object::{Event, Seen};
use super::views::SecretView;
use crate::api::{
    CpuPin, HostConfigStatus, KubeletConfig, KubeletConfigStatus, MachineConfig, MachineConfigPool,
    MachineConfigPoolStatus, NodeConfigStatus, NodeState, NodeTuning, NodeTuningStatus,
    PerformanceProfileStatus, PoolRevision, PoolRollout, RevisionSource, RolloutPolicyStatus,
    SealedFileSet,
};

/// On the pool `worker` until `master` exists too, so that a successor finishes the job.
pub const UNFINISHED_POOLS_ANNOTATION: &str = "nodesmith.io/creating-default-pools";

/// On a pool that is paused only because no window is open.
pub const WINDOW_PAUSE_ANNOTATION: &str = "nodesmith.io/paused-for-window";

/// New values, where `None` removes one.
pub type Annotations = Vec<(&'static str, Option<String>)>;

/// An object that only the operator writes.
#[derive(Clone, Debug, strum::EnumDiscriminants)]
#[strum_discriminants(name(OwnKind))]
#[expect(clippy::large_enum_variant, reason = "an effect holds it in a box")]
pub enum OwnObject {
    State(NodeState),
    Rollout(PoolRollout),
    Revision(PoolRevision),
    Source(RevisionSource),
    Files(SealedFileSet),
    Pin(CpuPin),
}

impl From<OwnObject> for Effect {
    fn from(object: OwnObject) -> Self {
        Self::Put(Box::new(object))
    }
}

/// One request. Unless it says otherwise, one that carries a [`Seen`] fails as stale if the object
/// has changed since.
#[derive(Clone, Debug)]
pub enum Effect {
    /// Only reads. It fails unless the pools have these generations, by name and UID.
    ConfirmPools(BTreeMap<(String, Option<String>), Option<i64>>),
    /// Only reads. It fails if this node has a NodeState.
    ConfirmNoState(String),

    /// The cordon, the annotations and the labels change in the same write as the record of who made them.
    SetClaim {
        node: Seen,
        claim: Option<Claim>,
        cordon: Option<bool>,
        annotations: Annotations,
        labels: Annotations,
    },
    /// It needs only the same Node, at any version.
    Annotate {
        node: Seen,
        annotations: Annotations,
    },

    SetTaints {
        node: Seen,
        taints: Vec<Taint>,
    },
    /// It needs no version.
    SetCondition {
        node: Seen,
        condition: NodeCondition,
    },

    /// Makes the object, or replaces all but its status at the version that it carries.
    Put(Box<OwnObject>),
    Delete(OwnKind, Seen),

    CreateMachineConfig(Wanted),
    /// It also takes out the labels in `old_labels`, and with `has_more` all but the arguments.
    UpdateMachineConfig {
        config: Seen,
        wanted: Wanted,
        old_labels: Vec<String>,
        has_more: bool,
    },
    DeleteMachineConfig(Seen),
    /// Makes the object, or replaces it at the version that it carries.
    PutMachineConfig(Box<MachineConfig>),

    /// Makes a Secret that never changes, in the operator's namespace.
    StoreCopy(Box<SecretView>),
    DeleteCopy(Seen),

    CreatePool(Box<MachineConfigPool>),
    /// Takes [`UNFINISHED_POOLS_ANNOTATION`] away.
    FinishDefaultPools,
    /// Changes `paused` along with [`WINDOW_PAUSE_ANNOTATION`].
    PauseForWindow {
        pool: Seen,
        is_paused: bool,
    },
    /// `None` gives it back.
    SetKuredLock {
        daemon_set: Seen,
        annotation: String,
        lock: Option<String>,
    },

    /// Makes this Job in the operator's namespace, unless it exists.
    RunHook(Value),
    /// Hands the text to the webhook that this Secret names. It neither waits nor fails.
    Notify {
        secret: String,
        text: String,
    },

    SetFinalizers {
        config: Seen,
        finalizers: Vec<String>,
    },
    /// Sets fields of OpenShift's node config, along with our record of them.
    HandOver {
        config: Seen,
        record: Option<String>,
        fields: Map<String, Value>,
    },

    /// Makes the object, or replaces it at the version that it carries.
    PutTuning(Box<NodeTuning>),
    /// The same.
    PutKubeletConfig(Box<KubeletConfig>),
    DeleteTuning(Seen),
    DeleteKubeletConfig(Seen),
    /// Replaces it at the version that it carries.
    PutKubeadmConfig(Box<ConfigMap>),
    SetKubeletConfigStatus(Seen, KubeletConfigStatus),
    SetPerformanceStatus(Seen, PerformanceProfileStatus),
    SetHostConfigStatus(Seen, HostConfigStatus),
    SetTuningStatus(Seen, NodeTuningStatus),
    SetMachineConfigStatus(Seen, crate::api::MachineConfigStatus),
    SetPoolStatus(Seen, MachineConfigPoolStatus),
    SetPolicyStatus(Seen, RolloutPolicyStatus),
    SetConfigStatus(Seen, NodeConfigStatus),
    /// It never fails, since what it tells of has happened either way.
    Tell(Event),
}
