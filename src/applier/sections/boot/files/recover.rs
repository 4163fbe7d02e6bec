//! The record of files for a host that has lost its journal, from the sets and copies beside it. Without
//! it, our own files would be taken for the host's, and copied over the real ones.

use super::originals::{Paths, copy_of};
use super::{SETS, stored_set};
use crate::api::{HostFile, HostFiles};
use crate::applier::host::Host;
use crate::applier::journal::FilesRecord;
use crate::applier::units;

pub fn recover(host: &dyn Host) -> FilesRecord {
    let sets = Vec::from_iter(host.list(SETS).into_iter().filter_map(|file| {
        let name = file.strip_suffix(".json")?.to_owned();
        Some((stored_set(host, &name)?, name))
    }));
    let has_copy = |path: &str| matches!(host.read_entry(&copy_of(path)), Ok(Some(_)));
    let mut record = FilesRecord::default();
    for path in sets.iter().flat_map(|(set, _)| set.files.keys()).filter(|path| has_copy(path)) {
        record.replaced.insert(path.clone(), true);
    }
    let is_on_disk = |path: &String, file: &HostFile| {
        let mut known = FilesRecord::default();
        known.replaced.insert(path.clone(), has_copy(path));
        Paths::of_record(host, &known).compare(path, Some(file)).is_ok_and(|one| one.fits)
    };
    let fit = |set: &HostFiles| {
        let present = set.files.iter().filter(|(path, file)| is_on_disk(path, file)).count();
        (present == set.files.len(), present)
    };
    let Some((set, name)) = sets.iter().max_by_key(|(set, _)| fit(set)) else { return record };
    for (path, _) in set.files.iter().filter(|(path, file)| is_on_disk(path, file)) {
        record.replaced.entry(path.clone()).or_insert(false);
    }
    // A unit that came with its file was not enabled before.
    for unit in set.units.keys() {
        let path = format!("{}/{unit}", units::FOLDER);
        if record.replaced.get(&path) == Some(&false)
            && set.files.get(&path).is_some_and(|file| !file.unmask)
        {
            record.units.insert(unit.clone(), false);
        }
    }
    FilesRecord { running: name.clone(), staged: name.clone(), ..record }
}
