//! How a host differs from a set of files.

use super::originals::{Comparison, Paths};
use super::values;
use crate::api::HostFiles;
use crate::applier::host::Host;
use crate::applier::journal::Journal;
use crate::applier::units;
use crate::profiles::BOOT_VALUES_FILE;

const MISSING: &str = "missing";

/// One path or unit that is not as the set has it.
pub struct Difference {
    pub name: String,
    pub found: &'static str,
    /// What a person has to do. Without it, it can be put right without losing anyone's work.
    advice: Option<String>,
}

/// For a set that the host has booted with.
pub enum Drift {
    Repairable,
    Edited(String),
}

impl Difference {
    pub fn is_missing(&self) -> bool {
        self.found == MISSING
    }
}

pub fn differences(host: &dyn Host, journal: &Journal, set: &HostFiles) -> Vec<Difference> {
    let paths = Paths::new(host, journal);
    let files = set.files.iter().filter_map(|(path, file)| {
        let changed =
            || format!("something else has changed {path}; delete it to have it written again");
        let (found, advice) = match paths.compare(path, Some(file)) {
            Ok(Comparison { fits: true, .. }) => return None,
            Ok(Comparison { found: None, .. }) => (MISSING, None),
            Ok(Comparison { found: Some(found), wanted: Some(wanted), .. })
                if found.content == wanted.content =>
            {
                ("another mode or owner", Some(changed()))
            }
            Ok(_) => ("other contents", Some(changed())),
            Err(error) => ("it cannot be read", Some(error.to_string())),
        };
        Some(Difference { name: path.clone(), found, advice })
    });
    let values = values::unmet(host, set).take(1).map(|_| Difference {
        name: BOOT_VALUES_FILE.into(),
        found: "its huge pages or offline CPUs are not in effect",
        advice: None,
    });
    let units = set
        .units
        .iter()
        .filter(|(unit, is_wanted)| units::is_enabled(host, unit) == Some(!**is_wanted));
    let units = units.map(|(unit, is_wanted)| {
        let [found, verb] =
            if *is_wanted { ["disabled", "enable"] } else { ["enabled", "disable"] };
        let advice =
            Some(format!("something else has {found} {unit}; run systemctl {verb} {unit}"));
        Difference { name: unit.clone(), found, advice }
    });
    files.chain(values).chain(units).collect()
}

/// A repair would overwrite an edited file, so that goes first. A unit may only have lost its file.
pub fn drift(differences: &[Difference]) -> Option<Drift> {
    let edited = |one: &Difference| one.advice.clone().map(Drift::Edited);
    let of_files = differences.iter().filter(|one| one.name.starts_with('/')).find_map(edited);
    let repairable =
        differences.iter().find(|one| one.advice.is_none()).and(Some(Drift::Repairable));
    of_files.or(repairable).or_else(|| differences.iter().find_map(edited))
}
