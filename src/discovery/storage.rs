use super::{Found, Labels, Survey, labels_where};

pub fn discover(Survey { host, .. }: &Survey, found: &mut Found) {
    let Some(names) = host.list("/sys/block") else { return };
    let devices = names.into_iter().map(|name| {
        let files = ["dax", "rotational", "nr_zones", "zoned"];
        let mut device = host.read_each(&format!("/sys/block/{name}/queue"), &files);
        device.insert("name".into(), name);
        device
    });
    found.set_instances("storage.block", devices);
}

pub fn labels(_: &Survey, found: &Found) -> Labels {
    let solid_state = found.any_instance("storage.block", "rotational", |value| value == "0");
    labels_where([("nonrotationaldisk", solid_state)])
}
