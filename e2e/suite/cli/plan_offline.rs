//! `nodesmith plan --offline` on pauses, deletions and OpenShift.

use crate::cli::plan_live::{Files, host_changes, in_state, run_plan, with_field, worker_pool};
use crate::hosts::boot_tuning;
use crate::shell::Shell;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![plain:
        a_file_keeps_the_stored_status,
        a_paused_pool_has_no_reboots,
        an_object_that_left_the_files_is_deleted,
        a_renamed_tuning_replaces_the_old_one,
        two_folders_and_nodes_are_enough,
        what_a_dump_lacks_hides_no_work_under_way,
        on_openshift_files_and_a_kernel_type_reboot_the_pool,
        on_openshift_a_handover_reboots_and_hides_no_sysctl,
    ]
}

/// `dump` stands for the cluster, and goes with the files of `-f`.
#[track_caller]
fn plan(dump: &[Value], files: Files, flags: &[&str]) -> Value {
    let stored = |object: &Value| {
        let mut object = object.clone();
        object["metadata"]["uid"] = "1".into();
        object.to_string()
    };
    let shell = Shell::new().input(dump.iter().map(stored).collect::<String>());
    run_plan(shell, files, &[&["--offline", "-f", "-"], flags].concat())
}

/// w1 in a pool to which the NodeTuning `t` has given `a=1`.
fn tuned_cluster(is_paused: bool) -> [Value; 4] {
    let mut tuning = boot_tuning("t", "a=1");
    let pool = json!({"name": "worker", "profile": "t", "kernelArguments": ["a=1"], "machineConfig": "50-nodesmith-worker", "nodeCount": 1});
    tuning["status"] = json!({"pools": [pool]});
    let mut config = machine_config("50-nodesmith-worker", "worker", &["a=1"]);
    config["metadata"]["annotations"] = map("nodesmith.io/generated-by-controller-version=0.1.0");
    [ready_node("w1", "role/worker"), worker_pool(json!({"paused": is_paused})), tuning, config]
}

fn mco() -> Value {
    object("config.openshift.io/v1", "ClusterOperator", "machine-config", json!({}))
}

fn a_file_keeps_the_stored_status() {
    let planned = plan(&tuned_cluster(false), &[("-f", &[in_state("Unmanaged")])], &[]);
    assert_eq!([&planned["pools"], &planned["reboots"]], [&json!([]); 2]);
    assert_eq!(planned["exitCode"], 0);
}

fn a_paused_pool_has_no_reboots() {
    for (is_paused, reboots) in [(false, json!(["w1"])), (true, json!([]))] {
        let planned = plan(&tuned_cluster(is_paused), &[("-f", &[in_state("Removed")])], &[]);
        let change = json!({"name": "worker", "before": ["a=1"], "after": [], "paused": is_paused});
        assert_eq!([&planned["pools"], &planned["reboots"]], [&json!([change]), &reboots]);
    }
}

fn an_object_that_left_the_files_is_deleted() {
    let (dump, tuning) = (tuned_cluster(false), [boot_tuning("t", "a=1")]);
    let kept = plan(&dump, &[("--base", &tuning), ("-f", &tuning)], &[]);
    assert_eq!((&kept["reboots"], &kept["exitCode"]), (&json!([]), &json!(0)));
    let deletions: [Files; 2] = [&[("--base", &tuning), ("-f", &[])], &[("--delete", &tuning)]];
    for files in deletions {
        let planned = plan(&dump, files, &[]);
        assert_eq!(
            [&planned["pools"][0]["after"], &planned["reboots"]],
            [&json!([]), &json!(["w1"])]
        );
    }
}

fn a_renamed_tuning_replaces_the_old_one() {
    let (old, new) = ([boot_tuning("t", "a=1")], [boot_tuning("u", "a=2")]);
    let planned = plan(&tuned_cluster(false), &[("--base", &old), ("-f", &new)], &[]);
    assert_eq!(
        [&planned["pools"][0]["after"], &planned["reboots"]],
        [&json!(["a=2"]), &json!(["w1"])]
    );
}

fn two_folders_and_nodes_are_enough() {
    let others =
        [json!({"apiVersion": "v2", "name": "chart"}), json!([{"op": "remove", "path": "/a"}])];
    let folder = |arguments| [&others[..], &[boot_tuning("t", arguments)]].concat();
    let reboots = |arguments| {
        let files: Files = &[("--base", &folder("a=1")), ("-f", &folder(arguments))];
        plan(&[ready_node("w1", "")], files, &[])["reboots"].take()
    };
    assert_eq!(["a=1", "a=2"].map(reboots), [json!([]), json!(["w1"])]);
}

fn what_a_dump_lacks_hides_no_work_under_way() {
    let mut dump = tuned_cluster(false);
    dump[1]["status"] = json!({"configuration": {"name": "rendered-worker-earlier"}});
    let unknown = [rules("r", json!([]))];
    let cases: [Files; 2] = [&[("--base", &unknown), ("-f", &unknown)], &[("--delete", &unknown)]];
    cases
        .into_iter()
        .for_each(|files| assert_eq!(plan(&dump, files, &[])["reboots"], json!(["w1"])));
}

fn on_openshift_files_and_a_kernel_type_reboot_the_pool() {
    let with_file = |name, text| {
        let file = json!({"path": "/etc/motd", "contents": {"source": format!("data:,{text}")}});
        with_field(
            name,
            "config",
            json!({"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}}),
        )
    };
    for (is_paused, config, reboots) in [
        (false, with_file("motd", "old"), json!([])),
        (false, with_file("new", "other"), json!(["w1"])),
        (false, with_file("motd", "new"), json!(["w1"])),
        (false, with_field("rt", "kernelType", "realtime".into()), json!(["w1"])),
        (true, with_field("rt", "kernelType", "realtime".into()), json!([])),
    ] {
        let pool = worker_pool(json!({"paused": is_paused}));
        let dump = [mco(), ready_node("w1", "role/worker"), pool, with_file("motd", "old")];
        let planned = plan(&dump, &[("-f", std::slice::from_ref(&config))], &[]);
        assert_eq!(planned["reboots"], reboots, "{config}");
    }
}

fn on_openshift_a_handover_reboots_and_hides_no_sysctl() {
    let dump = [mco(), ready_node("w1", "role/worker"), worker_pool(json!({}))];
    let sysctl = tuning("t", "worker", "[sysctl]\nvm.swappiness=1");
    for (spec, reboots) in [
        (json!({}), json!([])),
        (json!({"cgroupMode": "v2"}), json!(["w1"])),
        (json!({"workerLatencyProfile": "MediumUpdateAverageReaction"}), json!(["w1"])),
    ] {
        let files = [sysctl.clone(), node_config(spec.clone())];
        let planned =
            plan(&dump, &[("-f", &files)], &["--operator-flags=--manage-openshift-node-config"]);
        assert_eq!(host_changes(&planned, "w1", "runtime"), ["vm.swappiness=1"], "{spec}");
        assert_eq!(planned["reboots"], reboots, "{spec}");
    }
}
