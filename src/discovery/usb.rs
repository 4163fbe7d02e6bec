use super::found::Attributes;
use super::{Found, Host, Labels, Survey};

const DEVICES: &str = "/sys/bus/usb/devices";
const FIELDS: [&str; 4] = ["class", "vendor", "device", "serial"];
const FILES: [&str; 4] = ["bDeviceClass", "idVendor", "idProduct", "serial"];

pub fn discover(Survey { host, .. }: &Survey, found: &mut Found) {
    let folders = host.list(DEVICES).into_iter().flatten().map(|name| format!("{DEVICES}/{name}"));
    let devices = folders.filter(|folder| host.exists(&format!("{folder}/idProduct")));
    found.set_instances("usb.device", devices.flat_map(|folder| instances(host, &folder)));
}

/// A device of class 00 leaves the class to its interfaces, and counts once for each.
fn instances(host: &Host, folder: &str) -> Vec<Attributes> {
    let read = |(field, file): (&str, _)| {
        Some((field.to_owned(), host.read(&format!("{folder}/{file}"))?))
    };
    let fields = FIELDS.into_iter().zip(FILES).filter_map(read);
    let device: Attributes = fields.filter(|(_, value)| !value.is_empty()).collect();
    if device.get("class").is_none_or(|class| class != "00") {
        return vec![device];
    }
    let interfaces = host.list(folder).into_iter().flatten();
    let classes =
        interfaces.filter_map(|name| host.read(&format!("{folder}/{name}/bInterfaceClass")));
    classes
        .map(|class| device.clone().into_iter().chain([("class".into(), class)]).collect())
        .collect()
}

pub fn labels(Survey { host, settings, .. }: &Survey, found: &Found) -> Labels {
    let fields = settings.usb.label_fields(&FIELDS, "class vendor device", host);
    let label = |device: &Attributes| {
        let values = fields.iter().map(|field| device.get(*field).map_or("", String::as_str));
        (format!("{}.present", values.collect::<Vec<_>>().join("_")), "true".to_owned())
    };
    found
        .instances("usb.device")
        .filter(|one| settings.usb.selects(one, "0e ef fe ff"))
        .map(label)
        .collect()
}
