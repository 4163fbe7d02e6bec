//! One operator, and a row of figures for each thing that it is put through.

use std::path::Path;
use std::time::Duration;

use e2e::{Cluster, Fault, Program, Proxy};

use crate::measure::{
    forget_peak, mebibytes, passes, peak_without_code, processor_seconds, until_reaches,
    wait_until_idle,
};

pub struct Steps<'a> {
    cluster: &'a Cluster,
    operator: Program,
    pub proxy: Proxy,
}

impl<'a> Steps<'a> {
    /// Waits until the operator has seen every node, and prints the table's head.
    pub fn start(cluster: &'a Cluster, size: usize, binary: &Path) -> Self {
        let proxy = Proxy::start(cluster, Fault::None);
        let operator = cluster
            .operator(binary)
            .through(&proxy.url)
            .args(["-feature-gates=NodeFeatureGroupAPI=true", "--settle-time=0s"])
            .spawn();
        let steps = Self { cluster, operator, proxy };
        steps.until_evaluated(size as f64);
        println!(
            "\n| nodesmith, {size} nodes | processor seconds | evaluations | other passes | writes | peak MiB | peak without code |\n|---|--:|--:|--:|--:|--:|--:|"
        );
        steps
    }

    pub fn evaluations(&self) -> f64 {
        self.operator.metric("nfd_master_node_update_requests_total").unwrap_or(0.0)
    }

    pub fn until_evaluated(&self, count: f64) {
        until_reaches("more evaluations", count, Duration::from_millis(500), || self.evaluations());
    }

    pub fn measure(&self, title: &str, action: &dyn Fn()) {
        let Self { cluster, operator, .. } = self;
        let counts = || {
            [processor_seconds(operator), self.evaluations(), passes(operator) - self.evaluations()]
        };
        wait_until_idle(operator);
        let (mark, before) = (cluster.audit_mark(), counts());
        forget_peak(operator);
        action();
        wait_until_idle(operator);
        let after = counts();
        let [work, evaluations, passes] = [0, 1, 2].map(|at| after[at] - before[at]);
        let writes = cluster.writes_since(mark, "nodes nodestates").len();
        let (peak, data) = (mebibytes(operator, "VmHWM"), peak_without_code(operator));
        println!(
            "| {title} | {work:.2} | {evaluations} | {passes} | {writes} | {peak:.1} | {data:.1} |"
        );
    }
}
