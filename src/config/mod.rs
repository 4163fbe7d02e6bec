//! NFD-style configuration: a YAML or JSON file, then `-options`, then flags, reloaded live.

mod lenient;
mod live;
mod tree;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use regex::Regex;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub use live::{Settled, follow};

use crate::syntax::{duration, pattern};

/// A ConfigMap holds no more.
const MAX_FILE_BYTES: u64 = 1024 * 1024;

#[derive(Debug, thiserror::Error)]
#[error("{origin}: {problem}")]
pub struct Error {
    origin: String,
    problem: String,
}

pub trait Config: DeserializeOwned + Send + Sync + 'static {
    /// Deprecated keys that stand for others: the section, the old name and the new.
    const RENAMED: &[(&str, &str, &str)] = &[];

    /// Checks what no single key can, and notes deprecated keys.
    fn check(&self, warnings: &mut Vec<String>) -> Result<(), String>;
    fn klog(&self) -> &Klog;
}

/// Where a program's configuration comes from, weakest first.
#[derive(Clone)]
pub struct Sources {
    pub file: PathBuf,
    pub options: String,
    pub flags: Value,
}

pub struct Loaded<T> {
    pub config: T,
    pub warnings: Vec<String>,
    /// The file's content, or `None` if there is no file.
    text: Option<String>,
}

impl Sources {
    /// As in NFD, the file may be missing.
    pub fn load<T: Config>(&self) -> Result<Loaded<T>, Error> {
        self.build(read(&self.file).map_err(|problem| self.file_error(problem))?)
    }

    /// With `text` in place of the file's content.
    pub fn build<T: Config>(&self, text: Option<String>) -> Result<Loaded<T>, Error> {
        let mut warnings = Vec::new();
        // Each layer is decoded on its own first, so that an error names where it is.
        let mut layer = |text: &str| {
            let mut tree = tree::parse(text)?;
            for (section, old, new) in T::RENAMED {
                if tree::rename(&mut tree, section, old, new) {
                    warnings.push(format!("{section}.{old} is deprecated; use {section}.{new}"));
                }
            }
            lenient::decode::<T>(&tree).map(|_| tree)
        };
        let error = |origin: &str, problem| Error { origin: origin.into(), problem };
        let file = layer(text.as_deref().unwrap_or_default());
        let mut merged = file.map_err(|problem| self.file_error(problem))?;
        tree::overlay(
            &mut merged,
            layer(&self.options).map_err(|problem| error("-options", problem))?,
        );
        tree::overlay(&mut merged, self.flags.clone());
        let (config, unknown) =
            lenient::decode::<T>(&merged).map_err(|problem| error("flags", problem))?;
        warnings.extend(unknown);
        config.check(&mut warnings).map_err(|problem| error("configuration", problem))?;
        Ok(Loaded { config, warnings, text })
    }

    fn file_error(&self, problem: String) -> Error {
        Error { origin: format!("config file {:?}", self.file), problem }
    }
}

/// Decodes YAML or JSON, and names the keys that mean nothing.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<(T, Vec<String>), String> {
    lenient::decode(&tree::parse(text)?)
}

pub fn read(path: &Path) -> Result<Option<String>, String> {
    let text = std::fs::metadata(path).and_then(|file| match file.len() {
        0..=MAX_FILE_BYTES => std::fs::read_to_string(path),
        _ => Err(std::io::Error::other(format!("it is over the limit of {MAX_FILE_BYTES} bytes"))),
    });
    match text {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        text => text.map(Some).map_err(|error| error.to_string()),
    }
}

/// klog's settings, of which only the verbosity means something here.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct Klog {
    pub verbosity: u8,
}

impl TryFrom<BTreeMap<String, String>> for Klog {
    type Error = String;

    fn try_from(settings: BTreeMap<String, String>) -> Result<Self, String> {
        let level =
            settings.iter().find(|(key, level)| key.eq_ignore_ascii_case("v") && !level.is_empty());
        let level = level.map_or("0", |(_, level)| level);
        let verbosity =
            level.parse().map_err(|_| format!("v: {level:?} is not a log level such as 2"))?;
        Ok(Self { verbosity })
    }
}

pub fn go_duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    duration::parse(&String::deserialize(input)?).map_err(D::Error::custom)
}

pub fn go_pattern<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Regex>, D::Error> {
    pattern::compile(&String::deserialize(input)?).map(Some).map_err(D::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Default, PartialEq, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Sample {
        no_publish: bool,
        page_size: u32,
        classes: Vec<String>,
        labels: BTreeMap<String, String>,
        inner: Option<Box<Sample>>,
    }

    #[test]
    fn files_as_people_type_them_equal_the_clean_one() {
        let clean = "noPublish: true\npageSize: 5\nclasses: ['0200', '1e10', 'no']\nlabels: {Rack: '1.10'}\n";
        let expected = Sample {
            no_publish: true,
            page_size: 5,
            classes: vec!["0200".into(), "1e10".into(), "no".into()],
            labels: crate::testing::map("Rack=1.10"),
            inner: None,
        };
        for text in [
            clean.to_owned(),
            clean.replace('\n', "\r\n"),
            clean.replace('\'', ""),
            clean.replace("noPublish: true", "NOPUBLISH: Yes").replace("pageSize: 5", "pagesize: '5'"),
            format!("\u{feff}---\n# remark\npageSize: 1\n{clean}inner:\n---\n"),
            r#"{"noPublish": true, "pageSize": 5, "classes": ["0200", 1e10, "no"], "labels": {"Rack": 1.10}}"#.into(),
        ] {
            let (sample, warnings) = parse::<Sample>(&text).unwrap();
            assert_eq!((&sample, warnings.len()), (&expected, 0), "{text}");
        }
        assert_eq!(parse::<Sample>("# nothing\n").unwrap().0, Sample::default());
    }

    #[test]
    fn mistakes_name_their_key() {
        let (_, warnings) = parse::<Sample>("inner: {noPublsh: true}").unwrap();
        assert_eq!(warnings, [r#"the key "inner.noPublsh" is unknown and has no effect"#]);
        for (text, expected) in [
            ("inner: {noPublish: maybe}", r#"inner.noPublish: "maybe" is not true or false"#),
            ("classes: 02", "classes: it must be a list"),
            ("pageSize: -1", r#"pageSize: "-1" is not a whole number"#),
            (
                "noPublish: true\nnopublish: false",
                "noPublish: it is given twice, in different case",
            ),
            ("a: 1\n---\nb: 2", "it holds 2 YAML documents, where one is expected"),
        ] {
            assert_eq!(parse::<Sample>(text).unwrap_err(), expected);
        }
        assert!(parse::<Sample>("a: [\n").unwrap_err().contains("line"));
    }
}
