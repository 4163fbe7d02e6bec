//! Live settings on fixture hosts that have what real kernels and drivers have.

use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::rollout::pool::stage;
use crate::support::*;

const CPUS: &str = "sys/devices/system/cpu";

pub fn trials() -> Vec<Trial> {
    trials![with_applier:
        profiles_that_work_under_tuned_work_here,
        stock_values_give_way_to_the_hosts_own,
        a_device_belongs_to_its_first_section_by_priority,
        a_cpu_that_goes_offline_fails_nothing_and_gets_its_value_back,
        an_isolated_cpu_is_not_asked_again,
        what_spoils_isolation_is_told,
    ]
}

fn host_with<'a>(cluster: &'a Cluster, files: &[(&str, &str)]) -> FixtureHost<'a> {
    let host = FixtureHost::new(cluster, "w1", LINUX).with_units();
    files.iter().for_each(|(path, text)| host.write(path, text));
    host.running()
}

/// Waits until the profile is the pool's stable revision, with this number.
fn tune(cluster: &Cluster, profile: &str, number: u32) {
    cluster.apply(&tuning("t", "worker", profile));
    wait_for(|| stage(cluster), format!("Stable {number}"));
}

fn values<const N: usize>(host: &FixtureHost, paths: [&str; N]) -> [String; N] {
    paths.map(|path| host.read(path).trim().into())
}

fn profiles_that_work_under_tuned_work_here(cluster: &Cluster) {
    let files = [
        ("sys/devices/system/cpu/intel_pstate/no_turbo", "0"),
        ("sys/kernel/debug/sched/base_slice_ns", "3000000"),
        ("sys/kernel/debug/sched/migration_cost_ns", "500000"),
        ("sys/devices/system/cpu/cpu0/online", "1"),
    ];
    let host = host_with(cluster, &files);
    let _operator = operator(cluster, "--settle-time=0s");
    let profile = "[cpu]\nboost=0\nforce_latency=-1\n[scheduler]\nsched_wakeup_granularity_ns=1\n\
        [sysctl]\nkernel.sched_latency_ns=2\nkernel.sched_min_granularity_ns=3\nkernel.sched_migration_cost_ns=4";
    tune(cluster, profile, 1);
    assert_eq!(values(&host, files.map(|(path, _)| path)), ["1", "3", "4", "1"]);
}

fn stock_values_give_way_to_the_hosts_own(cluster: &Cluster) {
    let files = [
        ("proc/sys/net/netfilter/nf_conntrack_max", "4194304"),
        ("proc/sys/vm/max_map_count", "65530"),
        ("proc/sys/vm/dirty_ratio", "0"),
        ("sys/block/rbd0/queue/read_ahead_kb", "128"),
        ("proc/sys/net/ipv4/tcp_rmem", "4096\t87380\t67108864"),
        ("etc/sysctl.d/own.conf", "vm.dirty_bytes = 8192"),
    ];
    let host = host_with(cluster, &files);
    let _operator = operator(cluster, "--settle-time=0s");
    tune(cluster, "[main]\ninclude=network-throughput,openshift-node", 1);
    let found = || values(&host, files.map(|(path, _)| path));
    assert_eq!(found()[..5], ["4194304", "262144", "0", "128", "4096\t131072\t67108864"]);
    host.write(files[1].0, "1048576");
    assert_eq!(fresh_answer(cluster, &host, "runtime"), "Applied");
    assert_eq!(found()[1], "1048576");
}

fn a_device_belongs_to_its_first_section_by_priority(cluster: &Cluster) {
    let files = [
        ("sys/block/nvme0n1/queue/read_ahead_kb", "128"),
        ("sys/block/nvme0n1/queue/scheduler", "[none] kyber"),
        ("sys/block/sda/queue/read_ahead_kb", "128"),
        ("sys/block/dm-0/queue/scheduler", "[none] kyber"),
        ("sys/block/dm-1/queue/scheduler", "none"),
        ("sys/block/dm-0/slaves/sda", ""),
        ("sys/block/dm-1/slaves/sda", ""),
    ];
    let host = host_with(cluster, &files);
    let _operator = operator(cluster, "--settle-time=0s");
    let profile = "[all]\ntype=disk\npriority=10\nreadahead=8192\nelevator=kyber\n\
        [fast]\ntype=disk\ndevices=nvme*\nreadahead=16";
    tune(cluster, profile, 1);
    assert_eq!(
        values(&host, files.map(|(path, _)| path))[..5],
        ["16", "[none] kyber", "8192", "kyber", "none"]
    );

    cluster.apply(&tuning("t", "worker", &profile.replace("=10", "=hihg")));
    let conditions = || cluster.get("NodeTuning", "t")["status"].to_string();
    wait_until("the typo", conditions, |all| all.contains("write a whole number"));
}

/// A folder in a file's place can be neither read nor written, as the file of an offline CPU.
fn a_cpu_that_goes_offline_fails_nothing_and_gets_its_value_back(cluster: &Cluster) {
    let [first, second] = [0, 1].map(|cpu| format!("{CPUS}/cpu{cpu}/cpufreq/scaling_governor"));
    let mut host = host_with(cluster, &[(&first, "powersave"), (&second, "powersave")]);
    let _operator = operator(cluster, "--settle-time=0s");
    tune(cluster, "[cpu]\ngovernor=performance", 1);
    let set_online = |host: &mut FixtureHost, governor: Option<&str>| {
        host.stop();
        host.write(&format!("{CPUS}/cpu1/online"), if governor.is_some() { "1" } else { "0" });
        match governor {
            Some(governor) => {
                std::fs::remove_dir(host.path(&second)).unwrap();
                host.write(&second, governor);
            }
            None => {
                host.remove(&second);
                std::fs::create_dir(host.path(&second)).unwrap();
            }
        }
        host.restart();
    };
    set_online(&mut host, None);
    tune(cluster, "[cpu]\ngovernor=schedutil", 2);
    set_online(&mut host, Some("performance"));
    wait_for(|| values(&host, [&first, &second]), ["schedutil"; 2]);

    set_online(&mut host, None);
    cluster.delete("NodeTuning", "t");
    wait_for(|| cluster.names("NodeState").len(), 0);
    set_online(&mut host, Some("schedutil"));
    wait_for(|| values(&host, [&first, &second]), ["powersave"; 2]);
    wait_for(|| host.path("var/lib/nodesmith").exists(), false);
}

/// A change of the file shows whether it is read.
fn an_isolated_cpu_is_not_asked_again(cluster: &Cluster) {
    let [own, isolated] = [0, 1].map(|cpu| format!("{CPUS}/cpu{cpu}/power/energy_perf_bias"));
    let host =
        host_with(cluster, &[(&own, "6"), (&isolated, "6"), (&format!("{CPUS}/nohz_full"), "1")]);
    let _operator = operator(cluster, "--settle-time=0s");
    tune(cluster, "[cpu]\nenergy_perf_bias=performance", 1);
    assert_eq!(values(&host, [&own, &isolated]), ["0"; 2]);
    host.write(&isolated, "7");
    assert_eq!(fresh_answer(cluster, &host, "runtime"), "Applied");
    host.write(&own, "7");
    assert_eq!(fresh_answer(cluster, &host, "runtime"), "Failed");
}

fn what_spoils_isolation_is_told(cluster: &Cluster) {
    const IRQBALANCE: &str = "etc/default/irqbalance";
    const OWN: &str = "IRQBALANCE_BANNED_CPUS=00000001\n";
    let host = host_with(
        cluster,
        &[
            (IRQBALANCE, OWN),
            ("proc/sys/kernel/osrelease", "6.12.0-1-amd64"),
            ("proc/sys/kernel/sched_rt_runtime_us", "950000"),
            ("sys/devices/system/cpu/online", "0-3"),
            ("sys/class/net/ens1f0/device/vendor", "0x8086"),
            ("run/tuned/tuned.pid", "77\n"),
            ("proc/77/stat", ""),
        ],
    );
    host.install("runc", "echo runc version 1.1.15+ds1");
    let _operator = operator(cluster, "--settle-time=0s");
    let isolation = "[main]\nnodesmith_stock=true\n[scheduler]\nisolated_cores=2-3\n[irqbalance]\nbanned_cpus=2-3\n\
        [sysctl]\nkernel.sched_rt_runtime_us=-1\n[service]\nservice.stalld=start";
    tune(cluster, isolation, 1);
    assert_contains(
        &host.wait_for_answer("runtime", "Applied"),
        &["runc 1.1.15", "install stalld", "TuneD runs"],
    );
    assert_eq!(values(&host, ["proc/sys/kernel/sched_rt_runtime_us"]), ["950000"]);
    assert!(host.read(IRQBALANCE).ends_with("CPULIST=2-3\nIRQBALANCE_BANNED_CPUS=\n"));

    tune(cluster, "[net]\ndevices=ens1\nmtu=9000", 2);
    assert_contains(&host.wait_for_answer("runtime", "Applied"), &["no device is named ens1"]);
    assert_eq!(host.read(IRQBALANCE), OWN);
}
