//! A real etcd and kube-apiserver on loopback, with nodesmith's programs as processes beside them.
//! It serves tests, so whatever goes wrong panics with the reason.

mod api;
mod audit;
mod cluster;
pub mod fixture_host;
pub mod host_programs;
pub mod kubeadm;
mod kubelet;
pub mod objects;
mod pod_resources;
mod process;
mod program;
mod proxy;
mod tls;

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use api::{Api, path_of};
pub use audit::Request;
pub use cluster::{Cluster, Release, Settings};
pub use kubelet::Kubelet;
pub use pod_resources::PodResources;
pub use process::{Process, free_port, run, tool};
pub use program::{Launch, Program, http_get};
pub use proxy::{Fault, Proxy};
pub use tls::TlsListener;

pub static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(90);

/// A path below the repository's root.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// The `nodesmith` that was built with this program. A test binary is one folder further down.
pub fn binary() -> PathBuf {
    let own = std::env::current_exe().unwrap();
    own.ancestors()
        .skip(1)
        .map(|folder| folder.join("nodesmith"))
        .find(|path| path.is_file())
        .unwrap()
}

pub fn write_file(root: &Path, path: &str, content: &str) {
    std::fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
    std::fs::write(root.join(path), content).unwrap();
}

/// Waits until `read` gives `expected`.
#[track_caller]
pub fn wait_for<T: PartialEq<U> + Debug, U: Debug>(read: impl FnMut() -> T, expected: U) {
    wait_until(&format!("{expected:?}"), read, |value| *value == expected);
}

/// Waits until what `read` gives passes `test`, and gives that.
#[track_caller]
pub fn wait_until<T: Debug>(
    what: &str,
    mut read: impl FnMut() -> T,
    test: impl Fn(&T) -> bool,
) -> T {
    let started = Instant::now();
    loop {
        let value = read();
        if test(&value) {
            return value;
        }
        assert!(started.elapsed() < PATIENCE, "waited in vain for {what}\nlast saw {value:?}");
        std::thread::sleep(
            (started.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_millis(250)),
        );
    }
}
