//! Fixture hosts with the hardware that a test machine lacks.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::agent::Config;
use crate::testing::map;

/// Takes a file a line, as `path: content`, where `|` in the content is a line break.
fn host(files: &str) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for (path, content) in files.lines().filter_map(|line| line.trim().split_once(':')) {
        let path = root.path().join(path.replace("NFD", &CONFIG_FOLDER[1..]));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content.trim_start().replace('|', "\n") + "\n").unwrap();
    }
    root
}

fn discover(host: &TempDir, config: &str) -> Discovered {
    let (config, unknown) = crate::config::parse::<Config>(config).unwrap();
    assert_eq!(unknown, [""; 0]);
    let machine = Machine::new(host.path().into(), "n1".into(), host.path().join("config"));
    machine.discover(
        &config.core.selection(),
        &config.sources,
        "2030-01-01T00:00:00Z".parse().unwrap(),
    )
}

/// The labels of one source as `name=value`, where `=true` and the source's prefix are left out.
fn labels(host: &TempDir, source: &str, settings: &str) -> String {
    let labels =
        discover(host, &format!("{{core: {{labelSources: [{source}]}}, sources: {{{settings}}}}}"))
            .spec
            .labels;
    let prefix = format!("{}{source}-", nfd::FEATURE_PREFIX);
    let labels = labels.iter().map(|(key, value)| {
        format!("{}={value}", key.trim_start_matches(&prefix)).replace("=true", "")
    });
    labels.collect::<Vec<_>>().join(" ")
}

fn feature(host: &TempDir, kind: &str, name: &str) -> Value {
    json!(discover(host, "").spec.features)[kind][name]["elements"].take()
}

fn instances(list: &[&str]) -> Value {
    list.iter().map(|attributes| json!({"attributes": map(attributes)})).collect()
}

#[test]
fn gpus_and_sriov_cards() {
    let host = host(
        "sys/bus/pci/devices/1/class: 0x030200
        sys/bus/pci/devices/1/vendor: 0x10de
        sys/bus/pci/devices/1/device: 0x20b0
        sys/bus/pci/devices/1/iommu_group/type: DMA
        sys/bus/pci/devices/2/class: 0x020000
        sys/bus/pci/devices/2/vendor: 0x15b3
        sys/bus/pci/devices/2/sriov_totalvfs: 8
        sys/class/net/bonding_masters: bond0
        sys/class/net/eth0/speed: 25000
        sys/class/net/eth0/device/sriov_totalvfs: 8
        sys/class/net/eth0/device/sriov_numvfs: 0
        sys/class/net/lo/mtu: 65536
        proc/modules: ib_uverbs 1 0|rdma_ucm 1 0",
    );
    let devices = [
        "class=0302 vendor=10de device=20b0 iommu_group/type=DMA",
        "class=0200 vendor=15b3 sriov_totalvfs=8",
    ];
    assert_eq!(feature(&host, "instances", "pci.device"), instances(&devices));
    assert_eq!(labels(&host, "pci", ""), "0302_10de.present");
    let settings = "pci: {deviceClassWhitelist: [0200], deviceLabelFields: [vendor]}";
    assert_eq!(labels(&host, "pci", settings), "15b3.present 15b3.sriov.capable");
    assert_eq!(
        labels(&host, "pci", "pci: {deviceLabelFields: [device, colour, class]}"),
        "0302_20b0.present"
    );
    let card = instances(&["name=eth0 speed=25000 sriov_numvfs=0 sriov_totalvfs=8"]);
    assert_eq!(feature(&host, "instances", "network.device"), card);
    assert_eq!(feature(&host, "instances", "network.virtual"), instances(&["name=lo mtu=65536"]));
    assert_eq!(labels(&host, "network", ""), "sriov.capable");
    assert_eq!(labels(&host, "custom", ""), "rdma.available rdma.capable");
}

#[test]
fn numa_nvdimm_huge_pages_and_disks() {
    let host = host(
        "sys/bus/node/devices/node0/x:
        sys/bus/node/devices/node1/x:
        sys/bus/nd/devices/dax0.0/devtype: nd_dax
        sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages: 4
        sys/kernel/mm/hugepages/hugepages-64kB/nr_hugepages: 0
        sys/block/nvme0n1/queue/rotational: 0
        proc/swaps: Filename Type|/swap file",
    );
    assert_eq!(labels(&host, "memory", ""), "numa nv.dax nv.present swap");
    assert_eq!(
        feature(&host, "attributes", "memory.hugepages"),
        json!(map("enabled=true hugepages-1Gi=4 hugepages-64Ki=0"))
    );
    assert_eq!(feature(&host, "attributes", "memory.numa")["node_count"], "2");
    assert_eq!(labels(&host, "storage", ""), "nonrotationaldisk");
}

#[test]
fn usb_devices_and_their_interfaces() {
    let host = host(
        "sys/bus/usb/devices/1-1/bDeviceClass: 00
        sys/bus/usb/devices/1-1/idVendor: 1a6e
        sys/bus/usb/devices/1-1/idProduct: 089a
        sys/bus/usb/devices/1-1/a/bInterfaceClass: fe
        sys/bus/usb/devices/1-1/b/bInterfaceClass: 03
        sys/bus/usb/devices/1-1a/bInterfaceClass: fe
        sys/bus/usb/devices/1-2/bDeviceClass: ef
        sys/bus/usb/devices/1-2/idVendor: 046d
        sys/bus/usb/devices/1-2/idProduct: 0825
        sys/bus/usb/devices/1-2/serial: A1",
    );
    assert_eq!(feature(&host, "instances", "usb.device").as_array().unwrap().len(), 3);
    assert_eq!(labels(&host, "usb", ""), "ef_046d_0825.present fe_1a6e_089a.present");
    assert_eq!(
        labels(&host, "usb", "usb: {deviceClassWhitelist: [EF], deviceLabelFields: [serial]}"),
        "A1.present"
    );
}

const GRAVITON: &str = "proc/cpuinfo: processor : 0|Features : fp asimd sve2 smei16i64 future|\
    CPU implementer : 0x41|CPU variant : 0x1|CPU part : 0xd40|CPU revision : 1||processor : 1";

#[test]
fn an_arm64_processor() {
    let host = host(GRAVITON);
    let model = "model.family=31 model.hypervisor=none model.id=54273 model.vendor_id=ARM";
    assert_eq!(
        labels(&host, "cpu", ""),
        format!("cpuid.ASIMD cpuid.FP cpuid.SMEI16I64 cpuid.SVE2 {model}")
    );
    assert_eq!(
        labels(&host, "cpu", "cpu: {cpuid: {attributeWhitelist: [FP]}}"),
        format!("cpuid.FP {model}")
    );
    assert!(!labels(&host, "cpu", "cpu: {cpuid: {attributeBlacklist: [FP]}}").contains("cpuid.FP"));
}

#[test]
fn topology_power_and_confidential_computing() {
    let host = host(&format!(
        "{GRAVITON}
        sys/devices/system/cpu/online: 0-2
        sys/devices/system/cpu/present: 0-3
        sys/bus/cpu/devices/cpu0/topology/physical_package_id: 0
        sys/bus/cpu/devices/cpu0/topology/thread_siblings_list: 0-1
        sys/bus/cpu/devices/cpu1/topology/physical_package_id: 0
        sys/bus/cpu/devices/cpu2/topology/physical_package_id: 1
        sys/bus/cpu/devices/cpu3/online: 0
        sys/bus/cpu/devices/cpu0/cpufreq/base_frequency: 2700000
        sys/devices/system/cpu/intel_uncore_frequency/package_01_die_00/x:
        sys/devices/system/cpu/cpuidle/current_driver: intel_idle
        sys/module/intel_idle/parameters/max_cstate: 9
        sys/devices/system/cpu/intel_pstate/status: active
        sys/devices/system/cpu/intel_pstate/no_turbo: 0
        sys/devices/system/cpu/cpufreq/policy0/affected_cpus: 0
        sys/devices/system/cpu/cpufreq/policy0/scaling_governor: performance
        sys/module/kvm_amd/parameters/sev: Y
        sys/module/kvm_amd/parameters/sev_es: N
        sys/fs/cgroup/misc.capacity: sev_es 9|sev 500",
    ));
    let labels = labels(&host, "cpu", "cpu: {cpuid: {attributeWhitelist: [none]}}");
    assert_eq!(
        Vec::from_iter(labels.split(' ').filter(|label| !label.starts_with("model."))).join(" "),
        "cstate.enabled hardware_multithreading pstate.scaling_governor=performance pstate.status=active pstate.turbo security.sev.enabled",
    );
    assert_eq!(
        feature(&host, "attributes", "cpu.security"),
        json!(map("sev.enabled=true sev.asids=500"))
    );
    assert_eq!(feature(&host, "attributes", "cpu.topology")["socket_count"], "2");
    let facts = map(
        "online=0-2 present=0-3 package.0=0-1 package.1=2 uncore.1=package_01_die_00 architecture=aarch64 implementer=0x41 part=0xd40 pmu_name=",
    );
    assert_eq!(feature(&host, "attributes", "nodesmith.cpu"), json!(facts));
}

#[test]
fn a_rhel_kernel_and_its_system() {
    let host = host(
        r#"proc/sys/kernel/osrelease: 5.14.0-427.el9_4+rt
        boot/config-5.14.0-427.el9_4+rt: CONFIG_NO_HZ=y|# CONFIG_PREEMPT is not set|CONFIG_HZ=1000|CONFIG_LSM="a,b"
        lib/modules/5.14.0-427.el9_4+rt/modules.builtin: kernel/drivers/vfio/vfio-pci.ko
        proc/modules: i915 100 0 - Live
        sys/fs/selinux/enforce: 1
        sys/devices/virtual/dmi/id/sys_vendor: Dell Inc.
        etc/os-release: ID="rhel"|VERSION_ID='9.4'|# a remark|EMPTY="#,
    );
    let version =
        "version.full=5.14.0-427.el9_4_rt version.major=5 version.minor=14 version.revision=0";
    assert_eq!(labels(&host, "kernel", ""), format!("config.NO_HZ selinux.enabled {version}"));
    assert!(
        labels(&host, "kernel", "kernel: {configOpts: [HZ, LSM]}")
            .starts_with("config.HZ=1000 selinux")
    );
    assert_eq!(
        feature(&host, "flags", "kernel.enabledmodule"),
        json!({"i915": {}, "vfio-pci": {}})
    );
    assert_eq!(
        feature(&host, "attributes", "system.osrelease"),
        json!(map("ID=rhel VERSION_ID=9.4 VERSION_ID.major=9 VERSION_ID.minor=4"))
    );
    assert_eq!(feature(&host, "attributes", "system.dmiid"), json!({"sys_vendor": "Dell Inc."}));
    assert_eq!(labels(&host, "system", "").split(' ').count(), 4);
}

#[test]
fn feature_files_and_their_directives() {
    let host = host(&format!(
        "NFD/features.d/a: \u{feff}plain\r|acme.io/x = 1\r|# +no-label|hidden=2|# +no-feature|bare=3|odd=a b
        NFD/features.d/b: # +expiry-time=2029-01-01T00:00:00Z|old|# +expiry-time=2031-01-01T00:00:00+02:00|acme.io/x=4|# +typo
        NFD/features.d/.partial: dot
        NFD/features.d/big: {}",
        "big|".repeat(20_000),
    ));
    assert_eq!(labels(&host, "local", ""), "acme.io/x=4 bare=3 plain");
    assert_eq!(
        feature(&host, "attributes", "local.feature"),
        json!({"plain": "true", "acme.io/x": "4", "hidden": "2", "odd": "a b"})
    );
    let problems = format!("{:?}", discover(&host, "").problems);
    assert!(
        ["typo", "65536 bytes", "odd"].iter().all(|problem| problems.contains(problem)),
        "{problems}"
    );
}

#[test]
fn custom_rules_take_shorthand_and_lose_to_local_labels() {
    let host = host(
        "proc/modules: e1000 1 0
        sys/bus/pci/devices/1/class: 0x020000
        NFD/custom.d/map/rules: - {name: later, labels: {later: yes}, matchFeatures: [{feature: rule.matched, matchExpressions: [v=1]}]}
        config/custom.d/typo: - {name: typo, labels: {everyone: true}, matchFeaturs: []}
        NFD/features.d/a: nic=local",
    );
    let rule = "custom: [{name: r, labels: {nic: custom}, vars: {v: 1}, matchFeatures: [
        {feature: kernel.loadedmodule, matchExpressions: {e1000: , ixgbe: {op: DoesNotExist}}},
        {feature: pci.device, matchExpressions: {class: 0200}, matchName: [class, vendor]}]}]";
    assert_eq!(labels(&host, "custom", rule), "later=yes nic=custom");
    assert_eq!(labels(&host, "local, custom", rule), "later=yes nic=local");
    let malformed = "sources: {custom: [{matchFeatures: [{feature: a.b, matchExpressions: {c: {op: Gt, value: x}}}]}]}";
    assert!(crate::config::parse::<Config>(malformed).err().unwrap().contains("not an integer"));
}

#[test]
fn sources_labels_and_features_can_be_chosen() {
    let host = host("etc/os-release: ID=debian|VERSION_ID=12");
    let config = "core: {featureSources: [all, -cpu, fake], labelSources: [system, fake], labelWhiteList: 'ID$|ture1', noPublishFeatures: [system.*, kernel.kvm]}";
    let spec = discover(&host, config).spec;
    let names = spec.labels.keys().map(|key| names::split(key).1);
    assert_eq!(
        Vec::from_iter(names),
        ["fake-fakefeature1", "system-os_release.ID", "system-os_release.VERSION_ID"]
    );
    assert_eq!(
        Vec::from_iter(spec.features.attributes.keys()),
        ["fake.attribute", "local.feature", "local.label", "memory.hugepages"]
    );
}

#[test]
fn an_unreadable_file_costs_only_its_fact() {
    let host = host(
        "sys/bus/pci/devices/1/class: 0x030000\nsys/bus/pci/devices/1/vendor: 0x10de\nsys/bus/pci/devices/1/device/x:",
    );
    assert_eq!(labels(&host, "pci", ""), "0300_10de.present");
    assert_eq!(
        discover(&host, "")
            .problems
            .iter()
            .filter(|problem| problem.contains("devices/1/device"))
            .count(),
        1
    );
}
