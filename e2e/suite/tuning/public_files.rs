//! Other projects' Tuned and MachineConfig files, from `PEER_FILES`, each on a fixture host.

use std::path::PathBuf;

use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::support::*;
use crate::tuning::performance::{intel, profile};

/// What nodesmith does not carry out, by design.
const REFUSALS: [&str; 6] = [
    "[script]",
    "${f:exec} is refused",
    "kernelType",
    "extensions",
    "config.passwd",
    "config.storage.disks",
];

pub fn trials() -> Vec<Trial> {
    needing(
        "PEER_FILES",
        trials![with_applier: each_tuned_is_carried_out_or_its_refusal_named, each_machine_config_is_carried_out_or_its_refusal_named],
    )
}

fn objects(folders: &[&str], kind: &str) -> Vec<(PathBuf, Value)> {
    let files = folders
        .iter()
        .flat_map(|folder| peer_file(folder).read_dir().unwrap())
        .map(|file| file.unwrap().path());
    let files = files.filter(|path| {
        std::fs::read_to_string(path).is_ok_and(|text| text.contains(&format!("kind: {kind}\n")))
    });
    let mut all = Vec::from_iter(
        files
            .flat_map(|path| read(&path).into_iter().map(move |one| (path.clone(), one)))
            .filter(|(_, one)| one["kind"] == kind),
    );
    all.sort_by(|a, b| a.0.cmp(&b.0));
    assert!(all.len() > 5);
    all
}

#[track_caller]
fn report(path: &std::path::Path, left_out: &str) {
    println!(
        "{}: {}",
        path.file_name().unwrap().display(),
        if left_out.is_empty() { "whole" } else { left_out }
    );
    assert!(left_out.is_empty() || REFUSALS.iter().any(|refusal| left_out.contains(refusal)));
}

fn each_tuned_is_carried_out_or_its_refusal_named(cluster: &Cluster) {
    let mut host = FixtureHost::new(cluster, "w1", "chosen").with_units();
    ["stalld.service", "chronyd.service"].into_iter().for_each(|unit| host.add_unit(unit));
    host.install("modprobe", "mkdir -p sys/module/$1");
    for path in [
        "cpu0/cpufreq/scaling_governor",
        "cpu0/cpufreq/boost",
        "cpu0/power/energy_perf_bias",
        "cpu0/cpufreq/energy_performance_preference",
        "intel_pstate/max_perf_pct",
        "intel_pstate/min_perf_pct",
    ] {
        host.write(&format!("sys/devices/system/cpu/{path}"), "0");
    }
    host.write("sys/devices/system/cpu/online", "0-3");
    host.write("dev/cpu_dma_latency", "");
    for (path, text) in [
        ("sys/fs/selinux/avc/cache_threshold", "512"),
        ("sys/devices/system/cpu/cpu0/cpuidle/state1/latency", "2"),
        ("proc/irq/default_smp_affinity", "f"),
        ("etc/default/irqbalance", ""),
    ] {
        host.write(path, text);
    }
    host.write("sys/module/nf_conntrack/parameters/hashsize", "1");
    cluster.apply(&node_feature("default/w1", "w1", intel("0-3")));
    let _operator = operator(cluster, "");
    let all = objects(&["public", "public/tuned"], "Tuned");
    // Some include the profiles of others, or of a PerformanceProfile.
    cluster.apply(&profile("openshift-node-performance-profile", "none", json!({})));
    for (path, tuned) in &all {
        host.stop();
        let name = &tuned["spec"]["recommend"][0]["profile"];
        let name = if name.is_null() { &tuned["spec"]["profile"][0]["name"] } else { name };
        let mut profiles = tuned["spec"]["profile"].as_array().unwrap().clone();
        let is_lacking = |profiles: &[Value], one: &Value| {
            profiles.iter().all(|own| own["name"] != one["name"])
                && json!(profiles).to_string().contains(one["name"].as_str().unwrap())
        };
        let files = || all.iter().map(|(_, one)| one["spec"]["profile"].as_array().unwrap());
        while let Some(file) =
            files().find(|file| file.iter().any(|one| is_lacking(&profiles, one)))
        {
            let new = Vec::from_iter(
                file.iter()
                    .filter(|one| profiles.iter().all(|own| own["name"] != one["name"]))
                    .cloned(),
            );
            profiles.extend(new);
        }
        let spec = json!({"profile": profiles, "recommend": [{"profile": name, "priority": 1, "match": [{"label": "chosen"}]}]});
        cluster.apply(&object("nodesmith.io/v1alpha1", "NodeTuning", "t", spec));
        let status = wait_until(
            "its status",
            || cluster.get("NodeTuning", "t"),
            |found| condition(found, "Valid").is_object(),
        );
        let warnings =
            status["status"]["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let mut left_out = String::from_iter(
            warnings.filter(|text| text.contains("not carried out") || text.contains("left out")),
        );
        if condition(&status, "Valid")["status"] == "False" {
            left_out += condition(&status, "Valid")["message"].as_str().unwrap();
        }
        let runtime = cluster.get("NodeState", "w1")["spec"]["runtime"].take();
        if runtime["nodeTuning"] == "t" {
            let keys = |list: &str| {
                Vec::from_iter(
                    runtime[list]
                        .as_array()
                        .into_iter()
                        .flatten()
                        .filter_map(|one| one["key"].as_str()),
                )
            };
            keys("sysctl")
                .iter()
                .for_each(|key| host.write(&format!("proc/sys/{}", key.replace('.', "/")), "0"));
            keys("sysfs")
                .iter()
                .filter(|path| !path.contains('*'))
                .for_each(|path| host.write(&path[1..], "0"));
            host.restart();
            host.wait_for_answer("runtime", "Applied");
        }
        report(path, &left_out);
        cluster.delete("NodeTuning", "t");
        host.restart();
        wait_for(|| cluster.names("NodeState").len(), 0);
    }
}

fn each_machine_config_is_carried_out_or_its_refusal_named(cluster: &Cluster) {
    let mut host = grub_host(cluster, "w1").with_units();
    let _operator = operator(cluster, "--settle-time=0s");
    for (number, (path, mut config)) in
        objects(&["public/machineconfig"], "MachineConfig").into_iter().enumerate()
    {
        let units = config["spec"]["config"]["systemd"]["units"].as_array().into_iter().flatten();
        units.for_each(|unit| host.add_unit(text(&unit["name"])));
        // The argument makes each a change of its own.
        let mark = format!("number={number}");
        config["metadata"] = machine_config("m", "worker", &[])["metadata"].take();
        config["spec"]["kernelArguments"] = config["spec"]["kernelArguments"]
            .as_array()
            .into_iter()
            .flatten()
            .cloned()
            .chain([json!(mark)])
            .collect();
        cluster.apply(&config);
        let degraded = || condition(&cluster.get("MachineConfigPool", "worker"), "RenderDegraded");
        wait_until(
            "a reboot or a refusal",
            || (host.has_asked_for_reboot(), degraded()),
            |(reboots, degraded)| *reboots || degraded["status"] == "True",
        );
        let is_refused = !host.has_asked_for_reboot();
        if is_refused {
            report(&path, degraded()["message"].as_str().unwrap());
            cluster.patch(
                "MachineConfig",
                "m",
                json!({"spec": {"kernelType": null, "extensions": null, "config": null}}),
            );
        }
        host.reboot();
        wait_for_pool(cluster, "Updated=True/AsExpected");
        if !is_refused {
            let files =
                config["spec"]["config"]["storage"]["files"].as_array().into_iter().flatten();
            files.for_each(|file| {
                assert_ne!(host.read(&file["path"].as_str().unwrap()[1..]), "(absent)")
            });
            report(&path, "");
        }
    }
}
