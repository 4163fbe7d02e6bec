//! Reads files below a host's root. A missing file is normal; other failures are noted.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub struct Host<'a> {
    root: &'a Path,
    problems: RefCell<BTreeSet<String>>,
}

impl<'a> Host<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, problems: RefCell::default() }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path.trim_start_matches('/'))
    }

    pub fn exists(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    /// A file's text without the white space around it.
    pub fn read(&self, path: &str) -> Option<String> {
        let bytes = self.attempt(&self.path(path), |path| std::fs::read(path))?;
        Some(String::from_utf8_lossy(&bytes).trim().to_owned())
    }

    /// Those of `files` in `folder` that can be read, by name.
    pub fn read_each(&self, folder: &str, files: &[&str]) -> BTreeMap<String, String> {
        let read = |file: &&str| Some((file.to_string(), self.read(&format!("{folder}/{file}"))?));
        files.iter().filter_map(read).collect()
    }

    /// The names in a folder, sorted.
    pub fn list(&self, folder: &str) -> Option<Vec<String>> {
        self.names_in(&self.path(folder))
    }

    /// The paths in a drop-in folder, sorted and without hidden ones.
    pub fn drop_ins(&self, folder: &Path) -> Vec<PathBuf> {
        let names = self.names_in(folder).into_iter().flatten();
        names.filter(|name| !name.starts_with('.')).map(|name| folder.join(name)).collect()
    }

    fn names_in(&self, folder: &Path) -> Option<Vec<String>> {
        let entries = self.attempt(folder, |folder| folder.read_dir())?.flatten();
        let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
        Some(Vec::from_iter(names.collect::<BTreeSet<_>>()))
    }

    pub fn attempt<T>(&self, path: &Path, read: impl FnOnce(&Path) -> io::Result<T>) -> Option<T> {
        // Sysfs answers "invalid" for a value that does not apply, such as a down link's speed.
        let normal = [ErrorKind::NotFound, ErrorKind::NotADirectory, ErrorKind::InvalidInput];
        let result = read(path);
        if let Some(error) = result.as_ref().err().filter(|error| !normal.contains(&error.kind())) {
            self.note(format!("cannot read {path:?}: {error}"));
        }
        result.ok()
    }

    pub fn note(&self, problem: String) {
        self.problems.borrow_mut().insert(problem);
    }

    pub fn into_problems(self) -> BTreeSet<String> {
        self.problems.into_inner()
    }
}
