//! This build beside an earlier one. They take turns, so that a slow minute falls on both.

use std::path::Path;

use e2e::Cluster;

use crate::compare::{self, ROWS, median};
use crate::fleet;

const ROUNDS: usize = 3;

pub fn run(cluster: &Cluster, size: usize, earlier: &Path, binary: &Path) {
    fleet::create(cluster, size);
    let round = |number| {
        [("earlier", earlier), ("this", binary)].map(|(name, program)| {
            let start = || cluster.operator(program).spawn().into_process();
            let figures = compare::run(cluster, size, &format!("{name}-{number}"), start);
            compare::prune(cluster, binary);
            figures.map(|figure| figure.unwrap_or(f64::INFINITY))
        })
    };
    let rounds = Vec::from_iter((0..ROUNDS).map(round));
    println!("\n| {size} nodes | earlier | this build | ratio of medians |\n|---|--:|--:|--:|");
    for (row, title) in ROWS.into_iter().enumerate() {
        let all = [0, 1].map(|side| Vec::from_iter(rounds.iter().map(|round| round[side][row])));
        let [before, now] = all.clone().map(median);
        let ratio = if before > 0.0 { format!("{:.2}", now / before) } else { String::new() };
        println!("| {title} | {:.2?} | {:.2?} | {ratio} |", all[0], all[1]);
    }
}
