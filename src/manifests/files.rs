//! Finds and parses users' files, as `kubectl apply` would read them.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;
use serde_json::value::RawValue;
use serde_saphyr::Options;

const MAX_FILE_BYTES: u64 = 256 * 1024 * 1024;
const ENDINGS: [&str; 3] = ["yaml", "yml", "json"];

/// Why a path gives no documents.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{name}: {cause}")]
    Read { name: String, cause: std::io::Error },
    #[error("{0}: the folder has no .yaml, .yml or .json file")]
    EmptyFolder(String),
    #[error("{0}: it is over the limit of {MAX_FILE_BYTES} bytes")]
    TooLarge(String),
    #[error("{name}:{line}: this is not {encoding} text; save the file as UTF-8")]
    Encoding { name: String, line: usize, encoding: &'static str },
    #[error("{name}:{line}: {message}")]
    Syntax { name: String, line: u64, message: String },
}

pub struct File {
    pub name: String,
    pub text: String,
}

/// A folder stands for the manifests anywhere below it, by name. `-` is standard input.
pub fn read(path: &Path) -> Vec<Result<File, Error>> {
    let name = path.display().to_string();
    if !path.is_dir() {
        return vec![read_file(path)];
    }
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
    };
    let entries = walkdir::WalkDir::new(path)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_shown);
    let is_manifest = |path: &PathBuf| {
        path.is_file()
            && path.file_stem().is_some_and(|name| name != "kustomization")
            && path.extension().is_some_and(|ending| {
                ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known))
            })
    };
    match entries
        .map(|entry| entry.map(walkdir::DirEntry::into_path))
        .collect::<Result<Vec<_>, _>>()
    {
        Ok(paths) if paths.iter().any(is_manifest) => {
            paths.into_iter().filter(is_manifest).map(|path| read_file(&path)).collect()
        }
        Ok(_) => vec![Err(Error::EmptyFolder(name))],
        Err(error) => vec![Err(Error::Read { name, cause: error.into() })],
    }
}

fn read_file(path: &Path) -> Result<File, Error> {
    let is_input = path == Path::new("-");
    let name = if is_input { "(standard input)".into() } else { path.display().to_string() };
    let fail = |cause| Error::Read { name: name.clone(), cause };
    let source: Box<dyn Read> = match is_input {
        true => Box::new(std::io::stdin()),
        false => Box::new(std::fs::File::open(path).map_err(fail)?),
    };
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(fail)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::TooLarge(name));
    }
    // The byte order mark tells UTF-16, which PowerShell's `>` writes and kubectl reads.
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        let line = text.split('\u{fffd}').next().unwrap_or_default().split('\n').count();
        return Err(Error::Encoding { name, line, encoding: encoding.name() });
    }
    Ok(File { text: text.into(), name })
}

impl File {
    /// JSON values may follow each other without `---`, as jq prints them.
    pub fn documents(&self) -> Result<Vec<Value>, Error> {
        let json: Result<_, _> =
            serde_json::Deserializer::from_str(&self.text).into_iter().collect();
        json.or_else(|json_error| {
            serde_saphyr::from_str_multiple_with_options(&self.text, options()).map_err(|error| {
                let line = error.location().map_or(1, |location| location.line());
                // Whichever reading came further is the one that was meant.
                let (line, message) = match json_error.line() as u64 {
                    later if later > line && self.text.starts_with('{') => {
                        (later, json_error.to_string())
                    }
                    _ => (
                        line,
                        error
                            .to_string()
                            .replace(", set DuplicateKeyPolicy in Options if acceptable", ""),
                    ),
                };
                Error::Syntax { name: self.name.clone(), line, message }
            })
        })
    }

    /// The text with `---` before each of several JSON values, and every line where it was.
    pub fn as_yaml(&self) -> String {
        let values = serde_json::Deserializer::from_str(&self.text).into_iter::<&RawValue>();
        let Ok(values) = values.collect::<Result<Vec<_>, _>>() else { return self.text.clone() };
        let (mut yaml, mut rest) = (String::new(), &*self.text);
        for value in values {
            let (gap, after) = rest.split_once(value.get()).unwrap_or_default();
            yaml.extend([gap.trim_end_matches([' ', '\t']), "--- ", value.get()]);
            rest = after;
        }
        yaml
    }
}

/// YAML 1.1, as kubectl reads it. A dump of a large cluster is within the limits.
pub fn options() -> Options {
    let mut options = crate::syntax::yaml::options();
    options.legacy_octal_numbers = true;
    options.leading_zero_numbers_as_strings = false;
    options
}
