//! The files and units of Ignition configs, merged as OpenShift's Machine Config Operator merges them:
//! by path or name, and field by field.

mod source;
pub mod vital;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::api::{HostFile, HostFiles};
use crate::syntax::names;
use source::Source;

/// The parts of a MachineConfig that are read here.
pub const FIELDS: [&str; 4] = [
    "config.storage.files",
    "config.storage.directories",
    "config.storage.links",
    "config.systemd.units",
];
/// One SealedFileSet holds them in base64, and etcd takes 1.5 MiB.
const MAX_BYTES: usize = 768 * 1024;
const MAX_FILES: usize = 1000;
const UNITS: &str = "/etc/systemd/system";
/// What is written there does not last.
const OFF_LIMITS: [&str; 4] = ["/proc/", "/sys/", "/dev/", "/run/"];
/// The mode of a folder such as `/tmp`.
const STICKY: i32 = 0o1777;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0}: {1}")]
    Invalid(String, String),
    #[error("the pool's files are over the limit of {MAX_FILES} files or {MAX_BYTES} bytes")]
    TooLarge,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    path: String,
    contents: Option<Source>,
    append: Option<Append>,
    mode: Option<i32>,
    user: Option<Owner>,
    group: Option<Owner>,
    filesystem: Option<String>,
    /// The Machine Config Operator always overwrites.
    #[serde(rename = "overwrite")]
    _overwrite: Option<IgnoredAny>,
}

/// A directory, or with a `target` a link.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Other {
    path: String,
    target: Option<String>,
    hard: Option<bool>,
    mode: Option<i32>,
    user: Option<Owner>,
    group: Option<Owner>,
    filesystem: Option<String>,
    #[serde(rename = "overwrite")]
    _overwrite: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Append {
    /// Ignition 2 appends the file's `contents`.
    Contents(bool),
    Sources(Vec<Source>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Owner {
    id: Option<u32>,
    name: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Unit {
    name: String,
    contents: Option<String>,
    #[serde(alias = "enable")]
    enabled: Option<bool>,
    mask: Option<bool>,
    dropins: Option<Vec<DropIn>>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct DropIn {
    name: String,
    contents: Option<String>,
}

#[derive(Clone, Default)]
struct MergedFile {
    kind: Kind,
    /// Encoded once, since many pools merge the same config.
    contents: Option<Arc<HostFile>>,
    appended: Option<Vec<u8>>,
    mode: Option<i32>,
    user: Option<String>,
    group: Option<String>,
}

#[derive(Clone, Default, PartialEq)]
enum Kind {
    #[default]
    File,
    Directory,
    Link(String),
}

/// The files and units of one config, or of several.
#[derive(Clone, Default)]
pub struct Merged {
    files: BTreeMap<String, MergedFile>,
    units: BTreeMap<String, Unit>,
    /// Of all that has been decoded.
    bytes: usize,
}

impl Merged {
    pub fn add(&mut self, config: &Value) -> Result<(), Error> {
        for file in items::<File>(&config["storage"]["files"], "config.storage.files")? {
            let path = file.path.clone();
            self.add_file(file)
                .map_err(|problem| Error::Invalid(format!("file {path:?}"), problem.to_string()))?;
        }
        for (list, noun) in [("directories", "directory"), ("links", "link")] {
            for other in
                items::<Other>(&config["storage"][list], &format!("config.storage.{list}"))?
            {
                let name = format!("{noun} {:?}", other.path);
                self.add_other(other, list == "links")
                    .map_err(|problem| Error::Invalid(name, problem.to_string()))?;
            }
        }
        items(&config["systemd"]["units"], "config.systemd.units")?
            .into_iter()
            .try_for_each(|unit| self.add_unit(unit))
    }

    fn add_file(&mut self, file: File) -> Result<(), source::Error> {
        let path = check(&file.path, &file.filesystem, file.mode)?;
        let mut decode = |source: &Source| {
            let bytes = source.decode((2 * MAX_BYTES).saturating_sub(self.bytes))?;
            self.bytes += bytes.as_ref().map_or(0, Vec::len);
            Ok::<_, source::Error>(bytes)
        };
        let contents = file.contents.as_ref().map(&mut decode).transpose()?.flatten();
        let (contents, appended) = match &file.append {
            Some(Append::Contents(true)) => (None, vec![contents]),
            Some(Append::Sources(all)) => {
                (contents, all.iter().map(decode).collect::<Result<_, _>>()?)
            }
            _ => (contents, Vec::new()),
        };

        let appended = appended.into_iter().flatten().reduce(|all, more| [all, more].concat());
        let (user, group) = (name_of(file.user), name_of(file.group));
        let contents = contents.map(|bytes| Arc::new(HostFile::with(&bytes)));
        let (kind, mode) = (Kind::File, file.mode);
        self.overlay_file(path, MergedFile { kind, contents, appended, mode, user, group });
        Ok(())
    }

    fn add_other(&mut self, other: Other, is_link: bool) -> Result<(), source::Error> {
        let Other { path, target, hard, mode, user, group, filesystem, .. } = other;
        let refuse = |why| Err(source::Error::Plain(why));
        let written = if is_link { &path } else { path.trim_end_matches('/') };
        let path = check(written, &filesystem, mode.filter(|mode| *mode != STICKY))?;
        let kind = match target.filter(|target| !target.is_empty()) {
            None if is_link => return refuse("it needs a target"),
            None => Kind::Directory,
            Some(_) if !is_link => return refuse("only a link has a target"),
            Some(_) if mode.is_some() => return refuse("a link has no mode"),
            Some(_) if hard == Some(true) => {
                return refuse("a hard link cannot be applied here; use a symbolic one");
            }
            Some(target) if target.contains(char::is_control) => {
                return refuse("its target has a control character");
            }
            Some(target) => Kind::Link(target),
        };
        let (user, group) = (name_of(user), name_of(group));
        self.overlay_file(path, MergedFile { kind, mode, user, group, ..MergedFile::default() });
        Ok(())
    }

    /// Adds a later config, which has been decoded on its own.
    pub fn extend(&mut self, later: &Self) {
        later.files.iter().for_each(|(path, file)| self.overlay_file(path.clone(), file.clone()));
        later.units.values().for_each(|unit| self.overlay_unit(unit.clone()));
    }

    fn overlay_file(&mut self, path: String, file: MergedFile) {
        let known = self.files.entry(path).or_default();
        // As in Ignition, a later entry of another kind takes nothing over.
        if known.kind != file.kind {
            *known = MergedFile { kind: file.kind, ..MergedFile::default() };
        }
        known.contents = file.contents.or(known.contents.take());
        if let Some(more) = file.appended {
            known.appended.get_or_insert_default().extend(more);
        }
        known.mode = file.mode.or(known.mode);
        (known.user, known.group) =
            (file.user.or(known.user.take()), file.group.or(known.group.take()));
    }

    fn add_unit(&mut self, unit: Unit) -> Result<(), Error> {
        let invalid =
            |problem: &str| Err(Error::Invalid(format!("unit {:?}", unit.name), problem.into()));
        let kinds = "service socket timer target mount automount swap path slice device scope";
        if !names::is_unit(&unit.name)
            || !kinds.split(' ').any(|kind| unit.name.ends_with(&format!(".{kind}")))
        {
            return invalid("it is not a unit's name, such as example.service");
        }
        if unit
            .dropins
            .iter()
            .flatten()
            .any(|one| !names::is_unit(&one.name) || !one.name.ends_with(".conf"))
        {
            return invalid("a drop-in's name must be like 10-example.conf");
        }
        let is_taken_away = unit.mask == Some(true) || unit.enabled == Some(false);
        let own = vital::refusal_of_path(&format!("{UNITS}/{}", unit.name));
        if let Some(why) = own.or(vital::refusal_of_unit(&unit.name).filter(|_| is_taken_away)) {
            return invalid(why);
        }
        self.overlay_unit(unit);
        Ok(())
    }

    fn overlay_unit(&mut self, unit: Unit) {
        let known = self.units.entry(unit.name.clone()).or_default();
        known.name = unit.name;
        known.contents = unit.contents.or(known.contents.take());
        (known.enabled, known.mask) = (unit.enabled.or(known.enabled), unit.mask.or(known.mask));
        known.dropins.get_or_insert_default().extend(unit.dropins.into_iter().flatten());
    }

    /// `None` if there is nothing to write.
    pub fn finish(self) -> Result<Option<HostFiles>, Error> {
        let mut all = HostFiles::default();
        for (path, MergedFile { kind, contents, appended, mode, user, group }) in self.files {
            let append = contents.is_none() && appended.is_some();
            let mut file = contents.map(Arc::unwrap_or_clone).unwrap_or_default();
            if let Some(more) = appended {
                file = HostFile::with(&[file.bytes(), more].concat());
            }
            let directory = kind == Kind::Directory;
            let link = if let Kind::Link(target) = kind { Some(target) } else { None };
            let file = HostFile { append, mode, user, group, directory, link, ..file };
            check_unit_file(&path, &file)?;
            all.files.insert(path, file);
        }
        for (name, Unit { contents, enabled, mask, dropins, .. }) in self.units {
            let dropins = dropins
                .into_iter()
                .flatten()
                .map(|one| (format!("{name}.d/{}", one.name), one.contents));
            for (file, text) in dropins.chain([(name.clone(), contents)]) {
                match text.as_deref() {
                    None => {}
                    Some("") => _ = all.files.remove(&format!("{UNITS}/{file}")),
                    Some(text) => {
                        _ = all
                            .files
                            .insert(format!("{UNITS}/{file}"), HostFile::with(text.as_bytes()))
                    }
                }
            }
            if mask == Some(false) {
                let unmasked = HostFile { unmask: true, ..HostFile::default() };
                all.files.entry(format!("{UNITS}/{name}")).or_insert(unmasked);
            }
            match mask {
                Some(true) => {
                    _ = all.files.insert(
                        format!("{UNITS}/{name}"),
                        HostFile { mask: true, ..HostFile::default() },
                    )
                }
                _ => all.units.extend(enabled.map(|enabled| (name, enabled))),
            }
        }
        check_set(&all)?;
        Ok(Some(all).filter(|all| *all != HostFiles::default()))
    }

    /// Of its files, without those of its units.
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.files.keys()
    }

    pub fn unit_names(&self) -> impl Iterator<Item = &String> {
        self.units.keys()
    }
}

/// Refuses a set that is too large, or has a file below another.
pub fn check_set(all: &HostFiles) -> Result<(), Error> {
    let bytes: usize =
        all.files.iter().map(|(path, file)| path.len() + file.contents.len() / 4 * 3).sum();
    if bytes > MAX_BYTES || all.files.len() + all.units.len() > MAX_FILES {
        return Err(Error::TooLarge);
    }
    for path in all.files.keys() {
        let mut folders = path.match_indices('/').map(|(at, _)| &path[..at]);
        if let Some(folder) =
            folders.find(|folder| all.files.get(*folder).is_some_and(|above| !above.directory))
        {
            return Err(Error::Invalid(
                format!("file {path:?}"),
                format!("{folder} is a file or a link too"),
            ));
        }
    }
    Ok(())
}

fn items<'a, T: Deserialize<'a>>(list: &'a Value, name: &str) -> Result<Vec<T>, Error> {
    let all = match list {
        Value::Null => &[][..],
        Value::Array(all) if all.len() > MAX_FILES => return Err(Error::TooLarge),
        Value::Array(all) => all,
        _ => return Err(Error::Invalid(name.into(), "it must be a list".into())),
    };
    let decode = |(at, item)| {
        T::deserialize(item).map_err(|error: serde_json::Error| {
            Error::Invalid(format!("{name}[{at}]"), without_values(&error.to_string()))
        })
    };
    all.iter().enumerate().map(decode).collect()
}

/// The decoder quotes what it finds in the wrong place, which may be a file's secret contents.
/// Only what looks like a field's name is kept.
fn without_values(message: &str) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else {
        return message.into();
    };
    let (start, value) = found.split_at(found.find(['"', '`']).unwrap_or(found.len()));
    let is_name = start == "unknown field "
        && value.len() < 24
        && value.trim_matches('`').chars().all(|letter| letter.is_ascii_alphabetic());
    format!("{}, expected {expected}", if is_name { found } else { start.trim_end() })
}

fn name_of(owner: Option<Owner>) -> Option<String> {
    owner.and_then(|one| one.id.map(|id| id.to_string()).or(one.name))
}

/// systemd takes an empty file, or a link to `/dev/null`, for a mask.
fn check_unit_file(path: &str, file: &HostFile) -> Result<(), Error> {
    let is_mask = file
        .link
        .as_ref()
        .map_or(file.contents.is_empty() && !file.append, |target| target.ends_with("/dev/null"));
    // systemd also reads `system.control` and `system.attached`.
    let unit = path.rsplit_once('/').filter(|(folder, unit)| {
        let is_for_units =
            folder.rsplit_once("/systemd/system").is_some_and(|(_, rest)| !rest.contains('/'));
        is_mask && is_for_units && unit.contains('.')
    });
    let boot_target =
        file.link.as_ref().filter(|_| path.ends_with("/systemd/system/default.target"));
    let refusal =
        boot_target.and_then(|link| vital::refusal_of_boot_target(link.rsplit('/').next()?));
    match unit.and_then(|(_, unit)| vital::refusal_of_unit(unit)).or(refusal) {
        Some(why) => Err(Error::Invalid(format!("file {path:?}"), why.into())),
        None => Ok(()),
    }
}

/// Gives the path without doubled slashes.
fn check(
    written: &str,
    filesystem: &Option<String>,
    mode: Option<i32>,
) -> Result<String, source::Error> {
    let refuse = |why| Err(source::Error::Plain(why));
    let parts = Vec::from_iter(written.split('/').filter(|part| !["", "."].contains(part)));
    let path = format!("/{}", parts.join("/"));
    if !written.starts_with('/')
        || written.ends_with('/')
        || parts.is_empty()
        || parts.contains(&"..")
        || path.contains(char::is_control)
    {
        refuse("the path must be absolute, name a file, and have no ..")
    } else if path.len() > 4000 || parts.iter().any(|part| part.len() > 255) {
        refuse("a name may have 255 bytes, and a path 4000")
    } else if OFF_LIMITS.iter().any(|folder| format!("{path}/").starts_with(folder)) {
        refuse("nothing can be kept in /proc, /sys, /dev or /run")
    } else if let Some(why) = vital::refusal_of_path(&path) {
        refuse(why)
    } else if filesystem.as_ref().is_some_and(|name| name != "root") {
        refuse("only the filesystem root can be written")
    } else if mode.is_some_and(|mode| !(0..=0o777).contains(&mode)) {
        refuse("mode must be at most 511, which is 0777; write 420 or 0644 rather than 644")
    } else {
        Ok(path)
    }
}
