//! The tuning profiles of a PerformanceProfile.
//!
//! Their names and keys are OpenShift 4.22's, since users' patches include and override them. So is the
//! order of the arguments, which must never change: another order would reboot every node.

use super::check::{Checked, is_on, size_in_kib};
use crate::api::{NetworkDevice, Profile};
use crate::model::object::name_of;

pub const PREFIX: &str = "openshift-node-performance-";
const VENDOR: &str = "${f:lscpu_check:Architecture.*aarch64:arm-aarch64:Vendor ID.*GenuineIntel:intel-x86:Vendor ID.*AuthenticAMD:amd-x86:unknown-vendor}";
const KERNEL: &str = "${f:regex_search_ternary:${f:exec:uname:-r}:rt:rt:not-rt}";
/// Makes a host pass over the values that it lacks.
const MAIN: &str = "[main]\nnodesmith_stock=true\n";

fn when(holds: bool, text: &str) -> &str {
    if holds { text } else { "" }
}

/// A key that is empty here still keeps its place, for the profile that includes this one.
fn arguments(pieces: &[(&str, &str)]) -> String {
    let lines = pieces
        .iter()
        .map(|(key, text)| format!("cmdline_{key}={}{text}\n", when(!text.is_empty(), "+")));
    format!("[bootloader]\n{}", String::from_iter(lines))
}

/// The first is the one to choose.
pub fn profiles(checked: &Checked) -> Vec<Profile> {
    let all = [
        ("", main(checked)),
        ("intel-x86-", [MAIN, &intel(checked)].concat()),
        ("amd-x86-", [MAIN, &amd(checked)].concat()),
        ("arm-aarch64-", MAIN.into()),
        (
            "rt-",
            [MAIN, "[sysctl]\ndrop=kernel.numa_balancing,net.core.busy_read,net.core.busy_poll\n"]
                .concat(),
        ),
        ("devices-", ["[main]\n", &devices(checked)].concat()),
    ];
    all.map(|(part, data)| Profile { name: [PREFIX, part, name_of(checked.object)].concat(), data })
        .into()
}

fn main(checked @ Checked { spec, isolated, offlined, is_real_time, .. }: &Checked) -> String {
    let name = name_of(checked.object);
    let isolated = spec.cpu.reserved_cores.map_or_else(
        || isolated.packed(),
        |count| {
            format!("${{f:cpus_beyond_cores:{count}{}}}", when(checked.has_no_siblings(), ":nosmt"))
        },
    );
    let domain = when(spec.cpu.balance_isolated == Some(false), "domain,");
    let arguments = arguments(&[
        (
            "cpu_part",
            "nohz=on rcu_nocbs=${isolated_cores} tuned.non_isolcpus=${not_isolated_cpumask} systemd.cpu_affinity=${not_isolated_cores_expanded}",
        ),
        ("isolation", &format!("isolcpus={domain}managed_irq,${{isolated_cores}}")),
        ("realtime_nohzfull", when(*is_real_time, "nohz_full=${isolated_cores}")),
        ("realtime_nosoftlookup", when(*is_real_time, "nosoftlockup")),
        ("realtime_common", when(*is_real_time, "skew_tick=1 rcutree.kthread_prio=11")),
        ("hugepages", &huge_pages(checked)),
        ("additionalArg", spec.additional_kernel_args.join(" ").trim()),
    ]);
    let pages = spec.hugepages.iter().flat_map(|all| &all.pages);
    let per_node = pages.filter_map(|page| {
        Some(format!("pages.{}.{}={}\n", page.node?, size_in_kib(&page.size), page.count))
    });
    let keeps_interrupts = spec.globally_disable_irq_load_balancing != Some(true);
    [
        MAIN,
        &format!("include=openshift-node,cpu-partitioning,-{PREFIX}{KERNEL}-{name},{PREFIX}{VENDOR}-{name},{PREFIX}devices-{name}\n"),
        &format!("[variables]\nisolated_cores={isolated}\n"),
        &arguments,
        "[nodesmith_boot]\n",
        &String::from_iter(per_node),
        when(!offlined.0.is_empty(), &format!("offline_cpus={}\n", offlined.packed())),
        match checked.is_per_pod_power {
            true => "[cpu]\nenabled=false\n",
            false => "[cpu]\nforce_latency=cstate.id:1|3\ngovernor=performance\nenergy_perf_bias=performance\nmin_perf_pct=100\n",
        },
        // The argument `systemd.cpu_affinity` does this section's work.
        "[systemd]\nenabled=false\n",
        "[sysctl]\nkernel.timer_migration=1\n",
        when(*is_real_time, "kernel.sched_rt_runtime_us=-1\n[service]\nservice.stalld=start,enable\n"),
        "[scheduler]\n",
        &String::from_iter(["ksoftirqd", "rcuc", "ktimers"].map(|thread| format!("group.{thread}=0:f:11:*:^\\[{thread}\n"))),
        when(keeps_interrupts, "default_irq_smp_affinity=ignore\nirq_process=false\n[irqbalance]\nenabled=false\n"),
    ]
    .concat()
}

fn huge_pages(Checked { spec, .. }: &Checked) -> String {
    let Some((all, default)) =
        spec.hugepages.as_ref().and_then(|all| Some((all, all.default_hugepages_size.as_ref()?)))
    else {
        return String::new();
    };
    let spread = all.pages.iter().filter(|page| page.node.is_none());
    let spread = String::from_iter(
        spread.map(|page| format!(" hugepagesz={} hugepages={}", page.size, page.count)),
    );
    let mut small = all.pages.iter().filter(|page| page.size == "2M").peekable();
    let are_all_per_node =
        default == "1G" && small.peek().is_some() && small.all(|page| page.node.is_some());
    format!(
        "default_hugepagesz={default}{spread}{}",
        when(are_all_per_node, " hugepagesz=2M hugepages=0")
    )
}

fn power_driver(checked: &Checked, usual: &'static str) -> &'static str {
    match () {
        () if checked.is_per_pod_power => "passive",
        () if checked.spec.hardware_tuning.is_some() => "active",
        () => usual,
    }
}

fn intel(checked @ &Checked { is_real_time, is_high_power, .. }: &Checked) -> String {
    arguments(&[
        ("iommu_intel", "intel_iommu=on iommu=pt"),
        ("isolation", ""),
        ("realtime_nohzfull", ""),
        ("realtime_intel", when(is_real_time, "tsc=reliable")),
        ("realtime_nosoftlookup", ""),
        ("realtime_intel_nmi", when(is_real_time, "nmi_watchdog=0 mce=off")),
        ("realtime_common", ""),
        (
            "power_performance_intel",
            when(is_high_power, "processor.max_cstate=1 intel_idle.max_cstate=0"),
        ),
        ("idle_poll_intel", when(is_high_power && is_real_time, "idle=poll")),
        ("hugepages", ""),
        (
            "pstate",
            &format!("intel_pstate={}", power_driver(checked, "${f:intel_recommended_pstate}")),
        ),
    ])
}

fn amd(checked @ &Checked { is_real_time, is_high_power, .. }: &Checked) -> String {
    arguments(&[
        ("iommu_amd", "iommu=pt"),
        ("pstate", &format!("amd_pstate={}", power_driver(checked, "guided"))),
        ("realtime_amd", when(is_real_time, "tsc=reliable nmi_watchdog=0 mce=off")),
        ("power_performance_amd", when(is_high_power, "processor.max_cstate=1")),
        ("idle_poll_amd", when(is_high_power && is_real_time, "idle=poll")),
    ])
}

/// What the user has asked for by name, so that a host which cannot do it says so.
fn devices(Checked { object, spec, reserved, isolated, .. }: &Checked) -> String {
    let mut text = String::new();
    let (mask, count) = match spec.cpu.reserved_cores {
        Some(_) => (
            "${not_isolated_cpumask}".into(),
            "${f:check_net_queue_count::${isolated_cores}}".into(),
        ),
        None => (reserved.mask(), reserved.0.len().to_string()),
    };
    if is_on(object, "enable-rps") {
        text += &format!("[sysctl]\nnet.core.rps_default_mask={mask}\n");
    }
    if let Some(limits) = &spec.hardware_tuning {
        text += "[sysfs]\n";
        for (cpus, limit) in
            [(isolated, limits.isolated_cpu_freq), (reserved, limits.reserved_cpu_freq)]
        {
            let line = |cpu| {
                format!(
                    "/sys/devices/system/cpu/cpufreq/policy{cpu}/scaling_max_freq={}\n",
                    limit.unwrap_or(0)
                )
            };
            text.extend(cpus.0.iter().map(line));
        }
    }
    let (Some(net), every) = (
        spec.net.as_ref().filter(|net| net.user_level_networking == Some(true)),
        [NetworkDevice::default()],
    ) else {
        return text;
    };
    for (number, device) in
        if net.devices.is_empty() { &every[..] } else { &net.devices }.iter().enumerate()
    {
        let ids = [("ID_MODEL_ID", &device.device_id), ("ID_VENDOR_ID", &device.vendor_id)];
        let ids = Vec::from_iter(ids.into_iter().filter_map(|(key, id)| {
            Some(format!("^{key}=0x{:0>4}", id.as_ref()?[2..].to_lowercase()))
        }));
        text += &format!(
            "[net{}]\ntype=net\nchannels=combined {count}\n",
            when(number > 0, &format!("_{number}")),
        );
        text.extend(device.interface_name.iter().map(|name| format!("devices={name}\n")));
        text += when(!ids.is_empty(), &format!("devices_udev_regex=(?s){}\n", ids.join(".*")));
    }
    text
}
