//! Mistakes that `nodesmith plan` finds before anything boots.

use crate::cli::plan_live::worker_pool;
use crate::hosts::boot_tuning;
use crate::shell::{Output, Shell};
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![plain:
        each_mistake_in_a_profile_is_named,
        a_match_that_fits_no_node_is_named,
        a_repeat_across_machine_configs_is_named,
        mco_would_refuse_an_argument_with_a_space,
    ]
}

/// On one worker with 8 CPUs and 16 GiB.
fn plan(objects: &[Value]) -> Output {
    let mut node = ready_node("w1", "role/worker");
    node["status"]["capacity"] = map("cpu=8 memory=16Gi hugepages-1Gi=0 hugepages-2Mi=0");
    let cluster = [node, worker_pool(json!({})), node_feature("nodesmith/w1", "w1", cpus("0-7"))];
    let text = Vec::from_iter(cluster.iter().chain(objects).map(Value::to_string)).join("\n---\n");
    Shell::new().input(text).run(&["plan", "--offline", "-f", "-"])
}

#[track_caller]
fn assert_finds(output: &Output, is_error: bool, words: &str) {
    let start = if is_error { "error" } else { "warning" };
    let text = format!("{}{}", output.out, output.err);
    assert!(
        text.lines().any(|line| line.contains(start) && line.contains(words)),
        "no {start} {words:?} in {text}"
    );
    assert_eq!(output.code == 2, is_error, "{text}");
}

fn each_mistake_in_a_profile_is_named() {
    for (profile, is_error, words) in [
        ("[bootloader]\ncmdline=hugepagesz=1G hugepages=64", true, "64.0 GiB of 16.0 GiB"),
        ("[bootloader]\ncmdline=isolcpus=0-7", true, "leaves none of the CPUs"),
        ("[bootloader]\ncmdline=nohz_full=2-9", true, "there is no CPU 8-9"),
        ("[bootloader]\ncmdline=a -- b", true, "to init"),
        ("[bootloader]\ncmdline=isolcpus=1 isolcpus=2", false, "the kernel ignores it"),
        ("[bootloader]\ncmdline=a=\"b c\"", false, "GRUB cannot pass"),
        ("[bootlader]\ncmdline=a", false, "did you mean [bootloader]?"),
        ("[sysctl]\nvm.nr_hugepages=8", false, "set hugepages= in [bootloader]"),
        ("[main]\ninclude=openshift-node\n[script]\nscript=a.sh", false, "[script]"),
    ] {
        assert_finds(&plan(&[tuning("t", "worker", profile)]), is_error, words);
    }
    let shadowing = tuning("postgresql", "worker", "[main]\ninclude=postgresql");
    assert_finds(&plan(&[shadowing]), true, "TuneD's own \"postgresql\", which is not built in");
    let with =
        |own| plan(&[tuning("t", "worker", &format!("[main]\ninclude=openshift-node\n{own}"))]);
    assert_ne!(with(""), with("[selinux]\navc_cache_threshold=1"));
}

fn a_match_that_fits_no_node_is_named() {
    let mut tuning = tuning("t", "", "[sysctl]\nvm.swappiness=1");
    tuning["spec"]["recommend"] = json!([{"profile": "t", "priority": 1, "match": [{"label": "node-role.kubernetes.io/worker"}]}]);
    assert_finds(&plan(&[tuning]), false, "node-role.kubernetes.io/worker fits no node");
}

fn a_repeat_across_machine_configs_is_named() {
    let objects =
        [machine_config("10-own", "worker", &["isolcpus=1"]), boot_tuning("t", "isolcpus=2")];
    assert_finds(&plan(&objects), false, "it keeps the earlier isolcpus=1");
}

fn mco_would_refuse_an_argument_with_a_space() {
    let mco = object("config.openshift.io/v1", "ClusterOperator", "machine-config", json!({}));
    assert_finds(&plan(&[mco, boot_tuning("t", r#"dyndbg="file a.c +p""#)]), true, "has a space");
}
