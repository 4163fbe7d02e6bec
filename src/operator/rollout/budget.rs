//! The one budget for reboots, kubelet restarts and static-pod restarts.

use std::collections::HashMap;

/// Something that only so many nodes may be part of while they are unavailable.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Group<'a> {
    Pool(&'a str),
    /// Workers in no pool.
    Unpooled,
    ControlPlane,
    /// Nodes that make a change which is tried on one at a time.
    OneAtATime,
}

pub struct Budget<'a> {
    /// A group that is not here has a limit of one.
    limits: HashMap<Group<'a>, usize>,
    used: HashMap<Group<'a>, usize>,
}

impl<'a> Budget<'a> {
    pub fn new(limits: impl Iterator<Item = (Group<'a>, usize)>) -> Self {
        Self { limits: limits.collect(), used: HashMap::new() }
    }

    /// Counts a node that is unavailable, whoever made it so.
    pub fn count(&mut self, groups: &[Group<'a>]) {
        groups.iter().for_each(|group| *self.used.entry(*group).or_default() += 1);
    }

    /// Takes a share of each of `groups`, if all have room. `counted` already include the node.
    pub fn admit(&mut self, groups: &[Group<'a>], counted: &[Group<'a>]) -> bool {
        let is_new = |group: &&Group| !counted.contains(group);
        let fits = groups.iter().all(|group| {
            let used = self.used.get(group).unwrap_or(&0) + usize::from(is_new(&group));
            used <= *self.limits.get(group).unwrap_or(&1)
        });
        if fits {
            self.count(&Vec::from_iter(groups.iter().filter(is_new).copied()));
        }
        fits
    }
}
