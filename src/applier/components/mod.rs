//! The programs of Kubernetes whose files the applier changes.

mod component;
mod kubelet;
mod kubelet_files;
mod rancher;
mod static_pod;

pub use component::Component;
pub use kubelet::Kubelet;
pub use kubelet_files::Layout;
pub use rancher::Server;
pub use static_pod::{Role, StaticPod};
