//! PerformanceProfiles: `e2e/cases/performance` through `plan`, and one on a fixture host.

use std::collections::BTreeMap;

use crate::cli::plan_live::host_changes;
use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::kubeadm::{self, KUBELET};
use crate::shell::Shell;
use crate::support::*;

const ROLE: &str = "node-role.kubernetes.io/fast";

pub fn trials() -> Vec<Trial> {
    let mut all = trials![plain: every_case_gives_what_openshift_gives, a_users_text_stays_text, a_host_config_that_undoes_the_isolation_is_named,   what_would_not_take_effect_is_refused, a_split_that_cannot_isolate_is_refused, whole_cores_are_reserved_on_each_numa_node];
    all.extend(trials![with_applier: it_takes_one_drain_and_one_reboot_and_all_goes_back, a_pool_that_nto_tunes_is_left_alone, a_reserved_cpu_does_not_go_offline]);
    all
}

pub fn profile(name: &str, role: &str, more: Value) -> Value {
    let mut spec = json!({"nodeSelector": {format!("node-role.kubernetes.io/{role}"): ""}, "cpu": {"reserved": "0", "isolated": "1-2"}});
    spec.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap());
    object("nodesmith.io/v1alpha1", "PerformanceProfile", name, spec)
}

pub fn intel(online: &str) -> Value {
    let cpu = format!(
        "online={online} present=0-3 package.0={online} architecture=x86_64 vendor=GenuineIntel pmu_name=icelake"
    );
    attributes(&[("nodesmith.cpu", &cpu), ("kernel.version", "full=6.1.0")])
}

fn plan(facts: Value, files: &[Value]) -> Value {
    let mut pool = pool("fast", &["worker", "fast"]);
    pool["spec"]["nodeSelector"] = json!({"matchLabels": map(ROLE)});
    let cluster = [pool, ready_node("w1", ROLE), node_feature("nodesmith/w1", "w1", facts)];
    let input = String::from_iter(cluster.iter().chain(files).map(Value::to_string));
    let output = Shell::new().input(input).run(&["plan", "--offline", "-o", "json", "-f", "-"]);
    serde_json::from_str(&output.out).unwrap()
}

fn whole_cores_are_reserved_on_each_numa_node() {
    let cpu = "online=0-7 present=0-7 package.0=0-7 architecture=x86_64 vendor=GenuineIntel pmu_name=icelake";
    let mut facts = attributes(&[("nodesmith.cpu", cpu), ("kernel.version", "full=6.1.0")]);
    facts["features"]["attributes"]["nodesmith.cores"] =
        json!({"elements": {"siblings": "0,4 1,5 2,6 3,7", "numa": "0-1,4-5 2-3,6-7"}});
    let with = |cores: u32| {
        let cpu = json!({"cpu": {"reservedCores": cores, "isolated": "rest"}});
        plan(facts.clone(), &[profile("p", "fast", cpu)])
    };
    let planned = with(2);
    assert_contains(&planned.to_string(), &["isolcpus=managed_irq,1,3,5,7"]);
    assert_contains(
        &host_changes(&planned, "w1", "kubelet").join(" "),
        &["reservedSystemCPUs=0,2,4,6"],
    );
    assert_contains(&with(4).to_string(), &["4 of its 4 cores cannot be reserved"]);
}

fn every_case_gives_what_openshift_gives() {
    let files = e2e::repository("e2e/cases/performance")
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().path());
    let files = Vec::from_iter(files.filter(|path| path.extension().unwrap() == "json"));
    assert_eq!(files.len(), 20);
    for path in files {
        let case: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let [arch, vendor, pmu, kernel, online] =
            ["arch", "vendor", "pmu_name", "kernel", "online_cpus"]
                .map(|key| case["host"][key].as_str().unwrap_or_default());
        let cpu = format!(
            "online={online} present={online} package.0={online} architecture={arch} vendor={vendor} pmu_name={pmu}"
        );
        let mut objects = vec![case["profile"].clone()];
        if let Some(text) = case["patch"].as_str() {
            objects.push(tuning("patch", "fast", text));
            objects[1]["spec"]["recommend"][0]["priority"] = 19.into();
        }
        let planned = plan(
            attributes(&[("nodesmith.cpu", &cpu), ("kernel.version", &format!("full={kernel}"))]),
            &objects,
        );
        eprintln!("{}", path.display());
        match case["refused"][0].as_str() {
            Some(field) => {
                assert_contains(
                    &planned["errors"].to_string().to_lowercase(),
                    &[&format!("{}: ", field.to_lowercase())],
                );
                assert_eq!(planned["pools"], json!([]));
            }
            None => compare(&planned, &case["expect"]),
        }
    }
}

fn compare(planned: &Value, expect: &Value) {
    assert_eq!(
        [&planned["errors"], &planned["reboots"]],
        [&json!([]), &json!(["w1"])],
        "{}",
        planned["warnings"]
    );
    let pool = &planned["pools"][0];
    assert_eq!(pool["after"], Value::from_iter(expect["cmdline"].as_str().unwrap().split(' ')));
    let text = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
    let entries = |map: &Value| {
        BTreeMap::from_iter(
            map.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), text(value))),
        )
    };
    let found = |kind, is_wanted: &dyn Fn(&str) -> bool| {
        let all = host_changes(planned, "w1", kind);
        BTreeMap::from_iter(
            all.iter()
                .filter_map(|one| one.split_once('='))
                .filter(|(key, _)| is_wanted(key))
                .map(|(key, value)| (key.to_owned(), value.to_owned())),
        )
    };
    assert_eq!(found("kubelet", &|_| true), entries(&expect["kubelet"]));
    let mut sysctls = entries(&expect["sysctl"]);
    sysctls.extend(
        expect["rps_default_mask"]
            .as_str()
            .map(|mask| ("net.core.rps_default_mask".into(), mask.into())),
    );
    assert_eq!(found("runtime", &|key| !key.starts_with(['[', '/'])), sysctls);
    assert_eq!(
        found("runtime", &|key| key.ends_with("scaling_max_freq")),
        entries(&expect["frequencies"])
    );
    assert_eq!(
        found("runtime", &|key| key == "[net] channels").values().next().map(String::as_str),
        expect["net_channels"].as_str()
    );

    let pages = expect["numa_pages"].as_array().into_iter().flatten();
    let pages = pages.map(|one| {
        format!(
            "node/node{}/hugepages/hugepages-{}kB/nr_hugepages - - - - {}",
            one["node"], one["size_kb"], one["count"]
        )
    });
    let offline = expect["offline_cpus"]
        .as_str()
        .into_iter()
        .flat_map(|all| all.split(','))
        .map(|cpu| format!("cpu/cpu{cpu}/online - - - - 0"));
    let written = pool["files"][0]["diff"]
        .as_str()
        .unwrap_or_default()
        .lines()
        .filter_map(|line| line.strip_prefix("+w! /sys/devices/system/"));
    assert_eq!(Vec::from_iter(written), Vec::from_iter(pages.chain(offline)));
    let warnings = planned["warnings"].to_string();
    assert_eq!(
        warnings.contains("installs no kernel"),
        expect["kernel_type"] != "default",
        "{warnings}"
    );
}

fn a_users_text_stays_text() {
    for (more, field) in [
        (
            json!({"additionalKernelArgs": ["a\n[sysctl]\nvm.swappiness=1"]}),
            "spec.additionalKernelArgs",
        ),
        (json!({"additionalKernelArgs": ["a=${isolated_cores}"]}), "spec.additionalKernelArgs"),
        (json!({"cpu": {"reserved": "0", "isolated": "1\nx=2"}}), "spec.cpu.isolated"),
        (json!({"net": {"devices": [{"interfaceName": "a\nmtu=1"}]}}), "spec.net.devices"),
        (
            json!({"hugepages": {"defaultHugepagesSize": "2M x=1"}}),
            "spec.hugepages.defaultHugepagesSize",
        ),
    ] {
        let planned = plan(intel("0-3"), &[profile("p", "fast", more)]);
        assert_contains(&planned["errors"].to_string(), &[field]);
    }
    let planned = plan(
        intel("0-3"),
        &[profile("p", "fast", json!({"additionalKernelArgs": ["-nosoftlockup", "a=b"]}))],
    );
    assert_contains(
        &planned["pools"][0]["after"].to_string(),
        &[r#""nosoftlockup""#, r#""-nosoftlockup","a=b"]"#],
    );
}

fn it_takes_one_drain_and_one_reboot_and_all_goes_back(cluster: &Cluster) {
    const BOOT_VALUES: &str = "etc/tmpfiles.d/nodesmith-performance.conf";
    let host = FixtureHost::new(cluster, "w1", LINUX).with_grub();
    let _kubelet = kubeadm::with_kubelet(cluster, &host, KUBELET);
    host.write(SWAPPINESS, "60\n");
    host.write("sys/devices/system/cpu/online", "0-3\n");
    let (own, mut host) = (host.read(KUBELET), host.running());
    cluster.apply(&node_feature("default/w1", "w1", intel("0-3")));
    let operator = operator(cluster, "--settle-time=1s");
    let mut wanted = profile(
        "p",
        "worker",
        json!({"cpu": {"reserved": "0", "isolated": "1-2", "offlined": "3"}}),
    );
    cluster.apply(&wanted);
    host.shut_down();
    assert_contains(&host.read(BOOT_VALUES), &["cpu3/online"]);
    host.write("sys/devices/system/cpu/online", "0-2\n");
    cluster.apply(&node_feature("default/w1", "w1", intel("0-2")));
    host.boot();
    wait_for_condition(cluster, "PerformanceProfile", "p", "Available=True/AsExpected");
    assert_contains(
        &host.read("proc/cmdline"),
        &["systemd.cpu_affinity=0,3 ", "isolcpus=managed_irq,1-2"],
    );
    assert_contains(&host.read("running.yaml"), &["cpuManagerPolicy", "static"]);
    // A permit that meets a conflict has the empty node drained again, so drains are not counted.
    operator.wait_for_log("DisruptionOver");
    let log = operator.log();
    assert_contains(
        log.split("DisruptionOver").next().unwrap(),
        &["may change its kernel arguments", "may change its kubelet"],
    );
    assert_eq!((host.calls("systemctl reboot"), &*host.read(SWAPPINESS)), (1, "10\n"));

    // Neither an edit that needs no other arguments, nor a wrong one, costs a reboot.
    wanted["spec"]["globallyDisableIrqLoadBalancing"] = true.into();
    cluster.apply(&wanted);
    wait_for_condition(cluster, "PerformanceProfile", "p", "Available=True/AsExpected");
    wanted["spec"]["realTimeKernel"] = json!({"enabled": true});
    cluster.apply(&wanted);
    wait_for_condition(cluster, "PerformanceProfile", "p", "Available=False/NoRealTimeKernel");
    wanted["spec"]["cpu"]["reserved"] = "0-1".into();
    cluster.apply(&wanted);
    wait_for_condition(cluster, "PerformanceProfile", "p", "Degraded=True/InvalidConfiguration");
    settle_rollout(cluster);
    assert_eq!((host.is_cordoned(), host.calls("systemctl reboot")), (false, 1));

    cluster.delete("PerformanceProfile", "p");
    host.reboot();
    wait_for(
        || {
            ["NodeState", "NodeTuning", "KubeletConfig", "MachineConfig"]
                .map(|kind| cluster.names(kind).len())
        },
        [0; 4],
    );
    assert_eq!(
        [KUBELET, BOOT_VALUES, "proc/cmdline"].map(|path| host.read(path)),
        [&own, "(absent)", "quiet"]
    );
}

fn a_pool_that_nto_tunes_is_left_alone(cluster: &Cluster) {
    let _operator = operator(cluster, "");
    cluster.apply(&machine_config("50-performance-old", "worker", &[]));
    wait_for(|| cluster.names("MachineConfigPool"), ["master", "worker"]);
    cluster.apply(&profile("p", "worker", json!({})));
    let message =
        wait_for_condition(cluster, "PerformanceProfile", "p", "Degraded=True/ManagedByNTO");
    assert_contains(&message, &["50-performance-old"]);
    assert_eq!(["NodeTuning", "KubeletConfig"].map(|kind| cluster.names(kind).len()), [0; 2]);
}

fn a_host_config_that_undoes_the_isolation_is_named() {
    let warnings = |argument: &str| {
        let config = host_config("over", "", json!({"kernelArguments": [argument]}));
        plan(intel("0-3"), &[profile("p", "fast", json!({})), config])["warnings"].to_string()
    };
    let is_named = |argument| warnings(argument).contains("HostConfig over replaces");
    assert_eq!(["isolcpus=3", "iommu=off"].map(is_named), [true, false]);
}

fn what_would_not_take_effect_is_refused() {
    let mut patch = tuning("patch", "fast", "[sysctl]\nvm.swappiness=1");
    patch["spec"]["recommend"][0]["priority"] = 19.into();
    let sound = profile("p", "fast", json!({}));
    let mut with_percentage =
        profile("p", "fast", json!({"numa": {"topologyPolicy": "restricted"}}));
    with_percentage["metadata"]["annotations"] =
        json!({"kubeletconfig.experimental": r#"{"evictionHard": {"memory.available": "5%"}}"#});
    let kubelet = |fields| vec![kubelet_config("k", "fast", fields)];
    for (files, words) in [
        (vec![sound, patch], "add include=openshift-node-performance-p"),
        (
            vec![profile("p", "fast", json!({"cpu": {"reserved": "0,32", "isolated": "1"}}))],
            "node w1 has no CPU 32",
        ),
        (kubelet(json!({"cpuCFSQuotaPeriod": "10s"})), "needs a feature gate"),
        (kubelet(json!({"enforceNodeAllocatable": ["none", "pods"]})), "none must stand alone"),
        (vec![with_percentage], "the policy Static needs it"),
    ] {
        let planned = plan(intel("0-3"), &files);
        assert_contains(&planned["errors"].to_string(), &[words]);
        assert_eq!(planned["drains"], json!([]));
    }
}

fn a_split_that_cannot_isolate_is_refused() {
    let mut facts = intel("0-3");
    facts["features"]["attributes"]["nodesmith.cores"] =
        json!({"elements": {"siblings": "0,2 1,3"}});
    let planned = |spec| plan(facts.clone(), &[profile("p", "fast", spec)]);
    let split = json!({"reserved": "0-1", "isolated": "2-3"});
    assert_contains(
        &planned(json!({"cpu": split}))["errors"].to_string(),
        &["the CPUs 0,2 are one core"],
    );
    assert_eq!(
        planned(json!({"cpu": {"reserved": "0,2", "isolated": "1,3"}}))["errors"],
        json!([])
    );
    let partial = planned(json!({"cpu": {"reserved": "0", "isolated": "1"}}));
    assert_contains(&partial["warnings"].to_string(), &["the CPUs 2-3 are in no list"]);
}

fn a_reserved_cpu_does_not_go_offline(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    host.write(KUBELET, "reservedSystemCPUs: 0,8\n");
    host.write("sys/devices/system/cpu/cpu8/topology/thread_siblings_list", "0,8\n");
    let _operator = operator(cluster, "--settle-time=0s");
    for argument in ["nosmt", "maxcpus=8"] {
        cluster.apply(&machine_config("m", "worker", &[argument]));
        wait_for(
            || cluster.get("NodeState", "w1")["spec"]["boot"]["kernelArguments"].take(),
            json!([argument]),
        );
        assert_contains(&host.wait_for_answer("boot", "Unsupported"), &["CPU 8 cannot go offline"]);
    }
    assert_left_alone(cluster, &host);
}
