//! Changes its own host to match the NodeState of its node.

mod boot;
mod component;
mod fields;
mod host;
mod journal;
mod kubelet;
mod messenger;
mod pass;
mod runtime;
mod static_pods;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use kube::Api;
use tokio::sync::{oneshot, watch};

use crate::api::{CgroupMode, NodeState, SectionState, Timing};
use crate::cluster::{self, Backoff, Connection};
use crate::telemetry::{Health, Tasks};
use component::Trials;
use host::Host;
use journal::Ledger;
use messenger::Messenger;
use pass::Applier;

/// How often the host's files are compared again, which is how an upgrade is noticed.
const IDLE_PAUSE: Duration = Duration::from_secs(10);
const BUSY_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(8);

/// An error here ends up as a message in the NodeState.
type Result<T = (), E = String> = std::result::Result<T, E>;

/// What is found of a section, and the change that a permit would allow.
type Outcome<'a> = (Finding, Option<Change<'a>>);
type Change<'a> = Box<dyn FnOnce(&mut Ledger, &mut Trials) -> Result + 'a>;

pub struct Options {
    pub node_name: String,
    pub host_root: PathBuf,
    pub chroot: bool,
    pub recovery_timeout: Duration,
}

/// An acknowledgement without its revision.
#[derive(Clone)]
struct Finding {
    state: SectionState,
    message: String,
    boot_id: Option<String>,
    cgroup_mode: Option<CgroupMode>,
    timing: Option<Timing>,
    one_at_a_time: bool,
}

impl Finding {
    fn new(state: SectionState, message: String) -> Self {
        Self {
            state,
            message,
            boot_id: None,
            cgroup_mode: None,
            timing: None,
            one_at_a_time: false,
        }
    }

    fn failed(problem: String) -> Self {
        Self::new(SectionState::Failed, problem)
    }
}

/// The host is worked on by one thread of its own, since all of that work blocks.
pub async fn start(
    connection: Connection,
    options: Options,
    health: Health,
    tasks: &mut Tasks,
) -> Result {
    let (sender, mut states) = watch::channel(None);
    tasks.spawn("watch", watch_own_state(connection.clone(), options.node_name, sender, health));
    let runtime = tokio::runtime::Handle::current();
    let messenger = Messenger { runtime: runtime.clone(), connection };
    let trials = Trials { messenger, timeout: options.recovery_timeout, confirmed: HashMap::new() };
    let ((entered, has_entered), (alive, has_died)) =
        (oneshot::channel(), oneshot::channel::<()>());
    std::thread::spawn(move || {
        let _alive = alive;
        let root = options.host_root;
        let host = if options.chroot { Host::enter(&root) } else { Ok(Host::at(root.clone())) };
        _ = entered.send(
            host.as_ref().map(drop).map_err(|error| format!("cannot enter {root:?}: {error}")),
        );
        let Ok(mut applier) = host.map(|host| Applier::new(host, trials)) else { return };
        loop {
            let state = states.borrow_and_update().clone();
            let pause = if applier.pass(state) { BUSY_PAUSE } else { IDLE_PAUSE };
            if let Ok(Err(_)) =
                runtime.block_on(async { tokio::time::timeout(pause, states.changed()).await })
            {
                return;
            }
        }
    });
    tasks.spawn("applier", async { _ = has_died.await });
    has_entered.await.map_err(|error| error.to_string())?
}

/// Sends the NodeState whenever it is seen, and `None` when it is gone.
async fn watch_own_state(
    connection: Connection,
    name: String,
    states: watch::Sender<Option<NodeState>>,
    health: Health,
) {
    let mut first_list = states.subscribe();
    let follow =
        cluster::follow_one(&connection, Api::all, &name, Backoff::up_to(LONGEST_RETRY), |state| {
            _ = states.send(state)
        });
    let ready = async {
        _ = first_list.changed().await;
        health.set_ready().await;
    };
    tokio::join!(follow, ready);
}
