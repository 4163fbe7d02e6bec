//! A harmful change reaches one node of a pool for each time that someone has asked for it.

use std::collections::{BTreeMap, BTreeSet};

use super::invariants::{Violation, require};
use super::node::Node;
use super::policy::{HARMFUL, HARMFUL_FILE, HARMFUL_SYSCTL, harms};
use super::scenario::{Event, Pool};
use crate::api::NodeState;

/// The kinds of harm, in the order of [`harms`].
const KINDS: usize = 3;

/// By pool, and then by kind of harm.
#[derive(Default)]
pub struct Canaries {
    /// How often the pool's objects have been written with it, or retried.
    asked: [[usize; KINDS]; 3],
    /// The nodes that have had it as a member of the pool.
    harmed: [[BTreeSet<String>; KINDS]; 3],
    /// By kind of harm, the nodes that have it now.
    current: [BTreeSet<String>; KINDS],
    /// The pool that each node was last seen in.
    pools: BTreeMap<String, Pool>,
    /// The nodes that could not hear of the harmful sysctl when they were given it. They were silent
    /// before their turn, so they are no canaries.
    unreached: BTreeSet<String>,
}

impl Canaries {
    pub fn note(&mut self, event: Event) {
        match event {
            Event::Tune(pool, HARMFUL) => self.asked[pool as usize][0] += 1,
            Event::WriteFile(pool, HARMFUL_FILE) => self.asked[pool as usize][1] += 1,
            Event::Tune(pool, HARMFUL_SYSCTL) => self.asked[pool as usize][2] += 1,
            Event::Retry(pool) => {
                let asked = self.asked[pool as usize].iter_mut();
                asked.filter(|count| **count > 0).for_each(|count| *count += 1)
            }
            _ => {}
        }
    }

    pub fn check<'a>(
        &mut self,
        nodes: impl Iterator<Item = (&'a Node, Option<&'a NodeState>)>,
    ) -> Result<(), Violation> {
        for (node, state) in nodes {
            self.follow(node, state);
        }
        for pool in [Pool::Worker, Pool::Realtime] {
            for (kind, harmed) in self.harmed[pool as usize].iter().enumerate() {
                // The pool `rt` takes the objects of `worker` too.
                let inherited = if pool == Pool::Realtime {
                    self.asked[Pool::Worker as usize][kind]
                } else {
                    0
                };
                let asked = self.asked[pool as usize][kind] + inherited;
                require(harmed.len() <= asked, "a bad change never passes its canaries", || {
                    format!("{harmed:?} of {pool:?}")
                })?;
            }
        }
        Ok(())
    }

    fn follow(&mut self, node: &Node, state: Option<&NodeState>) {
        let name = &node.name;
        let runtime = state.and_then(|state| state.spec.runtime.as_ref());
        let value = runtime.and_then(|runtime| runtime.sysctl.first()).map(|one| &*one.value);
        if value == super::events::TUNINGS[HARMFUL_SYSCTL].1
            && (node.cut_off_since.is_some() || node.watch_lags)
        {
            self.unreached.insert(name.clone());
            self.harmed.iter_mut().for_each(|kinds| _ = kinds[2].remove(name));
        }
        // A canary that an administrator takes out of its pool leaves its place to another.
        if let Some(former) = self.pools.insert(name.clone(), node.pool)
            && former != node.pool
        {
            self.harmed[former as usize].iter_mut().for_each(|nodes| _ = nodes.remove(name));
        }
        for (kind, is_harmed) in harms(node).into_iter().enumerate() {
            if !is_harmed {
                self.current[kind].remove(name);
            } else if self.current[kind].insert(name.clone())
                && !(kind == 2 && self.unreached.contains(name))
            {
                self.harmed[node.pool as usize][kind].insert(name.clone());
            }
        }
    }
}
