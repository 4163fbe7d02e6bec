//! Finds mistakes in a pool's kernel arguments before any node boots with them.

mod line;
mod node;
#[cfg(test)]
mod tests;

use std::fmt;

use super::tuning::select::NodeFacts;
use crate::message::{shorten, some_of};
use crate::syntax::reservations::{Reservations, USUAL_PAGE_SIZE};

pub struct Mistake<'a> {
    /// The place of the argument on the line.
    pub index: usize,
    /// Whether a node would not work with it, or could never confirm it.
    pub is_error: bool,
    /// The nodes that it is wrong for. It is wrong for all if there are none.
    pub nodes: Vec<&'a str>,
    text: String,
    problem: String,
}

/// Who takes the arguments to the kernel.
#[derive(Clone, Copy, PartialEq)]
pub enum RolledOutBy {
    Applier,
    Mco,
}

pub fn check<'a>(
    arguments: &[String],
    nodes: impl Iterator<Item = &'a NodeFacts<'a>>,
    by: RolledOutBy,
) -> Vec<Mistake<'a>> {
    let reservations = Reservations::of(arguments, USUAL_PAGE_SIZE);
    let mut all = line::check(arguments, &reservations, by);
    all.extend(node::check(arguments, &reservations, nodes));
    all
}

impl Mistake<'_> {
    fn warning(index: usize, text: &str, problem: impl Into<String>) -> Self {
        let (text, problem) = (shorten(text, 100), problem.into());
        Self { index, is_error: false, nodes: Vec::new(), text, problem }
    }

    fn error(index: usize, text: &str, problem: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::warning(index, text, problem) }
    }

    /// For a message that names the node itself.
    pub fn without_nodes(&self) -> String {
        format!("{}: {}", self.text, self.problem)
    }
}

impl fmt::Display for Mistake<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.nodes[..] {
            [] => out.write_str(&self.without_nodes()),
            nodes => write!(out, "on {}, {}", some_of(nodes), self.without_nodes()),
        }
    }
}
