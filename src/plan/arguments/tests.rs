use e2e::objects::{map, node};

use super::{RolledOutBy, check};
use crate::model::views::NodeView;
use crate::plan::tuning::select::NodeFacts;
use crate::profiles::CpuFacts;
use crate::syntax::cmdline;
use crate::testing::decode;

/// On a node of 16 GiB and 8 CPUs. Each mistake starts with `E` or `W`.
fn mistakes(line: &str, has_agent: bool, by: RolledOutBy) -> String {
    let mut node = node("n", "");
    node["status"]["capacity"] = map("cpu=8 memory=16Gi hugepages-1Gi=0 hugepages-2Mi=0");
    node["status"]["nodeInfo"]["kubeletVersion"] = "v1.35.0".into();
    let node: NodeView = decode(node);
    let cpus = has_agent
        .then(|| CpuFacts::new([("online", "0-7"), ("present", "0-7")].into_iter().collect()));
    let facts = [NodeFacts { cpus, ..NodeFacts::bare(&node) }];
    let found = check(&cmdline::split(line), facts.iter(), by).into_iter();
    Vec::from_iter(found.map(|one| format!("{} {one}", if one.is_error { "E" } else { "W" })))
        .join("\n")
}

#[test]
fn each_mistake_is_found_and_weighed() {
    let many = Vec::from_iter((0..31).map(|at| format!("x{at}=1"))).join(" ");
    for (line, expected) in [
        (
            "hugepagesz=1G hugepages=64",
            "E on n, hugepagesz=1G hugepages=64: huge pages would take 64.0 GiB of 16.0",
        ),
        (
            "hugepagesz=1G hugepages=8 hugepagesz=2M hugepages=4000",
            "E on n, hugepagesz=2M hugepages=4000: huge pages would take 15.8",
        ),
        (
            "hugepages=9999 default_hugepagesz=1GB",
            "E on n, hugepages=9999: huge pages would take 9999.0",
        ),
        (
            "hugepagesz=32M hugepages=1",
            "E on n, hugepagesz=32M hugepages=1: there is no such page size; there are 1Gi, 2Mi",
        ),
        ("hugepagesz=3M", "E hugepagesz=3M: there is no such page size"),
        (
            "isolcpus=managed_irq,domain,0-63",
            "E on n, isolcpus=managed_irq,domain,0-63: it leaves none of the CPUs 0-7",
        ),
        ("nohz_full=2-200", "E on n, nohz_full=2-200: there is no CPU 8-200; there are 0-7"),
        ("isolcpus=7-2", "E isolcpus=7-2: the kernel cannot read"),
        ("isolcpus=0x6", "E isolcpus=0x6: the kernel cannot read"),
        ("nohz_full=2-7,^3", "E nohz_full=2-7,^3: the kernel cannot read"),
        ("isolcpus=domian,2-7", "E isolcpus=domian,2-7: the kernel cannot read"),
        ("isolcpus=0-N", "E isolcpus=0-N: it leaves no CPU"),
        ("isolcpus=2, 3", "W isolcpus=2,: the space ends the list"),
        ("hugepages=4G", "E hugepages=4G: the kernel takes a number"),
        ("hugepages=4 hugepagesz=1G", "W hugepagesz=1G: a count belongs to the size before it"),
        ("rcu_nocbs=9", "W on n, rcu_nocbs=9: there is no CPU 9"),
        ("a -- b", "E --: the kernel gives all that follows to init"),
        (
            "isolcpus=1 isolcpus=2",
            "W isolcpus=2: the kernel ignores it, since it keeps the earlier isolcpus=1",
        ),
        (
            "mitigations=off mitigations=auto",
            "W mitigations=auto: it repeats the earlier mitigations=off",
        ),
        ("hugepagez=1G", "W hugepagez=1G: did you mean hugepages"),
        ("intel_iommu=yes", "W intel_iommu=yes: the kernel ignores that value; it takes on, off"),
        (r#"acpi_osi="Windows 2015""#, r#"W acpi_osi="Windows 2015": GRUB cannot pass"#),
        (&many, "W x30=1: the kernel panics"),
        (
            "systemd.unified_cgroup_hierarchy=0 systemd.legacy_systemd_cgroup_controller=1",
            "E on n, systemd.unified_cgroup_hierarchy=0: a kubelet of 1.35",
        ),
    ] {
        let found = mistakes(line, true, RolledOutBy::Applier);
        assert!(found.starts_with(expected) && found.lines().count() == 1, "{line}: {found}");
    }
    assert!(mistakes(r#""dyndbg=file a.c +p""#, true, RolledOutBy::Mco).starts_with("E "));
    // Some of its CPUs may be offline.
    assert!(mistakes("isolcpus=1-15", false, RolledOutBy::Applier).starts_with("W "));
    assert!(mistakes("isolcpus=0-15", false, RolledOutBy::Applier).starts_with("E "));
}

#[test]
fn usual_lines_have_none() {
    for line in [
        "default_hugepagesz=1GB hugepagesz=1G hugepages=8 hugepagesz=2M hugepages=512 intel_iommu=on,sm_on iommu=pt",
        "skew_tick=1 nohz=on isolcpus=managed_irq,domain,1-7 nohz_full=1-7 rcu_nocbs=1-7 nosmt nosmt idle=poll",
        r#"console=tty0 console=ttyS0 "dyndbg=file a.c +p" isolcpus=1-N nohz_full=2-7:1/2 nosmp systemd.unified_cgroup_hierarchy=1 cgroup_no_v1="all""#,
    ] {
        assert_eq!(mistakes(line, true, RolledOutBy::Applier), "", "{line}");
    }
}
