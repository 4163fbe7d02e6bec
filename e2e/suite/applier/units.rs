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
    assert_eq!(
        host.systemctl("is-enabled nodesmith-boot.service nodesmith-trial.timer"),
        "enabled\nenabled"
    );
    let pattern = host.path("*/systemd/system/nodesmith-*");
    let units = Vec::from_iter(glob::glob(pattern.to_str().unwrap()).unwrap().map(Result::unwrap));
    let names = units.iter().map(|path| path.file_name().unwrap().to_str().unwrap());
    assert_contains(
        &Vec::from_iter(names).join(" ").replace("nodesmith-", ""),
        &[
            "boot.service trial.service trial.timer cpu-latency.service timestamps.service timestamps.socket trial-",
        ],
    );
    // It looks for each program on this machine.
    for path in &units {
        let (text, own) = (std::fs::read_to_string(path).unwrap(), "/var/lib/nodesmith/bin");
        std::fs::write(path, text.replace(own, host.path(&own[1..]).to_str().unwrap())).unwrap();
    }
    // With this flag a warning, as for an unknown key, fails too.
    let mut verify = Command::new(std::env::var_os(PROGRAM).unwrap());
    e2e::run(verify.args(["verify", "--man=no", "--recursive-errors=no"]).args(units)).unwrap();
}
