//! The files and units of Ignition configs, merged as OpenShift's Machine Config Operator merges them:
//! by path or name, and field by field.

mod source;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::api::{HostFile, HostFiles};
use crate::syntax::names;
use source::Source;

/// The parts of a MachineConfig that are read here.
pub const FIELDS: [&str; 2] = ["config.storage.files", "config.systemd.units"];
/// One SealedFileSet holds them in base64, and etcd takes 1.5 MiB.
const MAX_BYTES: usize = 768 * 1024;
const MAX_FILES: usize = 1000;
const UNITS: &str = "/etc/systemd/system";
/// What is written there does not last, or is the applier's own.
const OFF_LIMITS: [&str; 5] = ["/proc/", "/sys/", "/dev/", "/run/", "/var/lib/nodesmith/"];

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
    /// Encoded once, since many pools merge the same config.
    contents: Option<Arc<HostFile>>,
    appended: Option<Vec<u8>>,
    mode: Option<i32>,
    user: Option<String>,
    group: Option<String>,
}

/// The files and units of one config, or of several.
#[derive(Default)]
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
        items(&config["systemd"]["units"], "config.systemd.units")?
            .into_iter()
            .try_for_each(|unit| self.add_unit(unit))
    }

    fn add_file(&mut self, file: File) -> Result<(), source::Error> {
        let path = check(&file)?;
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
        let name = |owner: Option<Owner>| {
            owner.and_then(|one| one.id.map(|id| id.to_string()).or(one.name))
        };
        let appended = appended.into_iter().flatten().reduce(|all, more| [all, more].concat());
        let (user, group) = (name(file.user), name(file.group));
        let contents = contents.map(|bytes| Arc::new(HostFile::with(&bytes)));
        self.overlay_file(path, MergedFile { contents, appended, mode: file.mode, user, group });
        Ok(())
    }

    /// Adds a later config, which has been decoded on its own.
    pub fn extend(&mut self, later: &Self) {
        later.files.iter().for_each(|(path, file)| self.overlay_file(path.clone(), file.clone()));
        later.units.values().for_each(|unit| self.overlay_unit(unit.clone()));
    }

    fn overlay_file(&mut self, path: String, file: MergedFile) {
        let known = self.files.entry(path).or_default();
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
        for (path, MergedFile { contents, appended, mode, user, group }) in self.files {
            let append = contents.is_none() && appended.is_some();
            let mut file = contents.map(Arc::unwrap_or_clone).unwrap_or_default();
            if let Some(more) = appended {
                file = HostFile::with(&[file.bytes(), more].concat());
            }
            all.files.insert(path, HostFile { append, mode, user, group, ..file });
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
        let bytes: usize =
            all.files.iter().map(|(path, file)| path.len() + file.contents.len() / 4 * 3).sum();
        if bytes > MAX_BYTES || all.files.len() + all.units.len() > MAX_FILES {
            return Err(Error::TooLarge);
        }
        for path in all.files.keys() {
            if let Some((folder, _)) = path
                .match_indices('/')
                .map(|(at, _)| path.split_at(at))
                .find(|(folder, _)| all.files.contains_key(*folder))
            {
                return Err(Error::Invalid(
                    format!("file {path:?}"),
                    format!("{folder} is a file too"),
                ));
            }
        }
        Ok(Some(all).filter(|all| *all != HostFiles::default()))
    }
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

/// Gives the path without doubled slashes.
fn check(file: &File) -> Result<String, source::Error> {
    let refuse = |why| Err(source::Error::Plain(why));
    let parts = Vec::from_iter(file.path.split('/').filter(|part| !["", "."].contains(part)));
    let path = format!("/{}", parts.join("/"));
    if !file.path.starts_with('/')
        || file.path.ends_with('/')
        || parts.contains(&"..")
        || path.contains(char::is_control)
    {
        refuse("the path must be absolute, name a file, and have no ..")
    } else if OFF_LIMITS.iter().any(|folder| format!("{path}/").starts_with(folder)) {
        refuse("nothing can be kept in /proc, /sys, /dev, /run or /var/lib/nodesmith")
    } else if file.filesystem.as_ref().is_some_and(|name| name != "root") {
        refuse("only the filesystem root can be written")
    } else if file.mode.is_some_and(|mode| !(0..=0o777).contains(&mode)) {
        refuse("mode must be at most 511, which is 0777; write 420 or 0644 rather than 644")
    } else {
        Ok(path)
    }
}
