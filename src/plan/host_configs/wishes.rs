//! One HostConfig, checked and taken apart into settings that each have a key.

use std::collections::HashSet;
use std::fmt::{self, Display};

use serde_json::{Value, json};

use super::selector_of;
use crate::api::{
    ConfigFile, ConfigUnit, HostConfigSpec, HostFile, HostFiles, HugePageAmount, KernelModules,
};
use crate::model::ignition;
use crate::plan::arguments::{self, RolledOutBy};
use crate::profiles::kubelets_value;
use crate::syntax::quantity::Quantity;
use crate::syntax::reservations::{USUAL_PAGE_SIZE, page_size};
use crate::syntax::selector::Selector;
use crate::syntax::{cmdline, kubelet, names};

/// Every node's NodeState holds a copy of all but the files.
const MAX_BYTES: usize = 64 * 1024;
const MAX_SETTINGS: usize = 2000;
/// The kernel heeds each of these as often as it comes.
const REPEATABLE: &str = "console memmap modprobe.blacklist rd.driver.blacklist rd.driver.pre rd.lvm.lv rd.luks.uuid \
    systemd.mask systemd.wants systemd.setenv ip bond vlan nameserver video acpi_osi pci";

/// What two objects can agree or differ on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Argument(String),
    /// By their size in bytes.
    HugePages(u64),
    Sysctl(String),
    Sysfs(String),
    Module(String),
    ModuleOptions(String),
    File(String),
    Unit(String),
    /// The path to one value.
    Kubelet(Vec<String>),
}

/// The value of a [`Key`].
#[derive(Clone, Debug, PartialEq)]
pub enum Wish {
    Arguments(Vec<String>),
    /// Of the node's memory, in thousandths of a percent, with the rule that its size is kept under.
    Share(u64, String),
    Text(String),
    /// Whether a module is loaded or blacklisted, or a unit enabled or disabled.
    On(bool),
    File(Box<HostFile>),
    Field(Value),
}

/// All that one HostConfig asks for.
pub struct Wishes {
    pub selector: Selector,
    pub priority: i32,
    /// In the order that they are written.
    pub all: Vec<(Key, Wish)>,
    /// What blocks nothing, but may surprise.
    pub warnings: Vec<String>,
}

/// It starts with the field, as in `spec.files[0]: `.
type Checked<T = ()> = Result<T, String>;

fn at(field: impl Display) -> impl Fn(&dyn Display) -> String {
    move |problem| format!("spec.{field}: {problem}")
}

impl Wishes {
    /// `fill` gives a file the contents that its `contentFrom` names.
    pub fn of(spec: &HostConfigSpec, fill: impl Fn(&ConfigFile, &mut HostFile)) -> Checked<Self> {
        let selector = selector_of(spec).map_err(|error| at("nodeSelector")(&error))?;
        let mut wishes =
            Self { selector, priority: spec.priority, all: Vec::new(), warnings: Vec::new() };
        if json!([spec.sysctls, spec.sysfs, spec.modules, spec.kubelet]).to_string().len()
            > MAX_BYTES
        {
            return Err(format!(
                "spec: its sysctls, sysfs values, modules and kubelet settings are over the limit of {MAX_BYTES} bytes"
            ));
        }
        wishes.add_arguments(&spec.kernel_arguments)?;
        for (index, pages) in spec.huge_pages.iter().enumerate() {
            wishes.all.push(
                huge_pages(pages).map_err(|problem| at(format!("hugePages[{index}]"))(&problem))?,
            );
        }
        wishes.add_values(spec)?;
        wishes.add_modules(&spec.modules)?;
        for (index, file) in spec.files.iter().enumerate() {
            let (path, mut own) =
                checked_file(file).map_err(|problem| at(format!("files[{index}]"))(&problem))?;
            fill(file, &mut own);
            wishes.all.push((Key::File(path), Wish::File(own.into())));
        }
        for (index, unit) in spec.units.iter().enumerate() {
            wishes.add_unit(unit).map_err(|problem| at(format!("units[{index}]"))(&problem))?;
        }
        for (field, value) in spec.kubelet.iter().filter(|(_, value)| !value.is_null()) {
            kubelet::check_field(field, value)
                .map_err(|refusal| format!("spec.kubelet.{refusal}"))?;
            wishes.add_field(vec![field.clone()], value);
        }
        wishes.check_whole().map(|()| wishes)
    }

    fn check_whole(&self) -> Checked {
        if self.all.len() > MAX_SETTINGS {
            return Err(format!("spec: it is over the limit of {MAX_SETTINGS} settings"));
        }
        let (mut seen, mut set) = (HashSet::new(), HostFiles::default());
        for (key, wish) in &self.all {
            if !seen.insert(key) {
                return Err(format!("spec: it sets {key} twice; keep one"));
            }
            if let (Key::File(path), Wish::File(file)) = (key, wish) {
                set.files.insert(path.clone(), HostFile::clone(file));
            }
        }
        ignition::check_set(&set).map_err(|error| at("files")(&error))
    }

    fn add_arguments(&mut self, written: &[String]) -> Checked {
        let refuse = at("kernelArguments");
        let each = written.iter().map(|entry| cmdline::parse(entry)).collect::<Result<Vec<_>, _>>();
        let all = each
            .and_then(|each| cmdline::parse(&each.concat().join(" ")))
            .map_err(|error| refuse(&error))?;
        for mistake in arguments::check(&all, std::iter::empty(), RolledOutBy::Applier) {
            if mistake.is_error {
                return Err(refuse(&mistake));
            }
            self.warnings.push(refuse(&mistake));
        }
        for (key, argument) in keys_of(&all).into_iter().zip(all) {
            match self.all.iter_mut().find(|(known, _)| *known == key) {
                Some((_, Wish::Arguments(same))) => same.push(argument),
                _ => self.all.push((key, Wish::Arguments(vec![argument]))),
            }
        }
        Ok(())
    }

    fn add_values(&mut self, spec: &HostConfigSpec) -> Checked {
        let text = |name: &str, value: &Value| match value {
            _ if name.contains(|c: char| c.is_whitespace() || c.is_control() || c == '=')
                || name.contains("..") =>
            {
                Err(format!("{name:?} may not hold a space, = or .."))
            }
            Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
            Value::String(text) if !text.trim().contains(|c: char| c.is_control() && c != '\t') => {
                Ok(text.trim().into())
            }
            _ => {
                Err(format!("{name} must be a whole number or one line of text; put it in quotes"))
            }
        };
        for (name, value) in &spec.sysctls {
            let (refuse, name) = (at("sysctls"), dotted(name));
            let value = text(&name, value).map_err(|problem| refuse(&problem))?;
            if name.starts_with('.') || !name.contains('.') {
                return Err(refuse(&format!("{name:?} is not a name such as vm.swappiness")));
            }
            if let Some(own) = kubelets_value(&name).filter(|own| *own != value) {
                return Err(refuse(&format!(
                    "{name} belongs to the kubelet, which resets it to {own} or refuses to start"
                )));
            }
            if name.contains("nr_hugepages") {
                self.warnings.push(refuse(&"the kubelet counts huge pages only at its start, so pods cannot use these; use hugePages"));
            }
            self.all.push((Key::Sysctl(name), Wish::Text(value)));
        }
        for (path, value) in &spec.sysfs {
            if !path.starts_with("/sys/") {
                return Err(at("sysfs")(&format!("{path:?} is not a path below /sys")));
            }
            let value = text(path, value).map_err(|problem| at("sysfs")(&problem))?;
            self.all.push((Key::Sysfs(path.clone()), Wish::Text(value)));
        }
        Ok(())
    }

    fn add_modules(
        &mut self,
        KernelModules { load, blacklist, options }: &KernelModules,
    ) -> Checked {
        let refuse = at("modules");
        // The kernel takes a dash for an underscore.
        let name = |written: &str| {
            let is_name = written.starts_with(|c: char| c.is_ascii_alphanumeric())
                && written.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            is_name
                .then(|| written.replace('-', "_"))
                .ok_or_else(|| refuse(&format!("{written:?} is not a module's name")))
        };
        for (module, is_loaded) in
            load.iter().map(|one| (one, true)).chain(blacklist.iter().map(|one| (one, false)))
        {
            self.all.push((Key::Module(name(module)?), Wish::On(is_loaded)));
        }
        for (module, text) in options {
            // Another line in modprobe's file could run a command.
            if text.trim().is_empty() || text.trim().contains(|c: char| c.is_control() || c == '\\')
            {
                return Err(refuse(&format!(
                    "the options of {module:?} must be one line, such as a=1 b=2"
                )));
            }
            self.all.push((Key::ModuleOptions(name(module)?), Wish::Text(text.trim().into())));
        }
        Ok(())
    }

    fn add_unit(&mut self, ConfigUnit { name, content, enabled }: &ConfigUnit) -> Checked {
        let set = read_as_ignition(
            json!({"systemd": {"units": [{"name": name, "contents": content, "enabled": enabled}]}}),
        )?;
        if set == HostFiles::default() {
            return Err("it needs content or enabled".into());
        }
        if content.is_some()
            && enabled.is_none()
            && content.iter().any(|text| text.contains("[Install]"))
        {
            self.warnings.push(format!("spec.units: nothing starts {name}; give it enabled: true"));
        }
        self.all.extend(
            set.files.into_iter().map(|(path, file)| (Key::File(path), Wish::File(file.into()))),
        );
        self.all.extend(
            set.units.into_iter().map(|(unit, is_enabled)| (Key::Unit(unit), Wish::On(is_enabled))),
        );
        Ok(())
    }

    /// Maps add up key by key, as in a kubelet's own drop-ins.
    fn add_field(&mut self, path: Vec<String>, value: &Value) {
        match value.as_object().filter(|fields| !fields.is_empty()) {
            Some(fields) => fields.iter().for_each(|(key, inner)| {
                self.add_field([&path[..], std::slice::from_ref(key)].concat(), inner)
            }),
            None => self.all.push((Key::Kubelet(path), Wish::Field(value.clone()))),
        }
    }
}

/// As in sysctl(8), a name with slashes is the same as the one in which those and the dots have changed places.
pub fn dotted(name: &str) -> String {
    let has_slashes = name.find(['.', '/']).is_some_and(|at| name[at..].starts_with('/'));
    let swap = |c| match c {
        '/' if has_slashes => '.',
        '.' if has_slashes => '/',
        other => other,
    };
    name.chars().map(swap).collect()
}

/// The key of each argument of a line. A count of huge pages belongs to the size before it.
pub fn keys_of(arguments: &[String]) -> Vec<Key> {
    let plain = Vec::from_iter(arguments.iter().map(|argument| cmdline::without_quotes(argument)));
    let usual =
        plain.iter().find_map(|argument| page_size(argument.strip_prefix("default_hugepagesz=")?));
    let mut size = usual.unwrap_or(USUAL_PAGE_SIZE);
    let key = |argument: &String| match &*cmdline::key(argument).replace('-', "_") {
        "hugepages" => Key::HugePages(size),
        "hugepagesz" => {
            size = argument.split_once('=').and_then(|(_, value)| page_size(value)).unwrap_or(size);
            Key::HugePages(size)
        }
        name if REPEATABLE.split_whitespace().any(|known| known == name) => {
            Key::Argument(argument.clone())
        }
        name => Key::Argument(name.into()),
    };
    plain.iter().map(key).collect()
}

/// The arguments that reserve so many pages.
pub fn page_arguments(size: u64, count: u64) -> Vec<String> {
    vec![format!("hugepagesz={}", size_text(size)), format!("hugepages={count}")]
}

/// As the kernel writes it.
fn size_text(bytes: u64) -> String {
    let (bits, unit) =
        [(30, 'G'), (20, 'M')].into_iter().find(|(bits, _)| bytes >> bits > 0).unwrap_or((10, 'K'));
    format!("{}{unit}", bytes >> bits)
}

fn huge_pages(HugePageAmount { size, amount }: &HugePageAmount) -> Result<(Key, Wish), String> {
    let bytes =
        size.strip_suffix('i').and_then(page_size).ok_or("its size must be such as 2Mi or 1Gi")?;
    let (number, is_share) =
        amount.strip_suffix('%').map_or((&**amount, false), |number| (number, true));
    let number = Quantity::parse(number).map_err(|_| "its amount must be such as 25% or 8Gi")?;
    let wish = match is_share {
        true if number.units() >= 100 => {
            return Err("its amount must leave the host some memory".into());
        }
        true => Wish::Share(number.thousandths() as u64, format!("{amount} in pages of {size}")),
        false if number.units() % bytes != 0 => {
            return Err(format!("its amount is memory, and must be a multiple of {size}"));
        }
        false => Wish::Arguments(page_arguments(bytes, number.units() / bytes)),
    };
    Ok((Key::HugePages(bytes), wish))
}

/// So a HostConfig's files and units pass the same checks as a MachineConfig's.
fn read_as_ignition(config: Value) -> Checked<HostFiles> {
    let mut merged = ignition::Merged::default();
    merged
        .add(&config)
        .and_then(|()| merged.finish())
        .map(Option::unwrap_or_default)
        .map_err(|error| error.to_string())
}

fn checked_file(
    ConfigFile { path, content, content_from, mode, user, group, on_change }: &ConfigFile,
) -> Checked<(String, HostFile)> {
    let sources = content_from
        .iter()
        .flat_map(|from| from.secret_key_ref.iter().chain(&from.config_map_key_ref));
    if sources.count() + usize::from(content.is_some()) != 1 {
        return Err(
            "it needs one of content, contentFrom.secretKeyRef and contentFrom.configMapKeyRef"
                .into(),
        );
    }
    for action in on_change.iter().flatten() {
        if !matches!(&Vec::from_iter(action.restart.iter().chain(&action.reload))[..], [unit] if names::is_unit(unit))
        {
            return Err(
                "each item of onChange must be restart or reload, with a unit's name".into()
            );
        }
    }
    let is_secret = content_from.as_ref().is_some_and(|from| from.secret_key_ref.is_some());
    let mode = mode
        .as_ref()
        .map(|text| i32::from_str_radix(text, 8).ok().filter(|mode| (0..=0o777).contains(mode)))
        .map(|mode| mode.ok_or("its mode must be such as \"0644\""));
    let mode = mode.transpose()?.or(is_secret.then_some(0o600));
    let source = format!(
        "data:;base64,{}",
        HostFile::with(content.as_deref().unwrap_or_default().as_bytes()).contents
    );
    let set = read_as_ignition(
        json!({"storage": {"files": [{"path": path, "contents": {"source": source}}]}}),
    )?;
    let (path, file) = set.files.into_iter().next().unwrap_or_default();
    // The usual mode is the same whether it is written or not.
    let mode = mode.filter(|mode| *mode != 0o644);
    Ok((
        path,
        HostFile {
            mode,
            user: user.clone(),
            group: group.clone(),
            on_change: on_change.clone(),
            ..file
        },
    ))
}

impl Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Argument(name) => write!(out, "kernel argument {name}"),
            Self::HugePages(size) => write!(out, "huge pages of {}i", size_text(*size)),
            Self::Sysctl(name) => write!(out, "sysctl {name}"),
            Self::Sysfs(path) => out.write_str(path),
            Self::Module(name) => write!(out, "module {name}"),
            Self::ModuleOptions(name) => write!(out, "options of module {name}"),
            Self::File(path) => write!(out, "file {path}"),
            Self::Unit(name) => write!(out, "unit {name}"),
            Self::Kubelet(path) => write!(out, "kubelet {}", path.join(".")),
        }
    }
}
