use super::{Found, Labels, Survey};

const DEVICES: &str = "/sys/bus/pci/devices";
const IDS: [&str; 5] = ["class", "vendor", "device", "subsystem_vendor", "subsystem_device"];
const EXTRAS: [&str; 3] = ["sriov_totalvfs", "iommu_group/type", "iommu/intel-iommu/version"];

pub fn discover(Survey { host, .. }: &Survey, found: &mut Found) {
    let Some(addresses) = host.list(DEVICES) else { return };
    let devices = addresses.iter().map(|address| {
        let mut device =
            host.read_each(&format!("{DEVICES}/{address}"), &[&IDS[..], &EXTRAS].concat());
        for (name, value) in &mut device {
            // The class's last two digits are the programming interface.
            let length = if name == "class" { 4 } else { usize::MAX };
            *value = value.trim_start_matches("0x").chars().take(length).collect();
        }
        device
    });
    found.set_instances("pci.device", devices.filter(|device| !device.is_empty()));
}

pub fn labels(Survey { host, settings, .. }: &Survey, found: &Found) -> Labels {
    let fields = settings.pci.label_fields(&IDS, "class vendor", host);
    let mut labels = Labels::new();
    for device in
        found.instances("pci.device").filter(|one| settings.pci.selects(one, "03 0b40 12"))
    {
        let values: Option<Vec<_>> =
            fields.iter().map(|field| device.get(*field).cloned()).collect();
        let Some(name) = values.map(|values| values.join("_")) else { continue };
        labels.insert(format!("{name}.present"), "true".into());
        if device.contains_key("sriov_totalvfs") {
            labels.insert(format!("{name}.sriov.capable"), "true".into());
        }
    }
    labels
}
