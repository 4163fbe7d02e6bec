//! A harmful change reaches one node of a pool for each time that someone has asked for it.

use std::collections::BTreeSet;

use super::invariants::{Violation, require};
use super::node::Node;
use super::policy::{HARMFUL, HARMFUL_FILE, HARMFUL_SYSCTL, harms};
use super::scenario::{Event, Pool};

/// By kind of harm.
#[derive(Default)]
pub struct Canaries {
    /// How many nodes of a pool may have had it.
    tries: [usize; 3],
    /// The nodes that have had it, each with the pool that it was in then.
    harmed: [BTreeSet<(String, usize)>; 3],
    /// The nodes that have it now.
    current: [BTreeSet<String>; 3],
}

impl Canaries {
    pub fn allow_for(&mut self, event: Event) {
        match event {
            Event::Tune(_, HARMFUL) => self.tries[0] += 1,
            Event::WriteFile(_, HARMFUL_FILE) => self.tries[1] += 1,
            Event::Tune(_, HARMFUL_SYSCTL) => self.tries[2] += 1,
            // Each of these asks for another try, or takes a canary away before it has spoken.
            Event::Retry(_)
            | Event::Move(_)
            | Event::BreakProfile(_)
            | Event::CutLink(_, true)
            | Event::LagApplier(_, true) => {
                self.tries.iter_mut().filter(|tries| **tries > 0).for_each(|tries| *tries += 1)
            }
            _ => {}
        }
    }

    pub fn check(&mut self, nodes: &[Node]) -> Result<(), Violation> {
        for node in nodes {
            for (kind, is_harmed) in harms(node).into_iter().enumerate() {
                if !is_harmed {
                    self.current[kind].remove(&node.name);
                } else if self.current[kind].insert(node.name.clone()) {
                    self.harmed[kind].insert((node.name.clone(), node.pool as usize));
                }
            }
        }
        for (harmed, tries) in self.harmed.iter().zip(self.tries) {
            for pool in [Pool::Worker, Pool::Realtime] {
                let count = harmed.iter().filter(|(_, own)| *own == pool as usize).count();
                require(count <= tries, "a bad change never passes its canaries", || {
                    format!("{harmed:?}")
                })?;
            }
        }
        Ok(())
    }
}
