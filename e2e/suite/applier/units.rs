//! The units that the applier writes, as the real systemd reads them. A fixture's `systemctl` takes any.

use std::process::Command;

use crate::hosts::*;
use crate::needing;
use crate::rollout::trial_boot;
use crate::support::*;

const PROGRAM: &str = "SYSTEMD_ANALYZE";

pub fn trials() -> Vec<Trial> {
    needing(PROGRAM, trials![with_applier: systemd_accepts_every_unit_of_ours])
}

fn systemd_accepts_every_unit_of_ours(cluster: &Cluster) {
    let mut host = trial_boot::host(cluster, "w1", "/dev/sda1");
    host.write("dev/cpu_dma_latency", "");
    let _operator = operator(cluster, "--settle-time=0s");
    set_policy(cluster, json!({"trialBoot": "Required"}));
    cluster.apply(&tuning(
        "t",
        "worker",
        "[bootloader]\ncmdline=a\n[cpu]\nforce_latency=3\n[rtentsk]",
    ));
    host.wait_for_answer("runtime", "Applied");
    host.shut_down();
    let pattern = host.root.path().join("*/systemd/system/nodesmith-*");
    let units = Vec::from_iter(glob::glob(pattern.to_str().unwrap()).unwrap().map(Result::unwrap));
    assert_eq!(
        Vec::from_iter(units.iter().map(|path| path.file_name().unwrap())),
        [
            "nodesmith-trial.service",
            "nodesmith-trial.timer",
            "nodesmith-cpu-latency.service",
            "nodesmith-timestamps.service",
            "nodesmith-timestamps.socket"
        ]
    );
    // With this flag a warning, as for an unknown key, fails too.
    let mut verify = Command::new(std::env::var_os(PROGRAM).unwrap());
    e2e::run(verify.args(["verify", "--man=no", "--recursive-errors=no"]).args(units)).unwrap();
}
