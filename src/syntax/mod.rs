//! Small notations of Go, Kubernetes and the kernel.

pub mod cmdline;
pub mod cpu_list;
pub mod duration;
pub mod kubelet;
pub mod names;
pub mod pattern;
pub mod quantity;
pub mod reservations;
pub mod schedule;
pub mod selector;
pub mod version;
pub mod yaml;
