use super::{Found, Labels, Survey, labels_where};

pub fn discover(Survey { host, .. }: &Survey, found: &mut Found) {
    let Some(names) = host.list("/sys/class/net") else { return };
    let (mut physical, mut virtual_) = (Vec::new(), Vec::new());
    for name in names.into_iter().filter(|name| name != "bonding_masters") {
        let folder = format!("/sys/class/net/{name}");
        let device = format!("{folder}/device");
        let mut interface = host.read_each(&folder, &["operstate", "speed", "mtu"]);
        interface.extend(host.read_each(&device, &["sriov_numvfs", "sriov_totalvfs"]));
        interface.insert("name".into(), name);
        if host.exists(&device) { &mut physical } else { &mut virtual_ }.push(interface);
    }
    found.set_instances("network.device", physical);
    found.set_instances("network.virtual", virtual_);
}

pub fn labels(_: &Survey, found: &Found) -> Labels {
    let positive = |count: &str| count.parse::<u32>().is_ok_and(|count| count > 0);
    labels_where([
        ("sriov.capable", found.any_instance("network.device", "sriov_totalvfs", positive)),
        ("sriov.configured", found.any_instance("network.device", "sriov_numvfs", positive)),
    ])
}
