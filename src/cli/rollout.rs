//! Shows a pool's revisions, and steers its rollout without editing anyone's spec.

use std::time::{Duration, Instant};

use clap::{Args, Subcommand};
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use super::Result;
use super::client::{ClientFlags, block_on};
use super::output::print;
use super::output::{BOLD, GREEN, OutputFlag, Page, RED, YELLOW, harmless};
use crate::api::{
    LeftOutReason, PoolRollout, PoolRolloutSpec, RevisionFailure, RevisionNumber, RevisionOutcome,
    RolloutStage, SourceChange,
};
use crate::cluster::request::send;
use crate::inspect::history::{self, LookupError, ObjectDifference, PastRevision, RevisionHistory};
use crate::message::some_of;
use crate::plan::steering::{self, BadRequest, REQUEST_ANNOTATION, SteeringRequest};

/// The operator takes a request up within a second or two, unless it is down.
const PATIENCE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(200);

#[derive(Args)]
pub struct Flags {
    #[command(subcommand)]
    command: RolloutCommand,
}

#[derive(Subcommand)]
enum RolloutCommand {
    /// List the revisions of a pool or a node: when, what changed and by whom, and how each ended
    History(HistoryFlags),
    /// Take a pool back to a revision that it has run well, until its objects are edited again
    Undo {
        #[command(flatten)]
        pool: PoolFlags,
        /// The revision; 0 is the hosts as they were before the first [default: the last good one]
        #[arg(long, value_name = "N")]
        to: Option<u32>,
    },
    /// Try the edits again that have failed or were undone
    Retry(PoolFlags),
    /// End the soak of a pool's canaries, and approve them
    Promote {
        #[command(flatten)]
        pool: PoolFlags,
        /// Also pass the policy's windows, for this revision only
        #[arg(long)]
        now: bool,
    },
    /// Start on no further node of a pool
    Pause(PoolFlags),
    /// End a pause that `rollout pause` has made
    Resume(PoolFlags),
    /// Go on without a node, until its pool's next revision
    Skip {
        /// The Node's name
        node: String,
        #[command(flatten)]
        client: ClientFlags,
    },
}

#[derive(Args)]
struct PoolFlags {
    /// The MachineConfigPool's name
    pool: String,
    #[command(flatten)]
    client: ClientFlags,
}

#[derive(Args)]
struct HistoryFlags {
    /// The MachineConfigPool's name
    #[arg(required_unless_present = "node", conflicts_with = "node")]
    pool: Option<String>,
    /// List what this node was given instead
    #[arg(long, value_name = "NODE")]
    node: Option<String>,
    /// Show how this revision differs from the one that it changed
    #[arg(long, value_name = "N")]
    revision: Option<u32>,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    client: ClientFlags,
}

/// `nodesmith rollout`.
pub fn run(Flags { command }: Flags) -> Result {
    block_on(async {
        match command {
            RolloutCommand::History(flags) => show_history(flags).await,
            RolloutCommand::Undo { pool, to } => {
                let last = to.is_none();
                let to = |rollout: &_| {
                    to.map(RevisionNumber).map_or_else(|| steering::way_back(rollout), Ok)
                };
                pool.steer(|rollout| Ok(SteeringRequest::Undo { to: to(rollout)?, last })).await
            }
            RolloutCommand::Retry(pool) => pool.steer(|_| Ok(SteeringRequest::Retry)).await,
            RolloutCommand::Promote { pool, now } => {
                pool.steer(|rollout| {
                    Ok(SteeringRequest::Promote { revision: rollout.target.number, now })
                })
                .await
            }
            RolloutCommand::Pause(pool) => pool.steer(|_| Ok(SteeringRequest::Pause)).await,
            RolloutCommand::Resume(pool) => pool.steer(|_| Ok(SteeringRequest::Resume)).await,
            RolloutCommand::Skip { node, client } => {
                let node = node.strip_prefix("node/").unwrap_or(&node);
                let (pool, _) =
                    history::pool_of_node(&client.connect().await?.client, node).await?;
                PoolFlags { pool, client }
                    .steer(|_| Ok(SteeringRequest::Skip { node: node.into() }))
                    .await
            }
        }
    })
}

impl PoolFlags {
    async fn steer(
        &self,
        make: impl Fn(&PoolRolloutSpec) -> std::result::Result<SteeringRequest, BadRequest>,
    ) -> Result {
        steer(&self.client.connect().await?.client, &self.pool, make).await
    }
}

/// Checks the request, leaves it for the operator, and waits until that has taken it up.
pub async fn steer(
    client: &Client,
    pool: &str,
    make: impl Fn(&PoolRolloutSpec) -> std::result::Result<SteeringRequest, BadRequest>,
) -> Result {
    let (api, started) = (Api::<PoolRollout>::all(client.clone()), Instant::now());
    let read = async || {
        let none = || {
            format!(
                "pool {pool} has no PoolRollout; it gets one with its first node, once the Helm value applier.enabled is true"
            )
        };
        Result::Ok(history::rollout_of(client, pool).await?.ok_or_else(none)?)
    };
    let is_pending = |rollout: &PoolRollout| rollout.annotations().contains_key(REQUEST_ANNOTATION);
    let request = loop {
        let stored = read().await?;
        let request = make(&stored.spec).map_err(|refusal| format!("pool {pool}: {refusal}"))?;
        let nodes =
            if let SteeringRequest::Skip { node } = &request { vec![&**node] } else { Vec::new() };
        steering::carry_out(&request, &mut stored.spec.clone(), &nodes, &[])
            .map_err(|refusal| format!("pool {pool}: {refusal}"))?;
        if !is_pending(&stored) {
            let annotations = json!({REQUEST_ANNOTATION: json!(request).to_string()});
            let patch = Patch::Merge(
                json!({"metadata": {"resourceVersion": stored.resource_version(), "annotations": annotations}}),
            );
            match send(
                || format!("annotating PoolRollout {pool}"),
                api.patch(pool, &PatchParams::default(), &patch),
            )
            .await
            {
                Ok(_) => break request,
                Err(error) if !error.is_stale() => return Err(error.into()),
                Err(_) => {}
            }
        }
        if started.elapsed() > PATIENCE {
            return Err(format!("pool {pool} has an earlier request that the operator has not taken up; check that it runs").into());
        }
        tokio::time::sleep(POLL).await;
    };
    while started.elapsed() < PATIENCE {
        let stored = read().await?;
        if !is_pending(&stored) {
            return print(&format!(
                "pool {pool}: {}\n",
                harmless(&outcome(&request, &stored.spec)?)
            ))
            .map(drop);
        }
        tokio::time::sleep(POLL).await;
    }
    Err(format!("the request is stored, but the operator has not taken it up; it will once it runs. To withdraw it, remove the annotation {REQUEST_ANNOTATION} from PoolRollout {pool}").into())
}

/// What has come of a request that the operator has taken up.
fn outcome(request: &SteeringRequest, rollout: &PoolRolloutSpec) -> Result<String> {
    let target = rollout.target.number;
    let outcome = match request {
        SteeringRequest::Undo { to, .. } => {
            let undone = rollout.held_edits().filter(|edit| edit.reason != LeftOutReason::Invalid);
            let objects = some_of(undone.map(|edit| &edit.object));
            let has_undone = rollout.held_edits().any(|edit| edit.reason == LeftOutReason::Undone);
            let course = match () {
                () if *to == target => "going back to",
                () if has_undone && rollout.stage == RolloutStage::Stable => "staying at",
                () => {
                    return Err(
                        "the pool has not gone back: it has moved on meanwhile, or that revision's contents are lost; see its history and its Events".into()
                    );
                }
            };
            format!(
                "{course} revision {target}; the last edits of {objects} stay out until they are edited or retried"
            )
        }
        SteeringRequest::Reboot { nodes, .. } => {
            let is_asked = |node: &String| rollout.round_of(node).is_some();
            if rollout.open_rounds().next().is_none() || !nodes.iter().all(is_asked) {
                return Err(
                    "the operator has turned the request down; the pool's Events say why".into()
                );
            }
            let nodes = if nodes.is_empty() { "every node".into() } else { some_of(nodes) };
            format!("a reboot of {nodes} is asked for; `nodesmith status` says what it waits for")
        }
        SteeringRequest::CancelReboot { .. } => {
            "no further reboot begins for those requests".into()
        }
        SteeringRequest::Promote { .. }
            if rollout.stage == RolloutStage::Stable && !rollout.reboots.is_empty() =>
        {
            "its reboots go on as soon as their canaries are healthy".into()
        }
        SteeringRequest::Retry if rollout.is_stable(&rollout.target.id) => {
            "its edits and reboots may go ahead again".into()
        }
        SteeringRequest::Retry => format!("trying again, as revision {target}"),
        SteeringRequest::Promote { now: true, .. } => {
            format!("revision {target} waits for no soak and no window")
        }
        SteeringRequest::Promote { .. } => {
            format!("revision {target} goes on as soon as its canaries are healthy")
        }
        SteeringRequest::Pause => "paused".into(),
        SteeringRequest::Resume => "resumed, unless its MachineConfigPool has spec.paused".into(),
        SteeringRequest::Skip { node } => {
            format!("going on without {node}, until the next revision")
        }
    };
    let is_held = rollout.paused && *request != SteeringRequest::Pause;
    Ok(if is_held { format!("{outcome}; no node starts before `rollout resume`") } else { outcome })
}

async fn show_history(flags: HistoryFlags) -> Result {
    let client = flags.client.connect().await?.client;
    let node = flags.node.as_deref().map(|node| node.strip_prefix("node/").unwrap_or(node));
    let (pool, given) = match node {
        Some(node) => history::pool_of_node(&client, node).await?,
        None => (flags.pool.unwrap_or_default(), Vec::new()),
    };
    let stored = match history::rollout_of(&client, &pool).await {
        Err(LookupError::NoSuchPool { .. }) if node.is_some() => None,
        stored => stored?,
    };
    let rollout = stored.map_or_else(PoolRolloutSpec::untouched, |stored| stored.spec);
    let mut history = match node {
        Some(node) => RevisionHistory::of_node(node, given, &pool, &rollout),
        None => RevisionHistory::of_pool(&pool, &rollout),
    };
    if let Some(number) = flags.revision {
        history.show_only(RevisionNumber(number), &rollout, &client).await?;
    }
    print(
        &flags
            .output
            .format
            .map_or_else(|| Ok(render(&history)), |format| format.render(&history))?,
    )
    .map(drop)
}

fn render(history: &RevisionHistory) -> String {
    let mut page = Page::default();
    let stable = history.stable.map_or("none is known to be stable".into(), |number| {
        format!("revision {number} is stable")
    });
    let paused = if history.paused { " (paused)" } else { "" };
    match &history.node {
        Some(node) => page.heading(format!("Node {node}, of pool {}", history.pool)),
        None => {
            page.heading(format!("Pool {}: {:?}{paused}; {stable}", history.pool, history.stage))
        }
    }
    if history.revisions.is_empty() {
        page.line("  no revisions");
    }
    for revision in &history.revisions {
        render_revision(&mut page, revision, &history.pool);
    }
    if !history.reboots.is_empty() {
        page.heading("Reboots");
    }
    for round in &history.reboots {
        page.line(format!("       {}  {:?}: {}", round.time.0, round.outcome, round.describe()));
        round.failure.iter().for_each(|failure| {
            page.styled(RED, format!("       on node {}: {}", failure.node, failure.message))
        });
    }
    if !history.left_out.is_empty() {
        page.heading("Edits that stay out of the pool's next revisions");
    }
    for edit in &history.left_out {
        page.styled(YELLOW, format!("  {} ({:?}): {}", edit.object, edit.reason, edit.message));
    }
    page.0
}

fn render_revision(page: &mut Page, revision: &PastRevision, pool: &str) {
    let (style, outcome) = match revision.outcome {
        Some(RevisionOutcome::Succeeded) => (GREEN, "Succeeded".into()),
        Some(outcome @ (RevisionOutcome::Failed | RevisionOutcome::Reverted)) => {
            (RED, format!("{outcome:?}"))
        }
        Some(outcome) => (YELLOW, format!("{outcome:?}")),
        None if revision.pool != pool => (BOLD, format!("of pool {}", revision.pool)),
        None if revision.number == RevisionNumber(0) => (BOLD, "the host's own settings".into()),
        None => (BOLD, "no longer in the pool's history".into()),
    };
    page.styled(style, format!("  {:>3}  {}  {outcome}", revision.number, revision.time.0));
    for SourceChange { object, change, manager } in &revision.changes {
        page.line(format!(
            "       {object} {change}{}",
            manager.as_ref().map(|name| format!(" by {name}")).unwrap_or_default()
        ));
    }
    if !revision.settings.is_empty() {
        page.line(format!("       {}", revision.settings.join(", ")));
    }
    if let Some(RevisionFailure { node, message, .. }) = &revision.failure {
        page.styled(RED, format!("       on node {node}: {message}"));
    }
    for ObjectDifference { object, diff } in &revision.differences {
        page.heading(object);
        diff.lines().for_each(|line| page.line(format!("  {line}")));
    }
}
