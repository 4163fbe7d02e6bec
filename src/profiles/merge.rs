//! Follows includes and merges sections, parents first.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::catalog::{self, Catalog, Profile};
use super::expand::Expander;
use super::functions::{KNOWN_COMMANDS, NO_EXEC};
use super::ini::Document;
use super::{Error, Place};

const MAX_INCLUDE_DEPTH: usize = 32;
const STEPS_FOR_AN_ENTRY: usize = 20;

/// Keys that describe a section, rather than set something.
#[rustfmt::skip]
const CONTROL_KEYS: [&str; 12] = [
    "type", "enabled", "replace", "prepend", "drop", "priority", "devices", "devices_udev_regex",
    "cpuinfo_regex", "uname_regex", "script_pre", "script_post",
];

#[derive(Default)]
pub struct Merged<'a> {
    pub variables: Entries<'a>,
    sections: Vec<Section<'a>>,
    /// Where each of the `sections` is, by name.
    positions: HashMap<&'a str, usize>,
    pub user_digests: Vec<&'a str>,
    /// Of every profile that has gone into it.
    pub names: Vec<String>,
    loaded: HashSet<*const Profile>,
}

pub struct Section<'a> {
    pub name: &'a str,
    pub place: Place<'a>,

    /// Where a user's profile last had it.
    pub users: Option<Place<'a>>,
    pub controls: Entries<'a>,
    pub options: Entries<'a>,
}

/// An entry that is set again keeps its first position.
#[derive(Default)]
pub struct Entries<'a> {
    pub entries: Vec<Entry<'a>>,
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub key: &'a str,
    pub value: &'a str,
    pub place: Place<'a>,
    /// Whether it is from a built-in or a generated profile.
    pub is_stock: bool,
}

impl<'a> Entries<'a> {
    pub fn get(&self, key: &str) -> Option<&Entry<'a>> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    fn set_all(&mut self, entries: impl IntoIterator<Item = Entry<'a>>) {
        let mut positions: HashMap<_, _> =
            self.entries.iter().map(|entry| entry.key).zip(0..).collect();
        for entry in entries {
            match *positions.entry(entry.key).or_insert(self.entries.len()) {
                known if known < self.entries.len() => self.entries[known] = entry,
                _ => self.entries.push(entry),
            }
        }
    }
}

impl<'a> Section<'a> {
    pub fn kind(&self) -> &'a str {
        self.controls.get("type").map_or(self.name, |entry| entry.value)
    }

    /// The lowest comes first.
    pub fn priority(&self) -> i64 {
        self.controls.get("priority").and_then(|entry| entry.value.parse().ok()).unwrap_or(0)
    }

    /// Whether its `cpuinfo_regex` and `uname_regex` fit the node.
    pub fn fits(&self, expander: &mut Expander) -> Result<bool, Error> {
        let mut conditions =
            ["cpuinfo_regex", "uname_regex"].iter().filter_map(|key| self.controls.get(key));
        conditions.try_fold(true, |all, entry| {
            Ok(expander.fits(entry.key, entry.value).map_err(|error| error.at(entry.place))? && all)
        })
    }

    fn is_set(&self, key: &str) -> Option<bool> {
        self.controls.get(key).map(|entry| matches!(entry.value, "1" | "true" | "True"))
    }

    fn absorb(&mut self, later: Self) {
        self.users = later.users.or(self.users);
        let dropped =
            later.controls.get("drop").map(|entry| list(entry.value).collect::<BTreeSet<_>>());
        self.options
            .entries
            .retain(|entry| !dropped.as_ref().is_some_and(|keys| keys.contains(entry.key)));
        self.options.set_all(later.options.entries);
        // These two are not inherited.
        self.controls.entries.retain(|entry| !matches!(entry.key, "type" | "enabled"));
        self.controls.set_all(later.controls.entries);
    }
}

impl<'a> Merged<'a> {
    /// As in TuneD, `names` may list several profiles, separated by spaces.
    pub fn load(catalog: &'a Catalog, names: &str, expander: &mut Expander) -> Result<Self, Error> {
        let mut merged = Self::default();
        if names.trim().is_empty() {
            return Err("the profile's name is blank".into());
        }
        for name in names.split_whitespace() {
            merged.include(catalog, name, None, 0, expander)?;
        }
        Ok(merged)
    }

    /// Each profile loads once. A user's profile that includes its own name gets the built-in one.
    fn include(
        &mut self,
        catalog: &'a Catalog,
        written: &str,
        from: Option<Place>,
        depth: usize,
        expander: &mut Expander,
    ) -> Result<(), Error> {
        let fail =
            |problem: String| Err(from.map_or(problem.clone().into(), |at| at.error(problem)));
        let name = written.strip_prefix('-').unwrap_or(written);
        let is_new = |profile: &&Profile| !self.loaded.contains(&std::ptr::from_ref(*profile));
        let Some(profile) = catalog.named(name).find(is_new) else {
            let is_optional = name != written;
            if !is_optional && catalog.named(name).next().is_none() {
                return fail(format!("there is no profile {name:?}; add it to a NodeTuning"));
            }
            // TuneD would now take its own profile of that name. Any other cycle ends quietly.
            if !is_optional && catalog::is_stock(name) && from.is_some_and(|at| at.profile == name)
            {
                return fail(format!(
                    "it includes TuneD's own {name:?}, which is not built in; copy that in under another name, or take out the include"
                ));
            }
            return Ok(());
        };
        if depth > MAX_INCLUDE_DEPTH {
            return fail(format!(
                "includes are nested deeper than the limit of {MAX_INCLUDE_DEPTH}"
            ));
        }
        self.loaded.insert(profile);
        self.names.push(name.into());

        self.user_digests.extend(profile.digest.as_deref());
        let sections = sections(profile, profile.document.as_ref().map_err(Clone::clone)?);
        let (main, others): (Vec<_>, Vec<_>) =
            sections.into_iter().partition(|one| one.name == "main");
        if let Some(include) = main.first().and_then(|main| main.options.get("include")) {
            let parents =
                expander.expand(include.value).map_err(|error| error.at(include.place))?;
            for parent in list(&parents) {
                self.include(catalog, parent, Some(include.place), depth + 1, expander)?;
            }
        }
        for section in others {
            let place = section.place;
            if let Some(Entry { value, place, .. }) = section.controls.get("priority")
                && value.parse::<i64>().is_err()
            {
                return Err(place.error(format!("priority is {value:?}; write a whole number")));
            }
            expander
                .spend(self.add(section) * STEPS_FOR_AN_ENTRY)
                .map_err(|error| error.at(place))?;
        }
        Ok(())
    }

    /// Gives how many entries it has gone through.
    fn add(&mut self, section: Section<'a>) -> usize {
        let replaces = section.is_set("replace") == Some(true);
        if section.kind() == "variables" {
            self.variables.entries.retain(|_| !replaces);
            let known = self.variables.entries.len();
            let prepends = section.is_set("prepend") == Some(true);
            self.variables.set_all(section.options.entries);
            self.variables.entries.rotate_left(if prepends { known } else { 0 });
            return 1 + self.variables.entries.len();
        }
        let at = *self.positions.entry(section.name).or_insert(self.sections.len());
        match self.sections.get_mut(at) {
            Some(known) if replaces => *known = section,
            Some(known) => known.absorb(section),
            None => self.sections.push(section),
        }
        1 + self.sections[at].options.entries.len()
    }

    pub fn enabled(&self) -> impl Iterator<Item = &Section<'a>> {
        self.sections.iter().filter(|section| section.is_set("enabled") != Some(false))
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Section<'a>> {
        self.enabled().filter(move |section| section.kind() == kind)
    }

    /// A command is refused even in a section that is not carried out.
    pub fn refuse_commands(&self) -> Result<(), Error> {
        let options = self.enabled().flat_map(|section| &section.options.entries);
        let mut entries = self.variables.entries.iter().chain(options);
        let command = entries.find(|entry| {
            let mut starts =
                entry.value.match_indices("${f:exec").map(|(at, _)| &entry.value[at..]);
            starts.any(|rest| KNOWN_COMMANDS.iter().all(|known| !rest.starts_with(known)))
        });
        command.map_or(Ok(()), |entry| Err(entry.place.error(NO_EXEC)))
    }
}

/// A document's sections, with repeats of one name joined.
fn sections<'a>(profile: &'a Profile, document: &'a Document) -> Vec<Section<'a>> {
    let mut main = document.0.iter().filter(|one| one.name == "main").flat_map(|one| &one.entries);
    let is_stock = profile.digest.is_none() || main.any(|entry| entry.key == "nodesmith_stock");
    let profile = &*profile.name;
    let mut grouped = Vec::<(&super::ini::Section, Vec<Entry>)>::new();
    let mut positions = HashMap::new();
    for section in &document.0 {
        let position = *positions.entry(&section.name).or_insert(grouped.len());
        if position == grouped.len() {
            grouped.push((section, Vec::new()));
        }
        grouped[position].1.extend(section.entries.iter().map(|entry| Entry {
            key: &entry.key,
            value: &entry.value,
            place: Place { profile, line: entry.line },
            is_stock,
        }));
    }
    let section = |(first, entries): (&'a super::ini::Section, Vec<Entry<'a>>)| {
        let (mut controls, mut options) = (Entries::default(), Entries::default());
        controls.set_all(entries.iter().copied().filter(|entry| CONTROL_KEYS.contains(&entry.key)));
        options.set_all(entries.into_iter().filter(|entry| !CONTROL_KEYS.contains(&entry.key)));
        let place = Place { profile, line: first.line };
        Section { name: &first.name, place, users: (!is_stock).then_some(place), controls, options }
    };
    grouped.into_iter().map(section).collect()
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', ';']).map(str::trim).filter(|item| !item.is_empty())
}
