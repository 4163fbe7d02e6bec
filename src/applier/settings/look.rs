//! What each kind of setting uses to find its targets.

use std::cell::{OnceCell, RefCell};
use std::collections::HashSet;

use super::Targets;
use super::knob::Knob;
use super::threads::{self, Program};
use crate::api::HostSetting;
use crate::applier::error::{Error, Result};
use crate::applier::host::{self, Host};
use crate::syntax::cpu_list::CpuList;
use crate::syntax::pattern;

/// One pass over a host.
pub struct Survey<'a> {
    pub host: &'a dyn Host,
    pub all: &'a [HostSetting],
    /// The targets that have been set.
    pub known: HashSet<&'a str>,
    /// What the settings' author should know.
    pub notes: RefCell<Vec<String>>,
    /// Whether all threads have been moved once, for these settings and in this boot.
    pub has_swept: bool,
    programs: OnceCell<Vec<Program>>,
}

/// One setting in that pass.
pub struct Look<'a> {
    pub host: &'a dyn Host,
    pub setting: &'a HostSetting,
    pub key: &'a str,
    pub value: &'a str,
    pub survey: &'a Survey<'a>,
}

pub fn is_pattern(key: &str) -> bool {
    key.contains(['*', '?', '['])
}

pub fn invalid(problem: impl ToString) -> Error {
    Error::Unsupported(problem.to_string())
}

pub fn missing() -> Error {
    invalid("this kernel has no such setting")
}

impl<'a> Survey<'a> {
    pub fn new(host: &'a dyn Host, all: &'a [HostSetting], known: HashSet<&'a str>) -> Self {
        Self {
            host,
            all,
            known,
            notes: RefCell::default(),
            has_swept: false,
            programs: OnceCell::new(),
        }
    }

    pub fn at(&'a self, setting: &'a HostSetting) -> Look<'a> {
        Look { host: self.host, setting, key: &setting.key, value: &setting.value, survey: self }
    }

    pub fn programs(&self) -> &[Program] {
        self.programs.get_or_init(|| threads::programs(self.host))
    }
}

impl Look<'_> {
    /// The files that `path` names on this host. None may lie outside `folder`.
    pub fn find(&self, folder: &str, path: &str) -> Result<Vec<String>> {
        let is_inside =
            |rest: &&str| rest.starts_with('/') && rest.split('/').all(|one| one != "..");
        let rest = path.strip_prefix(folder).filter(is_inside);
        self.host.find_files(folder, rest.ok_or_else(|| host::outside(folder))?)
    }

    /// Gives each of them the setting's value.
    pub fn files(&self, folder: &str, path: &str) -> Result<Targets> {
        match self.find(folder, path)? {
            // Hardware differs, so a pattern may fit nothing here.
            none if none.is_empty() && !is_pattern(path) => Err(missing()),
            files => Ok(files.into_iter().map(|path| (path, self.value.into())).collect()),
        }
    }

    /// As [`Self::files`], for a limit, which a stock value only raises.
    pub fn limit(&self, folder: &str, path: &str) -> Result<Targets> {
        let mut all = self.files(folder, path)?;
        if self.setting.stock && super::value::numbers(self.value).is_some() {
            all.iter_mut().for_each(|(_, value)| value.insert(0, '>'));
        }
        Ok(all)
    }

    /// One file under `/sys` for each of these devices that has it. It is an error if none has.
    pub fn for_each(
        &self,
        devices: &[String],
        path: impl Fn(&str) -> String,
        value: &str,
    ) -> Result<Targets> {
        let mut all = Targets::new();
        for device in devices {
            let files = self.find("/sys", &path(&glob::Pattern::escape(device)))?;
            all.extend(files.into_iter().map(|path| (path, value.into())));
        }
        if all.is_empty() && !devices.is_empty() { Err(missing()) } else { Ok(all) }
    }

    /// Those that the section's `devices` and `devices_udev_regex` select. `properties` are udev's, a line each.
    /// As in TuneD, a device belongs to one of a user's sections alone: here, the last that selects it.
    pub fn select(
        &self,
        names: impl IntoIterator<Item = String>,
        properties: impl Fn(&str) -> Vec<String>,
    ) -> Result<Vec<String>> {
        let selector = |one: &HostSetting| (one.devices.clone(), one.devices_udev_regex.clone());
        let mut own = Self::selected_by(self.setting, names, &properties)?;
        let is_rival = |one: &&HostSetting| {
            !one.stock && !self.setting.stock && one.section == self.setting.section
        };
        let rivals = self.survey.all.iter().rev().filter(is_rival);
        for rival in rivals.take_while(|one| selector(one) != selector(self.setting)) {
            let taken = Self::selected_by(rival, own.clone(), &properties).unwrap_or_default();
            own.retain(|name| !taken.contains(name));
            if own.is_empty() && !taken.is_empty() {
                self.note(format!(
                    "{} is set on no device, since another [{}] takes them all first",
                    self.key, rival.section
                ));
            }
        }
        Ok(own)
    }

    fn selected_by(
        HostSetting { devices, devices_udev_regex, .. }: &HostSetting,
        names: impl IntoIterator<Item = String>,
        properties: &impl Fn(&str) -> Vec<String>,
    ) -> Result<Vec<String>> {
        let patterns = devices.split([',', ' ']).filter(|one| !one.is_empty());
        let (excluded, included): (Vec<_>, Vec<_>) = patterns.partition(|one| one.starts_with('!'));
        let fits = |all: &[&str], name: &str| {
            all.iter().any(|one| {
                glob::Pattern::new(one.trim_start_matches('!')).is_ok_and(|one| one.matches(name))
            })
        };
        let regex = pattern::compile(&format!("(?m){devices_udev_regex}")).map_err(invalid)?;
        let has_properties = |name: &str| {
            let mut lines = properties(name);
            lines.sort();
            regex.is_match(&lines.join("\n"))
        };
        let is_selected = |name: &String| {
            (included.is_empty() || fits(&included, name))
                && !fits(&excluded, name)
                && (devices_udev_regex.is_empty() || has_properties(name))
        };
        Ok(names.into_iter().filter(is_selected).collect())
    }

    /// What the kernel and udev know of the device in this folder. `record` names its file in udev's database.
    pub fn udev_properties(&self, folder: &str, record: &str) -> Vec<String> {
        let [own, added] = [format!("{folder}/uevent"), format!("/run/udev/data/{record}")]
            .map(|path| self.text(&path));
        own.lines()
            .chain(added.lines().filter_map(|line| line.strip_prefix("E:")))
            .map(String::from)
            .collect()
    }

    /// Empty if it cannot be read.
    pub fn text(&self, path: &str) -> String {
        self.host.read(path).unwrap_or_default().trim().into()
    }

    /// Another key of the same section.
    pub fn sibling(&self, key: &str) -> Option<&str> {
        let is_it = |one: &&HostSetting| {
            one.key == key
                && (&one.section, &one.devices) == (&self.setting.section, &self.setting.devices)
        };
        self.survey.all.iter().rfind(is_it).map(|one| &*one.value)
    }

    /// The first of `a|b` that the file `choices` lists, or else the first of all.
    pub fn first_available(&self, choices: &str) -> String {
        let (choices, mut wanted) = (self.text(choices), self.value.split('|').map(str::trim));
        let first = wanted.clone().next();
        wanted
            .find(|one| choices.split_whitespace().any(|choice| choice == *one))
            .or(first)
            .unwrap_or_default()
            .into()
    }

    pub fn cpus(&self) -> Result<CpuList> {
        Some(CpuList::parse(self.value).map_err(invalid)?)
            .filter(|cpus| !cpus.0.is_empty())
            .ok_or_else(|| invalid("it names no CPU"))
    }

    /// Narrows a list of CPUs to the `allowed` ones. What is within them by itself is no target, since
    /// threads come and go too often for the journal.
    pub fn confined(&self, knob: &Knob, name: &str, allowed: &CpuList) -> Option<(String, String)> {
        let now = CpuList::parse(&(knob.read)(self.host, name)?).ok()?;
        let wanted =
            Some(now.within(allowed)).filter(|left| !left.0.is_empty()).unwrap_or(allowed.clone());
        Some(knob.target(name, wanted.packed()))
            .filter(|(target, _)| wanted != now || self.survey.known.contains(&**target))
    }

    /// Nothing is said of stock values.
    pub fn note(&self, text: String) {
        if !self.setting.stock {
            self.warn(text);
        }
    }

    /// For what harms the node, whoever has asked for it.
    pub fn warn(&self, text: String) {
        self.survey.notes.borrow_mut().push(text);
    }
}
