//! Sets and restores single fields of a YAML file, and keeps everything else as it is typed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use yaml_edit::YamlFile;
use yaml_edit::path::YamlPath;

const COMMAND: &str = "/spec/containers/0/command";
/// The first line of a file that is all ours.
pub const OUR_HEADER: &str = "# Written by nodesmith, which overwrites edits.\n";

type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The parser's or the editor's own complaint.
    #[error("{0}")]
    Yaml(String),
    #[error("it is not a YAML mapping")]
    NotAMapping,
    #[error("it has no place in the file")]
    NoPlace,
    #[error("it is not a plain value")]
    NotPlain,
    #[error("write it as {0}=VALUE")]
    SplitFlag(String),
    #[error("the edit would change more than that")]
    Overreach,
    #[error("setting {0}: {1}")]
    Field(String, Box<Error>),
}

/// The first line is enough: the others quote the file.
fn yaml(error: impl ToString) -> Error {
    Error::Yaml(error.to_string().lines().next().unwrap_or_default().into())
}

/// A field is a JSON pointer, or a flag of a static pod's command, such as `--secure-port`.
pub type Values = BTreeMap<String, Value>;
pub type Changes = BTreeMap<String, Change>;

/// A field that nodesmith has changed. Null means that the field is absent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    #[serde(rename = "own")]
    pub original: Value,
    #[serde(rename = "ours")]
    pub managed: Value,
}

/// A YAML file, both as it is typed and as it is read.
#[derive(Clone, Debug, Default)]
pub struct Document {
    pub text: String,
    pub tree: Value,
}

impl Document {
    pub fn parse(text: String) -> Result<Self> {
        let tree =
            serde_saphyr::from_str_with_options::<Value>(&text, crate::syntax::yaml::options())
                .map_err(yaml)?;
        if tree.is_object() { Ok(Self { text, tree }) } else { Err(Error::NotAMapping) }
    }

    pub fn get(&self, field: &str) -> Value {
        match self.find_flag(field) {
            Some((_, value)) => value.into(),
            None => self.tree.pointer(field).cloned().unwrap_or_default(),
        }
    }

    pub fn command(&self) -> Vec<&str> {
        let items = self.tree.pointer(COMMAND).and_then(Value::as_array).into_iter().flatten();
        items.map(|item| item.as_str().unwrap_or_default()).collect()
    }

    /// The last one counts.
    fn find_flag(&self, flag: &str) -> Option<(usize, &str)> {
        let mut items = self.command().into_iter().enumerate().rev();
        items.find_map(|(at, item)| Some((at, item.strip_prefix(flag)?.strip_prefix('=')?)))
    }

    /// The field as it would be without nodesmith. A value that we did not write, as after an
    /// upgrade, counts as the original.
    pub fn original(&self, field: &str, changes: &Changes) -> Value {
        let current = self.get(field);
        changes
            .get(field)
            .filter(|change| change.managed == current)
            .map_or(current, |change| change.original.clone())
    }

    /// This document with the `wanted` values, and the originals in place of our other `changes`.
    pub fn with(&self, wanted: &Values, changes: &Changes) -> Result<(Self, Changes)> {
        let (mut next, mut made) = (self.clone(), Changes::new());
        let restored = changes.keys().filter(|field| !wanted.contains_key(*field));
        for field in restored.chain(wanted.keys()) {
            let original = self.original(field, changes);
            let managed = wanted.get(field).unwrap_or(&original).clone();
            if next.get(field) != managed {
                next = next
                    .set(field, &managed)
                    .map_err(|problem| Error::Field(field.clone(), problem.into()))?;
            }
            if managed != original {
                made.insert(field.clone(), Change { original, managed });
            }
        }
        Ok((next, made))
    }

    /// The result is read again and compared, so that a slip of the editor never reaches the host.
    fn set(&self, field: &str, value: &Value) -> Result<Self> {
        let mut expected = self.tree.clone();
        let is_json = self.text.trim_start().starts_with('{')
            && serde_json::from_str::<Value>(&self.text).is_ok();
        if !field.starts_with("--") && (is_json || self.text.starts_with(OUR_HEADER)) {
            edit(&mut expected, field, value).ok_or(Error::NoPlace)?;
            return Self::parse(match is_json {
                true => format!("{expected:#}\n"),
                false => {
                    OUR_HEADER.to_owned() + &serde_saphyr::to_string(&expected).map_err(yaml)?
                }
            });
        }
        let file = self.text.parse::<YamlFile>().map_err(yaml)?;
        let document = file.document().ok_or(Error::NotAMapping)?;
        let mut appended = String::new();
        if field.starts_with("--") {
            self.set_flag(&document, &mut expected, field, value.as_str())?;
        } else if field.rfind('/') == Some(0)
            && [value, &self.get(field)]
                .iter()
                .any(|one| one.is_object() || one.is_array() || one.is_f64())
        {
            // The editor sets only plain values, so any other goes to the end of the file.
            edit(&mut expected, field, value).ok_or(Error::NoPlace)?;
            _ = document.try_remove_path(&field[1..]);
            if !value.is_null() {
                appended = serde_saphyr::to_string(&json!({&field[1..]: value})).map_err(yaml)?;
            }
        } else {
            let path = editor_path(edit(&mut expected, field, value).ok_or(Error::NoPlace)?);
            let edited = match value {
                Value::Null => document.try_remove_path(&path).map(drop),
                Value::Bool(flag) => document.try_set_path(&path, *flag),
                Value::String(text) => document.try_set_path(&path, text.as_str()),
                number => document.try_set_path(&path, number.as_i64().ok_or(Error::NotPlain)?),
            };
            edited.map_err(yaml)?;
        }
        let text = file.to_string();
        let gap = if appended.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        let next = Self::parse([&text, gap, &appended].concat())?;
        if next.tree == expected { Ok(next) } else { Err(Error::Overreach) }
    }

    fn set_flag(
        &self,
        document: &yaml_edit::Document,
        expected: &mut Value,
        flag: &str,
        value: Option<&str>,
    ) -> Result {
        if self.command().contains(&flag) {
            return Err(Error::SplitFlag(flag.into()));
        }
        let command = document.try_get_path(&editor_path(COMMAND)).map_err(yaml)?;
        let items = expected.pointer_mut(COMMAND).and_then(Value::as_array_mut);
        let (command, items) = command.as_sequence().zip(items).ok_or(Error::NoPlace)?;
        match (self.find_flag(flag), value.map(|value| format!("{flag}={value}"))) {
            (Some((at, _)), Some(item)) => {
                command.set(at, plain(&item)?);
                items[at] = item.into();
            }
            (Some((at, _)), None) => {
                command.remove(at);
                items.remove(at);
            }
            (None, Some(item)) => {
                command.push(plain(&item)?);
                items.push(item.into());
            }
            (None, None) => {}
        }
        Ok(())
    }
}

/// The editor would put a flag in quotes, unlike those around it.
fn plain(text: &str) -> Result<yaml_edit::Scalar> {
    let document = text.parse::<yaml_edit::Document>().map_err(yaml)?;
    document.as_scalar().ok_or(Error::NotPlain)
}

fn editor_path(pointer: &str) -> String {
    let parts = pointer.split('/').skip(1).map(|part| match part.parse::<usize>() {
        Ok(index) => format!("[{index}]"),
        Err(_) => format!(".{part}"),
    });
    parts.collect::<String>().split_off(1)
}

/// Gives the pointer that has changed: a mapping goes with its last entry.
fn edit<'a>(tree: &mut Value, pointer: &'a str, value: &Value) -> Option<&'a str> {
    let (above, key) = pointer.rsplit_once('/')?;
    if tree.pointer(above).is_none_or(Value::is_null) {
        edit(tree, above, &json!({}))?;
    }
    let map = tree.pointer_mut(above)?.as_object_mut()?;
    match value {
        Value::Null if map.len() == 1 && !above.is_empty() => return edit(tree, above, value),
        Value::Null => map.remove(key),
        _ => map.insert(key.into(), value.clone()),
    };
    Some(pointer)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::decode;

    const POD: &str = "# mine\nspec:\n  containers:\n  - command:\n    - program\n    - --a=1\n    - --b=2\n    \
        livenessProbe:\n      timeoutSeconds: 15 # slow\n    name: 'x'\nstatus: {}\n";

    fn wanted() -> Values {
        decode(json!({
            "--a": "2m0s",
            "--c": "60",
            "/spec/containers/0/livenessProbe/timeoutSeconds": 600,
            "/spec/containers/0/livenessProbe/initialDelaySeconds": 30,
            "/featureGates/EventedPLEG": true,
        }))
    }

    #[test]
    fn a_file_as_people_save_it_is_edited_and_comes_back_byte_for_byte() {
        for text in
            [POD.into(), POD.replace('\n', "\r\n"), format!("\u{feff}{POD}"), format!("---\n{POD}")]
        {
            let (edited, changes) =
                Document::parse(text.clone()).unwrap().with(&wanted(), &Changes::new()).unwrap();
            assert!(wanted().iter().all(|(field, value)| edited.get(field) == *value));
            assert!(
                ["# mine", "600 # slow", "name: 'x'"].iter().all(|part| edited.text.contains(part)),
                "{}",
                edited.text
            );
            let (restored, changes) = edited.with(&Values::new(), &changes).unwrap();
            assert_eq!((restored.text, changes), (text, Changes::new()));
        }
    }

    #[test]
    fn after_an_upgrade_the_new_files_values_are_the_hosts_own() {
        let (_, changes) =
            Document::parse(POD.into()).unwrap().with(&wanted(), &Changes::new()).unwrap();
        let upgraded = POD.replace("--a=1", "--a=7").replace("15", "20");
        let (edited, changes) =
            Document::parse(upgraded.clone()).unwrap().with(&wanted(), &changes).unwrap();
        assert_eq!(edited.with(&Values::new(), &changes).unwrap().0.text, upgraded);
    }
}
