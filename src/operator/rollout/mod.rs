//! Takes MachineConfigs to the hosts, and admits every disruption that a NodeState needs.

mod budget;
mod drain;
mod fleet;
mod metrics;
#[cfg(test)]
mod model;
mod plan;
mod render;
mod slot;
mod status;
mod steps;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::ListParams;
use kube_runtime::controller::Action;
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use serde_json::json;
use tokio::time::Instant;
use tracing::{Instrument, Span, info_span};

pub use fleet::{Fleet, Machine, Target};
pub use render::merge;

use super::cache::{Guarded, MachineConfigApi};
use super::context::{Context, Result, send};
use super::events::{Notice, Noticeboard, Subject};
use super::safe_order::Order;
use super::{controller, node_states};
use crate::api::{BootSpec, MachineConfigPool, Section};
use crate::telemetry::{self, Cause};
use drain::Remaining;
use metrics::Metrics;
use plan::{Planner, Step};
use status::Report;

/// How soon a drain, a settling change or an overdue node is looked at again.
const POLL: Duration = Duration::from_secs(2);

pub struct Rollout {
    context: Arc<Context>,
    metrics: Metrics,
    noticeboard: Noticeboard,
    /// By node. A successor waits anew.
    settling: Mutex<HashMap<String, Settling>>,
}

/// A node's coming arguments.
struct Settling {
    boot: Option<BootSpec>,
    since: Instant,
    cause: Option<Cause>,
}

impl Rollout {
    pub fn new(context: Arc<Context>, registry: &mut Registry) -> Self {
        let metrics = Metrics::new(registry);
        Self { context, metrics, noticeboard: Noticeboard::default(), settling: Mutex::default() }
    }

    pub async fn run(self: Arc<Self>) {
        let caches = &self.context.caches;
        let changes = [
            caches.nodes.changes(),
            caches.states.changes(),
            caches.pools.changes(),
            caches.machine_configs.changes(),
            caches.cluster_operators.changes(),
            caches.appliers.changes(),
        ];
        let reconcile = || self.clone().reconcile();
        controller::for_cluster("rollout", self.context.clone(), changes, reconcile).await;
    }

    async fn reconcile(self: Arc<Self>) -> Result<Action> {
        let (context, caches) = (&*self.context, &self.context.caches);
        let is_known = caches.nodes.is_current() && caches.states.is_current();
        let (true, Some(api), Some(mco_runs), Some(has_applier)) =
            (is_known, caches.machine_config_api(), caches.mco_runs(), caches.has_applier())
        else {
            return Ok(Action::await_change());
        };
        if mco_runs {
            let message = "nodesmith's rollout is off, since the Machine Config Operator runs";
            let pools = api.iter().flat_map(|api| &api.pool_objects).filter(|_| has_applier);
            let notices = pools.map(|pool| Subject::of(&**pool).news("RolloutOff", message));
            self.metrics.show(&[]);
            self.noticeboard.show(notices.collect(), context).await?;
            return Ok(Action::await_change());
        }
        let (nodes, states) = (caches.nodes.all(), caches.states.all());
        let states = node_states::by_name(&states);
        let (fleet, order) =
            (Fleet::new(&nodes, &states, api.as_ref()), Order::new(&nodes, &states));
        let now = Timestamp::now();
        let steps = Planner { fleet: &fleet, order: &order, has_applier, now }.plan();

        let is_start = |step: &Step| matches!(step, Step::Hold(slot) if slot.started.is_some());
        if steps.iter().any(|(_, step)| is_start(step))
            && !are_current(context, api.as_ref()).await?
        {
            return Ok(Action::requeue(POLL));
        }
        let drains = Mutex::new(BTreeMap::new());
        let taken = steps.iter().map(async |(machine, step)| {
            let section = match step {
                Step::Hold(slot) => Some(slot.section),
                _ => machine.slot.as_ref().map(|slot| slot.section),
            };
            let span = span(
                machine,
                section.zip(machine.state).and_then(|(section, state)| {
                    Cause::of_section(&state.metadata.annotations, section.field())
                }),
            );
            let remaining = steps::take(context, machine, step).instrument(span).await?;
            drains.lock().insert(machine.node.name(), remaining);
            Ok(())
        });
        let mut result = context.write_all(taken).await;
        // A drain that has not been heard from would read as one that nothing blocks.
        if result.as_ref().is_err_and(|error| error.is_stale()) {
            return result.map(|()| Action::await_change());
        }
        result = result.and(self.hand_out(&fleet, has_applier).await);
        result = result.and(self.report(&fleet, &drains.into_inner(), has_applier).await);
        let is_busy = !self.settling.lock().is_empty()
            || fleet.machines.iter().any(|machine| machine.slot.is_some());
        result.map(|()| if is_busy { Action::requeue(POLL) } else { Action::await_change() })
    }

    /// Gives nodes the arguments that have stayed the same for the settle time.
    async fn hand_out(&self, fleet: &Fleet<'_>, has_applier: bool) -> Result {
        let mut before = std::mem::take(&mut *self.settling.lock());
        let mut due = Vec::new();
        for machine in fleet.machines.iter().filter(|_| has_applier) {
            let Target::Change(boot) = fleet.target(machine) else { continue };
            let (node, state) = (machine.node, machine.state);
            let unchanged = before.remove(node.name()).filter(|known| known.boot == boot);
            let coming = unchanged.unwrap_or_else(|| Settling {
                boot,
                since: Instant::now(),
                cause: Cause::current(),
            });
            if coming.since.elapsed() >= self.context.options.settle_time {
                let section = (Section::Boot, coming.boot.as_ref().map(|boot| json!(boot)));
                let edits = node_states::edits(node, state, vec![section]);
                due.push((machine, edits, coming.cause.clone()));
            }
            self.settling.lock().insert(node.name().into(), coming);
        }
        let writes = due.into_iter().map(|(machine, edits, cause)| {
            node_states::write(&self.context, machine.node, machine.state, edits)
                .instrument(span(machine, cause))
        });
        self.context.write_all(writes).await
    }

    async fn report<'a>(
        &self,
        fleet: &Fleet<'a>,
        drains: &BTreeMap<&'a str, Remaining>,
        has_applier: bool,
    ) -> Result {
        let (context, now) = (&*self.context, Timestamp::now());
        let report = Report {
            fleet,
            drains,
            has_applier,
            reboot_timeout: context.options.reboot_timeout,
            now,
        };
        let (mut result, mut statuses, mut notices) = (Ok(()), Vec::new(), Vec::<Notice>::new());
        // A status from the time of an applier is kept true after it.
        let pools =
            fleet.pools.iter().filter(|(_, pool)| has_applier || pool.object.status.is_some());
        for (name, pool) in pools {
            let status = report.status(name, pool);
            if pool.object.status.as_ref() != Some(&status) {
                let api = context.api::<Guarded<MachineConfigPool>>();
                result = result.and(context.write_status(&api, pool.object, &status).await);
            }
            for condition in status.conditions.iter().filter(|one| one.status == "True") {
                let reason = match (&*condition.type_, &*condition.reason) {
                    ("Degraded", _) => "Degraded",
                    (_, status::DRAIN_BLOCKED) => status::DRAIN_BLOCKED,
                    _ => continue,
                };
                notices.push(Subject::of(pool.object).warning(reason, &condition.message));
            }
            statuses.push((*name, status));
        }
        self.metrics.show(&statuses);
        result.and(self.noticeboard.show(notices, context).await)
    }
}

/// In the trace of the change that the node is to take, however long ago that was.
fn span(machine: &Machine, cause: Option<Cause>) -> Span {
    let (node, trace_id) = (machine.node.name(), tracing::field::Empty);
    telemetry::follow(info_span!("step", node, pool = machine.pool, trace_id), cause)
}

/// Whether no pool has been paused or given another budget behind the cache's back.
async fn are_current(context: &Context, api: Option<&MachineConfigApi>) -> Result<bool> {
    let Some(api) = api else { return Ok(true) };
    let pools = context.api::<MachineConfigPool>();
    let live =
        send(|| "listing the pools".into(), pools.list_metadata(&ListParams::default())).await?;
    let cached: BTreeMap<_, _> = api
        .pool_objects
        .iter()
        .map(|pool| (pool.uid(), kube::Resource::meta(&**pool).generation))
        .collect();
    Ok(cached == live.iter().map(|pool| (pool.uid(), pool.metadata.generation)).collect())
}
