//! The keys of `[net]` that are named after ethtool's commands. They go straight to the kernel, whose
//! requests for them are lists of 32-bit words.

use super::knob::Knob;
use super::look::invalid;
use super::{Look, Targets};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;
use crate::syntax::cpu_list::join;

/// It is named `DEVICE KEY FIELDS`, and its value has a number for each field, with commas between them.
/// The kernel checks a request as a whole, so the fields of a key are set together.
pub const KNOB: Knob = Knob { prefix: "ethtool", outlasts_a_boot: false, read, write };

/// Each key, the command that reads it, and its words in order. The next command writes it.
const STRUCTS: [(&str, u32, &str); 5] = [
    ("channels", 0x3c, "- max-rx max-tx max-other max-combined rx tx other combined"),
    ("ring", 0x10, "- max-rx max-rx-mini max-rx-jumbo max-tx rx rx-mini rx-jumbo tx"),
    ("pause", 0x12, "- autoneg rx tx"),
    ("wake_on_lan", 0x05, "- - wol"),
    (
        "coalesce",
        0x0e,
        "- rx-usecs rx-frames rx-usecs-irq rx-frames-irq tx-usecs tx-frames tx-usecs-irq tx-frames-irq \
     stats-block-usecs adaptive-rx adaptive-tx pkt-rate-low rx-usecs-low rx-frames-low tx-usecs-low tx-frames-low \
     pkt-rate-high rx-usecs-high rx-frames-high tx-usecs-high tx-frames-high sample-interval",
    ),
];

/// ethtool's short and long names, and the kernel's features that each stands for.
const FEATURES: [(&str, &str, &str); 11] = [
    ("rx", "rx-checksumming", "rx-checksum"),
    ("tx", "tx-checksumming", "tx-checksum-*"),
    ("sg", "scatter-gather", "tx-scatter-gather*"),
    ("tso", "tcp-segmentation-offload", "tx-tcp*-segmentation"),
    ("gso", "generic-segmentation-offload", "tx-generic-segmentation"),
    ("gro", "generic-receive-offload", "rx-gro"),
    ("lro", "large-receive-offload", "rx-lro"),
    ("rxvlan", "rx-vlan-offload", "rx-vlan-hw-parse"),
    ("txvlan", "tx-vlan-offload", "tx-vlan-hw-insert"),
    ("ntuple", "ntuple-filters", "rx-ntuple-filter"),
    ("rxhash", "receive-hashing", "rx-hashing"),
];
const COUNT_NAMES: u32 = 0x37;
const GET_NAMES: u32 = 0x1b;
const GET_FEATURES: u32 = 0x3a;
const SET_FEATURES: u32 = 0x3b;
const FEATURE_NAMES: u32 = 4;
const WAKE_LETTERS: &str = "pumbags";

/// Each field's name and number.
type Fields = Vec<(String, u32)>;

/// A device that lacks the setting is passed over, unless all do.
pub fn targets(look: &Look, devices: &[String]) -> Result<Targets> {
    let mut all = vec![Fields::new(); devices.len()];
    for (field, wanted) in fields(look)? {
        let found =
            Vec::from_iter(devices.iter().map(|device| on_device(look, device, field, wanted)));
        if found.iter().all(Option::is_none) && !devices.is_empty() {
            return Err(invalid(format!("{field} cannot be set on {}", devices.join(", "))));
        }
        all.iter_mut().zip(found).for_each(|(own, found)| own.extend(found.into_iter().flatten()));
    }
    let target = |device: &str, fields: &[(String, u32)]| {
        let name = format!("{device} {} {}", look.key, join(fields.iter().map(|one| &one.0)));
        KNOB.target(&name, join(fields.iter().map(|one| one.1)))
    };
    // The kernel settles features one by one.
    let size = if look.key == "features" { 1 } else { usize::MAX };
    let each = devices.iter().zip(&all);
    Ok(each
        .flat_map(|(device, fields)| fields.chunks(size).map(|fields| target(device, fields)))
        .collect())
}

fn fields<'a>(look: &Look<'a>) -> Result<Vec<(&'a str, u32)>> {
    let malformed = || invalid(format!("{:?} is not as ethtool takes it", look.value));
    if look.key == "wake_on_lan" {
        let bits =
            look.value.chars().filter(|c| *c != 'd').map(|c| Some(1 << WAKE_LETTERS.find(c)?));
        return Ok(vec![("wol", bits.sum::<Option<u32>>().ok_or_else(malformed)?)]);
    }
    let words =
        Vec::from_iter(look.value.split([' ', '\t', '\n', ':']).filter(|word| !word.is_empty()));
    let pair = |pair: &[&'a str]| match *pair {
        [field, "on" | "off"] => Some((field, u32::from(pair[1] == "on"))),
        [field, number] => Some((field, number.parse().ok()?)),
        _ => None,
    };
    words.chunks(2).map(pair).collect::<Option<_>>().ok_or_else(malformed)
}

fn on_device(look: &Look, device: &str, field: &str, wanted: u32) -> Option<Fields> {
    let name = |field: &str| format!("{device} {} {field}", look.key);
    if look.key == "features" {
        let pattern = FEATURES
            .iter()
            .find(|(short, long, _)| [*short, *long].contains(&field))
            .map_or(field, |one| one.2);
        let (pattern, features) =
            (glob::Pattern::new(pattern).ok()?, features(look.host, device).ok()?);
        let named = Vec::from_iter(features.iter().filter(|one| pattern.matches(&one.name)));
        let changeable = Vec::from_iter(
            named.iter().filter(|one| !one.is_fixed).map(|one| (one.name.clone(), wanted)),
        );
        return (!changeable.is_empty() || named.iter().any(|one| one.is_on == (wanted != 0)))
            .then_some(changeable);
    }
    read(look.host, &name(field))?;
    let most = read(look.host, &name(&format!("max-{field}")))
        .map_or(Some(u32::MAX), |most| most.parse().ok())?;
    if most == 0 && field == "combined" && wanted > 0 {
        // Some drivers have a queue for each direction in its place.
        let [rx, tx] = ["rx", "tx"].map(|field| on_device(look, device, field, wanted));
        return Some([rx?, tx?].concat());
    }
    if most == 0 && wanted > 0 {
        return None;
    }
    if wanted > most {
        look.note(format!("{device} takes at most {most} for {} {field}", look.key));
    }
    Some(vec![(field.into(), wanted.min(most))])
}

fn send(host: &dyn Host, device: &str, request: &[u32]) -> Result<Vec<u32>> {
    let kernel =
        host.kernel().ok_or_else(|| invalid("devices can be changed only on a real host"))?;
    kernel.ethtool(device, request).map_err(Error::io(device))
}

struct Feature {
    name: String,
    is_fixed: bool,
    is_on: bool,
}

fn features(host: &dyn Host, device: &str) -> Result<Vec<Feature>> {
    let count = send(host, device, &[COUNT_NAMES, 0, 1 << FEATURE_NAMES, 0])?[4];
    if count > 256 {
        return Err(invalid("the kernel has too many features"));
    }
    let names = send(host, device, &[GET_NAMES, FEATURE_NAMES, count])?;
    let blocks = send(host, device, &[GET_FEATURES, count.div_ceil(32)])?;
    let feature = |(at, name): (usize, &[u32])| {
        let is_set = |word: usize| blocks[2 + at / 32 * 4 + word] >> (at % 32) & 1 == 1;
        let name = name
            .iter()
            .flat_map(|word| word.to_ne_bytes())
            .take_while(|byte| *byte != 0)
            .map(char::from);
        Feature { name: name.collect(), is_fixed: !is_set(0), is_on: is_set(2) }
    };
    Ok(names[3..].chunks(8).take(count as usize).enumerate().map(feature).collect())
}

/// The command that reads the fields, and their places in the answer.
fn locate(key: &str, fields: &str) -> Option<(u32, Vec<usize>)> {
    let (_, command, words) = STRUCTS.iter().find(|(name, ..)| *name == key)?;
    let place = |field| words.split_whitespace().position(|word| word == field && word != "-");
    Some((*command, fields.split(',').map(place).collect::<Option<_>>()?))
}

fn read(host: &dyn Host, name: &str) -> Option<String> {
    let [device, key, field] = Vec::from_iter(name.split(' '))[..] else { return None };
    match locate(key, field) {
        Some((command, places)) => {
            let words = send(host, device, &[command]).ok()?;
            Some(join(places.into_iter().map(|at| words[at])))
        }
        None if key == "features" => {
            let is_on = features(host, device).ok()?.iter().find(|one| one.name == field)?.is_on;
            Some(u32::from(is_on).to_string())
        }
        None => None,
    }
}

fn write(host: &dyn Host, name: &str, value: &str) -> Result {
    let [device, key, field] = Vec::from_iter(name.split(' '))[..] else {
        return Err(invalid(name));
    };
    let numbers: Vec<u32> =
        value.split(',').map(|one| one.parse().map_err(invalid)).collect::<Result<_>>()?;
    let request = match locate(key, field) {
        Some((command, places)) => {
            let mut words = send(host, device, &[command])?;
            words[0] = command + 1;
            places.into_iter().zip(numbers).for_each(|(at, number)| words[at] = number);
            words
        }
        None => {
            let features = features(host, device)?;
            let at =
                features.iter().position(|one| one.name == field).ok_or_else(|| invalid(name))?;
            let mut words = vec![0; 2 + 2 * features.len().div_ceil(32)];
            (words[0], words[1]) = (SET_FEATURES, features.len().div_ceil(32) as u32);
            (words[2 + at / 32 * 2], words[3 + at / 32 * 2]) =
                (1 << (at % 32), numbers[0].min(1) << (at % 32));
            words
        }
    };
    send(host, device, &request)?;
    KNOB.confirm(host, name, value)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::io;
    use std::time::Duration;

    use super::*;
    use crate::api::HostSetting;
    use crate::applier::host::Kernel;
    use crate::applier::host::local::LocalHost;
    use crate::applier::settings::{Survey, value};
    use crate::syntax::cpu_list::CpuList;

    /// The most and then the present queues of a device, each as `rx`, `tx`, `other` and `combined`.
    struct Device(Cell<[u32; 8]>);

    impl Kernel for Device {
        fn set_affinity(&self, _: i32, _: &CpuList) -> io::Result<()> {
            Err(io::ErrorKind::Unsupported.into())
        }

        fn set_policy(&self, _: i32, _: i32, _: i32) -> io::Result<()> {
            Err(io::ErrorKind::Unsupported.into())
        }

        /// As Linux, it refuses a request that is over a limit or leaves a direction without a queue.
        fn ethtool(&self, _: &str, request: &[u32]) -> io::Result<Vec<u32>> {
            if let [0x3d, ref queues @ ..] = *request {
                let queues @ [.., rx, tx, _, combined]: [u32; 8] = queues.try_into().unwrap();
                if (0..4).any(|at| queues[at + 4] > queues[at]) || combined + rx.min(tx) == 0 {
                    return Err(io::ErrorKind::InvalidInput.into());
                }
                self.0.set(queues);
            }
            Ok([&request[..1], &self.0.get()].concat())
        }
    }

    /// What the device has once `channels` is set.
    fn queues(device: [u32; 8], channels: &str) -> String {
        let mut host = LocalHost::new("/nowhere".into(), Duration::ZERO);
        host.kernel = Some(Box::new(Device(device.into())));
        let all =
            [HostSetting { key: "channels".into(), value: channels.into(), ..Default::default() }];
        let survey = Survey::new(&host, &all, Default::default());
        for (target, wanted) in targets(&survey.at(&all[0]), &["eth0".into()]).unwrap() {
            value::write(&host, &target, &wanted).unwrap();
        }
        read(&host, "eth0 channels rx,tx,combined").unwrap()
    }

    #[test]
    fn a_device_without_combined_queues_gets_as_many_for_each_direction() {
        assert_eq!(queues([16, 16, 0, 0, 8, 8, 0, 0], "combined 2"), "2,2,0");
    }

    #[test]
    fn the_fields_of_a_key_go_in_one_request() {
        assert_eq!(queues([8, 8, 0, 8, 4, 4, 0, 0], "rx 0 tx 0 combined 9"), "0,0,8");
    }
}
