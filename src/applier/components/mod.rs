//! The programs of Kubernetes whose files the applier changes.

mod component;
mod kubelet;
mod static_pod;

pub use component::Component;
pub use kubelet::Kubelet;
pub use static_pod::{Role, StaticPod};
