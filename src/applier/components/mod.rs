//! The programs of Kubernetes whose files the applier changes.

mod component;
mod kubelet;
pub mod kubelet_check;
mod kubelet_files;
mod rancher;
mod static_pod;

pub use component::Component;
pub use kubelet::{CHECKPOINTS, Kubelet, is_of_timing};
pub use kubelet_files::Layout;
pub use rancher::Server;
pub use static_pod::{Role, StaticPod};
