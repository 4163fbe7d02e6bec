use super::found::Attributes;
use super::{Found, Host, Labels, Survey, labels_where};

pub fn discover(Survey { host, .. }: &Survey, found: &mut Found) {
    if let Some(nodes) = host.list("/sys/bus/node/devices") {
        let (is_numa, count) = ((nodes.len() > 1).to_string(), nodes.len().to_string());
        found.set_attributes("memory.numa", [("is_numa", is_numa), ("node_count", count)]);
    }
    if let Some(swaps) = host.read("/proc/swaps") {
        // The first line is a heading.
        found.set_attributes("memory.swap", [("enabled", swaps.lines().count() > 1)]);
    }
    let modules = host.list("/sys/bus/nd/devices").into_iter().flatten().map(|name| {
        let mut device =
            host.read_each(&format!("/sys/bus/nd/devices/{name}"), &["devtype", "mode"]);
        device.insert("name".into(), name);
        device
    });
    found.set_instances("memory.nv", modules);
    found.set_attributes("memory.hugepages", huge_pages(host));
}

fn huge_pages(host: &Host) -> Attributes {
    const FOLDER: &str = "/sys/kernel/mm/hugepages";
    let size_and_count = |name: String| {
        let mut size: u64 = name.strip_prefix("hugepages-")?.strip_suffix("kB")?.parse().ok()?;
        let mut units = &["Ki", "Mi", "Gi", "Ti"][..];
        while size.is_multiple_of(1024) && units.len() > 1 {
            (size, units) = (size / 1024, &units[1..]);
        }
        let count = host.read(&format!("{FOLDER}/{name}/nr_hugepages"))?;
        Some((format!("hugepages-{size}{}", units[0]), count))
    };
    let mut pages: Attributes =
        host.list(FOLDER).into_iter().flatten().filter_map(size_and_count).collect();
    let enabled = pages.values().any(|count| count.parse::<u64>().is_ok_and(|count| count > 0));
    pages.insert("enabled".into(), enabled.to_string());
    pages
}

pub fn labels(_: &Survey, found: &Found) -> Labels {
    labels_where([
        ("numa", found.is_true("memory.numa", "is_numa")),
        ("swap", found.is_true("memory.swap", "enabled")),
        ("nv.present", found.instances("memory.nv").next().is_some()),
        ("nv.dax", found.any_instance("memory.nv", "devtype", |kind| kind == "nd_dax")),
    ])
}
