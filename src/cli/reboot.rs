//! `nodesmith reboot`.

use std::collections::BTreeMap;

use clap::Args;

use super::Result;
use super::client::{ClientFlags, block_on};
use super::rollout::steer;
use crate::inspect::{self, history};
use crate::plan::steering::SteeringRequest;

#[derive(Args)]
pub struct Flags {
    /// The Nodes' names
    #[arg(value_name = "NODE", required_unless_present = "pool", conflicts_with = "pool")]
    nodes: Vec<String>,
    /// Reboot every node of this MachineConfigPool
    #[arg(long, value_name = "POOL")]
    pool: Option<String>,
    /// Pass the policy's windows, and do not wait to share the reboot of a change
    #[arg(long)]
    now: bool,
    /// Take back the requests whose hosts have not begun
    #[arg(long, conflicts_with = "now")]
    cancel: bool,
    #[command(flatten)]
    client: ClientFlags,
}

pub fn run(Flags { nodes, pool, now, cancel, client }: Flags) -> Result {
    block_on(async {
        let client = client.connect().await?.client;
        if inspect::unless_forbidden(inspect::mco_runs(&client).await)? {
            return Err("only the Machine Config Operator reboots nodes here".into());
        }
        // Every name is looked up first, so that a typo changes nothing.
        let mut by_pool =
            BTreeMap::<_, Vec<String>>::from_iter(pool.map(|pool| (pool, Vec::new())));
        for node in nodes.iter().map(|node| node.strip_prefix("node/").unwrap_or(node)) {
            by_pool
                .entry(history::pool_of_node(&client, node).await?.0)
                .or_default()
                .push(node.into());
        }
        for (pool, nodes) in by_pool {
            let request = if cancel {
                SteeringRequest::CancelReboot { nodes }
            } else {
                SteeringRequest::Reboot { nodes, now }
            };
            steer(&client, &pool, |_| Ok(request.clone())).await?;
        }
        Ok(())
    })
}
